//! Tells which missing service a null pointer may have come from.
//!
//! A runtime offers its services through hidden arguments, and leaves 0 in those that it lacks.
//! AMD's device libraries follow them without a test, so a kernel that uses one faults near 0.

use std::mem::offset_of;

use aqlrt_abi::ImplicitArgs;
use rmpv::Value;

use super::port::Port;
use crate::memory::ArgumentLoads;
use crate::{Cause, Service};

/// An address below this is a null pointer and an offset. HIP's heap has fields far from its start.
const NULL_REACH: u64 = 1 << 21;

/// Each service's argument, its place in code object versions 5 and 6, and what it is.
const SERVICES: [(&str, usize, &str); 7] = [
    (
        "hidden_printf_buffer",
        offset_of!(ImplicitArgs, printf_buffer),
        "the buffer that OpenCL's printf, and HIP's buffered printf, write to",
    ),
    (
        "hidden_hostcall_buffer",
        offset_of!(ImplicitArgs, hostcall_buffer),
        "the buffer through which HIP's printf, assert and malloc call the host",
    ),
    (
        "hidden_multigrid_sync_arg",
        offset_of!(ImplicitArgs, multigrid_sync_arg),
        "the state with which a cooperative launch synchronises its grid",
    ),
    (
        "hidden_heap_v1",
        offset_of!(ImplicitArgs, heap),
        "the heap of HIP's malloc and new",
    ),
    (
        "hidden_default_queue",
        offset_of!(ImplicitArgs, default_queue),
        "the queue that OpenCL's enqueue_kernel writes to",
    ),
    (
        "hidden_completion_action",
        offset_of!(ImplicitArgs, completion_action),
        "the parent's record that OpenCL's enqueue_kernel updates",
    ),
    (
        "hidden_queue_ptr",
        offset_of!(ImplicitArgs, queue_ptr),
        "the address of the kernel's own queue",
    ),
];

pub(super) fn is_null_access(cause: &Cause) -> bool {
    matches!(cause, Cause::OutOfBounds(access) if access.address < NULL_REACH)
}

/// The services of `kernel`, an entry in the metadata, whose arguments are 0 and among `loads`.
pub(super) fn missing(kernel: &Value, loads: ArgumentLoads, port: Port<'_>) -> Vec<Service> {
    let arguments = kernel[".args"].as_array().map_or(&[][..], Vec::as_slice);
    let declared = |kind| {
        let argument = (arguments.iter()).find(|it| it[".value_kind"].as_str() == Some(kind))?;
        argument[".offset"].as_u64()
    };
    // LLVM does not declare the printf buffer of a module without format strings.
    let block = declared("hidden_block_count_x");
    let missing = |&(argument, place, purpose): &(&'static str, usize, _)| {
        let offset = declared(argument).or_else(|| block?.checked_add(place as u64))?;
        let value: u64 = port.load(loads.address_if_loaded(offset)?).ok()?;
        (value == 0).then_some(Service { argument, purpose })
    };
    SERVICES.iter().filter_map(missing).collect()
}
