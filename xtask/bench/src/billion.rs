//! Kernels that call the host in several shapes. In each, a lane makes exactly `calls` calls, with
//! arguments that no other call has, and counts the right answers.

use aqlrt_device::prelude::*;

/// Gives [`scramble`] of its argument.
#[host_fn]
pub fn wide(question: u64) -> u64;

/// Gives the halves of [`scramble`] of the word that these halves make, low half first.
#[host_fn]
pub fn halves(low: u32, high: u32) -> (u32, u32);

/// Gives [`digest`] of its arguments.
#[host_fn]
pub fn listed(question: u64, items: &[u32]) -> u64;

/// The most items in a call of `listed`.
pub const MOST_ITEMS: usize = 7;

/// Different for every `value`.
#[inline(always)]
pub fn scramble(value: u64) -> u64 {
    (value ^ value >> 29 ^ 1).wrapping_mul(0xd134_2543_de82_ef95)
}

/// Depends on every item, and on their order.
#[inline(always)]
pub fn digest(question: u64, items: &[u32]) -> u64 {
    (items.iter()).fold(scramble(question), |sum, item| {
        scramble(sum ^ u64::from(*item))
    })
}

#[inline(always)]
fn tally(calls: u32, right: Each<u32>, is_right: impl Fn(u64) -> bool) {
    let lane = right.index() as u64;
    let Some(right) = right.mine() else { return };
    let mut count = 0;
    for call in 0..calls {
        count += u32::from(is_right(lane << 32 | u64::from(call)));
    }
    *right = count;
}

/// All the lanes of a wave call together.
#[kernel]
pub fn together(calls: u32, right: Each<u32>) {
    tally(calls, right, |question| {
        wide(question) == scramble(question)
    });
}

/// The lanes of a wave split between two functions, differently each time.
#[kernel]
pub fn divergent(calls: u32, right: Each<u32>) {
    tally(calls, right, |question| {
        let expected = scramble(question);
        if expected >> 63 == 0 {
            return wide(question) == expected;
        }
        let (low, high) = halves(question as u32, (question >> 32) as u32);
        u64::from(high) << 32 | u64::from(low) == expected
    });
}

/// Each lane sends a part of `items`, of its own length.
#[kernel]
pub fn slices(calls: u32, items: &[u32], right: Each<u32>) {
    tally(calls, right, |question| {
        let choice = (scramble(question) >> 48) as usize;
        let items = &items[choice >> 8..][..choice % (MOST_ITEMS + 1)];
        listed(question, items) == digest(question, items)
    });
}
