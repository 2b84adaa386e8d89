//! Memory that kernels are launched over.

use std::alloc::Layout;
use std::fmt;
use std::marker::PhantomData;
use std::ops::RangeBounds;
use std::sync::Arc;

use aqlrt_abi::Address;
use bytemuck::Pod;

use crate::backend::{Block, Place};
use crate::error::error;
use crate::memory::{Access, Memory};
use crate::runtime::Core;
use crate::util::wait_for_sole_owner;
use crate::{Gpu, Result, Slice, SliceMut};

/// As the vendors' allocators give, so that a wave's accesses coalesce.
pub(crate) const ALIGN: usize = 256;

/// Some `T`s in memory that GPUs can use.
///
/// It knows the launches that were given it. Those that conflict run in the order they were made,
/// even on different queues; reading and writing wait for them; and its memory lasts until they end.
pub struct Buffer<T> {
    pub(crate) memory: Arc<Memory>,
    pub(crate) core: Arc<Core>,
    len: usize,
    /// Its memory is someone else's, who gets it back when this is dropped.
    pub(crate) borrowed: bool,
    element: PhantomData<fn() -> T>,
}

impl<T: Pod> Buffer<T> {
    pub(crate) fn new(core: &Arc<Core>, place: Place, contents: &[T]) -> Result<Self> {
        let buffer = Self::uninit(core, place, contents.len())?;
        let all = buffer.memory.all(Access::Write);
        // SAFETY: the block is this large, and nobody else knows it yet.
        let write = || unsafe { all.write(bytemuck::cast_slice(contents)) };
        core.copying("write", &all, write)?;
        Ok(buffer)
    }

    pub(crate) fn filled(core: &Arc<Core>, place: Place, len: usize, value: T) -> Result<Self> {
        let mut buffer = Self::uninit(core, place, len)?;
        buffer.fill(value).map(|()| buffer)
    }

    /// The caller writes all of it.
    fn uninit(core: &Arc<Core>, place: Place, len: usize) -> Result<Self> {
        // Frees what was dropped while launches still used it.
        core.session().reap();
        let layout = Layout::array::<T>(len).and_then(|it| it.align_to(ALIGN));
        let bytes = len as u128 * size_of::<T>() as u128;
        let block = core.allocate(layout.ok(), bytes, place)?;
        Ok(Self::over(core, block, place, len))
    }

    /// `block` holds `len` elements, and lies at `place`.
    pub(crate) fn over(core: &Arc<Core>, block: Box<dyn Block>, place: Place, len: usize) -> Self {
        const { assert!(size_of::<T>() != 0, "a buffer's elements cannot be empty") };
        let memory = Memory::new(block, len * size_of::<T>(), place, &core.registry);
        Self {
            memory,
            core: Arc::clone(core),
            len,
            borrowed: false,
            element: PhantomData,
        }
    }

    /// Waits for the launches that write it, and returns a copy.
    ///
    /// # Errors
    /// One of those launches failed, and no wait has said so yet. Reading again gives what it left.
    pub fn read(&self) -> Result<Vec<T>> {
        Slice::from(self).read()
    }

    /// As [`read`](Self::read), into `to`.
    ///
    /// # Errors
    /// Also if the lengths differ.
    pub fn read_into(&self, to: &mut [T]) -> Result<()> {
        Slice::from(self).read_into(to)
    }

    /// Waits for the launches that use it, and replaces its contents.
    ///
    /// # Errors
    /// The lengths differ; it [is lent](Self::is_lent); or a launch that wrote it failed, and no wait
    /// has said so yet.
    pub fn write(&mut self, contents: &[T]) -> Result<()> {
        SliceMut::from(self).write(contents)
    }

    /// Waits for the launches that use it, and sets every element to `value`.
    ///
    /// # Errors
    /// It [is lent](Self::is_lent); or a launch that wrote it failed, and no wait has said so yet.
    pub fn fill(&mut self, value: T) -> Result<()> {
        SliceMut::from(self).fill(value)
    }

    /// As [`write`](Self::write), from a buffer in any memory, once that one's writers have ended.
    ///
    /// # Errors
    /// As for `write`, and for [`read`](Self::read) of `from`; or that is of another runtime.
    pub fn copy_from<'f>(&mut self, from: impl Into<Slice<'f, T>>) -> Result<()> {
        SliceMut::from(self).copy_from(from)
    }
}

impl<T> Buffer<T> {
    /// How many elements it has.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether it has none.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// A range of it, to read.
    ///
    /// # Errors
    /// `range` is not within it.
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<Slice<'_, T>> {
        Slice::from(self).slice(range)
    }

    /// A range of it, to read and write.
    ///
    /// # Errors
    /// `range` is not within it.
    pub fn slice_mut(&mut self, range: impl RangeBounds<usize>) -> Result<SliceMut<'_, T>> {
        self.slice(range).map(SliceMut::new)
    }

    /// Whether `gpu` may use it.
    pub fn is_open_to(&self, gpu: &Gpu) -> bool {
        Arc::ptr_eq(&self.core, &gpu.core) && self.memory.place.access.contains(gpu.id)
    }

    /// Where GPUs find its first element. It does not know of launches that get it this way: they
    /// must end before it is read, written or dropped.
    pub fn address(&self) -> Address {
        self.memory.block.address()
    }
}

impl<T> Drop for Buffer<T> {
    fn drop(&mut self) {
        if !self.borrowed {
            return;
        }
        if self.memory.wait_for_users().is_err() {
            // The memory is about to go back to its owner, so its kernels must not go on.
            self.core.faults.report(error!(
                Fault,
                "a launch could not end while the memory that it used was pinned or borrowed"
            ));
            self.core.session();
        }
        self.core.registry.remove_memory(&self.memory);
        wait_for_sole_owner(&self.memory);
    }
}

impl<T> fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Buffer")
            .field("len", &self.len)
            .field("address", &self.address())
            .finish_non_exhaustive()
    }
}
