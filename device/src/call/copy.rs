//! Moving long slices to and from a port with the whole wave, so that the accesses coalesce.

use super::WORD;
use crate::arch::{self, Lanes};

/// A lane moves fewer words than this by itself: the wave helps its lanes one after another.
const LONG: usize = 32;
/// The loads that each lane has in flight. AMD kernels have fewer registers to spare.
const BATCH: usize = if cfg!(target_arch = "nvptx64") { 8 } else { 2 };

/// Copies `words` words for each lane that has many, and says whether this lane's were copied.
///
/// # Safety
/// All of `lanes` call this. Each one's ranges are valid, and no other lane's `to` overlaps them.
#[inline(always)]
pub(super) unsafe fn together(lanes: Lanes, from: *const u8, to: *mut u8, words: usize) -> bool {
    // An address on a stack means another place to each lane.
    let is_helped = words >= LONG && !arch::is_on_stack(from) && !arch::is_on_stack(to);
    let mut waiting = lanes.ballot(is_helped);
    while waiting != 0 {
        let lane = waiting.trailing_zeros();
        let from = lanes.read_u64(from as u64, lane);
        let to = lanes.read_u64(to as u64, lane);
        let words = lanes.read_u32(words as u32, lane);
        lanes.sync();
        // SAFETY: that lane's promise, and the barriers order our accesses with its own.
        unsafe {
            // PTX reads an unaligned word byte by byte.
            if cfg!(target_arch = "nvptx64") && (from | to).is_multiple_of(WORD as u64) {
                copy_share::<u64>(lanes, from as _, to as _, words);
            } else {
                copy_share::<[u8; WORD]>(lanes, from as _, to as _, words);
            }
        }
        lanes.sync();
        waiting &= waiting - 1;
    }
    is_helped
}

/// Copies this lane's share of `count` words.
#[inline(always)]
unsafe fn copy_share<W: Copy + Default>(lanes: Lanes, from: *const W, to: *mut W, count: u32) {
    let (mut first, step) = (lanes.rank(), lanes.count());
    while first < count {
        let place = |index: usize| Some(first + index as u32 * step).filter(|at| *at < count);
        let mut batch = [W::default(); BATCH];
        for (index, word) in batch.iter_mut().enumerate() {
            if let Some(at) = place(index) {
                // SAFETY: the caller vouches for `count` words.
                *word = unsafe { from.add(at as usize).read() };
            }
        }
        for (index, word) in batch.into_iter().enumerate() {
            if let Some(at) = place(index) {
                // SAFETY: as above, and no other lane has this place.
                unsafe { to.add(at as usize).write(word) };
            }
        }
        first += BATCH as u32 * step;
    }
}
