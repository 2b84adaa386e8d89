//! Compiles the tests' kernels at both wave sizes.

fn main() {
    let ptx = cfg!(feature = "cuda").then_some("sm_70");
    let targets = ["gfx1100:wave64"].into_iter().chain(ptx);
    aqlrt_build::Kernels::new().targets(targets).build();
}
