//! Memory of its own for the arguments of one dispatch.

use std::alloc::Layout;
use std::ptr::NonNull;
use std::sync::Arc;

use aqlrt_abi::wire::Sizes;
use aqlrt_abi::{KernelDescription, KernelDispatch};

use super::Aql;
use crate::Result;
use crate::backend::{Block, GpuId};
use crate::code::KernelInfo;
use crate::error::error;

/// Room for one kernel's arguments, with no launch header before them.
pub(crate) struct KernargBlock {
    block: Box<dyn Block>,
    bytes: usize,
    aql: Arc<dyn Aql>,
    gpu: GpuId,
}

impl KernargBlock {
    pub(crate) fn new(aql: &Arc<dyn Aql>, gpu: GpuId, kernel: &KernelInfo) -> Result<Self> {
        // Compilers may load arguments 16 bytes at a time.
        let bytes = kernel.segment_bytes.max(1).next_multiple_of(16);
        let align = kernel.segment_align.max(KernelDescription::KERNARG_ALIGN);
        let layout = Layout::from_size_align(bytes, align);
        let name = &kernel.name;
        let layout = layout.map_err(|cause| error!(Load, "the arguments of `{name}`: {cause}"))?;
        let block = aql.allocate(layout, aql.kernarg_place(gpu)?, "kernel arguments")?;
        if block.host_pointer().is_none() {
            return Err(error!(System, "the host cannot reach the kernel arguments"));
        }
        let aql = Arc::clone(aql);
        Ok(Self {
            block,
            bytes,
            aql,
            gpu,
        })
    }

    /// Writes the explicit and hidden arguments of a launch over `sizes`, and returns its packet.
    ///
    /// # Safety
    /// It was made for `kernel`, and nothing else uses it.
    pub(crate) unsafe fn fill(
        &self,
        kernel: &KernelInfo,
        sizes: Sizes,
        explicit: &[u8],
    ) -> KernelDispatch {
        let packet = kernel.target.packet(sizes, self.block.address());
        let start = self.block.host_pointer().expect("`new` has checked that");
        // SAFETY: the block is this large, is the caller's alone, and is initialised first.
        unsafe {
            start.write_bytes(0, self.bytes);
            let segment = NonNull::slice_from_raw_parts(start, self.bytes).as_mut();
            kernel.fill_segment(segment, explicit, &packet);
            self.aql.flush_kernargs(self.gpu, start.add(self.bytes - 1));
        }
        packet
    }
}
