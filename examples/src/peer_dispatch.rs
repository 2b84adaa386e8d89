//! Two GPUs take turns at one buffer, and each hands it to the other.

use aqlrt_device::prelude::*;

/// What a turn does to one element of a GPU's memory and of the ball. No two turns commute.
pub fn stir(memory: &mut u32, ball: &mut u32) {
    *memory = memory.wrapping_mul(31).wrapping_add(*ball);
    *ball = (*ball ^ *memory).rotate_left(5).wrapping_add(1);
}

/// One turn.
#[kernel]
pub fn hit(memory: Each<u32>, ball: Each<u32>) {
    if let (Some(memory), Some(ball)) = (memory.mine(), ball.mine()) {
        stir(memory, ball);
    }
}

/// Has this GPU take its turn, then passes the rest of the game to the other.
///
/// Both tables have a launcher for each GPU. `ours` and `theirs` are the GPUs' private buffers: they
/// travel with the game, but only a kernel on the right GPU can be given one to read.
#[kernel(single)]
pub fn rally<'t>(
    rallies: Launchers<'t, rally>,
    hits: Launchers<'t, hit>,
    ours: Remote<'t, u32>,
    theirs: Remote<'t, u32>,
    ball: &'t mut [u32],
    turn: usize,
    turns: usize,
) {
    let (Some(here), Some(there)) = (hits.get(turn % 2), rallies.get((turn + 1) % 2)) else {
        panic!("a table lacks a GPU");
    };
    let grid = Grid::linear(ball.len(), 64);
    in_order(|s| {
        let (ours, theirs, ball) = (s.hold(ours), s.hold(theirs), s.hold(ball));
        s.then(here, grid, (&mut ours[..], &mut ball[..]));
        if turn + 1 < turns {
            let rest = (rallies, hits, theirs, ours, ball, turn + 1, turns);
            s.then(there, (), rest);
        }
    });
}
