//! Writing a typed launch into a GPU's launch ring.

use core::mem::offset_of;
use core::sync::atomic::Ordering::{Relaxed, Release};

use aqlrt_abi::protocol::launch_ring::{LaunchRing, longest_run, try_launch};
use aqlrt_abi::protocol::ring::{Full, Ring};
use aqlrt_abi::protocol::signal::{self, Signal};
use aqlrt_abi::protocol::{Team, Word};
use aqlrt_abi::wire::{
    ArgWriter, CELL_BYTES, KernelTarget, LaunchControl, LaunchHeader, LaunchTarget, Sizes,
};
use aqlrt_abi::{
    Address, AmdQueue, AmdSignal, ImplicitArgs, Packet, PacketId, RawPacket, SignalHandle,
};

use crate::arch::{Lanes, Scope};
use crate::context::context;
use crate::raw::memory::{RingMemory, ScopedWord, SignalMemory};

/// Launches one child for each of `lanes`, with one reservation for those that share a ring.
///
/// # Safety
/// `target` is the host's, `parent` is this launch's, and `lower` writes arguments that suit the
/// target's kernel and stay valid for the life of the tree.
#[inline(always)]
pub(super) unsafe fn launch(
    lanes: Lanes,
    target: &LaunchTarget,
    parent: &LaunchHeader,
    sizes: Sizes,
    lower: impl Fn(&mut ArgWriter),
) -> Result<(), Full> {
    let mut outcome = Ok(());
    lanes.for_each_distinct(target.control.0, |sharing, _| {
        let run = sharing.rank() / longest_run(target.size).max(1);
        sharing.for_each_distinct(run.into(), |run, _| {
            let prepare = |id: PacketId| {
                // SAFETY: the tree's signal lives as long as this launch.
                let count = unsafe { SignalMemory::new(parent.signal, Relaxed) };
                // Relaxed: publishing releases it, and till then our own launch keeps it above 0.
                run.lead(|| count.value().add(run.count().into(), Relaxed));
                // SAFETY: the cell goes with the slot, which is ours.
                unsafe { fill_cell(target, id, parent, sizes, &lower) }
            };
            let bell = |last: PacketId| {
                // SAFETY: the host keeps the ring for the life of the tree.
                let doorbell = unsafe { SignalMemory::new(target.doorbell, Release) };
                signal::store(&doorbell, last.0 as i64, Release);
            };
            // SAFETY: only this function writes to launch rings.
            outcome = unsafe { try_launch(&TargetRing::new(target), run, prepare, bell) };
        });
    });
    outcome
}

/// Writes a child's header and arguments, and returns its packet.
///
/// # Safety
/// The cell of `id` is the caller's.
#[inline(always)]
unsafe fn fill_cell(
    target: &LaunchTarget,
    id: PacketId,
    parent: &LaunchHeader,
    sizes: Sizes,
    lower: impl Fn(&mut ArgWriter),
) -> RawPacket {
    let cell = target
        .cells
        .offset(u64::from(id.slot(target.size)) * CELL_BYTES as u64);
    let kernarg = cell.offset(LaunchHeader::ARGS_OFFSET);
    let mut packet = target.kernel.packet(sizes, kernarg);
    packet.completion_signal = parent.signal;
    let header = LaunchHeader::new(cell, context().secret, parent.tree, parent.signal);
    // SAFETY: the host made the launcher only after checking that all of this fits in a cell.
    unsafe {
        (cell.0 as *mut LaunchHeader).write(header);
        lower(&mut ArgWriter::new(kernarg.0 as *mut u8));
        if target.kernel.implicit_offset != KernelTarget::NO_IMPLICIT_ARGS {
            let implicit = kernarg.offset(target.kernel.implicit_offset.into());
            (implicit.0 as *mut ImplicitArgs).write(target.kernel.implicit_args(&packet));
        }
    }
    packet.to_raw()
}

/// The memory of a target's ring. Kernels on any GPU share it, so all is at system scope.
struct TargetRing {
    ring: RingMemory,
    control: Address,
}

/// # Safety
/// A `u64` that all agents treat as an atomic lies there.
#[inline(always)]
unsafe fn word(base: Address, offset: usize) -> ScopedWord<u64> {
    // SAFETY: the caller's promise.
    unsafe { ScopedWord::new(base.offset(offset as u64), Scope::System) }
}

impl TargetRing {
    /// # Safety
    /// `target` is the host's.
    #[inline(always)]
    unsafe fn new(target: &LaunchTarget) -> Self {
        // SAFETY: the host keeps the queue and its ring, open to every GPU that holds the target.
        let ring = unsafe {
            let write = word(target.queue, offset_of!(AmdQueue, write_dispatch_id));
            let read = word(target.queue, offset_of!(AmdQueue, read_dispatch_id));
            RingMemory::new(target.slots, target.size, write, read)
        };
        let control = target.control;
        Self { ring, control }
    }

    #[inline(always)]
    fn control(&self, offset: usize) -> ScopedWord<u64> {
        // SAFETY: this file passes only the offsets of the control block's atomics.
        unsafe { word(self.control, offset) }
    }
}

impl Ring for TargetRing {
    #[inline(always)]
    fn size(&self) -> u32 {
        self.ring.size()
    }
    #[inline(always)]
    fn write_index(&self) -> impl Word<u64> {
        self.ring.write_index()
    }
    #[inline(always)]
    fn read_index(&self) -> impl Word<u64> {
        self.ring.read_index()
    }
    #[inline(always)]
    fn first_word(&self, id: PacketId) -> impl Word<u32> {
        self.ring.first_word(id)
    }
    #[inline(always)]
    unsafe fn write_body(&self, id: PacketId, packet: &RawPacket) {
        // SAFETY: the caller's promise.
        unsafe { self.ring.write_body(id, packet) }
    }
    #[inline(always)]
    unsafe fn read_body(&self, id: PacketId) -> RawPacket {
        // SAFETY: the caller's promise.
        unsafe { self.ring.read_body(id) }
    }
}

impl LaunchRing for TargetRing {
    #[inline(always)]
    fn next_ticket(&self) -> impl Word<u64> {
        self.control(offset_of!(LaunchControl, next_ticket))
    }
    #[inline(always)]
    fn turn(&self) -> impl Word<u64> {
        self.control(offset_of!(LaunchControl, turn))
    }
    #[inline(always)]
    fn marker_signal(&self) -> SignalHandle {
        SignalHandle(
            self.control
                .offset(offset_of!(LaunchControl, markers) as u64)
                .0,
        )
    }
    #[inline(always)]
    fn marker_count(&self) -> impl Word<u64> {
        self.control(offset_of!(LaunchControl, markers) + offset_of!(AmdSignal, value))
    }
}
