//! A matrix product, tiled twice: a workgroup keeps strips of both factors in LDS, and each of its
//! work-items keeps a small tile of sums in registers.

use core::array::from_fn;

use aqlrt_device::math::Float;
use aqlrt_device::prelude::*;
use aqlrt_device::{Tiles, barrier, ids, lds};

/// Work-items along each side of a workgroup, and so the depth of a strip.
const GROUP: usize = 16;
/// Elements along each side of a work-item's tile.
const TILE: usize = 4;
/// Elements along each side of a workgroup's block.
const BLOCK: usize = GROUP * TILE;

/// The grid for a product of this size. Its workgroups are whole, since all of one fill its strips.
pub const fn grid(rows: usize, columns: usize) -> Grid {
    Grid::of_2d(
        columns.div_ceil(BLOCK) * GROUP,
        rows.div_ceil(BLOCK) * GROUP,
    )
}

/// `c = a b`, where `a` has `depth` columns and `b` has `depth` rows.
#[kernel(workgroup = [16, 16])]
pub fn multiply(depth: usize, a: &[f32], b: &[f32], c: Tiles<f32, TILE, TILE>) {
    let (a_strip, b_strip) = (lds!([[f32; GROUP]; BLOCK]), lds!([[f32; BLOCK]; GROUP]));
    let (item, group) = (ids::workitem_id(), ids::workgroup_id());
    // The remainders change nothing, but spare the bounds checks.
    let (x, y) = (item.x as usize % GROUP, item.y as usize % GROUP);
    let (left, top) = (group.x as usize * BLOCK, group.y as usize * BLOCK);

    let mut sums = [[0.0; TILE]; TILE];
    for strip in 0..depth.div_ceil(GROUP) {
        let start = strip * GROUP;
        // Neighbours along x read neighbours in memory.
        for part in 0..TILE {
            let (row, column) = (part * GROUP + y, part * GROUP + x);
            a_strip[row][x].set(element(a, depth, top + row, start + x));
            b_strip[y][column].set(element(b, c.width(), start + y, left + column));
        }
        barrier();
        for k in 0..GROUP {
            let from_a: [f32; TILE] = from_fn(|i| a_strip[y * TILE + i][k].get());
            let from_b: [f32; TILE] = from_fn(|j| b_strip[k][x * TILE + j].get());
            // Indices, since with iterators over it LLVM leaves the array in scratch memory.
            for i in 0..TILE {
                for j in 0..TILE {
                    sums[i][j] = Float::mul_add(from_a[i], from_b[j], sums[i][j]);
                }
            }
        }
        barrier();
    }
    if let Some(mut tile) = c.mine() {
        tile.for_each(|j, i, c| *c = sums[i][j]);
    }
}

/// Beyond its edges, a matrix is 0.
fn element(matrix: &[f32], width: usize, row: usize, column: usize) -> f32 {
    match matrix.get(row * width + column) {
        Some(&element) if column < width => element,
        _ => 0.0,
    }
}
