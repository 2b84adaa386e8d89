//! Compiles the tests' kernels at both wave sizes.

fn main() {
    let ptx = cfg!(feature = "cuda").then_some("sm_70");
    let targets = ["gfx1100:wave64"].into_iter().chain(ptx);
    let kernels = aqlrt_build::Kernels::new().targets(targets);
    kernels.format_panics(false).build();
}
