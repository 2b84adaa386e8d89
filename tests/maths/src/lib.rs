//! The kernels of the tests of strides, tiles and maths.

#![no_std]
#![allow(missing_docs, reason = "the tests that launch them say why")]

pub mod costs;
pub mod functions;
pub mod halves;
#[path = "../../../examples/src/matmul.rs"]
pub mod matmul;
pub mod strides;
pub mod tiles;
