//! A mutable slice, shared out among a grid.

use core::marker::PhantomData;

use crate::ids;
use crate::launch::handed::Range;

/// A mutable slice of which each work-item may take its own elements.
///
/// Work-items are numbered along x, then y, then z, across the whole grid. Of `n` work-items, the
/// one numbered `i % n` owns element `i`. To give each a run of neighbours, use a slice of arrays.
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
        ids::global_index()
    }

    /// This work-item's element; `None` if the grid is larger than the slice and it has none.
    #[inline(always)]
    pub fn mine(self) -> Option<&'t mut T> {
        let index = self.index();
        // SAFETY: the index is in bounds, no other work-item has it, and `self` is used up.
        (index < self.len).then(|| unsafe { &mut *self.start.add(index) })
    }

    /// All of this work-item's elements, with their indices: a grid-stride loop, in which a grid of
    /// any size covers the whole slice. The first is the one that [`mine`](Self::mine) gives.
    ///
    /// ```
    /// # use aqlrt_device::Each;
    /// fn saxpy(a: f32, x: &[f32], y: Each<f32>) {
    ///     for (i, y) in y.strided() {
    ///         *y += a * x[i];
    ///     }
    /// }
    /// ```
    #[inline(always)]
    pub fn strided(self) -> impl Iterator<Item = (usize, &'t mut T)> {
        // SAFETY: each index is in bounds and comes once, no other work-item has it, and `self` is
        // used up.
        ids::strided(self.len).map(move |index| (index, unsafe { &mut *self.start.add(index) }))
    }
}
