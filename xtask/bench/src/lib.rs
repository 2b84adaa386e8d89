//! The benchmarks' kernels.

#![no_std]
#![cfg_attr(target_arch = "nvptx64", feature(asm_experimental_arch))]

pub mod bandwidth;
pub mod billion;
pub mod calls;
pub mod codegen;
pub mod dispatch;
pub mod launch;

// Kernels of the examples, which are built here for gfx942 too.
#[path = "../../../examples/src/matmul.rs"]
pub mod matmul;
#[path = "../../../examples/src/pipeline.rs"]
pub mod pipeline;
#[path = "../../../examples/src/reduce.rs"]
pub mod reduce;
