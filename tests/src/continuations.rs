//! Kernels that launch a kernel after others.

#![cfg(not(target_arch = "nvptx64"))]

use aqlrt_device::prelude::*;

use crate::children::{over, pick, stamp};

/// Merges the sorted halves of `data`.
#[kernel(single)]
pub fn merge(data: &mut [u32], spare: &mut [u32]) {
    let (mut left, mut right) = data.split_at(data.len() / 2);
    for merged in spare.iter_mut() {
        let take_left = right.is_empty() || left.first().is_some_and(|it| *it <= right[0]);
        let side = if take_left { &mut left } else { &mut right };
        *merged = *side.split_off_first().unwrap();
    }
    data.copy_from_slice(spare);
}

fn sort_halves_then_merge<'t>(
    sorts: Launchers<'t, merge_sort>,
    merges: Launchers<'t, merge>,
    data: &'t mut [u32],
    spare: &'t mut [u32],
) {
    let (len, half) = (data.len(), data.len() / 2);
    if len < 2 {
        return;
    }
    pick(merges, half).launch_after((), (data, spare), |join, (data, spare)| {
        let (sorts, merges) = (join.on_all(sorts), join.on_all(merges));
        let (data, spare) = (data.split_at_mut(half), spare.split_at_mut(half));
        pick(sorts, len).launch((), (sorts, merges, data.0, spare.0));
        pick(sorts, len + 1).launch((), (sorts, merges, data.1, spare.1));
    });
}

#[kernel(single)]
pub fn merge_sort<'t>(
    sorts: Launchers<'t, merge_sort>,
    merges: Launchers<'t, merge>,
    data: &'t mut [u32],
    spare: &'t mut [u32],
) {
    sort_halves_then_merge(sorts, merges, data, spare);
}

pub type Row = [u32; 6];

/// Lane `i` sorts the first `i % 7` elements of its row.
#[kernel]
pub fn sort_rows<'t>(
    sorts: Launchers<'t, merge_sort>,
    merges: Launchers<'t, merge>,
    rows: Each<'t, Row>,
    spare: Each<'t, Row>,
) {
    let len = rows.index() % 7;
    if let (Some(row), Some(spare)) = (rows.mine(), spare.mine()) {
        sort_halves_then_merge(sorts, merges, &mut row[..len], &mut spare[..len]);
    }
}

/// Stamps 1, 2, 3 and 4 from the inside out, each with a grid that is empty unless its bit is set.
#[kernel(single)]
pub fn nest_in_one_kernel<'t>(table: Launchers<'t, stamp>, bits: u32, data: &'t mut [u32]) {
    let len = data.len();
    let grid = |mark: u32| over(if bits >> (mark - 1) & 1 == 1 { len } else { 0 });
    pick(table, 4).launch_after(grid(4), (4, data), |join, (_, data)| {
        let table = join.on_all(table);
        pick(table, 3).launch_after(grid(3), (3, data), |join, (_, data)| {
            let table = join.on_all(table);
            pick(table, 2).launch_after(grid(2), (2, data), |join, (_, data)| {
                join.on(pick(table, 1)).launch(grid(1), (1, data));
            });
        });
    });
}

/// Has `depth` continuations waiting at once, which stamp 1 to `depth` in turn.
#[kernel(single)]
pub fn nest<'t>(
    again: Launcher<'t, nest>,
    after: Launcher<'t, stamp>,
    depth: u32,
    data: &'t mut [u32],
) {
    if depth > 0 {
        after.launch_after(over(data.len()), (depth, data), |join, (_, data)| {
            let again = join.on(again);
            again.launch((), (again, join.on(after), depth - 1, data));
        });
    }
}

/// Its continuation is itself, and the launcher that stamps is among what it lends.
#[kernel(single)]
pub fn repeat<'t>(
    again: Launcher<'t, repeat>,
    work: Launcher<'t, stamp>,
    left: u32,
    data: &'t mut [u32],
) {
    if left > 0 {
        again.launch_after(
            (),
            (again, work, left - 1, data),
            |_, (_, work, _, data)| {
                work.launch(over(data.len()), (left, data));
            },
        );
    }
}
