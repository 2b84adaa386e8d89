//! Compiles the benchmarks' kernels.

fn main() {
    let ptx = cfg!(feature = "cuda").then_some("sm_70");
    let targets = ["gfx942"].into_iter().chain(ptx);
    aqlrt_build::Kernels::new().targets(targets).build();
}
