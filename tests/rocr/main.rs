//! Tests of what only AMD's own runtime has. They run under `aqlrt emulate`.

#[path = "../tests/isolation.rs"]
mod isolation;
#[path = "../tests/llvm_support.rs"]
mod llvm_support;
#[path = "../tests/raw_support.rs"]
#[allow(dead_code, reason = "most of it serves the other test program")]
mod raw_support;
#[path = "../tests/support.rs"]
mod support;

mod fatal;
#[cfg(feature = "hip")]
mod hip_api;
#[cfg(feature = "hip")]
mod hip_devices;
#[cfg(feature = "hip")]
mod hip_memory;
mod topologies;
mod with_c;
