//! A sum over a whole grid: in each work-item, then in each workgroup, then by an atomic.

use core::sync::atomic::Ordering::Relaxed;

use aqlrt_device::atomic::{Atomic, Scope};
use aqlrt_device::prelude::*;
use aqlrt_device::{ids, workgroup};

/// The work-items in a workgroup.
pub const WORKGROUP: usize = 256;

/// Adds `values` to `total[0]`. Any grid will do; one that just fills the GPU makes the fewest atomics.
#[kernel(workgroup = WORKGROUP)]
pub fn add_up(values: &[f32], total: &[Atomic<f64>]) {
    // With only one load in flight for each work-item, the memory would stand idle.
    let (fours, rest) = values.as_chunks::<4>();
    let mut own = 0.0;
    for index in ids::strided(fours.len()) {
        let [a, b, c, d] = fours[index];
        own += f64::from((a + b) + (c + d));
    }
    for index in ids::strided(rest.len()) {
        own += f64::from(rest[index]);
    }

    let sum = workgroup::sum(own);
    if workgroup::index() == 0 {
        total[0].fetch_add(sum, Relaxed, Scope::Gpu);
    }
}
