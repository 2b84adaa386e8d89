//! Moves bytes to and from guest memory.
//!
//! gfx1100 has no separate atomic store, so in fine-grained memory every aligned access is an atomic
//! of its own width, acquiring or releasing at system scope. Coarse-grained memory is copied.

use std::marker::PhantomData;
use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Release, SeqCst};
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};

use super::{Grain, Memory};

/// Bytes that passed the checks. They stay mapped while `Memory` is borrowed.
#[derive(Clone, Copy)]
pub(crate) struct Span<'m> {
    pub(super) start: *mut u8,
    pub(super) bytes: usize,
    pub(super) grain: Grain,
    mapped: PhantomData<&'m Memory>,
}

/// Runs `$body` for each piece of a span, with `$atomic` the piece and `$at` its byte range. Pieces
/// are as wide as alignment and `$element` allow.
macro_rules! for_each_piece {
    ($span:expr, $element:expr, |$atomic:ident, $at:ident| $body:expr) => {
        match $span.start.addr() | $span.bytes | $element {
            bits if bits % 8 == 0 => for_each_piece!(@ $span, AtomicU64, $atomic, $at, $body),
            bits if bits % 4 == 0 => for_each_piece!(@ $span, AtomicU32, $atomic, $at, $body),
            bits if bits % 2 == 0 => for_each_piece!(@ $span, AtomicU16, $atomic, $at, $body),
            _ => for_each_piece!(@ $span, AtomicU8, $atomic, $at, $body),
        }
    };
    (@ $span:expr, $type:ty, $atomic:ident, $at:ident, $body:expr) => {
        for piece in 0..$span.bytes / size_of::<$type>() {
            let $at = piece * size_of::<$type>()..(piece + 1) * size_of::<$type>();
            // SAFETY: the piece is mapped, and aligned by the choice of its width.
            let $atomic = unsafe { <$type>::from_ptr($span.start.add($at.start).cast()) };
            $body
        }
    };
}

impl<'m> Span<'m> {
    /// # Safety
    /// The bytes must stay valid for `'m`, under the terms of [`Machine::map`](crate::Machine::map).
    #[inline(always)]
    pub(super) unsafe fn new(start: *mut u8, bytes: usize, grain: Grain) -> Self {
        Self {
            start,
            bytes,
            grain,
            mapped: PhantomData,
        }
    }

    #[inline(always)]
    pub(crate) fn private(memory: &'m mut [u8]) -> Self {
        // SAFETY: the span holds the only borrow.
        unsafe { Self::new(memory.as_mut_ptr(), memory.len(), Grain::Coarse) }
    }

    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    pub(crate) fn grain(self) -> Grain {
        self.grain
    }

    /// Its `bytes` from `offset` on.
    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    pub(crate) fn part(self, offset: usize, bytes: usize) -> Self {
        assert!(offset <= self.bytes && bytes <= self.bytes - offset);
        // SAFETY: they lie within this span.
        unsafe { Self::new(self.start.add(offset), bytes, self.grain) }
    }

    /// Fills `into`, which is as long as the span. Fine-grained memory is read in elements of
    /// `element` bytes.
    #[inline(always)]
    pub(crate) fn read(self, into: &mut [u8], element: usize) {
        assert_eq!(into.len(), self.bytes);
        match self.grain {
            // SAFETY: the span is mapped and as long as `into`, which is not guest memory.
            Grain::Coarse => unsafe {
                ptr::copy_nonoverlapping(self.start, into.as_mut_ptr(), into.len());
            },
            Grain::Fine => for_each_piece!(self, element, |atomic, at| {
                into[at].copy_from_slice(&atomic.load(Acquire).to_ne_bytes())
            }),
        }
    }

    /// [`read`](Self::read) in elements of 8 bytes, with no call unless the span is misaligned.
    #[inline(always)]
    pub(crate) fn read_words<const N: usize>(self, into: &mut [u32; N]) {
        #[cold]
        #[inline(never)]
        fn misaligned(start: *mut u8, into: &mut [u8]) {
            // SAFETY: they are the bytes of the caller's span.
            unsafe { Span::new(start, into.len(), Grain::Fine) }.read(into, 8);
        }
        assert_eq!(size_of_val(into), self.bytes);
        match self.start.addr().is_multiple_of(self.bytes.min(8)) {
            true => self.coherent().read(bytemuck::bytes_of_mut(into), 8),
            false => misaligned(self.start, bytemuck::bytes_of_mut(into)),
        }
    }

    /// The reverse of [`read`](Self::read).
    #[inline(always)]
    pub(crate) fn write(self, from: &[u8], element: usize) {
        assert_eq!(from.len(), self.bytes);
        match self.grain {
            // SAFETY: the span is mapped and as long as `from`, which is not guest memory.
            Grain::Coarse => unsafe {
                ptr::copy_nonoverlapping(from.as_ptr(), self.start, from.len());
            },
            Grain::Fine => for_each_piece!(self, element, |atomic, at| {
                atomic.store(bytemuck::pod_read_unaligned(&from[at]), Release)
            }),
        }
    }

    /// Asks the host for the bytes that a later wave is likely to want. Its own prefetcher cannot
    /// follow shuffled waves.
    #[inline(always)]
    pub(crate) fn prefetch_ahead(self) {
        #[cfg(target_arch = "x86_64")]
        for line in (0..self.bytes).step_by(64) {
            use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
            const SPANS_AHEAD: usize = 64;
            let ahead = self.start.wrapping_add(SPANS_AHEAD * self.bytes + line);
            // SAFETY: a prefetch may name any address.
            unsafe { _mm_prefetch::<_MM_HINT_T0>(ahead.cast()) };
        }
    }

    /// The same bytes, for an agent that must see them coherently whatever their grain.
    pub(crate) fn coherent(self) -> Self {
        Self {
            grain: Grain::Fine,
            ..self
        }
    }

    /// Changes a span of 4 or 8 bytes atomically, at system scope, and returns what it held. `None`
    /// if it is misaligned.
    pub(crate) fn update(self, change: impl Fn(u64) -> u64) -> Option<u64> {
        match self.bytes {
            bytes if !self.start.addr().is_multiple_of(bytes) => None,
            4 => {
                // SAFETY: the span is mapped, aligned and 4 bytes long.
                let word = unsafe { AtomicU32::from_ptr(self.start.cast()) };
                Some((word.update(SeqCst, SeqCst, |old| change(old.into()) as u32)).into())
            }
            8 => {
                // SAFETY: the span is mapped, aligned and 8 bytes long.
                let word = unsafe { AtomicU64::from_ptr(self.start.cast()) };
                Some(word.update(SeqCst, SeqCst, change))
            }
            _ => None,
        }
    }
}
