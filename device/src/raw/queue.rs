//! HSA queues, hardware and soft: enqueueing packets, and the indices underneath.
//!
//! # The contract
//!
//! - The handle is the address of a live `amd_queue_t`. This GPU can reach it, its ring, its
//!   doorbell signal and, for a hardware queue, the doorbell itself.
//! - Everyone who writes to the queue keeps HSA's protocol for many producers: reserve ids on the
//!   write index, wait for room, fill, publish the header last, ring. A queue made for a single
//!   producer is written by one wave at a time.

use core::fmt;
use core::sync::atomic::Ordering::{self, Release};

use aqlrt_abi::protocol::ring::{self, Ring};
use aqlrt_abi::protocol::{self, Team, Word};
use aqlrt_abi::{Packet, PacketId, QueueHandle, SignalHandle};

use super::memory::{Alone, RingMemory, SignalMemory, describe};
use crate::arch::{self, Chunk, Lanes};

/// The ring had no room, and nothing was claimed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Full;

impl fmt::Display for Full {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the queue's ring is full; try again once its consumer has taken packets")
    }
}

impl core::error::Error for Full {}

/// Enqueues `packet`, waiting for room, and returns its id.
///
/// Lanes that call this together and name the same queue make one reservation, take consecutive
/// ids in lane order, and ring once. If they outnumber the ring's slots they go a ringful at a
/// time. The packet's [`Header`](super::Header) chooses its fences and its barrier bit; what the
/// lane wrote before the call is released to the queue's consumer in any case.
///
/// Never wait like this on the kernel's own queue, or on one that waits for it in turn: the
/// kernel's own packet may be what keeps the ring full. Use [`try_enqueue`] there.
///
/// # Safety
/// The [module's contract](self#the-contract) holds. The packet is one that the queue takes, what
/// it asks for is sound, and all that it points to stays valid until it completes.
#[inline(always)]
pub unsafe fn enqueue(queue: QueueHandle, packet: &impl Packet) -> PacketId {
    let (packet, mut id) = (packet.to_raw(), PacketId::default());
    // SAFETY: the caller's promise, and a run is no longer than its ring.
    unsafe {
        if arch::is_known_single() {
            let target = Target::of(queue);
            return ring::enqueue(&target.ring, Alone, &packet, |last| target.bell(last));
        }
        for_each_run(queue, |target, lanes| {
            id = ring::enqueue(&target.ring, lanes, &packet, |last| target.bell(last));
        });
    }
    id
}

/// As [`enqueue`], but never waits for room.
///
/// # Errors
/// [`Full`] unless the ring has room for all the lanes that would reserve together.
///
/// # Safety
/// As for [`enqueue`].
#[inline(always)]
pub unsafe fn try_enqueue(queue: QueueHandle, packet: &impl Packet) -> Result<PacketId, Full> {
    let (packet, mut id) = (packet.to_raw(), None);
    // SAFETY: the caller's promise.
    unsafe {
        if arch::is_known_single() {
            let target = Target::of(queue);
            let id = ring::try_enqueue(&target.ring, Alone, &packet, |last| target.bell(last));
            return id.or(Err(Full));
        }
        for_each_run(queue, |target, lanes| {
            id = ring::try_enqueue(&target.ring, lanes, &packet, |last| target.bell(last)).ok();
        });
    }
    id.ok_or(Full)
}

/// Enqueues `packets` at consecutive ids under one doorbell, waiting for room, and returns the first
/// id. [`RawPacket`](super::RawPacket)s can be of mixed types.
///
/// A batch longer than the ring is rung a ringful at a time, and an empty one not at all. Lanes that
/// call this together take turns, each with a batch of its own. The warning of [`enqueue`] holds.
///
/// # Safety
/// As for [`enqueue`], for each packet.
#[inline(always)]
pub unsafe fn enqueue_batch(queue: QueueHandle, packets: &[impl Packet]) -> PacketId {
    let mut id = PacketId::default();
    // SAFETY: the caller's promise, and a lane publishes all that it reserved before the next starts.
    in_turn(|| unsafe {
        let target = Target::of(queue);
        id = ring::enqueue_batch(
            &target.ring,
            packets,
            || Alone.pause(),
            |last| target.bell(last),
        );
    });
    id
}

