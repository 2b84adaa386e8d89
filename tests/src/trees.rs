//! Kernels that launch kernels.

use aqlrt_device::prelude::*;
use aqlrt_device::{Pause, sleep};

use crate::basic::{add, copy};
use crate::panics::check_below;

#[kernel(single)]
pub fn parent<'t>(child: Launcher<'t, add>, data: &'t mut [u32]) {
    data.iter_mut().for_each(|x| *x *= 2);
    child.launch(Grid::linear(data.len(), 64), (1, data));
}

/// Dawdles, so that a wait which covers only the root returns too soon.
#[kernel(single)]
pub fn slow_parent<'t>(child: Launcher<'t, add>, data: &'t mut [u32]) {
    (0..20).for_each(|_| sleep(Pause::Long));
    child.launch(Grid::linear(data.len(), 64), (1, data));
}

#[kernel(single)]
pub fn grandparent<'t>(
    child: Launcher<'t, slow_parent>,
    grandchild: Launcher<'t, add>,
    data: &'t mut [u32],
) {
    child.launch((), (grandchild, data));
}

/// Launches a work-item for each element of `keys` that is `key`.
#[kernel(single)]
pub fn count_then_launch<'t>(
    key: u32,
    keys: &[u32],
    child: Launcher<'t, add>,
    hits: &'t mut [u32],
) {
    let matches = keys.iter().filter(|it| **it == key).count();
    child.launch(Grid::linear(matches, 64), (1, hits));
}

/// Each lane launches a child over its own row.
#[kernel]
pub fn fan_out<'t>(even: Launcher<'t, add>, odd: Launcher<'t, add>, rows: Each<'t, [u32; 3]>) {
    let index = rows.index();
    if let Some(row) = rows.mine() {
        let child = if index.is_multiple_of(2) { even } else { odd };
        child.launch(Grid::linear(3, 32), (index as u32, row));
    }
}

/// Halves `data` until one element is left, which gets its depth.
#[kernel(single)]
pub fn split<'t>(again: Launcher<'t, split>, depth: u32, data: &'t mut [u32]) {
    if let [only] = data {
        *only += depth;
    } else {
        let (left, right) = data.split_at_mut(data.len() / 2);
        again.launch((), (again, depth + 1, left));
        again.launch((), (again, depth + 1, right));
    }
}

#[kernel(single)]
pub fn launch_with_workgroup<'t>(size: u32, child: Launcher<'t, add>, data: &'t mut [u32]) {
    child.launch(Grid::linear(data.len(), size), (1, data));
}

#[kernel(single)]
pub fn launch_checker<'t>(child: Launcher<'t, check_below>, limit: u32, data: &'t [u32]) {
    child.launch(Grid::linear(data.len(), 64), (limit, data));
}

#[kernel(single)]
pub fn hand_on_a_static<'t>(child: Launcher<'t, copy>, to: &'t mut [u32]) {
    static PRIMES: [u32; 4] = [2, 3, 5, 7];
    child.launch(Grid::linear(PRIMES.len(), 32), (&PRIMES, to));
}

/// Launches onto its own ring, whose first marker then waits for it.
#[kernel(single)]
pub fn flood<'t>(again: Launcher<'t, flood>, children: u32, grandchildren: u32) {
    (0..children).for_each(|_| again.launch((), (again, grandchildren, 0)));
}

/// Bounces between two GPUs for ever.
#[kernel(single)]
pub fn rally<'t>(there: Launcher<'t, rally>, back: Launcher<'t, rally>) {
    there.launch((), (back, there));
}

#[kernel]
pub fn double(data: Each<u32>) {
    if let Some(x) = data.mine() {
        *x *= 2;
    }
}

/// Adds 1 and then doubles, in each of the three ways to order launches.
#[kernel(single)]
pub fn every_order<'t>(
    plus: Launcher<'t, add>,
    times: Launcher<'t, double>,
    data: &'t mut [[u32; 3]],
) {
    let [joined, stepped, tailed] = data else {
        return;
    };
    let grid = Grid::linear(3, 32);
    times.launch_after(grid, (joined,), |join, (data,)| {
        join.on(plus).launch(grid, (1, data));
    });
    in_order(|s| {
        let data = s.hold(&mut stepped[..]);
        s.then(plus, grid, (1, &mut data[..]));
        s.then(times, grid, (&mut data[..],));
    });
    tailed.iter_mut().for_each(|x| *x += 1);
    times.launch_tail(grid, (&mut tailed[..],));
}
