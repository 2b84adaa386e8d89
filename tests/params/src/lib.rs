//! The kernels of these tests, a module for each subject.

#![no_std]
#![allow(
    missing_docs,
    clippy::missing_safety_doc,
    reason = "the tests that launch them say why"
)]

pub mod attributes;
pub mod crates;
pub mod families;
pub mod foreign;
pub mod values;
