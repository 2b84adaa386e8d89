//! From a kernel's metadata to the rules for launching it.

use std::mem::offset_of;
use std::ops::Range;

use aqlrt_abi::wire::{KernelTarget, Quirks};
use aqlrt_abi::{ImplicitArgs, KernelObject};

use super::kernel::{Explicit, Hidden, Takes, Workgroups};
use super::{Argument, Contents, Kernel, KernelInfo, Plain, malformed};
use crate::Result;
use crate::error::bail;

const MAX_SEGMENT_BYTES: u32 = 1 << 20;
const MAX_SEGMENT_ALIGN: u32 = 4096;
/// That of every AMD GPU, whatever a file says.
const MAX_WORKGROUP: u32 = 1024;
/// The stack that a work-item gets where neither the compiler nor the kernel bounds it. It covers
/// formatting, floats included; every resident lane pays for it in GPU memory.
const DYNAMIC_STACK_BYTES: u32 = 4 << 10;
/// What LLVM adds to the scratch of such a kernel in code object version 4.
const ASSUMED_STACK_BYTES: u32 = 16 << 10;

impl Contents {
    /// Its kernels, once loaded on a GPU that gives a workgroup `max_lds` bytes. `descriptor` gives
    /// the address of a symbol.
    pub(crate) fn launchable(
        &self,
        max_lds: u32,
        descriptor: impl Fn(&str) -> Option<KernelObject>,
    ) -> Result<Vec<KernelInfo>> {
        let derive = |kernel: &Kernel| {
            let object = descriptor(&kernel.symbol).ok_or_else(|| kernel.lacks_descriptor())?;
            let mut info = derive(kernel, object, max_lds)?;
            if self.version == 4 {
                infer_for_version_4(&mut info, kernel);
            }
            Ok(info)
        };
        self.kernels.iter().map(derive).collect()
    }
}

fn derive(kernel: &Kernel, object: KernelObject, max_lds: u32) -> Result<KernelInfo> {
    // Once here, and not in each message that names it.
    let name = Plain(&kernel.name).to_string();
    let (segment_bytes, segment_align) = (kernel.kernarg_bytes, kernel.kernarg_align.max(16));
    if segment_bytes > MAX_SEGMENT_BYTES
        || segment_align > MAX_SEGMENT_ALIGN
        || !segment_align.is_power_of_two()
    {
        bail!(
            Load,
            "kernel `{name}` wants {segment_bytes} bytes of arguments aligned to {segment_align}; \
             the most is {MAX_SEGMENT_BYTES}, aligned to a power of two up to {MAX_SEGMENT_ALIGN}"
        );
    }
    let stack_bytes =
        (kernel.dynamic_stack).then(|| kernel.stack_bytes.unwrap_or(DYNAMIC_STACK_BYTES));
    let mut info = KernelInfo {
        name,
        target: KernelTarget {
            object,
            private_bytes: (kernel.scratch_bytes).saturating_add(stack_bytes.unwrap_or(0)),
            group_bytes: kernel.lds_bytes,
            max_workgroup: kernel.max_workgroup.min(MAX_WORKGROUP),
            implicit_offset: KernelTarget::NO_IMPLICIT_ARGS,
            max_lds,
            quirks: Quirks::NONE,
        },
        workgroups: Workgroups {
            required: kernel.required_workgroup,
            whole: kernel.whole_workgroups,
        },
        explicit: Vec::new(),
        hidden: Vec::new(),
        segment_bytes: segment_bytes as usize,
        segment_align: segment_align as usize,
        stack_bytes,
        assumed_stack_bytes: 0,
    };
    for argument in &kernel.arguments {
        add_argument(&mut info, argument)?;
    }
    let implicit_offset = info.explicit_bytes().next_multiple_of(8);
    if info.segment_bytes > implicit_offset {
        info.target.implicit_offset = implicit_offset as u32;
    }
    // LLVM declares this only for a kernel that touches dynamic LDS, not one that asks its size.
    if let Some(source) = source_of("dynamic_lds_size")
        && info.has_implicit_args()
        && !info.hidden.iter().any(|it| it.source == source)
    {
        let offset = implicit_offset + source.start;
        info.hidden.push(Hidden { source, offset });
    }
    Ok(info)
}

/// Its metadata tells neither of whole workgroups nor of a stack with no bound.
fn infer_for_version_4(info: &mut KernelInfo, kernel: &Kernel) {
    info.workgroups.whole |= kernel.is_opencl_1;
    if kernel.scratch_bytes > 0 && info.stack_bytes.is_none() {
        info.stack_bytes = Some(0);
        if kernel.scratch_bytes >= ASSUMED_STACK_BYTES {
            info.assumed_stack_bytes = ASSUMED_STACK_BYTES;
        }
    }
}

fn add_argument(info: &mut KernelInfo, argument: &Argument) -> Result<()> {
    let bytes = argument.bytes();
    let Some(hidden) = argument.hidden_kind() else {
        let takes = takes(argument);
        info.explicit.push(Explicit { bytes, takes });
        return Ok(());
    };
    if let Some(source) = source_of(hidden) {
        if source.len() != bytes.len() {
            return Err(malformed(format!(
                "kernel `{}` gives its `{}` argument {} bytes, not {}",
                info.name,
                argument.kind,
                bytes.len(),
                source.len()
            )));
        }
        let offset = bytes.start;
        info.hidden.push(Hidden { source, offset });
    }
    Ok(())
}

fn takes(argument: &Argument) -> Takes {
    match argument.kind.as_str() {
        "by_value" => Takes::Value,
        "global_buffer" if argument.is_only_written => Takes::Output,
        "global_buffer" => Takes::Pointer,
        "dynamic_shared_pointer" => Takes::Lds {
            align: argument.pointee_align.unwrap_or(16).max(1),
        },
        _ => Takes::OpenClObject,
    }
}

/// The bytes of [`ImplicitArgs`] that hold the hidden argument `kind`, unless it is always 0.
fn source_of(kind: &str) -> Option<Range<usize>> {
    let (field, axis) = match kind.rsplit_once('_') {
        Some((field, "x")) => (field, 0),
        Some((field, "y")) => (field, 1),
        Some((field, "z")) => (field, 2),
        _ => (kind, 0),
    };
    let (offset, size) = match field {
        "block_count" => (offset_of!(ImplicitArgs, block_count), 4),
        "group_size" => (offset_of!(ImplicitArgs, group_size), 2),
        "remainder" => (offset_of!(ImplicitArgs, remainder), 2),
        "grid_dims" => (offset_of!(ImplicitArgs, grid_dims), 2),
        "dynamic_lds_size" => (offset_of!(ImplicitArgs, dynamic_lds_size), 4),
        _ => return None,
    };
    Some(offset + axis * size..offset + (axis + 1) * size)
}
