//! Kernels that launch steps in order.

#![cfg(not(target_arch = "nvptx64"))]

use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::Relaxed;

use aqlrt_device::ids;
use aqlrt_device::prelude::*;
use bytemuck::{Pod, Zeroable};

use crate::basic::copy;
use crate::children::{fill, gate, open, over, pick, stamp, tick};
use crate::continuations::nest;

/// A stamp on a range, with the step's number for its mark.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Step {
    pub gpu: usize,
    pub start: usize,
    pub end: usize,
}

#[inline(never)]
fn follow<'t>(table: Launchers<'t, stamp>, plan: &[Step], data: &'t mut [u32]) {
    in_order(|s| {
        let data = s.hold(data);
        for (mark, step) in (0u32..).zip(plan) {
            let range = &mut data[step.start..step.end];
            s.then(pick(table, step.gpu), over(range.len()), (mark, range));
        }
    });
}

pub type Row = [u32; 8];

/// Lane `i` follows the plan from step `i * skip` on.
#[kernel]
pub fn follow_in_rows<'t>(
    table: Launchers<'t, stamp>,
    plan: &[Step],
    skip: usize,
    rows: Each<'t, Row>,
) {
    let first = plan.len().min(rows.index() * skip);
    follow(table, &plan[first..], rows.mine().unwrap());
}

#[kernel(single)]
pub fn follow_behind_a_full_ring<'t>(
    hold: Launcher<'t, gate>,
    filler: Launcher<'t, tick>,
    table: Launchers<'t, stamp>,
    plan: &[Step],
    counts: &'t [AtomicU32],
    data: &'t mut [u32],
) {
    fill(hold, filler, u32::MAX, counts);
    follow(table, plan, data);
    open(counts);
}

pub const LAST_MARK: u32 = 999;

#[kernel(single)]
pub fn follow_inside_a_join<'t>(table: Launchers<'t, stamp>, plan: &[Step], data: &'t mut [u32]) {
    pick(table, 0).launch_after(over(data.len()), (LAST_MARK, data), |join, (_, data)| {
        follow(join.on_all(table), plan, data);
    });
}

/// Stamps 1 to 3 by descendants, 10 directly, 1 to 2 by descendants, and 20 directly.
#[kernel(single)]
pub fn steps_that_launch<'t>(
    deep: Launcher<'t, nest>,
    inner: Launcher<'t, stamp>,
    plain: Launcher<'t, stamp>,
    data: &'t mut [u32],
) {
    in_order(|s| {
        let data = s.hold(data);
        for (depth, mark) in [(3u32, 10u32), (2, 20)] {
            s.then(deep, (), (deep, inner, depth, &mut data[..]));
            s.then(plain, over(data.len()), (mark, &mut data[..]));
        }
    });
}

pub fn blended(from: &[u32], index: usize) -> u32 {
    let next = from[(index + 1) % from.len()];
    from[index].wrapping_mul(3).wrapping_add(next)
}

#[kernel]
pub fn blend(from: &[u32], to: Each<u32>) {
    let index = to.index();
    *to.mine().unwrap() = blended(from, index);
}

/// Blends there and back `rounds` times.
#[kernel(single)]
pub fn iterate<'t>(
    sweeps: Launchers<'t, blend>,
    again: Launcher<'t, iterate>,
    rounds: u32,
    u: &'t mut [u32],
    v: &'t mut [u32],
) {
    if rounds == 0 {
        return;
    }
    let grid = over(u.len());
    in_order(|s| {
        let (u, v) = (s.hold(u), s.hold(v));
        s.then(pick(sweeps, 0), grid, (&u[..], &mut v[..]));
        s.then(pick(sweeps, 1), grid, (&v[..], &mut u[..]));
        s.then(
            again,
            (),
            (sweeps, again, rounds - 1, &mut u[..], &mut v[..]),
        );
    });
}

#[kernel]
pub fn sum_groups(data: &[u32], sums: PerGroup<u32>) {
    let start = ids::global_id().x as usize;
    if let Some(sum) = sums.mine() {
        *sum = data[start..][..ids::workgroup_size().x as usize]
            .iter()
            .sum();
    }
}

#[kernel]
pub fn accumulate(data: &[u32], total: &[AtomicU32]) {
    total[0].fetch_add(data[ids::global_id().x as usize], Relaxed);
}

/// Sums `data` by workgroups into `work[2..]`, those into `work[0]`, and copies that to `work[1]`.
#[kernel(single)]
pub fn reduce<'t>(
    first: Launcher<'t, sum_groups>,
    second: Launcher<'t, accumulate>,
    third: Launcher<'t, copy>,
    data: &'t [u32],
    work: &'t mut [u32],
) {
    in_order(|s| {
        let (totals, sums) = s.hold(work).split_at_mut(2);
        let (total, copied) = totals.split_at_mut(1);
        s.then(first, over(data.len()), (data, &mut sums[..]));
        s.then(second, over(sums.len()), (&sums[..], &mut total[..]));
        s.then(third, over(1), (&total[..], copied));
    });
}
