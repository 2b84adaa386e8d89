//! A kernel that stays on the GPU, takes commands from the host, and runs each as a job of three steps
//! on two GPUs.

use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use aqlrt_device::prelude::*;
use aqlrt_device::{Pause, ids, is_cancelled, sleep};

use crate::call_storm::scramble;

/// The numbers that one job works on.
pub const ROW_LEN: usize = 256;

/// Where the host and the GPUs meet over one job at a time: a state, and a word that holds first the
/// command and then the result. Whoever stores a state releases the word with it.
pub type Desk = [AtomicU32; 2];

/// The desk is the host's, and holds the last job's result.
pub const IDLE: u32 = 0;
/// The host has left a command.
pub const ORDERED: u32 = 1;
/// Its job is under way.
const RUNNING: u32 = 2;
/// The host has no more commands for this desk.
pub const CLOSED: u32 = 3;

/// What a job's first step puts at `index`.
pub fn seed(command: u32, index: usize) -> u32 {
    scramble(u64::from(command) << 32 | index as u64) as u32
}

/// What its second step makes of that.
pub fn churn(number: u32) -> u32 {
    number.wrapping_mul(number | 1).rotate_left(7)
}

/// A job's first step.
#[kernel]
pub fn fill(command: u32, row: &[AtomicU32]) {
    let index = ids::global_id().x as usize;
    row[index].store(seed(command, index), Relaxed);
}

/// Its second.
#[kernel]
pub fn transform(row: &[AtomicU32]) {
    let mine = &row[ids::global_id().x as usize];
    mine.store(churn(mine.load(Relaxed)), Relaxed);
}

/// Its last, which hands the desk back to the host.
#[kernel(single)]
pub fn answer(row: &[AtomicU32], desk: &[AtomicU32]) {
    let sum = (row.iter()).fold(0, |sum, number| number.load(Relaxed).wrapping_add(sum));
    desk[1].store(sum, Relaxed);
    desk[0].store(IDLE, Release);
}

/// Watches the desks until all are closed. Each table has a launcher for each GPU, and a command's
/// lowest bit says on which its job starts.
///
/// The rows are atomics because a `&mut` slice, once handed to a job, would never come back.
#[kernel(single)]
pub fn schedule<'t>(
    fills: Launchers<'t, fill>,
    transforms: Launchers<'t, transform>,
    last: Launcher<'t, answer>,
    desks: &'t [AtomicU32],
    rows: &'t [AtomicU32],
) {
    let desks: &[Desk] = desks.as_chunks().0;
    let grid = Grid::linear(ROW_LEN, 64);
    let is_open = |[state, _]: &Desk| state.load(Relaxed) != CLOSED;
    while desks.iter().any(is_open) && !is_cancelled() {
        for (desk @ [state, word], row) in desks.iter().zip(rows.chunks(ROW_LEN)) {
            if state.load(Acquire) != ORDERED {
                continue;
            }
            state.store(RUNNING, Relaxed);
            let command = word.load(Relaxed);
            let gpu = command as usize % 2;
            let (Some(first), Some(second)) = (fills.get(gpu), transforms.get(1 - gpu)) else {
                panic!("a table lacks a GPU");
            };
            in_order(|s| {
                s.then(first, grid, (command, row));
                s.then(second, grid, (row,));
                s.then(last, (), (row, &desk[..]));
            });
        }
        sleep(Pause::Long);
    }
}

/// Starts the scheduler as a child. It runs as long as the host likes, so `scheduler` must have a ring
/// of its own: in the GPU's common ring, its jobs and those of other trees would wait for it to end.
#[kernel(single)]
pub fn start<'t>(
    scheduler: Launcher<'t, schedule>,
    fills: Launchers<'t, fill>,
    transforms: Launchers<'t, transform>,
    last: Launcher<'t, answer>,
    desks: &'t [AtomicU32],
    rows: &'t [AtomicU32],
) {
    scheduler.launch((), (fills, transforms, last, desks, rows));
}
