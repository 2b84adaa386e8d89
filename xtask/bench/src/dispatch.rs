//! Kernels that do next to nothing but launch themselves.
//!
//! Each has `left` more generations to start. Every work-item adds its grid's size to the tally, so
//! the total shows that all ran, and that their hidden arguments were right.

use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

use aqlrt_device::ids;
use aqlrt_device::prelude::*;

const ONE: Grid = Grid::linear(1, 32);

#[inline(always)]
fn note(tally: &[AtomicU64]) {
    if let Some(tally) = tally.first() {
        tally.fetch_add(ids::grid_size().x.into(), Relaxed);
    }
}

/// The last lane's child is the next generation. Any other's has one work-item, and launches nothing.
#[inline(always)]
fn child_of_this_lane(left: u32) -> (Grid, u32) {
    let lanes = ids::grid_size().x;
    let is_last = ids::global_id().x.wrapping_add(1) == lanes;
    let (items, left) = if is_last { (lanes, left - 1) } else { (1, 0) };
    (Grid::linear(items as usize, 32), left)
}

/// Each lane launches a child. With one lane, that makes a chain.
#[kernel]
pub fn link<'t>(next: Launcher<'t, link>, left: u32, tally: &'t [AtomicU64]) {
    note(tally);
    if left != 0 {
        let (grid, left) = child_of_this_lane(left);
        next.launch(grid, (next, left, tally));
    }
}

/// The same, but the lanes launch one after another.
#[kernel]
pub fn link_apart<'t>(next: Launcher<'t, link_apart>, left: u32, tally: &'t [AtomicU64]) {
    note(tally);
    if left != 0 {
        let (grid, left) = child_of_this_lane(left);
        for turn in 0..ids::grid_size().x {
            // Opaque, or the compiler would make one call of the loop.
            if core::hint::black_box(turn) == ids::global_id().x {
                next.launch(grid, (next, left, tally));
            }
        }
    }
}

/// The next generation is a continuation, which waits for one child.
#[kernel]
pub fn continued<'t>(next: Launcher<'t, continued>, left: u32, tally: &'t [AtomicU64]) {
    note(tally);
    if left != 0 {
        next.launch_after(ONE, (next, left - 1, tally), |_, (joined, _, tally)| {
            joined.launch(ONE, (joined, 0, tally));
        });
    }
}

/// The next generation is a tail.
#[kernel]
pub fn tailed<'t>(next: Launcher<'t, tailed>, left: u32, tally: &'t [AtomicU64]) {
    note(tally);
    if left != 0 {
        next.launch_tail(ONE, (next, left - 1, tally));
    }
}

/// The root of a balanced binary tree with `left` more nodes.
#[kernel]
pub fn branch<'t>(next: Launcher<'t, branch>, left: u32, tally: &'t [AtomicU64]) {
    note(tally);
    for nodes in [left / 2, left - left / 2] {
        if nodes != 0 {
            next.launch(ONE, (next, nodes - 1, tally));
        }
    }
}
