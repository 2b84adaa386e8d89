//! Ranges of a buffer.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Bound, Range, RangeBounds};
use std::sync::Arc;

use aqlrt_abi::Address;
use bytemuck::Pod;

use crate::error::{bail, error};
use crate::memory::{Access, Use};
use crate::{Buffer, Pinned, Result, transfer};

/// A range of a [`Buffer`], to read. Launches and copies take it as they would `&Buffer`.
///
/// Work on one range waits only for work on ranges that overlap it.
pub struct Slice<'b, T> {
    pub(crate) buffer: &'b Buffer<T>,
    start: usize,
    len: usize,
}

/// A range of a [`Buffer`], to read and write. Launches and copies take it as they would `&mut Buffer`.
pub struct SliceMut<'b, T> {
    pub(crate) range: Slice<'b, T>,
    exclusive: PhantomData<&'b mut T>,
}

/// The elements that `bounds` picks out of `len`. `verb` says what for.
pub(crate) fn within(
    bounds: impl RangeBounds<usize>,
    len: usize,
    verb: &str,
) -> Result<Range<usize>> {
    let start = match bounds.start_bound() {
        Bound::Included(start) => *start,
        Bound::Excluded(before) => before.saturating_add(1),
        Bound::Unbounded => 0,
    };
    let end = match bounds.end_bound() {
        Bound::Included(last) => last.saturating_add(1),
        Bound::Excluded(end) => *end,
        Bound::Unbounded => len,
    };
    if start > end || end > len {
        bail!(
            InvalidInput,
            "cannot {verb} {start}..{end} of a buffer of {len} elements"
        );
    }
    Ok(start..end)
}

/// Refuses to `verb` `given` elements `preposition` a buffer of `len`, unless they are equal.
pub(crate) fn check_lengths(verb: &str, given: usize, preposition: &str, len: usize) -> Result<()> {
    if given != len {
        bail!(
            InvalidInput,
            "cannot {verb} {given} elements {preposition} a buffer of {len}; the lengths must be equal"
        );
    }
    Ok(())
}

/// `len` zeros, or an error where `vec!` would abort.
pub(crate) fn zeros<T: Pod>(len: usize) -> Result<Vec<T>> {
    let bytes = len.saturating_mul(size_of::<T>());
    let failed = |()| {
        error!(
            Exhausted,
            "the host has no room for a copy of {bytes} bytes; read a smaller range"
        )
    };
    bytemuck::allocation::try_zeroed_vec(len).map_err(failed)
}

impl<'b, T> Slice<'b, T> {
    /// How many elements it has.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether it has none.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// As [`Buffer::address`].
    pub fn address(&self) -> Address {
        self.buffer
            .address()
            .offset((self.start * size_of::<T>()) as u64)
    }

    /// A part of it.
    ///
    /// # Errors
    /// `range` is not within it.
    pub fn slice(self, range: impl RangeBounds<usize>) -> Result<Self> {
        let range = within(range, self.len, "take")?;
        let (start, len) = (self.start + range.start, range.len());
        Ok(Self { start, len, ..self })
    }

    /// Its use by work that the buffer is about to be told of, or by the host once that is settled.
    pub(crate) fn claim(&self, access: Access) -> Result<Use> {
        if access == Access::Write {
            self.buffer.refuse_if_lent()?;
        }
        let bytes = self.start * size_of::<T>()..(self.start + self.len) * size_of::<T>();
        let memory = Arc::clone(&self.buffer.memory);
        Ok(Use {
            memory,
            bytes,
            access,
        })
    }

    fn settled(&self, access: Access) -> Result<Use> {
        // First, since a launch that has a loan may end meanwhile.
        let claim = Use {
            access,
            ..self.claim(Access::Read)?
        };
        claim.settle()?;
        self.claim(access)
    }
}

impl<T: Pod> Slice<'_, T> {
    /// Waits for the work that writes it, and returns a copy.
    ///
    /// # Errors
    /// Work that wrote the buffer failed, and no wait has said so yet. Reading again gives what it left.
    pub fn read(&self) -> Result<Vec<T>> {
        let mut contents = zeros(self.len)?;
        self.read_into(&mut contents).map(|()| contents)
    }

    /// As [`read`](Self::read), into `to`.
    ///
    /// # Errors
    /// Also if the lengths differ.
    pub fn read_into(&self, to: &mut [T]) -> Result<()> {
        check_lengths("read", to.len(), "from", self.len)?;
        let from = self.settled(Access::Read)?;
        // SAFETY: the lengths are equal, its writers have ended, and a new one needs `&mut`.
        let read = || unsafe { from.read(bytemuck::cast_slice_mut(to)) };
        self.buffer.core.copying("read", &from, read)
    }
}

impl<'b, T> SliceMut<'b, T> {
    pub(crate) fn new(range: Slice<'b, T>) -> Self {
        let exclusive = PhantomData;
        Self { range, exclusive }
    }

