//! The buffers that a program has allocated, and the GPUs on which each is mapped.

use std::collections::BTreeMap;
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicU8, AtomicU64, Ordering::Relaxed};

use aqlrt_emu::{Attributes, GpuId, GpuSet, Grain, Home};
use bytemuck::Pod;

use crate::driver::Hardware;
use crate::errno::{Errno, Result};
use crate::store::Extent;
use crate::topology::VRAM_BYTES;
use crate::uapi::AllocMemory;
use crate::{quarantine, report};

const PAGE_BYTES: u64 = 4096;
/// Where the GPUs' address space ends.
pub(crate) const ADDRESS_LIMIT: u64 = 1 << 47;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Handle(pub(crate) u64);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Vram,
    /// System memory that the driver provides.
    Gtt,
    /// The program's own memory.
    User,
    Doorbells,
    /// The registers that flush the host data path. Nothing needs flushing here.
    Registers,
}

impl Kind {
    fn from_flags(flags: u32) -> Result<Self> {
        match flags & AllocMemory::KINDS {
            AllocMemory::VRAM => Ok(Self::Vram),
            AllocMemory::GTT => Ok(Self::Gtt),
            AllocMemory::USERPTR => Ok(Self::User),
            AllocMemory::DOORBELL => Ok(Self::Doorbells),
            AllocMemory::MMIO_REMAP => Ok(Self::Registers),
            _ => Err(Errno::INVALID),
        }
    }

    fn attributes(self, gpu: GpuId, flags: u32) -> Attributes {
        let fine = AllocMemory::COHERENT | AllocMemory::EXT_COHERENT | AllocMemory::UNCACHED;
        let (grain, adjective) = match flags & fine {
            0 => (Grain::Coarse, "coarse-grained"),
            _ => (Grain::Fine, "fine-grained"),
        };
        let (home, grain, label) = match self {
            Self::Vram => (
                Home::Gpu(gpu),
                grain,
                format!("{adjective} memory of {gpu}"),
            ),
            Self::Gtt | Self::User => (Home::Host, grain, format!("{adjective} host memory")),
            Self::Doorbells => (Home::Gpu(gpu), Grain::Fine, format!("doorbells of {gpu}")),
            Self::Registers => (Home::Gpu(gpu), Grain::Fine, format!("registers of {gpu}")),
        };
        Attributes {
            home,
            grain,
            access: GpuSet::NONE,
            label,
        }
    }
}

struct Buffer {
    kind: Kind,
    gpu: GpuId,
    /// Where GPUs see it.
    address: u64,
    view: NonNull<[u8]>,
    access: GpuSet,
    /// The driver itself uses it, so it cannot be freed.
    pinned: bool,
    _extent: Option<Extent>,
}

// SAFETY: `view` is memory that any thread may use until the buffer is freed.
unsafe impl Send for Buffer {}

#[derive(Default)]
pub(crate) struct Memory {
    buffers: BTreeMap<Handle, Buffer>,
    by_address: BTreeMap<u64, Handle>,
    vram_used: BTreeMap<GpuId, u64>,
    handles_made: u64,
}

impl Memory {
    pub(crate) fn available(&self, gpu: GpuId) -> u64 {
        VRAM_BYTES - self.vram_used.get(&gpu).unwrap_or(&0)
    }

    /// # Safety
    /// Memory that the program offers as its own must stay mapped while GPUs use it.
    pub(crate) unsafe fn allocate(
        &mut self,
        hardware: &Hardware,
        args: &mut AllocMemory,
    ) -> Result<()> {
        let gpu = hardware.topology.gpu(args.gpu_id)?;
        let kind = Kind::from_flags(args.flags)?;
        let address = args.va_addr;
        if args.size == 0 || args.size > ADDRESS_LIMIT || !address.is_multiple_of(PAGE_BYTES) {
            return Err(Errno::INVALID);
        }
        let bytes = args.size.next_multiple_of(PAGE_BYTES);
        if kind == Kind::Vram {
            if args.flags & AllocMemory::PUBLIC != 0 && !hardware.topology.large_bar {
                return Err(Errno::INVALID);
            }
            if bytes > self.available(gpu) {
                return Err(Errno::NO_MEMORY);
            }
        }
        let (view, extent) = match kind {
            Kind::User => (user_memory(args.mmap_offset, bytes as usize)?, None),
            Kind::Doorbells => {
                let page = hardware.doorbells(gpu);
                args.mmap_offset = page.offset;
                (page.view, None)
            }
            Kind::Vram | Kind::Gtt | Kind::Registers => {
                let extent = hardware.store.allocate(bytes as usize)?;
                args.mmap_offset = extent.offset;
                (extent.view, Some(extent))
            }
        };
        // SAFETY: `free` unmaps it before its extent goes; for the program's memory, see above.
        unsafe { (hardware.machine).map(address, view, kind.attributes(gpu, args.flags)) }
            .map_err(|error| {
                report(error);
                Errno::INVALID
            })?;
        if kind == Kind::Vram {
            *self.vram_used.entry(gpu).or_default() += bytes;
        }
        self.handles_made += 1;
        let handle = Handle(self.handles_made);
        let buffer = Buffer {
            kind,
            gpu,
            address,
            view,
            access: GpuSet::NONE,
            pinned: false,
            _extent: extent,
        };
        self.buffers.insert(handle, buffer);
        self.by_address.insert(address, handle);
        args.handle = handle.0;
        Ok(())
    }

