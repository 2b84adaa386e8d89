//! Kernels that share atomics with the running host.

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicI32, AtomicI64, AtomicU32, AtomicU64};

use aqlrt_device::prelude::*;
use aqlrt_device::{Pause, ids, sleep};

/// Doubles each of `rounds` numbers: the words are the last round asked, the last answered, and the
/// number.
#[kernel(single)]
pub fn answer(rounds: u32, words: &[AtomicU32]) {
    let [asked, answered, number] = words else {
        return;
    };
    for round in 1..=rounds {
        while asked.load(Acquire) != round {
            sleep(Pause::Long);
        }
        number.store(2 * number.load(Relaxed), Relaxed);
        answered.store(round, Release);
    }
}

#[kernel(single)]
pub fn delegate<'t>(child: Launcher<'t, answer>, rounds: u32, words: &'t [AtomicU32]) {
    child.launch((), (rounds, words));
}

/// How many words [`update_all`] takes of each type.
pub const OPERATIONS: usize = 10;

/// Does one operation to each word. The order of the calls does not change the result.
pub fn update_all(id: u32, a: &[AtomicU32], b: &[AtomicI32], c: &[AtomicU64], d: &[AtomicI64]) {
    macro_rules! update {
        ($($words:ident: $int:ty),*) => {$(
            let value = (u64::from(id) + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15) as $int;
            let bit = (1 as $int) << (id % 29);
            $words[0].fetch_add(value, Relaxed);
            $words[1].fetch_sub(value, Relaxed);
            $words[2].fetch_and(!bit, Relaxed);
            $words[3].fetch_or(bit, Relaxed);
            $words[4].fetch_xor(value, Relaxed);
            $words[5].fetch_max(value, Relaxed);
            $words[6].fetch_min(value, Relaxed);
            $words[7].fetch_nand(!0, Relaxed);
            // With the last word, this keeps the sum of all that was ever swapped in.
            $words[9].fetch_add($words[8].swap(value, Relaxed), Relaxed);
        )*};
    }
    update!(a: u32, b: i32, c: u64, d: i64);
}

#[kernel]
pub fn contend(a: &[AtomicU32], b: &[AtomicI32], c: &[AtomicU64], d: &[AtomicI64]) {
    update_all(ids::global_id().x, a, b, c, d);
}

/// Makes atomics of a slice that the host gave it as plain numbers.
#[kernel(single)]
pub fn make_atomics<'t>(child: Launcher<'t, count_up>, words: &'t mut [u32]) {
    child.launch_remote(Grid::linear(5, 32), (Remote::from(words),));
}

#[kernel]
pub fn count_up(words: &[AtomicU32]) {
    for word in words {
        word.fetch_add(1, Relaxed);
    }
}
