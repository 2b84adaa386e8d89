//! Kernels that launch a kernel after their own grid.

#![cfg(not(target_arch = "nvptx64"))]

use core::slice;

use aqlrt_device::prelude::*;
use aqlrt_device::{Pause, ids, sleep};

use crate::basic::copy;
use crate::children::{over, pick, stamp, stamped};
use crate::continuations::nest;

/// The first lane adds a tail that copies `data`. Each lane then writes its index, the later ones
/// late, and every sixteenth has descendants stamp 1 and 2 on it.
#[kernel]
pub fn write_then_copy<'t>(
    tail: Launcher<'t, copy>,
    deep: Launcher<'t, nest>,
    after: Launcher<'t, stamp>,
    data: Each<'t, u32>,
    mut copied: Each<'t, u32>,
) {
    let index = data.index();
    if index == 0 {
        tail.launch_tail(over(data.len()), (&data, &mut copied));
    }
    (0..index / 32).for_each(|_| sleep(Pause::Short));
    let mine = data.mine().unwrap();
    *mine = index as u32;
    if index % 16 == 15 {
        deep.launch((), (deep, after, 2, slice::from_mut(mine)));
    }
}

/// Launches `write_then_copy`, with a continuation that stamps 5 on the copy.
#[kernel(single)]
pub fn join_a_kernel_with_a_tail<'t>(
    child: Launcher<'t, write_then_copy>,
    tail: Launcher<'t, copy>,
    deep: Launcher<'t, nest>,
    after: Launcher<'t, stamp>,
    data: &'t mut [u32],
    copied: &'t mut [u32],
) {
    let grid = over(data.len());
    after.launch_after(grid, (5, copied), |join, (_, copied)| {
        let args = (join.on(tail), join.on(deep), join.on(after), data, copied);
        join.on(child).launch(grid, args);
    });
}

/// Each of the first `callers` lanes adds a tail for each mark: a stamp on all of `data`, or an
/// empty grid for 0. Each lane then stamps 100 on its own element.
#[kernel]
pub fn add_tails<'t>(
    table: Launchers<'t, stamp>,
    callers: usize,
    marks: &[u32],
    mut data: Each<'t, u32>,
) {
    if data.index() < callers {
        for &mark in marks {
            let grid = over(if mark == 0 { 0 } else { data.len() });
            pick(table, mark as usize).launch_tail(grid, (mark, &mut data));
        }
    }
    let mine = data.mine().unwrap();
    *mine = stamped(*mine, 100);
}

/// Its first tail stamps 1 to 3 by descendants, and its second stamps 10.
#[kernel]
pub fn tail_after_a_tail_that_launches<'t>(
    deep: Launcher<'t, nest>,
    after: Launcher<'t, stamp>,
    mut groups: PerGroup<'t, u32>,
) {
    if ids::global_id().x == 0 {
        deep.launch_tail((), (deep, after, 3u32, &mut groups));
        after.launch_tail(over(groups.len()), (10u32, &mut groups));
    }
    if let Some(mine) = groups.mine() {
        *mine = 7;
    }
}

/// Stamps `left`, and is its own tail down to 1.
#[kernel]
pub fn count_down<'t>(table: Launchers<'t, count_down>, left: u32, mut data: Each<'t, u32>) {
    if data.index() == 0 && left > 1 {
        pick(table, left as usize).launch_tail(over(data.len()), (table, left - 1, &mut data));
    }
    let mine = data.mine().unwrap();
    *mine = stamped(*mine, left);
}

/// The tail and the continuation would each wait for the other.
#[kernel(single)]
pub fn tail_inside_a_join<'t>(child: Launcher<'t, stamp>, data: &'t mut [u32]) {
    let grid = over(data.len());
    child.launch_after(grid, (2, data), |join, (_, data)| {
        join.on(child).launch_tail(grid, (1u32, data));
    });
}
