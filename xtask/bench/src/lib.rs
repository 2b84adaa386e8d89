//! The benchmarks' kernels.

#![no_std]

pub mod calls;
