//! Moving bytes to, from and between buffers, on the calling thread.
//!
//! Each function needs the uses that it is given to itself: settled, or those of the running step.

use std::slice;

use crate::Result;
use crate::backend::{End, Platform};
use crate::memory::Use;

/// The most that passes through the host's heap at a time.
const CHUNK_BYTES: usize = 1 << 20;

impl Use {
    /// # Safety
    /// See the module. `to` is as long as it is.
    pub(crate) unsafe fn read(&self, to: &mut [u8]) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.memory.block.read(self.bytes.start, to) }
    }

    /// # Safety
    /// See the module. `from` is no longer than it is.
    pub(crate) unsafe fn write(&self, from: &[u8]) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.memory.block.write(self.bytes.start, from) }
    }

    /// Its bytes, if they lie in the host's memory.
    pub(crate) fn on_host(&self) -> Option<*mut [u8]> {
        let start = self
            .memory
            .block
            .host_pointer()
            .filter(|_| self.memory.place.home.gpu().is_none())?;
        let start = start.as_ptr().wrapping_add(self.bytes.start);
        Some(std::ptr::slice_from_raw_parts_mut(start, self.bytes.len()))
    }

    fn part(&self, offset: usize, len: usize) -> Self {
        let start = self.bytes.start + offset;
        Self {
            bytes: start..start + len,
            ..self.clone()
        }
    }

    fn end(&self) -> End {
        (self.address(), self.memory.place)
    }
}

/// # Safety
/// See the module. They are equally long, and do not overlap.
pub(crate) unsafe fn copy(platform: &dyn Platform, to: &Use, from: &Use) -> Result<()> {
    let len = to.bytes.len();
    if len == 0 {
        return Ok(());
    }
    // SAFETY: the caller's promise, throughout.
    unsafe {
        if to.on_host().is_none() || from.on_host().is_none() {
            // A copy that fails may still be running, so its memory is kept for good.
            let keep = |_: &_| std::mem::forget((to.clone(), from.clone()));
            if platform.copy(to.end(), from.end(), len).inspect_err(keep)? {
                return Ok(());
            }
        }
        match (to.on_host(), from.on_host()) {
            (Some(target), _) => from.read(&mut *target),
            (_, Some(source)) => to.write(slice::from_raw_parts(source.cast(), len)),
            (None, None) => {
                let mut room = vec![0; len.min(CHUNK_BYTES)];
                (0..len).step_by(CHUNK_BYTES).try_for_each(|at| {
                    let chunk = &mut room[..CHUNK_BYTES.min(len - at)];
                    from.part(at, chunk.len()).read(chunk)?;
                    to.part(at, chunk.len()).write(chunk)
                })
            }
        }
    }
}

/// Writes a few copies of `value`, and then doubles them where they lie, so that filling a GPU's
/// memory moves little across the bus.
///
/// # Safety
/// See the module. `to` is a whole number of values long, and they are not empty.
pub(crate) unsafe fn fill(platform: &dyn Platform, to: &Use, value: &[u8]) -> Result<()> {
    let len = to.bytes.len();
    let seed = value.repeat(len.min(CHUNK_BYTES).div_ceil(value.len()));
    // SAFETY: the caller's promise; each copy goes from what is done to what is not.
    unsafe {
        to.write(&seed)?;
        let mut done = seed.len();
        while done < len {
            let more = done.min(len - done);
            copy(platform, &to.part(done, more), &to.part(0, more))?;
            done += more;
        }
    }
    Ok(())
}
