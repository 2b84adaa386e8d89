//! Kernels that call the host. The rivals in cuda/ mirror them.

use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

use aqlrt_device::clock;
use aqlrt_device::prelude::*;

/// Gives its argument times 3, plus 1.
#[host_fn]
pub fn step(value: u64) -> u64;

/// Each lane makes `calls` calls, and counts the wrong answers.
#[kernel]
pub fn storm(calls: u32, wrong: Each<u32>) {
    let mut value = wrong.index() as u64;
    let Some(wrong) = wrong.mine() else { return };
    let mut errors = 0;
    for _ in 0..calls {
        let answer = step(value);
        errors += u32::from(answer != value.wrapping_mul(3).wrapping_add(1));
        value = answer;
    }
    *wrong = errors;
}

/// As `storm`, for one wave. `stamps` gets the cycle count before each call and after the last, and
/// then the steady counter's ticks over them all, which give a cycle's length.
#[kernel]
pub fn timed(stamps: &[AtomicU64], wrong: Each<u32>) {
    let [before @ .., after, ticks] = stamps else {
        return;
    };
    let (mut value, start) = (wrong.index() as u64, clock::now());
    let Some(wrong) = wrong.mine() else { return };
    let mut errors = 0;
    for stamp in before {
        // Every lane stores, so that no branch parts them. Only the host reads, after the launch.
        stamp.store(cycles(), Relaxed);
        let answer = step(value);
        errors += u32::from(answer != value.wrapping_mul(3).wrapping_add(1));
        value = answer;
    }
    after.store(cycles(), Relaxed);
    ticks.store(start.elapsed().0, Relaxed);
    *wrong = errors;
}

/// NVIDIA's steady counter moves in steps too coarse for one call.
#[inline(always)]
fn cycles() -> u64 {
    #[cfg(target_arch = "nvptx64")]
    {
        let now;
        // SAFETY: reads a special register.
        unsafe { core::arch::asm!("mov.u64 {}, %clock64;", out(reg64) now, options(nostack)) };
        now
    }
    #[cfg(not(target_arch = "nvptx64"))]
    clock::now().0
}

/// Each word of the data to stream is its index times this.
pub const PATTERN: u64 = 0x9e37_79b9_7f4a_7c15;
/// A lane's payloads start at this many places in turn, so that the last one cannot pass for the next.
pub const SHIFTS: usize = 8;
/// The distance between those places.
pub const SHIFT_WORDS: usize = 32;

/// Gives the first word if all the others follow from it, and else `u64::MAX`.
#[host_fn]
pub fn inspect(payload: &[u64]) -> u64;

/// One lane in every `stride` sends `calls` payloads of `words` each.
#[kernel]
pub fn stream(calls: u32, stride: u32, words: u32, data: &[u64], wrong: Each<u32>) {
    let (lane, stride, words) = (wrong.index(), stride as usize, words as usize);
    let Some(wrong) = wrong.mine() else { return };
    let mut errors = 0;
    if lane % stride == 0 {
        for call in 0..calls as usize {
            let start = lane / stride * words + call % SHIFTS * SHIFT_WORDS;
            let first = inspect(&data[start..][..words]);
            errors += u32::from(first != (start as u64).wrapping_mul(PATTERN));
        }
    }
    *wrong = errors;
}

/// The float on a line.
#[inline(always)]
pub fn reading(lane: u32, call: u32) -> f32 {
    lane.wrapping_add(call) as f32 * 0.37
}

/// Each lane prints `calls` lines.
#[kernel]
pub fn lines(calls: u32) {
    let lane = aqlrt_device::ids::global_id().x;
    for call in 0..calls {
        println!("{} {} {:.3}", lane, call, reading(lane, call));
    }
}
