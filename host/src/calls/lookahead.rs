//! Fetching the next calls into the cache while this one is served.
//!
//! A GPU's writes land in memory or in a far cache, and a quick call would else spend most of its
//! time waiting for its slot and its port.

use std::sync::atomic::Ordering::Acquire;

use aqlrt_abi::protocol::Word;
use aqlrt_abi::protocol::ring::Ring;
use aqlrt_abi::wire::CallPacket;
use aqlrt_abi::{PacketId, PacketType};

use super::ports::Ports;
use crate::backend::aql::HostRing;

const CACHE_LINE: usize = 64;
/// How many calls ahead. Much further, and the waves' looks take the lines back before they are used.
const DEPTH: u64 = 3;

pub(super) struct Lookahead {
    ring: HostRing,
    /// The first packet that has not been seen published.
    unseen: u64,
}

impl Lookahead {
    /// # Safety
    /// Only the ring's consumer uses the result.
    pub(super) unsafe fn new(ring: HostRing) -> Self {
        Self { ring, unseen: 0 }
    }

    /// Looks past `taken`, and says whether another packet is waiting.
    #[inline]
    pub(super) fn advance(&mut self, taken: PacketId, ports: &Ports) -> bool {
        let next = taken.0 + 1;
        let (ring, mut id) = (self.ring, PacketId(self.unseen.max(next)));
        let end = next + DEPTH.min(ring.size().into());
        while id.0 < end {
            // Acquire, system scope: pairs with the store that published the packet.
            if ring.first_word(id).load(Acquire) as u8 == PacketType::Invalid as u8 {
                break;
            }
            // SAFETY: a valid header hands the slot to the consumer.
            let packet = bytemuck::cast(unsafe { ring.read_body(id) });
            ports.prefetch(CallPacket::sender(&packet).0, CallPacket::words(&packet));
            prefetch(ring.slot(PacketId(id.0 + 1)).cast(), 1);
            id.0 += 1;
        }
        self.unseen = id.0;
        self.unseen > next
    }
}

/// Starts to fetch `bytes` from the cache line at `start`, to be written.
#[inline]
pub(super) fn prefetch(start: *const u8, bytes: usize) {
    for line in (0..bytes)
        .step_by(CACHE_LINE)
        .map(|at| start.wrapping_add(at))
    {
        // SAFETY: a prefetch never faults, and every x86-64 processor since 2006 accepts this one.
        #[cfg(target_arch = "x86_64")]
        unsafe {
            std::arch::asm!("prefetchw [{}]", in(reg) line, options(readonly, nostack, preserves_flags));
        }
        let _ = line;
    }
}
