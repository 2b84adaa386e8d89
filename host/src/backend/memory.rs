//! Memory that GPUs can reach.

use std::alloc::Layout;
use std::marker::PhantomData;
use std::ptr::NonNull;

use aqlrt_abi::Address;

use super::{GpuId, GpuSet, Platform};
use crate::error::error;
use crate::{Grain, Result};

/// Whose memory something is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Home {
    /// The host's, as close to that GPU as can be.
    Host {
        near: GpuId,
    },
    /// The host's, from the pool for kernel arguments.
    Kernarg {
        near: GpuId,
    },
    Gpu(GpuId),
    /// That GPU's, mapped for the host to write kernel arguments to.
    GpuKernarg(GpuId),
}

impl Home {
    /// `None` for the host's.
    pub(crate) fn gpu(self) -> Option<GpuId> {
        match self {
            Self::Host { .. } | Self::Kernarg { .. } => None,
            Self::Gpu(gpu) | Self::GpuKernarg(gpu) => Some(gpu),
        }
    }
}

/// Where memory lies and who may use it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Place {
    pub(crate) home: Home,
    pub(crate) grain: Grain,
    pub(crate) access: GpuSet,
}

impl Place {
    /// Fine-grained host memory that all of `platform`'s GPUs can use.
    pub(crate) fn shared(platform: &dyn Platform, near: GpuId) -> Self {
        Self {
            home: Home::Host { near },
            grain: Grain::Fine,
            access: GpuSet::first(platform.gpus().len()),
        }
    }

    /// The same, for kernel arguments.
    pub(crate) fn kernarg(platform: &dyn Platform, near: GpuId) -> Self {
        let home = Home::Kernarg { near };
        Self {
            home,
            ..Self::shared(platform, near)
        }
    }

    /// A GPU that can copy here from `source`. Writing across a link is faster than reading, so the
    /// source's is best.
    pub(crate) fn engine_from(self, source: Self) -> Option<GpuId> {
        let owners = [source.home.gpu(), self.home.gpu()].into_iter().flatten();
        let mut gpus = owners.chain(self.access.iter());
        gpus.find(|gpu| self.access.contains(*gpu) && source.access.contains(*gpu))
    }

    /// Coarse-grained memory of `gpu`, for it alone.
    pub(crate) fn private(gpu: GpuId) -> Self {
        Self {
            home: Home::Gpu(gpu),
            grain: Grain::Coarse,
            access: GpuSet::only(gpu),
        }
    }
}

/// One allocation. Dropping it never waits for a kernel.
pub(crate) trait Block: Send + Sync {
    /// Its first byte, for GPUs.
    fn address(&self) -> Address;

    /// Its first byte for the host, if the host can map it.
    fn host_pointer(&self) -> Option<NonNull<u8>>;

    /// Copies out, while unrelated kernels may be running.
    ///
    /// # Safety
    /// The range is within the block, and nothing writes it meanwhile.
    unsafe fn read(&self, offset: usize, bytes: &mut [u8]) -> Result<()>;

    /// Copies in, while unrelated kernels may be running. Later launches see the bytes.
    ///
    /// # Safety
    /// The range is within the block, and nothing else uses it meanwhile.
    unsafe fn write(&self, offset: usize, bytes: &[u8]) -> Result<()>;
}

/// # Safety
/// `source` can be read for as many bytes, and nothing writes them meanwhile.
pub(crate) unsafe fn read_at(source: NonNull<u8>, bytes: &mut [u8]) {
    // SAFETY: the caller's promise.
    unsafe { (source.as_ptr()).copy_to_nonoverlapping(bytes.as_mut_ptr(), bytes.len()) };
}

/// # Safety
/// `target` can be written for as many bytes, and nothing else uses them meanwhile.
pub(crate) unsafe fn write_at(target: NonNull<u8>, bytes: &[u8]) {
    // SAFETY: the caller's promise.
    unsafe { (target.as_ptr()).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
}

/// Some `T`s in host memory, which start as zeros and which the host reaches through pointers.
pub(crate) struct HostBlock<T> {
    block: Box<dyn Block>,
    start: NonNull<u8>,
    len: usize,
    element: PhantomData<fn() -> T>,
}

// SAFETY: it owns the memory, and hands out only raw pointers to it.
unsafe impl<T> Send for HostBlock<T> {}
// SAFETY: as above.
unsafe impl<T> Sync for HostBlock<T> {}

impl<T> HostBlock<T> {
    /// At least a cache line, and enough that a launch header is never looked for before the start.
    const ALIGN: usize = 128;

    pub(crate) fn new(
        platform: &dyn Platform,
        len: usize,
        place: Place,
        label: &str,
    ) -> Result<Self> {
        let layout = Layout::array::<T>(len).and_then(|layout| layout.align_to(Self::ALIGN));
        let layout = layout.map_err(|_| error!(Exhausted, "the {label} would be too large"))?;
        let block = platform.allocate(layout, place, label)?;
        let unreachable = || error!(System, "the host cannot reach the {label}");
        let start = block.host_pointer().ok_or_else(unreachable)?;
        // SAFETY: the block is this large, and nobody else knows it yet.
        unsafe { start.write_bytes(0, layout.size()) };
        Ok(Self {
            block,
            start,
            len,
            element: PhantomData,
        })
    }

    /// Element `index`, for GPUs.
    pub(crate) fn address(&self, index: usize) -> Address {
        (self.block.address()).offset((index * size_of::<T>()) as u64)
    }

    /// Element `index`, for the host.
    #[inline]
    pub(crate) fn pointer(&self, index: usize) -> *mut T {
        assert!(index < self.len.max(1), "callers check their indices");
        self.start.as_ptr().cast::<T>().wrapping_add(index)
    }
}

impl dyn Platform {
    /// `bytes` zeros in `gpu`'s own memory.
    pub(crate) fn private_zeros(
        &self,
        gpu: GpuId,
        bytes: usize,
        label: &str,
    ) -> Result<Box<dyn Block>> {
        let layout = Layout::from_size_align(bytes, 128);
        let layout = layout.map_err(|_| error!(Exhausted, "the {label} would be too large"))?;
        let block = self.allocate(layout, Place::private(gpu), label)?;
        // SAFETY: the block is this large, and nobody else knows it yet.
        unsafe { block.write(0, &vec![0; bytes])? };
        Ok(block)
    }
}

/// The host's memory and swap.
pub(super) fn host_capacity() -> Option<u64> {
    // SAFETY: zeros are a `sysinfo`, and the call writes only that.
    let info = unsafe {
        let mut info: libc::sysinfo = std::mem::zeroed();
        (libc::sysinfo(&mut info) == 0).then_some(info)?
    };
    Some((info.totalram + info.totalswap).saturating_mul(info.mem_unit.into()))
}
