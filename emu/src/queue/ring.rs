//! The consumer's side of a hardware ring. Unlike a soft queue's, it may hold many slots at once.

use std::mem::offset_of;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};

use aqlrt_abi::{AmdQueue, Header, PacketId, PacketType, RawPacket};

use super::QueueLayout;
use super::port::Port;
use crate::{Access, Cause, Error, Operation};

/// What the doorbell holds between rings. No packet has this id.
const SILENT: u64 = u64::MAX;
const PACKET_BYTES: usize = size_of::<RawPacket>();

/// What is at the head of a ring.
pub(super) enum Head {
    Empty,
    /// A doorbell covers the slot, but its producer has not published it.
    Unpublished,
    Packet(PacketId, RawPacket),
}

pub(super) struct Ring {
    layout: QueueLayout,
    /// The read index. Slots from here to `next` are still ours.
    released: u64,
    next: u64,
    /// The write index when the doorbell last rang.
    announced: u64,
}

// SAFETY: the doorbell is an atomic, which its owner keeps alive for any thread.
unsafe impl Send for Ring {}

impl Ring {
    /// # Safety
    /// The doorbell must stay valid for as long as the ring is used.
    pub(super) unsafe fn new(layout: QueueLayout, port: Port<'_>) -> Result<Self, Error> {
        if !layout.packets.is_power_of_two() {
            let reason = format!(
                "its size, {} packets, is not a power of two",
                layout.packets
            );
            return Err(Error::BadQueue(reason));
        }
        let ring_bytes = (layout.packets as usize * PACKET_BYTES).min(u32::MAX as usize);
        for (part, address, bytes) in [
            ("amd_queue_t", layout.descriptor, size_of::<AmdQueue>()),
            ("ring", layout.ring, ring_bytes),
        ] {
            if let Some(reason) = port.objection(address, bytes, 64) {
                return Err(Error::BadQueue(format!(
                    "the {part} at {address:#x} {reason}"
                )));
            }
        }
        let read_index = layout.descriptor + offset_of!(AmdQueue, read_dispatch_id) as u64;
        let first = (port.load(read_index)).map_err(|cause| Error::BadQueue(cause.to_string()))?;
        let ring = Self {
            layout,
            released: first,
            next: first,
            announced: first,
        };
        // Relaxed: nobody may ring before the queue's creation returns.
        ring.doorbell().store(SILENT, Relaxed);
        Ok(ring)
    }

    fn doorbell(&self) -> &AtomicU64 {
        // SAFETY: promised to `new`.
        unsafe { self.layout.doorbell.as_ref() }
    }

    fn field(&self, offset: usize) -> u64 {
        self.layout.descriptor + offset as u64
    }

    /// The address of the `amd_queue_t`.
    pub(super) fn descriptor(&self) -> u64 {
        self.layout.descriptor
    }

    pub(super) fn slot(&self, id: PacketId) -> u64 {
        self.layout.ring + u64::from(id.slot(self.layout.packets)) * PACKET_BYTES as u64
    }

    /// The id of the packet that [`take`](Self::take) returns next.
    pub(super) fn next_id(&self) -> PacketId {
        PacketId(self.next)
    }

    /// Why the next packet cannot be taken, if a producer has begun on it.
    pub(super) fn hindrance(&self, port: Port<'_>) -> Option<&'static str> {
        let write_index = self.field(offset_of!(AmdQueue, write_dispatch_id));
        let reserved = port.load::<u64>(write_index).ok()?.wrapping_sub(self.next);
        let header = Header::from_bits(port.load::<u32>(self.slot(self.next_id())).ok()? as u16);
        let is_announced = self.announced.wrapping_sub(self.next).cast_signed() > 0;
        if reserved.cast_signed() <= 0 {
            None
        } else if self.next.wrapping_sub(self.released) >= self.layout.packets.into() {
            Some("is reserved, but its slot is still held by an earlier packet")
        } else if header.packet_type() == Some(PacketType::Invalid) {
            Some("is reserved, but its producer has not published it")
        } else {
            // Relaxed: it only chooses the words of a report.
            (!is_announced && self.doorbell().load(Relaxed) == SILENT)
                .then_some("is published, but the doorbell has not rung for it")
        }
    }

    pub(super) fn is_profiling(&self, port: Port<'_>) -> Result<bool, Cause> {
        let properties: u32 = port.load(self.field(offset_of!(AmdQueue, queue_properties)))?;
        Ok(properties & AmdQueue::PROPERTY_PROFILING != 0)
    }

    /// Copies out the next packet, if a doorbell covers it and it is published.
    pub(super) fn take(&mut self, port: Port<'_>) -> Result<Head, Cause> {
        // Racing producers can lower the doorbell, so its value says only that it rang. The swap
        // acquires, at system scope, the write index that the producer stored before ringing.
        if self.doorbell().load(Relaxed) != SILENT {
            self.doorbell().swap(SILENT, AcqRel);
            self.announced = port.load(self.field(offset_of!(AmdQueue, write_dispatch_id)))?;
        }
        let lapped = self.next.wrapping_sub(self.released) >= self.layout.packets.into();
        if self.announced.wrapping_sub(self.next).cast_signed() <= 0 || lapped {
            return Ok(Head::Empty);
        }
        let id = self.next_id();
        let slot = self.slot(id);
        let first: u32 = port.load(slot)?;
        if Header::from_bits(first as u16).packet_type() == Some(PacketType::Invalid) {
            return Ok(Head::Unpublished);
        }
        let body = Access::new(Operation::Load, slot + 4, PACKET_BYTES - 4);
        port.memory.check_published(body)?;
        let mut words = [first; 16];
        words[1..].copy_from_slice(&port.load::<[u32; 15]>(slot + 4)?);
        self.next = self.next.wrapping_add(1);
        Ok(Head::Packet(id, bytemuck::cast(words)))
    }

    /// Gives back every slot before that of the oldest packet in `held`.
    pub(super) fn release(
        &mut self,
        held: impl Iterator<Item = PacketId>,
        port: Port<'_>,
    ) -> Result<(), Cause> {
        let age = |id: u64| id.wrapping_sub(self.released);
        let count = held.map(|id| age(id.0)).fold(age(self.next), u64::min);
        if count == 0 {
            return Ok(());
        }
        for _ in 0..count {
            let slot = self.slot(PacketId(self.released));
            port.store(slot, u32::from(Header::INVALID.bits()))?;
            self.released = self.released.wrapping_add(1);
        }
        port.store(
            self.field(offset_of!(AmdQueue, read_dispatch_id)),
            self.released,
        )
    }
}
