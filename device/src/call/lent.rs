//! Part of a host's buffer, read in place.

use core::ops::Deref;
use core::{fmt, ptr};

use aqlrt_abi::wire::{CallOp, MarkerId};

use super::Call;
use crate::arch;

/// A range of a shared buffer that a host function has lent to this work-item. Nothing is copied.
///
/// The host cannot write the buffer until this is dropped, which is a short host call, or the launch
/// has ended.
pub struct Lent<T> {
    slice: *const [T],
    loan: u64,
}

impl<T> Lent<T> {
    /// # Safety
    /// Any bytes are `T`s, and these stay unchanged until `loan` is given back.
    #[inline(always)]
    pub(super) unsafe fn new(start: *const T, bytes: usize, loan: u64) -> Self {
        const { assert!(size_of::<T>() != 0, "a slice's elements cannot be empty") };
        if !start.is_aligned() {
            arch::trap();
        }
        let slice = ptr::slice_from_raw_parts(start, bytes / size_of::<T>());
        Self { slice, loan }
    }
}

impl<T> Deref for Lent<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        // SAFETY: the promise of `new`.
        unsafe { &*self.slice }
    }
}

impl<T> Drop for Lent<T> {
    #[inline(always)]
    fn drop(&mut self) {
        Call::about::<()>(CallOp::GiveBack, MarkerId(0), self.loan).close();
    }
}

impl<T: fmt::Debug> fmt::Debug for Lent<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}
