//! Trees of every kind of launch, whose shape follows from a seed.

#![cfg(not(target_arch = "nvptx64"))]

use core::slice;

use aqlrt_device::prelude::*;

use crate::children::{over, pick, stamped};

/// A node's seed, with the levels that are left below it in the low byte.
pub type Node = u32;

/// The `nth` child of `node`.
pub const fn below(node: Node, nth: u32) -> Node {
    let mixed = (node ^ (nth + 1).wrapping_mul(0x85eb_ca6b)).wrapping_mul(0x9e37_79b1);
    (mixed ^ mixed << 13 ^ mixed >> 11) & !0xff | ((node & 0xff) - 1)
}

/// What a node does once it has stamped its range.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Move {
    Stop,
    /// Children 0 and 1 on the halves.
    Fork,
    /// The same, and then child 2 on the whole.
    Join,
    /// Child 0 on the left half, 1 on the whole, and 2 on the right half.
    Sequence,
    /// Child 0 on the left half, and child 1 on the right half as a tail.
    Tail,
    /// A grid whose lane `i` launches a leaf on element `i`, with child 0 on the whole as its tail.
    Spread,
}

impl Move {
    pub const fn of(node: Node) -> Self {
        let moves = [
            Self::Fork,
            Self::Join,
            Self::Sequence,
            Self::Tail,
            Self::Spread,
        ];
        match node & 0xff {
            0 => Self::Stop,
            _ => moves[(node >> 16) as usize % moves.len()],
        }
    }
}

pub const fn leaf(node: Node, lane: usize) -> Node {
    below(node, lane as u32 + 1) & !0xff
}

fn home(node: Node) -> usize {
    node as usize >> 9
}

/// The node that is `doomed` panics.
#[kernel(single)]
pub fn grow<'t>(
    nodes: Launchers<'t, grow>,
    grids: Launchers<'t, spread>,
    doomed: Node,
    node: Node,
    data: &'t mut [u32],
) {
    data.iter_mut().for_each(|x| *x = stamped(*x, node));
    assert!(node != doomed, "doomed");
    let half = data.len() / 2;
    match Move::of(node) {
        Move::Stop => {}
        Move::Fork => fork(nodes, grids, doomed, node, data),
        Move::Join => {
            let after = below(node, 2);
            let args = (nodes, grids, doomed, after, data);
            pick(nodes, home(after)).launch_after((), args, |_, (nodes, grids, _, _, data)| {
                fork(nodes, grids, doomed, node, data);
            });
        }
        Move::Sequence => in_order(|s| {
            let data = s.hold(data);
            for (nth, range) in (0..).zip([0..half, 0..data.len(), half..data.len()]) {
                let step = below(node, nth);
                let args = (nodes, grids, doomed, step, &mut data[range]);
                s.then(pick(nodes, home(step)), (), args);
            }
        }),
        Move::Tail => {
            let ((left, right), [child, tail]) =
                (data.split_at_mut(half), [0, 1].map(|nth| below(node, nth)));
            pick(nodes, home(tail)).launch_tail((), (nodes, grids, doomed, tail, right));
            pick(nodes, home(child)).launch((), (nodes, grids, doomed, child, left));
        }
        Move::Spread => {
            let grid = over(data.len() + 1);
            pick(grids, home(node) / 2).launch(grid, (nodes, grids, doomed, node, data));
        }
    }
}

fn fork<'t>(
    nodes: Launchers<'t, grow>,
    grids: Launchers<'t, spread>,
    doomed: Node,
    node: Node,
    data: &'t mut [u32],
) {
    let (left, right) = data.split_at_mut(data.len() / 2);
    for (nth, part) in (0..).zip([left, right]) {
        let child = below(node, nth);
        pick(nodes, home(child)).launch((), (nodes, grids, doomed, child, part));
    }
}

/// Has a work-item more than `data` has elements, which adds the tail.
#[kernel]
pub fn spread<'t>(
    nodes: Launchers<'t, grow>,
    grids: Launchers<'t, spread>,
    doomed: Node,
    node: Node,
    mut data: Each<'t, u32>,
) {
    let index = data.index();
    if index == data.len() {
        let tail = below(node, 0);
        pick(nodes, home(tail)).launch_tail((), (nodes, grids, doomed, tail, &mut data));
    } else if let Some(mine) = data.mine() {
        let child = leaf(node, index);
        pick(nodes, home(child)).launch((), (nodes, grids, doomed, child, slice::from_mut(mine)));
    }
}
