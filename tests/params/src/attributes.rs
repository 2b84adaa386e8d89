//! Kernels with and without a workgroup size and a stack size.

use core::hint::black_box;

use aqlrt_device::ids;
use aqlrt_device::prelude::*;

const TILE: usize = 8;

fn note_workgroup(out: Each<[u32; 3]>) {
    if let Some(out) = out.mine() {
        *out = ids::full_workgroup_size().into();
    }
}

#[kernel]
pub fn any_size(out: Each<[u32; 3]>) {
    note_workgroup(out);
}

#[kernel(workgroup = 96)]
pub fn in_rows(out: Each<[u32; 3]>) {
    note_workgroup(out);
}

#[kernel(workgroup = [2 * TILE, TILE])]
pub fn in_tiles(out: Each<[u32; 3]>) {
    note_workgroup(out);
}

#[kernel(single)]
pub fn leave_it_open<'t>(
    any: Launcher<'t, any_size>,
    tiled: Launcher<'t, in_tiles>,
    width: usize,
    out: &'t mut [[u32; 3]],
) {
    let (first, second) = out.split_at_mut(out.len() / 2);
    let grid = Grid::of_2d(width, first.len() / width);
    any.launch(grid, (first,));
    tiled.launch_tail(grid, (second,));
}

#[kernel(single)]
pub fn insist<'t>(child: Launcher<'t, in_rows>, size: u32, out: &'t mut [[u32; 3]]) {
    child.launch(Grid::linear(out.len(), size), (out,));
}

/// The sum of 1 to `depth`, with over 128 bytes of stack for each.
#[inline(never)]
fn sum_down(depth: u32) -> u32 {
    let mut frame = [depth; 32];
    black_box(&mut frame);
    match depth {
        0 => 0,
        _ => sum_down(depth - 1).wrapping_add(black_box(&frame)[31]),
    }
}

#[kernel(single)]
pub fn shallow(depth: u32, out: &mut [u32]) {
    out.fill(sum_down(depth));
}

#[kernel(single, stack = 16 * 1024)]
pub fn deep(depth: u32, out: &mut [u32]) {
    out.fill(sum_down(depth));
}

#[kernel(single)]
pub fn deep_child<'t>(child: Launcher<'t, deep>, depth: u32, out: &'t mut [u32]) {
    child.launch((), (depth, out));
}
