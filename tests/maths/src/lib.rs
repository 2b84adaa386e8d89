//! The kernels of the tests of strides, tiles and maths.

#![no_std]
#![allow(missing_docs, reason = "the tests that launch them say why")]

pub mod strides;
