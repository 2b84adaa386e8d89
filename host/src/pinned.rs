//! A caller's own slice, lent to GPUs where it lies.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, RangeBounds};
use std::ptr::NonNull;
use std::sync::Arc;

use bytemuck::Pod;

use crate::backend::Place;
use crate::memory::Access;
use crate::runtime::Core;
use crate::{Buffer, Result, SliceMut};

/// A slice that is a [`Buffer`] for the length of [`Placement::pin`](crate::Placement::pin). Launches
/// take `&Pinned` and `&mut Pinned` as they would a buffer.
pub struct Pinned<'p, T> {
    pub(crate) buffer: Buffer<T>,
    /// Invariant, so that it cannot be swapped for another and outlive its slice.
    slice: PhantomData<fn(&'p ()) -> &'p ()>,
}

pub(crate) fn with_pinned<T: Pod, R>(
    core: &Arc<Core>,
    place: Place,
    slice: &mut [T],
    work: impl for<'p> FnOnce(&mut Pinned<'p, T>) -> R,
) -> Result<R> {
    let (aql, len) = (Arc::clone(&core.platform).aql(), slice.len());
    let pinner = aql.filter(|_| len > 0);
    let mut buffer = match &pinner {
        Some(aql) => {
            let bytes = NonNull::from(bytemuck::cast_slice_mut::<T, u8>(slice));
            // SAFETY: `work` gets only a reference, so `Pinned` is dropped here, and that ends every use.
            Buffer::over(core, unsafe { aql.pin(bytes, place)? }, place, len)
        }
        // NVIDIA's driver unpins only while no kernel runs, so there the slice is copied.
        None => Buffer::new(core, place, slice)?,
    };
    buffer.borrowed = true;
    let mut pinned = Pinned {
        buffer,
        slice: PhantomData,
    };
    let result = work(&mut pinned);
    let memory = &pinned.buffer.memory;
    let settled = (memory.wait_for_users()).and_then(|()| memory.all(Access::Write).settle());
    // A copy can be left to a launch that never ends.
    pinned.buffer.borrowed = pinner.is_some();
    settled?;
    if pinner.is_none() {
        pinned.buffer.read_into(slice)?;
    }
    Ok(result)
}

impl<T: Pod> Pinned<'_, T> {
    /// Waits for the launches that use it, and replaces its contents.
    ///
    /// # Errors
    /// As for [`Buffer::write`].
    pub fn write(&mut self, contents: &[T]) -> Result<()> {
        self.buffer.write(contents)
    }

    /// A range of it, to read and write.
    ///
    /// # Errors
    /// `range` is not within it.
    pub fn slice_mut(&mut self, range: impl RangeBounds<usize>) -> Result<SliceMut<'_, T>> {
        self.buffer.slice_mut(range)
    }
}

impl<T> Deref for Pinned<'_, T> {
    type Target = Buffer<T>;

    fn deref(&self) -> &Buffer<T> {
        &self.buffer
    }
}

impl<T> fmt::Debug for Pinned<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Pinned").field(&self.buffer).finish()
    }
}
