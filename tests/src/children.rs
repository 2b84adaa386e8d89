//! The children that the tests of launch trees share.

#![cfg(not(target_arch = "nvptx64"))]

use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use aqlrt_device::prelude::*;
use aqlrt_device::{Pause, is_cancelled, sleep};

/// The words of a slice of counts.
pub mod count {
    /// Work-items of [`tick`](super::tick) that ran.
    pub const TICKS: usize = 0;
    /// Not 0 once a [`gate`](super::gate) may end.
    pub const OPEN: usize = 1;
    /// Gates that have started.
    pub const WAITING: usize = 2;
    /// Launches that [`fill`](super::fill) found room for.
    pub const ACCEPTED: usize = 3;
    pub const LEN: usize = 4;
}

/// No two stamps commute, so a value tells their order.
pub const fn stamped(value: u32, mark: u32) -> u32 {
    value.wrapping_mul(31).wrapping_add(mark)
}

/// Dawdles between its read and its write, so that whatever overlaps with it is lost.
#[kernel]
pub fn stamp(mark: u32, data: Each<u32>) {
    if let Some(x) = data.mine() {
        let before = core::hint::black_box(*x);
        sleep(Pause::Short);
        *x = stamped(before, mark);
    }
}

pub fn over(len: usize) -> Grid {
    Grid::linear(len, 32)
}

#[kernel]
pub fn tick(counts: &[AtomicU32]) {
    counts[count::TICKS].fetch_add(1, Relaxed);
}

/// Holds up its ring until it is opened, or its tree is cancelled or fails.
#[kernel(single)]
pub fn gate(counts: &[AtomicU32]) {
    counts[count::WAITING].fetch_add(1, Relaxed);
    while counts[count::OPEN].load(Acquire) == 0 && !is_cancelled() {
        sleep(Pause::Long);
    }
}

pub fn open(counts: &[AtomicU32]) {
    counts[count::OPEN].store(1, Release);
}

/// Launches a gate, and then as many ticks as fit behind it, up to `most`.
#[inline(never)]
pub fn fill<'t>(
    hold: Launcher<'t, gate>,
    filler: Launcher<'t, tick>,
    most: u32,
    counts: &'t [AtomicU32],
) {
    hold.launch((), (counts,));
    let fits = |_: &u32| filler.try_launch(over(1), (counts,)).is_ok();
    let accepted = (0..most).take_while(fits).count();
    counts[count::ACCEPTED].store(accepted as u32, Relaxed);
}

/// The launcher that `index` comes to, counting round and round the table.
pub fn pick<K: aqlrt_device::Kernel>(table: Launchers<'_, K>, index: usize) -> Launcher<'_, K> {
    table.get(index % table.len()).unwrap()
}
