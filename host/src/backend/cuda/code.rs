//! PTX, loaded through the driver.

use std::ffi::CString;
use std::mem::ManuallyDrop;
use std::ops::Range;

use aqlrt_abi::wire::{KernelTarget, Quirks};
use aqlrt_abi::{Address, KernelObject};

use super::device::Device;
use super::owned::Module;
use super::sys::FunctionAttribute::{LocalBytes, MaxThreadsPerBlock, SharedBytes};
use super::sys::Pointer;
use super::{ptx, traffic};
use crate::Result;
use crate::backend::Code;
use crate::code::{Explicit, KernelInfo, Takes, Workgroups};
use crate::error::error;

/// The stack for recursion, and for calls through pointers, which formatting makes.
const UNBOUNDED_STACK_BYTES: usize = 4096;

pub(super) struct CudaCode {
    device: &'static Device,
    module: ManuallyDrop<Module>,
    kernels: Vec<KernelInfo>,
}

impl CudaCode {
    /// Does now all that the driver would put off until a launch, where it would wait for kernels.
    pub(super) fn load(device: &'static Device, object: &[u8]) -> Result<Self> {
        let text =
            str::from_utf8(object).map_err(|_| error!(Load, "the PTX is not text; rebuild it"))?;
        let text = text.trim_end_matches('\0');
        let entries = ptx::entries(text)?;
        let usual = usize::from(ptx::has_unbounded_calls(text)) * UNBOUNDED_STACK_BYTES;
        let asked = entries.iter().filter_map(|entry| entry.attributes.stack);
        let unbounded = usual.max(asked.max().unwrap_or(0) as usize);
        traffic::load_when_quiet(device, || {
            let module = Module::load(device.context, text)?;
            let kernels = entries
                .into_iter()
                .map(|entry| describe(device, &module, entry));
            let kernels = kernels.collect::<Result<Vec<_>>>()?;
            let frame = kernels.iter().map(|it| it.target.private_bytes).max();
            let stack = frame.unwrap_or(0) as usize + unbounded;
            device.context.reserve_stack(stack).map_err(|cause| {
                cause.context(format!("cannot give each thread {stack} bytes of stack"))
            })?;
            device.context.synchronize()?;
            device.clock.calibrate()?;
            Ok(Self {
                device,
                module: ManuallyDrop::new(module),
                kernels,
            })
        })
    }
}

fn describe(device: &Device, module: &Module, entry: ptx::Entry) -> Result<KernelInfo> {
    let function = module.function(&entry.name)?;
    // SAFETY: it has just come from this module.
    let ask = |which| unsafe { module.attribute(function, which) };
    let takes = Takes::Either;
    let explicit = entry
        .explicit
        .into_iter()
        .map(|bytes| Explicit { bytes, takes });
    Ok(KernelInfo {
        name: entry.name,
        target: KernelTarget {
            object: KernelObject(function.0),
            private_bytes: ask(LocalBytes)?,
            group_bytes: ask(SharedBytes)?,
            max_workgroup: ask(MaxThreadsPerBlock)?,
            implicit_offset: KernelTarget::NO_IMPLICIT_ARGS,
            max_lds: device.max_shared_bytes,
            quirks: Quirks::NONE,
        },
        workgroups: Workgroups {
            required: entry.attributes.workgroup,
            whole: false,
        },
        explicit: explicit.collect(),
        hidden: Vec::new(),
        segment_bytes: entry.bytes,
        segment_align: size_of::<u64>(),
        stack_bytes: None,
        assumed_stack_bytes: 0,
    })
}

impl Code for CudaCode {
    fn kernels(&self) -> &[KernelInfo] {
        &self.kernels
    }

    fn range(&self) -> Range<Address> {
        Address(0)..Address(0)
    }

    fn host_copy(&self, _: Address) -> Option<&[u8]> {
        None
    }

    fn variable(&self, name: &str) -> Result<Option<(Address, usize)>> {
        let Ok(symbol) = CString::new(name) else {
            return Ok(None);
        };
        let found = self.module.global(&symbol)?;
        Ok(found.map(|(start, size)| (Address(start.0), size)))
    }

    unsafe fn read(&self, from: Address, bytes: &mut [u8]) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.device.copies.read(Pointer(from.0), bytes) }
    }

    unsafe fn write(&self, to: Address, bytes: &[u8]) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.device.copies.write(Pointer(to.0), bytes) }
    }
}

impl Drop for CudaCode {
    fn drop(&mut self) {
        // SAFETY: it is not used again.
        traffic::discard_module(unsafe { ManuallyDrop::take(&mut self.module) });
    }
}
