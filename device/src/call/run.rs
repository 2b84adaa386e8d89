//! Writing one lane's run of bytes through a port that may be smaller.

use core::ops::Range;

use super::{WORD, copy, word_of};
use crate::arch::Lanes;

/// Takes all the words of a lane's run, and keeps those that fall within a window.
pub struct Run {
    /// Where the window's first word goes.
    port: *mut u64,
    /// Which of the wave's words are wanted.
    window: Range<usize>,
    /// The place of the next word among the wave's.
    next: usize,
}

impl Run {
    /// # Safety
    /// `port` is valid for writing as many words as `window` has.
    #[inline(always)]
    pub(super) unsafe fn new(port: *mut u64, window: Range<usize>, next: usize) -> Self {
        Self { port, window, next }
    }

    #[inline(always)]
    pub(crate) fn push(&mut self, word: u64) {
        if self.window.contains(&self.next) {
            // SAFETY: just checked.
            unsafe { self.port.add(self.next - self.window.start).write(word) };
        }
        self.next += 1;
    }

    /// As [`Self::push_bytes`], but all `lanes` help with a long slice.
    ///
    /// # Safety
    /// They all make this call.
    #[inline(always)]
    pub(super) unsafe fn push_together(&mut self, lanes: Lanes, bytes: &[u8]) {
        let start = self.window.start.max(self.next);
        let end = self.window.end.min(self.next + bytes.len() / WORD);
        let from = bytes.as_ptr().wrapping_add((start - self.next) * WORD);
        let to = self.port.wrapping_add(start - self.window.start);
        // SAFETY: those words are within both the slice and the window.
        let helped = unsafe { copy::together(lanes, from, to.cast(), end.saturating_sub(start)) };
        let done = if helped { end - self.next } else { 0 };
        self.next += done;
        self.push_bytes(bytes.get(done * WORD..).unwrap_or_default());
    }

    /// Pushes `bytes`, padded to whole words.
    #[inline(always)]
    pub(crate) fn push_bytes(&mut self, bytes: &[u8]) {
        let count = bytes.len().div_ceil(WORD);
        let Range { start, end } = self.window;
        for at in start.max(self.next)..end.min(self.next + count) {
            // SAFETY: `at` is within the window.
            unsafe {
                self.port
                    .add(at - start)
                    .write(word_of(bytes, at - self.next))
            };
        }
        self.next += count;
    }
}
