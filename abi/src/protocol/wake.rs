//! Letting the thread that drains a soft queue sleep, without losing a wake-up.
//!
//! The queue's doorbell is a user signal whose value means [`ASLEEP`] or, whatever else it is,
//! awake. It never says what work there is, nor that the thread must stop: a producer could
//! overwrite that.
//!
//! - A *quiet* producer swaps its packet id in, and interrupts only if `ASLEEP` came back.
//! - A *plain* producer, such as C code, stores its id and always interrupts.
//! - The thread swaps `ASLEEP` in, then looks for work once more before it blocks. The swaps order
//!   the two sides: either the thread sees the work, or the producer sees `ASLEEP`.

use super::Word;
use super::ring::{Consumer, Ring};
use super::signal::{Signal, interrupt};
use crate::{PacketId, RawPacket};
use core::sync::atomic::Ordering::{self, AcqRel, Acquire, Release, SeqCst};

/// The doorbell's value while the thread may be blocked. No packet has this id.
pub const ASLEEP: i64 = -1;
/// The doorbell's first value, and what the thread writes when it wakes.
pub const AWAKE: i64 = -2;

/// Rings a soft queue as a quiet producer. The doorbell must outlive the call: its mailbox, which
/// is across the bus, is read only once the swap has found the thread asleep.
#[inline(always)]
pub fn ring_quietly(doorbell: &impl Signal, last: PacketId) {
    if doorbell.value().swap(last.0, AcqRel) as i64 == ASLEEP
        && let Some(event) = doorbell.event()
    {
        interrupt(&event);
    }
}

/// Who writes to a soft queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Producers {
    /// All ring quietly. The thread then never reads the write index, which may be in GPU memory.
    Quiet,
    /// Some may be plain. Their doorbell can overtake their header, so the thread stays awake for
    /// as long as the write index is ahead.
    Any,
}

/// The host's side of a soft queue's doorbell.
pub trait Service {
    /// Swaps the doorbell's value, and wakes whoever is in [`Self::block`].
    fn swap_doorbell(&self, value: i64, order: Ordering) -> i64;
    /// The flag that ends the thread: 0 until then.
    fn stop_flag(&self) -> impl Word<u32>;
    /// A fence.
    fn fence(&self, order: Ordering);
    /// Blocks while the doorbell is [`ASLEEP`]. It may return early.
    fn block(&self);
    /// Backs off after `misses` looks in a row found no packet; true once it is time to sleep.
    fn back_off(&self, misses: u32) -> bool;
}

/// Tells the thread in [`next_packet`] to stop.
pub fn stop(service: &impl Service) {
    service.stop_flag().store(1, Release);
    service.swap_doorbell(AWAKE, AcqRel);
}

/// Waits for the next packet and takes it; `None` once the thread must stop.
///
/// # Safety
/// As for [`Consumer::take`].
#[inline]
pub unsafe fn next_packet(
    consumer: &mut Consumer,
    ring: &impl Ring,
    service: &impl Service,
    producers: Producers,
) -> Option<(PacketId, RawPacket)> {
    let stopped = || service.stop_flag().load(Acquire) != 0;
    let mut misses = 0u32;
    while !stopped() {
        // SAFETY: the caller's promise.
        if let Some(taken) = unsafe { consumer.take(ring) } {
            return Some(taken);
        }
        let idle = || match producers {
            Producers::Quiet => consumer.peek(ring).is_none(),
            Producers::Any => ring.write_index().load(Acquire) == consumer.next_id().0,
        };
        misses = misses.saturating_add(1);
        if service.back_off(misses) && idle() {
            service.swap_doorbell(ASLEEP, AcqRel);
            // A plain producer's store is no read-modify-write, so the swap alone does not order it.
            service.fence(SeqCst);
            if idle() && !stopped() {
                service.block();
            }
            service.swap_doorbell(AWAKE, AcqRel);
        }
    }
    None
}
