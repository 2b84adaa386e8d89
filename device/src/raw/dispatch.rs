//! What a kernel can learn of its own launch.

use aqlrt_abi::{ImplicitArgs, KernelDispatch, PacketId, QueueHandle};

use crate::arch;

/// A copy of the packet that launched this kernel. Only the fields that you use are read.
///
/// The packet usually lies in uncached host memory, so take sizes from [`ids`](crate::ids) instead.
/// HSA lets the packet processor free the slot once the kernel has started: the header's type may
/// then be invalid, and a producer that goes by the read index alone may fill the slot again.
///
/// A kernel that calls this does not build for NVIDIA GPUs.
#[inline(always)]
pub fn dispatch_packet() -> KernelDispatch {
    // SAFETY: the ring outlives the kernel, and any bytes are a packet.
    unsafe { arch::dispatch_packet().cast::<KernelDispatch>().read() }
}

/// A copy of this kernel's implicit arguments. Only the fields that you use are read.
///
/// A kernel that calls this does not build for NVIDIA GPUs.
#[inline(always)]
pub fn implicit_args() -> ImplicitArgs {
    // SAFETY: asking for the block makes it part of the kernel's argument segment.
    unsafe { arch::implicit_args().cast::<ImplicitArgs>().read() }
}

/// The id of the packet that launched this kernel.
///
/// A kernel that calls this does not build for NVIDIA GPUs.
#[inline(always)]
pub fn dispatch_id() -> PacketId {
    PacketId(arch::dispatch_id())
}

/// The queue that this kernel was launched from.
///
/// A kernel that calls this does not build for NVIDIA GPUs.
#[inline(always)]
pub fn dispatch_queue() -> QueueHandle {
    QueueHandle(arch::queue() as u64)
}

/// The bytes that [`Grid::with_lds`](aqlrt_abi::Grid::with_lds) gave this workgroup, aligned to 16.
///
/// All its work-items share them, and nothing else can reach them. They start uninitialised and last
/// until the workgroup ends, so never hand them to another kernel or to the host.
#[inline(always)]
pub fn dynamic_lds() -> *mut [u8] {
    let (start, bytes) = arch::dynamic_lds();
    core::ptr::slice_from_raw_parts_mut(start, bytes as usize)
}
