//! Sending a call's packet.

use aqlrt_abi::protocol::Word;
use aqlrt_abi::protocol::ring::{Ring, enqueue_on_credit};
use aqlrt_abi::wire::{CallPacket, CallQueue};
use aqlrt_abi::{Address, AgentDispatch, Packet, PacketId, RawPacket};

use crate::arch::Scope;
use crate::raw::memory::{RingMemory, ScopedWord};

/// A ring of calls. Their packets differ only in the header and the arguments, so no more than
/// those cross the bus.
struct CallRing(RingMemory, Address);

/// Half of a packet's arguments, which one instruction stores.
#[repr(C, align(16))]
struct Pair(u64, u64);

impl Ring for CallRing {
    #[inline(always)]
    fn size(&self) -> u32 {
        self.0.size()
    }
    #[inline(always)]
    fn write_index(&self) -> impl Word<u64> {
        self.0.write_index()
    }
    #[inline(always)]
    fn read_index(&self) -> impl Word<u64> {
        self.0.read_index()
    }
    #[inline(always)]
    fn first_word(&self, id: PacketId) -> impl Word<u32> {
        self.0.first_word(id)
    }
    #[inline(always)]
    unsafe fn write_body(&self, id: PacketId, packet: &RawPacket) {
        let [a, b, c, d] = bytemuck::must_cast::<_, AgentDispatch>(*packet).args;
        let slot = (self.1.0 as *mut AgentDispatch).wrapping_add(id.slot(self.size()) as usize);
        // SAFETY: the caller owns the slot, whose arguments are aligned to 16.
        unsafe {
            let pairs = (&raw mut (*slot).args).cast::<Pair>();
            pairs.write(Pair(a, b));
            pairs.add(1).write(Pair(c, d));
        }
    }
    #[inline(always)]
    unsafe fn read_body(&self, id: PacketId) -> RawPacket {
        // SAFETY: the caller's promise.
        unsafe { self.0.read_body(id) }
    }
}

/// Publishes `packet`, and rings no doorbell.
///
/// # Safety
/// `queue` is live, and the caller holds the packet's port, whose last exchange has had its reply.
#[inline(always)]
pub(super) unsafe fn send(queue: &CallQueue, packet: CallPacket, marker: Address) -> PacketId {
    // SAFETY: ports are the credits, and there is a slot for each. No one reads the read index.
    unsafe {
        let write_index = ScopedWord::new(queue.write_index, Scope::Agent);
        let memory = RingMemory::new(queue.slots, queue.size as u32, write_index, write_index);
        let ring = CallRing(memory, queue.slots);
        enqueue_on_credit(&ring, &packet.encode(marker).to_raw(), |_| ())
    }
}
