//! Reading and loading the files that clang and its tools make, on the back end that `AQLRT_BACKEND` names.

#[path = "../../tests/llvm_support.rs"]
mod llvm_support;
#[path = "../../tests/support.rs"]
mod support;

mod builds;
mod forms;
mod hosts;
mod limits;
mod mutation;
mod mutator;
mod names;
mod refusals;
mod targets;

use aqlrt::raw::{Module, ModuleKernel};
use aqlrt::{Gpu, Grid, Result};

fn gpu() -> Gpu {
    thread_local!(static RUNTIME: aqlrt::Runtime = support::runtime());
    RUNTIME.with(|rt| rt.gpu(0).unwrap())
}

fn load(file: &[u8]) -> Result<Module> {
    Module::load(&gpu(), file)
}

/// Runs a kernel that stores one number, and returns that.
fn stored_by(kernel: Result<ModuleKernel>) -> u32 {
    let (mut out, queue) = (gpu().buffer(&[0u32]).unwrap(), gpu().queue().unwrap());
    let launch = kernel.unwrap().prepare(Grid::linear(1, 1));
    // SAFETY: the kernel writes one word.
    support::run(unsafe { launch.buffer_mut(&mut out).launch(&queue) }).unwrap();
    out.read().unwrap()[0]
}

/// Runs the kernel of affine.c, which was built for waves of `lanes`, and checks its results.
#[track_caller]
fn check_affine(module: Result<Module>, lanes: u32) {
    let from = gpu().buffer(&Vec::from_iter(0..128u32)).unwrap();
    let (mut to, queue) = (gpu().buffer(&[0u32; 128]).unwrap(), gpu().queue().unwrap());
    let kernel = module.unwrap().kernel("affine").unwrap();
    let launch = kernel.prepare(Grid::linear(128, 64)).arg(3u32);
    // SAFETY: each work-item reads and writes one element.
    support::run(unsafe { launch.buffer(&from).buffer_mut(&mut to).launch(&queue) }).unwrap();
    let expected = (0..128).map(|id| 3 * (id ^ 63) + 1000 * (1 + id % 2) + lanes);
    assert_eq!(to.read().unwrap(), Vec::from_iter(expected));
}
