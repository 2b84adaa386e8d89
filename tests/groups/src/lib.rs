//! The kernels of the tests of LDS, atomics and collectives.

#![no_std]
#![allow(missing_docs, reason = "the tests that launch them say why")]

pub mod atomics;
pub mod collectives;
pub mod lds;
