//! Memory that a kernel can share out but not touch.

use core::marker::PhantomData;

use super::handed::Range;

/// A range of a buffer that may be another GPU's own. A `#[kernel(single)]` can split it, and hand
/// the parts to kernels on that GPU with [`Launcher::launch_remote`](crate::Launcher::launch_remote).
pub struct Remote<'t, T>(pub(crate) Range<T>, PhantomData<&'t mut [T]>);

impl<T> Remote<'_, T> {
    /// # Safety
    /// The range has been given up for as long as the result lives.
    #[inline(always)]
    pub(crate) unsafe fn new(range: Range<T>) -> Self {
        Self(range, PhantomData)
    }

    /// How many elements it has.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.0.extent.count()
    }

    /// Whether it has none.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Divides it into the elements before `mid` and the rest.
    ///
    /// # Panics
    /// If `mid` is past its end.
    #[inline(always)]
    #[must_use]
    #[track_caller]
    pub fn split_at(self, mid: usize) -> (Self, Self) {
        let (left, right) = self.0.split_at(mid);
        (Self(left, PhantomData), Self(right, PhantomData))
    }
}

/// A slice that the kernel has is one that any GPU it can launch on can reach.
impl<'t, T: bytemuck::Pod> From<&'t mut [T]> for Remote<'t, T> {
    #[inline(always)]
    fn from(slice: &'t mut [T]) -> Self {
        Self(Range::open(slice.as_mut_ptr(), slice.len()), PhantomData)
    }
}
