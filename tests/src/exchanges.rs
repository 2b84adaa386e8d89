//! Host calls with compound results, results in slices, loans, and no waiting.

use aqlrt_device::prelude::*;
use aqlrt_device::wave;
use bytemuck::{CheckedBitPattern, NoUninit};

use crate::calls::{echo, tick, weigh};

/// No variant is 0, so the rows of an `Ok` hold no valid one.
#[derive(Clone, Copy, Debug, PartialEq, CheckedBitPattern, NoUninit)]
#[repr(u8)]
pub enum Refusal {
    Odd = 1,
    Large = 2,
}

#[host_fn]
pub fn halve(number: u32) -> Result<(u32, Option<char>), Refusal>;

#[host_fn]
pub fn rearrange(values: &mut [u16], label: &mut Out<str>, extra: &mut Out<[u32]>) -> u8;

#[host_fn]
pub fn borrow(first: usize, len: usize) -> Option<Lent<u32>>;

#[kernel]
pub fn halve_all(results: Each<[u32; 2]>) {
    let number = results.index() as u32;
    let Some(result) = results.mine() else { return };
    *result = match halve(number) {
        Ok((half, letter)) => [half, letter.map_or(0, u32::from)],
        Err(refusal) => [u32::MAX, refusal as u32],
    };
}

/// What one lane of [`rearrange_all`] has room for.
pub type Values = [u16; 700];
pub type Label = [u8; 11];
pub type Extra = [u32; 300];

/// Lane `i` sends `10 * i` values. It reports the result, and each length and what was cut.
#[kernel]
pub fn rearrange_all(
    values: Each<Values>,
    label: Each<Label>,
    extra: Each<Extra>,
    report: Each<[usize; 5]>,
) {
    let lane = values.index();
    let (Some(values), Some(label), Some(extra), Some(report)) =
        (values.mine(), label.mine(), extra.mine(), report.mine())
    else {
        return;
    };
    let (mut label, mut extra) = (Out::text(label), Out::slice(extra));
    let result = rearrange(&mut values[..10 * lane], &mut label, &mut extra);
    *report = [
        result.into(),
        label.len(),
        label.bytes_given(),
        extra.len(),
        extra.is_cut().into(),
    ];
}

/// Starts three calls, and waits for them out of order, the middle one from two branches.
#[kernel]
pub fn overlap(values: Each<u64>) {
    let Some(value) = values.mine() else { return };
    let (first, second, third) = (
        echo::start(*value),
        echo::start(*value + 1000),
        echo::start(7),
    );
    let last = third.wait();
    let middle = match *value % 3 {
        0 => second.wait(),
        _ => echo(0) + second.wait(),
    };
    *value = first.wait() + 10_000 * middle + last;
}

/// The first call's handler cannot return before the second has been made.
#[kernel(single)]
pub fn start_then_tick(result: &mut [u64]) {
    let pending = echo::start(1);
    tick();
    result[0] = pending.wait();
}

#[kernel]
pub fn post_all(rounds: u64) {
    (0..rounds).for_each(echo::post);
}

#[kernel(single)]
pub fn start_and_forget() {
    let _ = echo::start(1);
}

/// Adds up a loan, with a `tick` while it holds it and another after.
#[kernel]
pub fn sum_loans(sums: Each<u32>) {
    let lane = sums.index();
    let Some(sum) = sums.mine() else { return };
    let lent = borrow(lane, lane % 5);
    tick();
    *sum = lent.map_or(u32::MAX, |values| values.iter().sum());
    tick();
}

#[kernel(single)]
pub fn leak_a_loan() {
    core::mem::forget(borrow(0, 1));
}

#[kernel]
pub fn ask_once_per_key(values: Each<u64>) {
    if let Some(value) = values.mine().filter(|value| **value != u64::MAX) {
        *value = wave::once_per_key(*value, || echo(*value));
    }
}

/// Each lane chains `rounds` calls from its element, and starts every fourth before it waits.
#[kernel]
pub fn chain_both_ways(rounds: u64, values: Each<u64>) {
    let Some(value) = values.mine() else { return };
    for round in 0..rounds {
        *value = match round % 4 {
            0 => echo::start(*value).wait(),
            _ => echo(*value),
        };
    }
}

#[kernel(single)]
pub fn post_for_ever() {
    (0..u64::MAX).for_each(echo::post);
}

#[kernel]
pub fn send_whole(values: &[u16], sums: Each<u64>) {
    if let Some(sum) = sums.mine() {
        *sum = crate::calls::weigh("", values, 0);
    }
}

#[cfg(target_os = "linux")]
type Count = u8;
#[cfg(not(target_os = "linux"))]
type Count = u64;

#[host_fn]
pub fn wider_on_the_gpu() -> Count;

#[kernel(single)]
pub fn call_wider() {
    wider_on_the_gpu();
}

#[host_fn]
pub fn scramble(bytes: &mut [u8]);

/// What one lane of [`scramble_all`] owns.
pub type Bytes = [u8; 1500];

/// The part of its bytes that a lane sends: at every alignment, and some too short to be helped.
pub fn part_of(lane: usize) -> core::ops::Range<usize> {
    lane % 9..lane % 9 + lane * 211 % 1490
}

/// Every third lane sends from its stack, which no other lane can reach, and every seventh not at all.
#[kernel]
pub fn scramble_all(all: Each<Bytes>) {
    let lane = all.index();
    let Some(mine) = all.mine().filter(|_| lane % 7 != 6) else {
        return;
    };
    let mut copy = *mine;
    let on_stack = lane.is_multiple_of(3);
    scramble(&mut (if on_stack { &mut copy } else { &mut *mine })[part_of(lane)]);
    if on_stack {
        *mine = copy;
    }
}

/// Only work-item `sender` calls.
#[kernel]
pub fn send_from(sender: usize, values: &[u16], sums: Each<u64>) {
    let is_sender = sums.index() == sender;
    if let Some(sum) = sums.mine().filter(|_| is_sender) {
        *sum = weigh("", values, 0);
    }
}
