//! A dispatch packet and the arguments that it points to.

use std::alloc::Layout;
use std::fmt;

use aqlrt_abi::{Grid, KernelDescription, KernelDispatch};
use bytemuck::NoUninit;

use super::ModuleKernel;
use crate::backend::Block;
use crate::error::{bail, error};
use crate::{Buffer, Result};

/// Collects the explicit arguments of a [`Dispatch`].
#[derive(Clone, Debug)]
#[must_use]
pub struct DispatchBuilder {
    kernel: ModuleKernel,
    grid: Grid,
    args: Vec<Vec<u8>>,
}

/// A kernel's arguments, explicit and hidden, in memory that its GPU can read.
///
/// Keep it until every packet made from it has completed. It keeps its module loaded.
pub struct Dispatch {
    packet: KernelDispatch,
    _arguments: Box<dyn Block>,
    _kernel: ModuleKernel,
}

impl DispatchBuilder {
    pub(super) fn new(kernel: &ModuleKernel, grid: Grid) -> Self {
        Self {
            kernel: kernel.clone(),
            grid,
            args: Vec::new(),
        }
    }

    /// Adds the next argument. A pointer is an [`Address`](super::Address).
    pub fn arg(mut self, value: impl NoUninit) -> Self {
        self.args.push(bytemuck::bytes_of(&value).to_vec());
        self
    }

    /// Adds the two arguments that a Rust kernel's slice or `Each` is: its address and its length.
    pub fn slice<T>(self, buffer: &Buffer<T>) -> Self {
        self.arg(buffer.address()).arg(buffer.len())
    }

    /// Checks the arguments against the kernel's metadata, and writes them out.
    ///
    /// # Errors
    /// Their number or a size is wrong, the grid is empty, impossible or not one that the kernel was
    /// compiled for, or the kernel calls a host function that nobody serves.
    pub fn finish(self) -> Result<Dispatch> {
        let (loaded, module) = (&self.kernel.loaded, &self.kernel.module);
        let (info, name) = (&loaded.info, &loaded.info.name);
        self.kernel.check_host_calls()?;
        let Some(sizes) = info.sizes(self.grid)? else {
            bail!(
                InvalidInput,
                "a packet cannot run `{name}` over an empty grid; leave it out"
            );
        };
        let explicit = self.explicit()?;

        let platform = &*module.gpu.core.platform;
        let align = info.segment_align.max(KernelDescription::KERNARG_ALIGN);
        // Compilers may load arguments 16 bytes at a time.
        let layout = Layout::from_size_align(info.segment_bytes.next_multiple_of(16), align);
        let layout = layout.map_err(|cause| error!(Load, "the arguments of `{name}`: {cause}"))?;
        let aql = module.gpu.core.aql("dispatch packets")?;
        let place = aql.kernarg_place(loaded.gpu)?;
        let arguments = platform.allocate(layout, place, "kernel arguments")?;
        let packet = info.target.packet(sizes, arguments.address());
        let mut segment = vec![0; layout.size()];
        info.fill_segment(&mut segment, &explicit, &packet);
        // SAFETY: the block is this large, and nobody else knows it yet.
        unsafe {
            arguments.write(0, &segment)?;
            if let Some((start, last)) = arguments.host_pointer().zip(segment.len().checked_sub(1))
            {
                aql.flush_kernargs(loaded.gpu, start.add(last));
            }
        }
        Ok(Dispatch {
            packet,
            _arguments: arguments,
            _kernel: self.kernel,
        })
    }

    fn explicit(&self) -> Result<Vec<u8>> {
        let info = &self.kernel.loaded.info;
        let (name, wanted, given) = (&info.name, info.explicit.len(), self.args.len());
        if wanted != given {
            bail!(
                InvalidInput,
                "kernel `{name}` takes {wanted} arguments, not {given}"
            );
        }
        let mut bytes = vec![0; info.explicit_bytes()];
        for (index, (place, arg)) in info.explicit.iter().zip(&self.args).enumerate() {
            if place.len() != arg.len() {
                bail!(
                    InvalidInput,
                    "argument {index} of `{name}` takes {} bytes, not {}; pass that type",
                    place.len(),
                    arg.len()
                );
            }
            bytes[place.clone()].copy_from_slice(arg);
        }
        Ok(bytes)
    }
}

impl Dispatch {
    /// Its packet, with system-scope fences, no barrier bit and no completion signal.
    pub fn packet(&self) -> KernelDispatch {
        self.packet
    }
}

impl fmt::Debug for Dispatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Dispatch").field(&self.packet).finish()
    }
}
