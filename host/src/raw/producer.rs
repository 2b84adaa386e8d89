//! Writing to a ring from the host, alongside any other producers.

use std::thread;
use std::time::Duration;

use aqlrt_abi::protocol::ring::{self, Ring};
use aqlrt_abi::{Packet, PacketId, PacketType};

use crate::Result;
use crate::backend::aql::HostRing;
use crate::error::{bail, error};

/// How a queue's methods enqueue.
pub(super) trait Producer {
    fn ring(&self) -> &HostRing;

    fn ring_doorbell(&self, last: PacketId);

    /// Fails if the consumer has stopped for good.
    fn check_alive(&self) -> Result<()>;

    /// The id of the first of `packets`, or `None` if the ring has no room for them all.
    ///
    /// # Safety
    /// As for [`HardwareQueue::enqueue`](super::HardwareQueue::enqueue).
    unsafe fn offer(&self, packets: &[impl Packet]) -> Result<Option<PacketId>> {
        self.check_alive()?;
        let (count, size) = (packets.len(), self.ring().size());
        if count > size as usize {
            bail!(
                InvalidInput,
                "a batch of {count} packets can never fit a queue of {size} slots; split it, or \
                 make a larger queue"
            );
        }
        if (packets.iter())
            .any(|it| it.to_raw().header().packet_type() == Some(PacketType::Invalid))
        {
            bail!(
                InvalidInput,
                "a packet of the invalid type would stall its queue for ever; give it a header"
            );
        }
        let bell = |last| self.ring_doorbell(last);
        // SAFETY: the caller answers for the other producers.
        Ok(unsafe { ring::try_enqueue_batch(self.ring(), packets, bell) }.ok())
    }

    /// # Safety
    /// As for [`offer`](Self::offer).
    unsafe fn push_now(&self, packets: &[impl Packet]) -> Result<PacketId> {
        let (count, size) = (packets.len(), self.ring().size());
        let full = || {
            error!(
                Exhausted,
                "the queue's {size} slots have no room for {count} more; try again"
            )
        };
        // SAFETY: the caller's promise.
        unsafe { self.offer(packets) }?.ok_or_else(full)
    }

    /// Waits for room without reserving, so that giving up leaves no hole in the ring.
    ///
    /// # Safety
    /// As for [`offer`](Self::offer).
    unsafe fn push(&self, packets: &[impl Packet]) -> Result<PacketId> {
        let mut pause = Duration::from_micros(1);
        loop {
            // SAFETY: the caller's promise.
            if let Some(id) = unsafe { self.offer(packets)? } {
                return Ok(id);
            }
            thread::sleep(pause);
            pause = (2 * pause).min(Duration::from_millis(1));
        }
    }
}
