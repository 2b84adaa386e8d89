//! Kernels that hand out memory which they cannot read.

#![cfg(not(target_arch = "nvptx64"))]

use aqlrt_device::prelude::*;

use crate::children::{over, stamp};
use crate::continuations::{merge, merge_sort, nest};
use crate::launches::route;

/// Stamps 1 before `middle` and 2 from there on, after passing `data` on `hops` times.
#[kernel(single)]
pub fn deal<'t>(
    again: Launcher<'t, deal>,
    owner: Launcher<'t, stamp>,
    hops: u32,
    middle: usize,
    data: Remote<'t, u32>,
) {
    if hops > 0 {
        return again.launch((), (again, owner, hops - 1, middle, data));
    }
    let (left, right) = data.split_at(middle);
    for (mark, part) in [(1u32, left), (2, right)] {
        if !part.is_empty() {
            owner.launch_remote(over(part.len()), (mark, part));
        }
    }
}

/// Stamps 1, or 1 and then 2 where the route has two launches.
#[kernel(single)]
pub fn stamp_remote_by<'t>(
    way: u32,
    first: Launcher<'t, stamp>,
    second: Launcher<'t, stamp>,
    data: Remote<'t, u32>,
) {
    let grid = over(data.len());
    match way {
        route::STEP => in_order(|s| {
            let data = s.hold(data);
            s.then(first, grid, (1u32, &mut data[..]));
            s.then(second, grid, (2u32, &mut data[..]));
        }),
        route::TAIL => second.launch_tail(grid, (1u32, data)),
        _ => second.launch_remote(grid, (1u32, data)),
    }
}

/// Has `deal` stamp 1 on all of `data`, and then again as a continuation, which stamps 2.
#[kernel(single)]
pub fn lend_remote<'t>(
    dealer: Launcher<'t, deal>,
    owner: Launcher<'t, stamp>,
    data: Remote<'t, u32>,
) {
    let args = (dealer, owner, 0, 0, data);
    dealer.launch_after((), args, |_, (dealer, owner, _, _, data)| {
        dealer.launch((), (dealer, owner, 2, data.len(), data));
    });
}

#[kernel(single)]
pub fn nest_remotely<'t>(
    child: Launcher<'t, nest>,
    after: Launcher<'t, stamp>,
    data: Remote<'t, u32>,
) {
    child.launch_remote((), (child, after, 2u32, data));
}

#[kernel(single)]
pub fn sort_remotely<'t>(
    sorts: Launchers<'t, merge_sort>,
    merges: Launchers<'t, merge>,
    data: Remote<'t, u32>,
    spare: Remote<'t, u32>,
) {
    let first = sorts.get(0).unwrap();
    first.launch_remote((), (sorts, merges, data, spare));
}
