//! Tells the runtime of a fault, in the way that a GPU and its driver would.

use std::mem::offset_of;
use std::sync::atomic::Ordering::Release;

use aqlrt_abi::{AmdQueue, AmdSignal};
use aqlrt_emu::{Cause, Fault};
use bytemuck::Zeroable;

use crate::driver::Driver;
use crate::memory::{ADDRESS_LIMIT, Memory};
use crate::queues::{Addresses, Serial};
use crate::topology::driver_id;
use crate::uapi::{ContextSaveHeader, MemoryException};
use crate::{lock, report};

/// The numbers are the driver's exception codes, `EC_QUEUE_*` in `linux/kfd_ioctl.h`.
#[derive(Clone, Copy)]
enum QueueError {
    Trap = 2,
    IllegalInstruction = 4,
    PageFault = 5,
    ApertureViolation = 6,
    Dimensions = 16,
    Allocation = 17,
    Code = 18,
    Packet = 20,
    WorkgroupSize = 21,
    VendorPacket = 23,
}

impl QueueError {
    fn exception_bit(self) -> u64 {
        1 << (self as u32 - 1)
    }

    /// What a packet processor or trap handler stores in `queue_inactive_signal` where there are no
    /// exceptions (`AqlQueue::DynamicQueueEventsHandler` in ROCr).
    fn signal_value(self) -> Option<u64> {
        Some(match self {
            Self::Trap => 0x8000_0000,
            Self::IllegalInstruction => 0x4000_0000,
            Self::PageFault => return None,
            Self::ApertureViolation => 0x2000_0000,
            Self::Dimensions => 2,
            Self::Allocation => 4,
            Self::Code => 8,
            Self::Packet => 32,
            Self::WorkgroupSize => 64,
            Self::VendorPacket => 256,
        })
    }
}

enum Symptom {
    Queue(QueueError),
    PageFault(u64),
}

fn symptom(fault: &Fault, memory: &Memory) -> Symptom {
    let error = match fault.cause {
        Cause::OutOfBounds(access) | Cause::UseAfterFree(access) | Cause::NoAccess(access)
            if access.address < ADDRESS_LIMIT =>
        {
            return Symptom::PageFault(access.address);
        }
        Cause::BadKernargs { address, .. } | Cause::BadSignal { address, .. } => {
            if !memory.is_mapped_on(fault.gpu, address) {
                return Symptom::PageFault(address);
            }
            QueueError::Packet
        }
        Cause::OutOfBounds(_)
        | Cause::NoAccess(_)
        | Cause::Misaligned(_)
        | Cause::RemoteAtomic(_)
        | Cause::NoHostAtomics(_)
        | Cause::LdsOutOfBounds { .. }
        | Cause::ScratchOutOfBounds { .. }
        | Cause::StackOverflow { .. }
        | Cause::ScratchAtomic(_) => QueueError::ApertureViolation,
        Cause::UnknownInstruction { .. }
        | Cause::RefusedInstruction { .. }
        | Cause::VgprOutOfRange { .. } => QueueError::IllegalInstruction,
        Cause::BadPacket { .. } => QueueError::Packet,
        Cause::BadVendorPacket { .. } => QueueError::VendorPacket,
        Cause::BadDimensions { .. } => QueueError::Dimensions,
        Cause::BadWorkgroupSize(_) => QueueError::WorkgroupSize,
        Cause::BadLdsSize { .. } | Cause::BadScratchSize { .. } => QueueError::Allocation,
        Cause::BadKernelObject { .. } => QueueError::Code,
        _ => QueueError::Trap,
    };
    Symptom::Queue(error)
}

/// Prints the report of the fault that stopped `queue`, then raises it.
pub(crate) fn deliver(driver: &Driver, queue: Serial, fault: Fault) {
    // While these are held, neither the queue nor its signal can go.
    let (mut queues, memory) = (lock(&driver.queues), lock(&driver.memory));
    report(&fault);
    let addresses = queues.addresses(queue);
    let raise = |error| {
        if let Some(event) = addresses.and_then(|it| store_error(&memory, it, error)) {
            // It fails for a signal without an event, which the runtime polls.
            let _ = driver.events.set(event);
        }
    };
    match symptom(&fault, &memory) {
        Symptom::PageFault(address) => {
            let gpu = fault.gpu;
            report(format_args!(
                "after a memory fault, {gpu} runs nothing more for this process"
            ));
            queues.evict(gpu);
            // A wave's trap handler raises this. Signals are the packet processor's business.
            if !matches!(fault.cause, Cause::BadSignal { .. }) {
                raise(QueueError::PageFault);
            }
            driver.events.memory_fault(MemoryException {
                not_present: 1,
                // Hardware knows only the page.
                va: address & !0xfff,
                gpu_id: driver_id(gpu),
                ..Zeroable::zeroed()
            });
        }
        Symptom::Queue(error) => raise(error),
    }
}

/// Puts the error where the queue's runtime looks for it, and returns the event to fire.
fn store_error(memory: &Memory, queue: Addresses, error: QueueError) -> Option<u32> {
    // A runtime that was offered exceptions, and knows of them, names a word for them here.
    match memory.read::<ContextSaveHeader>(queue.context_save_area) {
        Some(header) if header.err_payload_addr != 0 => {
            // Release, system scope: the runtime then reads the queue's indices.
            (memory.word(header.err_payload_addr)?).fetch_or(error.exception_bit(), Release);
            Some(header.err_event_id)
        }
        _ => store_in_inactive_signal(memory, queue.descriptor, error.signal_value()?),
    }
}

/// Returns the signal's event.
fn store_in_inactive_signal(memory: &Memory, descriptor: u64, value: u64) -> Option<u32> {
    let signal: u64 =
        memory.read(descriptor + offset_of!(AmdQueue, queue_inactive_signal) as u64)?;
    let field = |offset: usize| signal.checked_add(offset as u64);
    let event = memory.read(field(offset_of!(AmdSignal, event_id))?)?;
    // Release, system scope: the runtime then reads the queue's indices.
    (memory.word(field(offset_of!(AmdSignal, value))?)?).store(value, Release);
    Some(event)
}
