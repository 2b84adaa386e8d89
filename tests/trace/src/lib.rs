//! The kernels of the tests of traces, logs and statics.

#![no_std]
#![allow(missing_docs, reason = "the tests that launch them say why")]

pub mod statics;
pub mod traced;
