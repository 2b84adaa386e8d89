//! Kernels that do next to nothing, so that launching them is all the cost.

use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::Relaxed;

use aqlrt_device::clock::{self, Ticks};
use aqlrt_device::prelude::*;

/// Gives 1.
#[host_fn]
pub fn one() -> u32;

/// Does nothing.
#[kernel(single)]
pub fn empty() {}

/// The twin of [`empty`] that shows that it ran.
#[kernel(single)]
pub fn tally(runs: &mut [u32]) {
    runs.iter_mut().for_each(|it| *it += 1);
}

/// The same, but the service thread must be ready for it.
#[kernel(single)]
pub fn tally_or_call(call: u32, runs: &mut [u32]) {
    let amount = if call == 0 { 1 } else { one() };
    runs.iter_mut().for_each(|it| *it += amount);
}

/// Lasts for `ticks`, and stores one more than it reads.
#[kernel(single)]
pub fn relay(ticks: u64, from: &[u32], to: &mut [u32]) {
    let start = clock::now();
    while start.elapsed() < Ticks(ticks) {}
    (to.iter_mut().zip(from)).for_each(|(to, from)| *to = from + 1);
}

/// Works until it is stopped.
#[kernel(single)]
pub fn toil(turns: &[AtomicU32]) {
    loop {
        turns[0].fetch_add(1, Relaxed);
    }
}
