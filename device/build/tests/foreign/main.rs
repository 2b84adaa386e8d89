//! Compiles C, OpenCL C, HIP and LLVM IR, and runs it on the back end that `AQLRT_BACKEND` names.

mod abi_header;
mod support;

/// `cargo xtask test` knows by this name what needs the device libraries.
#[path = "."]
mod with_rocm {
    mod build_script;
    mod cache;
    mod enqueue;
    mod errors;
    mod hip;
    mod languages;
}

#[path = "../kernels"]
#[allow(dead_code, reason = "the rest serves the tests of Rust kernels")]
mod kernels {
    pub mod bundle;
    pub mod fixture;
}
use kernels::{bundle, fixture};
