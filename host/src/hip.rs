//! Sharing GPUs and memory with HIP in one process. It needs the `hip` feature and the `rocr` back
//! end.
//!
//! Neither runtime orders its work after the other's. Synchronise HIP's stream before aqlrt uses
//! memory, and call [`pointer`](pointer()) before HIP does.

use std::ffi::c_int;
use std::ptr::NonNull;
use std::sync::Arc;

use bytemuck::Pod;

use crate::backend::rocr::foreign::ForeignBlock;
use crate::backend::rocr::hip::devices;
use crate::backend::{Block, GpuId, Place};
use crate::error::{bail, error};
use crate::memory::Access;
use crate::runtime::Core;
use crate::{Backend, Buffer, Gpu, Result, Runtime};

fn check_backend(core: &Core) -> Result<()> {
    match core.platform.backend() {
        Backend::Rocr => Ok(()),
        other => bail!(
            Unsupported,
            "the {other} back end shares nothing with HIP; use rocr, on an AMD GPU or under \
             `aqlrt emulate`"
        ),
    }
}

/// The GPU that HIP numbers `device`. This loads and starts HIP, unless the process has done so.
///
/// # Errors
/// The back end is not `rocr`, HIP is missing or incomplete, or it has no such device.
pub fn gpu(runtime: &Runtime, device: c_int) -> Result<Gpu> {
    check_backend(&runtime.core)?;
    let devices = devices()?;
    let Some(gpu) = usize::try_from(device).ok().and_then(|it| devices.get(it)) else {
        bail!(
            InvalidInput,
            "HIP has no device {device}: it sees {}, numbered from 0; check HIP_VISIBLE_DEVICES",
            devices.len()
        );
    };
    runtime.gpu(gpu.index())
}

/// HIP's number for `gpu`, as `hipSetDevice` takes it. This starts HIP as [`gpu()`] does.
///
/// # Errors
/// The back end is not `rocr`, HIP is missing or incomplete, or it does not see this GPU.
pub fn device(gpu: &Gpu) -> Result<c_int> {
    check_backend(&gpu.core)?;
    let found = (0..).zip(devices()?).find(|(_, id)| **id == gpu.id);
    found.map(|(device, _)| device).ok_or_else(|| {
        error!(
            InvalidInput,
            "HIP does not see {gpu}; add it to HIP_VISIBLE_DEVICES, or unset that"
        )
    })
}

/// Borrows `len` elements at `start`, anywhere in memory from `hipMalloc` or `hipHostMalloc`.
///
/// The buffer has the grain that HIP gave the memory, and is open to the GPUs that may use it now. It
/// never frees it. Unlike other buffers, **dropping it waits** for the launches that were given it,
/// with their descendants. If one has failed and cannot end, every launch in flight is stopped, as
/// after a fault.
///
/// # Errors
/// The back end is not `rocr`; or the range is misaligned, does not lie in one live allocation, or
/// overlaps a buffer of this runtime.
///
/// # Safety
/// - The memory is neither freed nor closed to a GPU until the buffer has been dropped: so never, if
///   it is leaked.
/// - While a launch, a read or a write uses the buffer, nothing else writes the range, nor reads it
///   if that use writes. A launch's use lasts until a wait for it succeeds, or
///   [`pointer`](pointer()) does.
pub unsafe fn borrow<T: Pod>(runtime: &Runtime, start: *mut T, len: usize) -> Result<Buffer<T>> {
    let core = &runtime.core;
    check_backend(core)?;
    if len == 0 {
        // HIP's empty allocation is a null pointer.
        return Buffer::new(core, Place::shared(&*core.platform, GpuId(0)), &[]);
    }
    // SAFETY: the caller's promise, and the buffer ends every use when it is dropped.
    let block = unsafe { find(core, start, len) }
        .map_err(|cause| cause.context(format!("cannot borrow {len} elements at {start:p}")))?;
    let place = block.place;
    let mut buffer = Buffer::over(core, Box::new(block), place, len);
    buffer.borrowed = true;
    Ok(buffer)
}

/// # Safety
/// As for [`ForeignBlock::new`].
unsafe fn find<T>(core: &Arc<Core>, start: *mut T, len: usize) -> Result<ForeignBlock> {
    let Some(start) = NonNull::new(start) else {
        bail!(InvalidInput, "the pointer is null; check what HIP returned");
    };
    if !start.is_aligned() {
        bail!(
            InvalidInput,
            "the pointer must be aligned to {} bytes",
            align_of::<T>()
        );
    }
    let too_long = || error!(InvalidInput, "no memory is so large; pass a shorter length");
    let bytes = len.checked_mul(size_of::<T>()).ok_or_else(too_long)?;
    // SAFETY: the caller's promise.
    let block = unsafe { ForeignBlock::new(start.cast(), bytes)? };
    // Launches are ordered by the buffers that they share, so no byte may be in two.
    if core.registry.overlaps(block.address(), bytes) {
        bail!(
            InvalidInput,
            "they overlap a buffer of this runtime; use that one, or drop it first"
        );
    }
    Ok(block)
}

/// Waits for the launches that use `buffer`, and returns its first element for HIP's kernels and
/// copies, on a device that it is [open to](Buffer::is_open_to).
///
/// The buffer does not know of HIP's work, which must end before the buffer is next launched over,
/// read, written or dropped.
///
/// HIP copies between ordinary host memory and a buffer that is not its own with the CPU. If the
/// buffer is in a GPU's memory and the host cannot map that (no resizable BAR), such a `hipMemcpy`
/// crashes: use [`Buffer::read`] and [`Buffer::write`].
///
/// # Errors
/// The back end is not `rocr`; or a launch that wrote it failed, and no wait has said so yet.
pub fn pointer<T>(buffer: &Buffer<T>) -> Result<*mut T> {
    check_backend(&buffer.core)?;
    buffer.memory.all(Access::Write).settle()?;
    Ok(buffer.address().0 as *mut T)
}