/// As [`enqueue_batch`], but never waits for room.
///
/// # Errors
/// [`Full`] unless the ring has room for all of this lane's packets.
///
/// # Safety
/// As for [`enqueue`], for each packet.
#[inline(always)]
pub unsafe fn try_enqueue_batch(
    queue: QueueHandle,
    packets: &[impl Packet],
) -> Result<PacketId, Full> {
    let mut id = None;
    // SAFETY: the caller's promise.
    in_turn(|| unsafe {
        let target = Target::of(queue);
        id = ring::try_enqueue_batch(&target.ring, packets, |last| target.bell(last)).ok();
    });
    id.ok_or(Full)
}

/// Runs `work` for one active lane after another, from the lowest.
#[inline(always)]
fn in_turn(mut work: impl FnMut()) {
    if arch::is_known_single() {
        return work();
    }
    Lanes::active().for_each_chunk(1, |_| work());
}

/// The queue that some lanes write to.
struct Target {
    ring: RingMemory,
    doorbell: SignalHandle,
}

impl Target {
    /// # Safety
    /// The module's contract holds.
    #[inline(always)]
    unsafe fn of(queue: QueueHandle) -> Self {
        // SAFETY: the caller's promise.
        let (ring, doorbell) = unsafe { (RingMemory::of_queue(queue), doorbell(queue)) };
        Self { ring, doorbell }
    }

    /// Always interrupts a soft queue's thread, since another runtime may be draining it.
    ///
    /// # Safety
    /// The packet `last` is published.
    #[inline(always)]
    unsafe fn bell(&self, last: PacketId) {
        // SAFETY: a queue's doorbell lives as long as the queue.
        let doorbell = unsafe { SignalMemory::new(self.doorbell, Release) };
        protocol::signal::store(&doorbell.shared_by_lanes(), last.0 as i64, Release);
    }
}

/// Splits the active lanes by queue and then into runs that fit its ring. Each run is done before
/// the next starts, so no lane waits for room while another of its wave holds a reservation.
///
/// # Safety
/// The module's contract holds.
#[inline(always)]
unsafe fn for_each_run(queue: QueueHandle, mut work: impl FnMut(&Target, Chunk)) {
    Lanes::active().for_each_distinct(queue.0, |lanes, queue| {
        // SAFETY: the caller's promise.
        let target = unsafe { Target::of(QueueHandle(queue)) };
        lanes.for_each_chunk(target.ring.size(), |lanes| work(&target, lanes));
    });
}

/// The number of slots in the queue's ring, a power of two.
///
/// # Safety
/// The [module's contract](self#the-contract) holds.
#[inline(always)]
pub unsafe fn size(queue: QueueHandle) -> u32 {
    // SAFETY: the caller's promise.
    unsafe { describe(queue) }.size
}

/// The queue's doorbell, which is rung with [`signal::store`](super::signal::store).
///
/// # Safety
/// The [module's contract](self#the-contract) holds.
#[inline(always)]
pub unsafe fn doorbell(queue: QueueHandle) -> SignalHandle {
    // SAFETY: the caller's promise.
    unsafe { describe(queue) }.doorbell_signal
}

macro_rules! index_operations {
    ($(
        $(#[$doc:meta])*
        $name:ident($($operand:ident),*) $(-> $old:ty)? = $index:ident.$operation:ident;
    )*) => {$(
        $(#[$doc])*
        ///
        /// # Safety
        /// The [module's contract](self#the-contract) holds, and this call keeps it.
        #[inline(always)]
        pub unsafe fn $name(queue: QueueHandle, $($operand: u64,)* order: Ordering) $(-> $old)? {
            // SAFETY: the caller's promise.
            unsafe { RingMemory::of_queue(queue) }.$index().$operation($($operand,)* order)
        }
    )*};
}

index_operations! {
    /// The read index: how many packets the consumer has taken. It says nothing of their completion.
    load_read_index() -> u64 = read_index.load;
    /// Sets the read index, which only a soft queue's consumer may do.
    store_read_index(value) = read_index.store;
    /// The write index: how many packet ids have been reserved.
    load_write_index() -> u64 = write_index.load;
    /// Sets the write index, which only a queue's single producer may do.
    store_write_index(value) = write_index.store;
    /// Reserves `count` ids and returns the first. The queue stalls until each has its packet.
    add_write_index(count) -> u64 = write_index.add;
    /// Sets the write index to `new` if it is `expected`, and returns the old index either way.
    compare_and_swap_write_index(expected, new) -> u64 = write_index.cas;
}
