//! Runs the real protocol code under loom, which tries its interleavings and stale reads.
//!
//! ```text
//! RUSTFLAGS="--cfg loom" cargo test -p aqlrt-abi --release --test loom
//! ```
//!
//! A race on a packet's body fails as a causality violation, and a hang as too many branches.
#![cfg(loom)]

mod launch_ring;
mod model;
mod pool;
mod ring;
mod signal;
mod wake;