    /// How many elements it has.
    pub fn len(&self) -> usize {
        self.range.len
    }

    /// Whether it has none.
    pub fn is_empty(&self) -> bool {
        self.range.is_empty()
    }

    /// The same range, to read.
    pub fn as_slice(&self) -> Slice<'_, T> {
        self.range
    }

    /// A part of it; `..` lends it all.
    ///
    /// # Errors
    /// `range` is not within it.
    pub fn slice_mut(&mut self, range: impl RangeBounds<usize>) -> Result<SliceMut<'_, T>> {
        self.range.slice(range).map(SliceMut::new)
    }

    /// The elements before `mid`, and the rest.
    ///
    /// # Errors
    /// `mid` is past its end.
    pub fn split_at(self, mid: usize) -> Result<(Self, Self)> {
        Ok((
            Self::new(self.range.slice(..mid)?),
            Self::new(self.range.slice(mid..)?),
        ))
    }
}

impl<T: Pod> SliceMut<'_, T> {
    /// Waits for the work that uses it, and replaces its contents.
    ///
    /// # Errors
    /// The lengths differ; the buffer [is lent](Buffer::is_lent); or work that wrote it failed, and no
    /// wait has said so yet.
    pub fn write(&mut self, contents: &[T]) -> Result<()> {
        check_lengths("write", contents.len(), "to", self.len())?;
        let to = self.range.settled(Access::Write)?;
        // SAFETY: the lengths are equal, its users have ended, and a new one needs `self`.
        let write = || unsafe { to.write(bytemuck::cast_slice(contents)) };
        self.range.buffer.core.copying("write", &to, write)
    }

    /// As [`write`](Self::write), with `value` for every element.
    ///
    /// # Errors
    /// The buffer [is lent](Buffer::is_lent); or work that wrote it failed, and no wait has said so yet.
    pub fn fill(&mut self, value: T) -> Result<()> {
        let (to, platform) = (
            self.range.settled(Access::Write)?,
            &*self.range.buffer.core.platform,
        );
        // SAFETY: as there, and no buffer's elements are empty.
        let fill = || unsafe { transfer::fill(platform, &to, bytemuck::bytes_of(&value)) };
        self.range.buffer.core.copying("fill", &to, fill)
    }

    /// As [`write`](Self::write), from a buffer in any memory of the same runtime, once its writers
    /// have ended.
    ///
    /// # Errors
    /// As for `write`, and for [`Slice::read`] of `from`; or that is of another runtime.
    pub fn copy_from<'f>(&mut self, from: impl Into<Slice<'f, T>>) -> Result<()> {
        let (from, core) = (from.into(), &self.range.buffer.core);
        core.check_owns(&from.buffer.core, "copy from a buffer")?;
        check_lengths("copy", from.len, "to", self.len())?;
        let (from, to) = (
            from.settled(Access::Read)?,
            self.range.settled(Access::Write)?,
        );
        // SAFETY: as there; the borrows keep the two apart.
        let copy = || unsafe { transfer::copy(&*core.platform, &to, &from) };
        core.copying("copy", &to, copy)
    }
}

impl<T> Clone for Slice<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Slice<'_, T> {}

impl<'b, T> From<&'b Buffer<T>> for Slice<'b, T> {
    fn from(buffer: &'b Buffer<T>) -> Self {
        let (start, len) = (0, buffer.len());
        Self { buffer, start, len }
    }
}

impl<'b, T> From<&'b Pinned<'_, T>> for Slice<'b, T> {
    fn from(pinned: &'b Pinned<'_, T>) -> Self {
        Self::from(&pinned.buffer)
    }
}

impl<'b, T> From<&'b SliceMut<'_, T>> for Slice<'b, T> {
    fn from(range: &'b SliceMut<'_, T>) -> Self {
        range.range
    }
}

impl<'b, T> From<&'b mut Buffer<T>> for SliceMut<'b, T> {
    fn from(buffer: &'b mut Buffer<T>) -> Self {
        Self::new(Slice::from(&*buffer))
    }
}

impl<'b, T> From<&'b mut Pinned<'_, T>> for SliceMut<'b, T> {
    fn from(pinned: &'b mut Pinned<'_, T>) -> Self {
        Self::from(&mut pinned.buffer)
    }
}

impl<'b, T> From<&'b mut SliceMut<'_, T>> for SliceMut<'b, T> {
    fn from(range: &'b mut SliceMut<'_, T>) -> Self {
        Self::new(range.range)
    }
}

impl<T> fmt::Debug for Slice<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Slice")
            .field("buffer", self.buffer)
            .field("range", &(self.start..self.start + self.len))
            .finish()
    }
}

impl<T> fmt::Debug for SliceMut<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SliceMut").field(&self.range).finish()
    }
}
