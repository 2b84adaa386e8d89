//! The kernels of the end-to-end tests, a module for each subject.

#![no_std]
#![allow(
    missing_docs,
    clippy::missing_safety_doc,
    reason = "the tests that launch them say why"
)]

pub mod arguments;
pub mod atomics;
pub mod basic;
pub mod calls;
pub mod children;
pub mod codegen;
pub mod continuations;
pub mod corruption;
pub mod cuda;
pub mod exchanges;
pub mod faults;
pub mod ids;
pub mod interop;
pub mod launches;
pub mod lds;
pub mod orderings;
pub mod panics;
pub mod print;
pub mod random_trees;
pub mod raw;
pub mod raw_dispatch;
pub mod remote;
pub mod sequences;
pub mod tails;
pub mod tree_failures;
pub mod trees;
