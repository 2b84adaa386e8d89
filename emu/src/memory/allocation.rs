//! Memory that the machine allocates itself.

use std::alloc::{self, Layout};
use std::fmt;
use std::mem::ManuallyDrop;
use std::ptr::NonNull;
use std::sync::Arc;

use super::{Attributes, Memory};
use crate::limits::POISON;
use crate::machine::Shared;
use crate::{Error, GpuSet};

/// Unmapped bytes on each side, so that a small overrun cannot land in a neighbour.
const GUARD: usize = 2048;
const MIN_ALIGN: usize = 64;

/// Poisoned host memory between two guard gaps.
pub(crate) struct Backing {
    block: NonNull<u8>,
    layout: Layout,
    contents: NonNull<[u8]>,
}

// SAFETY: it owns its block, and hands out only raw pointers.
unsafe impl Send for Backing {}
// SAFETY: as above.
unsafe impl Sync for Backing {}

impl Backing {
    pub(crate) fn new(bytes: usize, align: usize) -> Result<Self, Error> {
        let failure = || Error::OutOfMemory { bytes, align };
        let lead = align.max(GUARD);
        let layout = (bytes.checked_add(lead))
            .and_then(|size| size.checked_add(GUARD))
            .and_then(|size| Layout::from_size_align(size, align).ok())
            .and_then(|layout| layout.align_to(MIN_ALIGN).ok())
            .ok_or_else(failure)?;
        // SAFETY: the guards make the size non-zero.
        let block = NonNull::new(unsafe { alloc::alloc(layout) }).ok_or_else(failure)?;
        prefer_huge_pages(block, layout.size());
        // SAFETY: the block holds `lead + bytes` bytes and more.
        let start = unsafe {
            block.add(lead).write_bytes(POISON, bytes);
            block.add(lead)
        };
        Ok(Self {
            block,
            layout,
            contents: NonNull::slice_from_raw_parts(start, bytes),
        })
    }

    pub(crate) fn address(&self) -> u64 {
        self.contents.cast::<u8>().as_ptr().expose_provenance() as u64
    }

    pub(crate) fn size(&self) -> usize {
        self.contents.len()
    }

    /// Gives most of a large block's pages back to the system, but keeps their addresses.
    fn discard(&mut self) {
        /// A multiple of any page size.
        const CHUNK: usize = 64 << 10;
        let skipped = self.block.align_offset(CHUNK);
        let covered = self.layout.size().saturating_sub(skipped) / CHUNK * CHUNK;
        #[cfg(target_os = "linux")]
        if covered > 0 {
            // SAFETY: the range lies inside the block, whose contents nobody needs any more.
            unsafe {
                let start = self.block.add(skipped).as_ptr();
                libc::madvise(start.cast(), covered, libc::MADV_DONTNEED)
            };
        }
    }

    /// Maps the contents at their host address.
    ///
    /// # Safety
    /// They must be unmapped before `self` is dropped, unless `memory` is never used again.
    pub(crate) unsafe fn map(&self, memory: &mut Memory, with: Attributes) -> Result<(), Error> {
        // SAFETY: the caller keeps the block alive, and nothing makes references into it.
        unsafe { memory.map(self.address(), self.contents, with) }
    }
}

/// Large buffers are poisoned sooner, and shuffled waves miss the TLB less. It is only advice.
fn prefer_huge_pages(block: NonNull<u8>, bytes: usize) {
    const HUGE_PAGE: usize = 2 << 20;
    let skipped = block.align_offset(HUGE_PAGE);
    let covered = bytes.saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
    #[cfg(target_os = "linux")]
    if covered > 0 {
        // SAFETY: the range lies inside the block, and the advice changes no contents.
        unsafe {
            libc::madvise(
                block.add(skipped).as_ptr().cast(),
                covered,
                libc::MADV_HUGEPAGE,
            )
        };
    }
}

impl Drop for Backing {
    fn drop(&mut self) {
        // SAFETY: `new` allocated the block with this layout.
        unsafe { alloc::dealloc(self.block.as_ptr(), self.layout) }
    }
}

/// Mapped memory whose guest address is its host address. Dropping it unmaps and frees it; a kernel
/// that still uses it then faults, as the address is not used again for a while.
pub struct Allocation {
    machine: Arc<Shared>,
    backing: ManuallyDrop<Backing>,
}

impl Allocation {
    pub(crate) fn new(
        machine: &Arc<Shared>,
        backing: Backing,
        attributes: Attributes,
    ) -> Result<Self, Error> {
        // SAFETY: `drop` unmaps it first.
        unsafe { backing.map(&mut machine.lock().memory, attributes)? };
        Ok(Self {
            machine: Arc::clone(machine),
            backing: ManuallyDrop::new(backing),
        })
    }

    /// The address of its first byte, for kernels and packets.
    pub fn address(&self) -> u64 {
        self.backing.address()
    }

    /// Its first byte, for the host. Use atomics on whatever a GPU may touch at the same time.
    pub fn as_ptr(&self) -> NonNull<u8> {
        self.backing.contents.cast()
    }

    /// Its size in bytes.
    pub fn size(&self) -> usize {
        self.backing.size()
    }

    /// Replaces the set of GPUs that may touch it.
    pub fn set_access(&self, access: GpuSet) {
        // It fails only after `Machine::unmap`, which leaves nothing to open.
        let _ = (self.machine.lock().memory).set_access(self.address(), access);
    }
}

impl fmt::Debug for Allocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "Allocation({} bytes at {:#x})",
            self.size(),
            self.address()
        )
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // It fails only after `Machine::unmap`, which has done the work.
        let _ = self.machine.lock().unmap(self.address());
        // SAFETY: the field is not used again.
        let mut backing = unsafe { ManuallyDrop::take(&mut self.backing) };
        backing.discard();
        self.machine.quarantine().admit(backing);
    }
}
