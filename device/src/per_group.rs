//! A mutable slice, shared out among a grid's workgroups.

use core::marker::PhantomData;

use crate::ids;
use crate::launch::handed::Range;

/// A mutable slice of which each workgroup's first work-item may take one element.
///
/// Workgroups are numbered along x, then y, then z.
pub struct PerGroup<'t, T> {
    start: *mut T,
    len: usize,
    borrow: PhantomData<&'t mut [T]>,
}

impl<'t, T> PerGroup<'t, T> {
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

    /// The index of this workgroup's element, which may be past the end.
    #[inline(always)]
    pub fn index(&self) -> usize {
        // A launch has fewer than 2^63 work-items, so nothing wraps.
        let (id, count) = (ids::workgroup_id(), ids::workgroup_count());
        let within = |outer: usize, count: u32, id: u32| {
            outer.wrapping_mul(count as usize).wrapping_add(id as usize)
        };
        within(within(id.z as usize, count.y, id.y), count.x, id.x)
    }

    /// This workgroup's element, in its first work-item; `None` in the others, or if there is none.
    #[inline(always)]
    pub fn mine(self) -> Option<&'t mut T> {
        let (index, item) = (self.index(), ids::workitem_id());
        let is_first = item.x | item.y | item.z == 0;
        // SAFETY: the index is in bounds, no other work-item has it, and `self` is used up.
        (is_first && index < self.len).then(|| unsafe { &mut *self.start.add(index) })
    }
}
