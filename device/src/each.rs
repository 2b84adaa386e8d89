//! A mutable slice, shared out among a grid.

use core::marker::PhantomData;

use crate::arch::Axis;
use crate::ids;
use crate::launch::handed::Range;

/// A mutable slice of which each work-item may take one element.
///
/// Work-items are numbered along x, then y, then z, across the whole grid. To give each several
/// elements, use a slice of arrays.
pub struct Each<'t, T> {
    start: *mut T,
    len: usize,
    borrow: PhantomData<&'t mut [T]>,
}

impl<'t, T> Each<'t, T> {
    /// # Safety
    /// The grid has the slice to itself for `'t`, and no work-item makes two of these from it.
    #[inline(always)]
    pub(crate) unsafe fn new(start: *mut T, len: usize) -> Self {
        let borrow = PhantomData;
        Self { start, len, borrow }
    }

    #[inline(always)]
    pub(crate) fn whole(&self) -> Range<T> {
        Range::open(self.start, self.len)
    }

    /// The length of the whole slice.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether the whole slice is empty.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The index of this work-item's element, which may be past the end.
    #[inline(always)]
    pub fn index(&self) -> usize {
        // A launch has fewer than 2^63 work-items, so nothing wraps.
        let within = |outer: usize, axis| {
            let start = outer.wrapping_mul(ids::items_along(axis) as usize);
            start.wrapping_add(ids::id_along(axis) as usize)
        };
        within(within(ids::id_along(Axis::Z) as usize, Axis::Y), Axis::X)
    }

    /// This work-item's element; `None` if the grid is larger than the slice and it has none.
    #[inline(always)]
    pub fn mine(self) -> Option<&'t mut T> {
        let index = self.index();
        // SAFETY: the index is in bounds, no other work-item has it, and `self` is used up.
        (index < self.len).then(|| unsafe { &mut *self.start.add(index) })
    }
}
