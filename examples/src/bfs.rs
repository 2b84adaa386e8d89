//! Breadth-first search, in which each level sizes and launches the next.
//!
//! The neighbours of vertex `v` are `neighbours[starts[v]..starts[v + 1]]`. `found` starts with a
//! count, and then lists that many vertices in the order they were reached.

use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::Relaxed;

use aqlrt_device::ids;
use aqlrt_device::prelude::*;

/// The depth of a vertex that has not been reached.
pub const UNREACHED: u32 = u32::MAX;

/// A vertex with this many neighbours is worth a grid of its own.
const HUB: usize = 64;

fn visit(vertex: u32, depth: u32, depths: &[AtomicU32], found: &[AtomicU32]) {
    let claim = depths[vertex as usize].compare_exchange(UNREACHED, depth, Relaxed, Relaxed);
    if claim.is_ok() {
        let earlier = found[0].fetch_add(1, Relaxed);
        found[1 + earlier as usize].store(vertex, Relaxed);
    }
}

/// Each work-item visits one of `vertices`.
#[kernel]
pub fn visit_all(vertices: &[u32], depth: u32, depths: &[AtomicU32], found: &[AtomicU32]) {
    visit(vertices[ids::global_id().x as usize], depth, depths, found);
}

/// Each work-item visits the neighbours of one vertex of `frontier`.
#[kernel]
pub fn expand<'t>(
    helper: Launcher<'t, visit_all>,
    starts: &'t [u32],
    neighbours: &'t [u32],
    frontier: &'t [AtomicU32],
    depth: u32,
    depths: &'t [AtomicU32],
    found: &'t [AtomicU32],
) {
    let vertex = frontier[ids::global_id().x as usize].load(Relaxed) as usize;
    let mine = &neighbours[starts[vertex] as usize..starts[vertex + 1] as usize];
    // If the ring is full the GPU has work enough, and no number of hubs can exhaust the backlog.
    let (grid, args) = (Grid::linear(mine.len(), 64), (mine, depth, depths, found));
    if mine.len() < HUB || helper.try_launch(grid, args).is_err() {
        for &neighbour in mine {
            visit(neighbour, depth, depths, found);
        }
    }
}

/// Expands the vertices that were found after the first `done`, whose neighbours lie at `depth`.
#[kernel(single)]
pub fn level<'t>(
    next: Launcher<'t, level>,
    expander: Launcher<'t, expand>,
    helper: Launcher<'t, visit_all>,
    starts: &'t [u32],
    neighbours: &'t [u32],
    done: u32,
    depth: u32,
    depths: &'t [AtomicU32],
    found: &'t [AtomicU32],
) {
    let count = found[0].load(Relaxed);
    let frontier = &found[1 + done as usize..1 + count as usize];
    if frontier.is_empty() {
        return;
    }
    let args = (helper, starts, neighbours, frontier, depth, depths, found);
    expander.launch(Grid::linear(frontier.len(), 64), args);
    // A tail waits for that grid and for its helpers, so it finds the count complete.
    let args = (
        next,
        expander,
        helper,
        starts,
        neighbours,
        count,
        depth + 1,
        depths,
        found,
    );
    next.launch_tail((), args);
}
