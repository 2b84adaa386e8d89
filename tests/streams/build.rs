//! Compiles the tests' kernels.

fn main() {
    let ptx = cfg!(feature = "cuda").then_some("sm_70");
    aqlrt_build::Kernels::new()
        .targets(ptx)
        .format_panics(false)
        .build();
}