    pub(crate) fn free(&mut self, hardware: &Hardware, handle: Handle) -> Result<()> {
        let buffer = self.buffers.get(&handle).ok_or(Errno::INVALID)?;
        if buffer.pinned {
            return Err(Errno::BUSY);
        }
        (hardware.machine.unmap(buffer.address)).map_err(|_| Errno::INVALID)?;
        if buffer.kind == Kind::Vram {
            *self.vram_used.entry(buffer.gpu).or_default() -= buffer.view.len() as u64;
        }
        quarantine::expect_unmapping(buffer.address, buffer.view.len());
        self.by_address.remove(&buffer.address);
        self.buffers.remove(&handle);
        Ok(())
    }

    /// Maps a buffer on one more GPU, or unmaps it there.
    pub(crate) fn set_mapped(
        &mut self,
        hardware: &Hardware,
        handle: Handle,
        gpu: GpuId,
        mapped: bool,
    ) -> Result<()> {
        let buffer = self.buffers.get_mut(&handle).ok_or(Errno::INVALID)?;
        let is_on_a_peer = buffer.gpu != gpu && !matches!(buffer.kind, Kind::Gtt | Kind::User);
        buffer.access = match mapped {
            true if is_on_a_peer && !hardware.topology.has_peers() => return Err(Errno::INVALID),
            true => buffer.access.with(gpu),
            false => buffer.access.without(gpu),
        };
        (hardware.machine.set_access(buffer.address, buffer.access)).map_err(|_| Errno::INVALID)
    }

    /// Keeps a buffer for the life of the process, and returns its first `count` words.
    pub(crate) fn pin(&mut self, handle: Handle, count: usize) -> Result<&'static [AtomicU64]> {
        let buffer = (self.buffers.get_mut(&handle))
            .filter(|buffer| buffer.view.len() >= count * size_of::<u64>())
            .ok_or(Errno::INVALID)?;
        buffer.pinned = true;
        // SAFETY: the view is long enough, aligned to a page, and now never freed.
        Ok(unsafe { NonNull::slice_from_raw_parts(buffer.view.cast(), count).as_ref() })
    }

    /// The buffer that holds `bytes` bytes at the GPU address `address`, and our pointer to them.
    fn find(&self, address: u64, bytes: usize) -> Option<(&Buffer, NonNull<u8>)> {
        let buffer = &self.buffers[self.by_address.range(..=address).next_back()?.1];
        let offset = (address - buffer.address) as usize;
        let is_inside = offset.checked_add(bytes)? <= buffer.view.len();
        // SAFETY: the offset lies inside the view.
        is_inside.then(|| (buffer, unsafe { buffer.view.cast::<u8>().add(offset) }))
    }

    pub(crate) fn is_mapped_on(&self, gpu: GpuId, address: u64) -> bool {
        (self.find(address, 1)).is_some_and(|(buffer, _)| buffer.access.contains(gpu))
    }

    /// A copy of what is at a GPU address. It may be torn if others are writing there.
    pub(crate) fn read<T: Pod>(&self, address: u64) -> Option<T> {
        let (_, start) = self.find(address, size_of::<T>())?;
        let mut value = T::zeroed();
        for (offset, byte) in bytemuck::bytes_of_mut(&mut value).iter_mut().enumerate() {
            // SAFETY: `find` saw that the byte is in a buffer, which our borrow keeps.
            // Relaxed: nothing is published through these bytes.
            *byte = unsafe { start.add(offset).cast::<AtomicU8>().as_ref() }.load(Relaxed);
        }
        Some(value)
    }

    /// The aligned word at a GPU address.
    pub(crate) fn word(&self, address: u64) -> Option<&AtomicU64> {
        let (_, start) = self.find(address, size_of::<u64>())?;
        let word = Some(start.cast::<AtomicU64>()).filter(|word| word.is_aligned())?;
        // SAFETY: it is aligned and in a buffer, which our borrow keeps.
        Some(unsafe { word.as_ref() })
    }
}

/// The program's pages at `address`, if all of them exist.
fn user_memory(address: u64, bytes: usize) -> Result<NonNull<[u8]>> {
    let start = ptr::with_exposed_provenance_mut::<u8>(address as usize);
    // SAFETY: an asynchronous `msync` does nothing but check that the range is mapped.
    let exists = unsafe { libc::msync(start.cast(), bytes, libc::MS_ASYNC) } == 0;
    let start = (NonNull::new(start).filter(|_| exists)).ok_or(Errno::BAD_ADDRESS)?;
    Ok(NonNull::slice_from_raw_parts(start, bytes))
}
