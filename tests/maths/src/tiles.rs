//! Kernels that leave their mark on the tiles that they own.

use aqlrt_device::prelude::*;
use aqlrt_device::{Tile, Tiles, ids};

/// Visits, the last visitor's place in the grid, and the column and the row that it was told.
pub type Mark = [u32; 6];

fn visit<const W: usize, const H: usize>(mut tile: Tile<Mark, W, H>) {
    let (me, [left, top], [width, height]) = (ids::global_id(), tile.origin(), tile.size());
    assert!(tile.get_mut(width, 0).is_none() && tile.get_mut(0, height).is_none());
    tile.for_each(|x, y, mark| {
        *mark = [
            mark[0] + 1,
            me.x,
            me.y,
            me.z,
            (left + x) as u32,
            (top + y) as u32,
        ];
    });
}

/// With `lazy`, the work-items of odd columns take only their first tile.
#[kernel]
pub fn mark_3_by_2(lazy: u32, marks: Tiles<Mark, 3, 2>) {
    if lazy & ids::global_id().x & 1 == 0 {
        marks.strided().for_each(visit);
    } else if let Some(tile) = marks.mine() {
        visit(tile);
    }
}

/// Appends each element's row to its decimal digits.
#[kernel]
pub fn append_row(matrix: Tiles<u32>) {
    for mut tile in matrix.strided() {
        let row = tile.origin()[1] as u32;
        tile.for_each(|_, _, element| *element = *element * 10 + row);
    }
}

pub const SMALL_GRID: Grid = Grid::new([2, 2, 1], [2, 1, 1]);

#[kernel(single)]
pub fn launch_with<'t>(child: Launcher<'t, append_row>, width: usize, all: &'t mut [u32]) {
    child.launch(SMALL_GRID, ((all, width),));
}

#[kernel(single)]
pub fn in_two_widths<'t>(child: Launcher<'t, append_row>, all: &'t mut [u32]) {
    in_order(|steps| {
        let all = steps.hold(all);
        steps.then(child, SMALL_GRID, ((&mut *all, 2),));
        steps.then(child, SMALL_GRID, ((&mut *all, 3),));
    });
}

/// Fills the matrix with sevens, then hands it to a tail with its sides swapped.
#[kernel]
pub fn fill_then_turn<'t>(child: Launcher<'t, append_row>, mut matrix: Tiles<'t, u32, 2, 2>) {
    let height = matrix.height();
    if ids::global_id().x == 0 {
        child.launch_tail(SMALL_GRID, ((&mut matrix, height),));
    }
    for mut tile in matrix.strided() {
        tile.for_each(|_, _, element| *element = 7);
    }
}
