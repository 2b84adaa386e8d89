//! A ring of AQL packets with many producers and one consumer.
//!
//! # Ownership
//!
//! - Packet `id` lives in slot `id % size`. A producer owns an id once it has moved the write
//!   index past it, and owns the slot once the read index has passed `id - size`.
//! - It fills bytes 4 to 63, then publishes bytes 0 to 3 with one release store. That hands the
//!   slot to the consumer, which takes packets in order and stalls at an invalid header.
//! - The consumer copies the packet out, makes the header invalid, and only then releases the
//!   read index.
//! - A [`Team`] reserves once, through its leader, and never more than the ring holds: its lanes
//!   run in lockstep, so none could publish while another still waited for room.
//!
//! Every `bell` closure must release, and is given the id of the last packet written.

use super::{Team, Word};
use crate::{Header, Packet, PacketId, PacketType, RawPacket};
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

/// The memory of a ring.
pub trait Ring {
    /// Slots in the ring, a power of two.
    fn size(&self) -> u32;
    /// The id of the next packet to reserve. If all producers are on one GPU and the consumer
    /// never reads it, agent scope will do.
    fn write_index(&self) -> impl Word<u64>;
    /// The id of the next packet to consume.
    fn read_index(&self) -> impl Word<u64>;
    /// Bytes 0 to 3 of the slot of `id`.
    fn first_word(&self, id: PacketId) -> impl Word<u32>;

    /// Writes bytes 4 to 63 of the slot of `id`.
    ///
    /// # Safety
    /// The caller owns the slot.
    unsafe fn write_body(&self, id: PacketId, packet: &RawPacket);

    /// Reads the slot of `id`; bytes 0 to 3 of the result may be anything.
    ///
    /// # Safety
    /// The caller owns the slot.
    unsafe fn read_body(&self, id: PacketId) -> RawPacket;
}

/// The ring had no room, and nothing was claimed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Full;

/// What a leader shares in place of an id when the ring is full.
pub(super) const NO_ROOM: u64 = u64::MAX;

/// A slot that its producer owns and has yet to publish.
#[must_use = "an unpublished slot stalls the ring"]
pub(super) struct Slot<'r, R> {
    ring: &'r R,
    id: PacketId,
}

impl<'r, R: Ring> Slot<'r, R> {
    /// # Safety
    /// `id` was given to the caller alone, and the consumer has left its slot.
    #[inline(always)]
    pub(super) unsafe fn claim(ring: &'r R, id: u64) -> Self {
        let id = PacketId(id);
        Self { ring, id }
    }

    #[inline(always)]
    pub(super) fn publish(self, packet: &RawPacket) -> PacketId {
        // SAFETY: `claim`'s caller vouched for the slot, and `self` is used up here.
        unsafe { self.ring.write_body(self.id, packet) };
        // Release: whoever acquires the header sees the body, and all that it points to.
        let first_word = self.ring.first_word(self.id);
        first_word.store(packet.first_word(), Release);
        self.id
    }
}

/// Whether the consumer has left the slots of all ids below `end`.
#[inline(always)]
pub(super) fn has_room(ring: &impl Ring, end: u64) -> bool {
    // Acquire: the consumer's last use of the slot comes before our writes to it.
    // Signed, because the read index may have passed a stale `end`.
    end.wrapping_sub(ring.read_index().load(Acquire)) as i64 <= i64::from(ring.size())
}

/// Moves `index` on by `count` if `fits` accepts the new value; returns the old one or `NO_ROOM`.
#[inline(always)]
pub(super) fn claim_if(index: impl Word<u64>, count: u32, fits: impl Fn(u64) -> bool) -> u64 {
    // Relaxed: the index only hands out ids, and `fits` acquires the slots.
    let mut first = index.load(Relaxed);
    loop {
        let end = first.wrapping_add(count.into());
        if !fits(end) {
            return NO_ROOM;
        }
        match index.cas(first, end, Relaxed) {
            seen if seen == first => return first,
            seen => first = seen,
        }
    }
}

/// Publishes each lane's packet in the run that starts at `first`, then rings once.
///
/// # Safety
/// The team owns the slots of the run.
#[inline(always)]
unsafe fn publish_run(
    ring: &impl Ring,
    team: impl Team,
    first: u64,
    packet: &RawPacket,
    bell: impl FnOnce(PacketId),
) -> PacketId {
    // SAFETY: the run is the team's, and ranks differ.
    let id = unsafe { Slot::claim(ring, first + u64::from(team.rank())) }.publish(packet);
    team.sync();
    if team.rank() == 0 {
        bell(PacketId(first + u64::from(team.count()) - 1));
    }
    id
}

/// Enqueues one packet for each lane by HSA's plain protocol, waiting for room.
///
/// # Safety
/// The team has no more lanes than the ring has slots, and all producers keep the module's rules.
#[inline(always)]
pub unsafe fn enqueue(
    ring: &impl Ring,
    team: impl Team,
    packet: &RawPacket,
    bell: impl FnOnce(PacketId),
) -> PacketId {
    let count = u64::from(team.count());
    // Relaxed: the index only hands out ids, and `has_room` acquires the slots.
    let first = team.lead(|| ring.write_index().add(count, Relaxed));
    // All lanes look: it is still one load, and a loop that they leave together is shorter.
    while !has_room(ring, first + count) {
        team.pause();
    }
    // SAFETY: the leader reserved the run, and this lane saw the consumer leave it.
    unsafe { publish_run(ring, team, first, packet, bell) }
}

/// Enqueues one packet for each lane if all fit now, and else claims nothing.
///
/// # Safety
/// All producers keep the module's rules.
#[inline(always)]
pub unsafe fn try_enqueue(
    ring: &impl Ring,
    team: impl Team,
    packet: &RawPacket,
    bell: impl FnOnce(PacketId),
) -> Result<PacketId, Full> {
    match team.lead(|| claim_if(ring.write_index(), team.count(), |end| has_room(ring, end))) {
        NO_ROOM => Err(Full),
        // SAFETY: the leader reserved the run and saw the consumer leave it.
        first => Ok(unsafe { publish_run(ring, team, first, packet, bell) }),
    }
}

/// Publishes `packets`, which are not empty, from `first` on, then rings once.
///
/// # Safety
/// The caller owns that many slots.
#[inline(always)]
unsafe fn publish_batch(
    ring: &impl Ring,
    first: u64,
    packets: &[impl Packet],
    bell: impl FnOnce(PacketId),
) {
    let mut id = first;
    for packet in packets {
        // SAFETY: the caller's promise.
        unsafe { Slot::claim(ring, id) }.publish(&packet.to_raw());
        id = id.wrapping_add(1);
    }
    bell(PacketId(id.wrapping_sub(1)));
}

/// Enqueues one lane's `packets` at consecutive ids, waiting for room, and returns the first id. It
/// rings once for each ringful, since the consumer must take one before the next fits.
///
/// # Safety
/// No lane in lockstep with this one holds a reservation, and all producers keep the module's rules.
#[inline(always)]
pub unsafe fn enqueue_batch(
    ring: &impl Ring,
    mut packets: &[impl Packet],
    pause: impl Fn(),
    bell: impl Fn(PacketId),
) -> PacketId {
    // Relaxed: the index only hands out ids, and `has_room` acquires the slots.
    let first = ring.write_index().add(packets.len() as u64, Relaxed);
    let mut next = first;
    while !packets.is_empty() {
        let (run, rest) = packets.split_at(packets.len().min(ring.size() as usize));
        let end = next.wrapping_add(run.len() as u64);
        while !has_room(ring, end) {
            pause();
        }
        // SAFETY: we reserved the run, and saw the consumer leave it.
        unsafe { publish_batch(ring, next, run, &bell) };
        (next, packets) = (end, rest);
    }
    PacketId(first)
}

/// Enqueues one lane's `packets` under one doorbell if all fit now, and else claims nothing.
///
/// # Safety
/// All producers keep the module's rules.
#[inline(always)]
pub unsafe fn try_enqueue_batch(
    ring: &impl Ring,
    packets: &[impl Packet],
    bell: impl FnOnce(PacketId),
) -> Result<PacketId, Full> {
    if packets.is_empty() {
        return Ok(PacketId(ring.write_index().load(Relaxed)));
    }
    if packets.len() > ring.size() as usize {
        return Err(Full);
    }
    match claim_if(ring.write_index(), packets.len() as u32, |end| {
        has_room(ring, end)
    }) {
        NO_ROOM => Err(Full),
        first => {
            // SAFETY: we reserved the run, and saw the consumer leave it.
            unsafe { publish_batch(ring, first, packets, bell) };
            Ok(PacketId(first))
        }
    }
}

/// Enqueues one packet from one lane with no look at the read index, which would cost a round trip
/// across the bus.
///
/// # Safety
/// All producers come this way, each holding one of at most `size` credits. A credit is used again
/// only after acquiring a store that the consumer made once it had taken that credit's packet.
#[inline(always)]
pub unsafe fn enqueue_on_credit(
    ring: &impl Ring,
    packet: &RawPacket,
    bell: impl FnOnce(PacketId),
) -> PacketId {
    // Two of the ids from `id - size` to `id` share a credit, so some producer up to us has seen
    // the consumer leave our slot. AcqRel passes what it saw down the chain of reservations.
    let id = ring.write_index().add(1, AcqRel);
    // SAFETY: the id is ours, and its slot is free by the argument above.
    let id = unsafe { Slot::claim(ring, id) }.publish(packet);
    bell(id);
    id
}

/// The only producer of a ring. The write index passes only published packets, so a packet
/// processor that fetches ahead never sees half of one.
#[derive(Debug, Default)]
pub struct SoleProducer {
    next: u64,
}

impl SoleProducer {
    /// The id that the next packet gets.
    #[inline]
    pub fn next_id(&self) -> PacketId {
        PacketId(self.next)
    }

    /// Enqueues all of `packets` under one doorbell, or none.
    ///
    /// # Safety
    /// Nothing else has ever written to this ring.
    pub unsafe fn try_enqueue(
        &mut self,
        ring: &impl Ring,
        packets: &[RawPacket],
        bell: impl FnOnce(PacketId),
    ) -> Result<(), Full> {
        if !has_room(ring, self.next + packets.len() as u64) {
            return Err(Full);
        }
        let mut last = None;
        for packet in packets {
            // SAFETY: every id is ours, and `has_room` saw the consumer leave the slot.
            last = Some(unsafe { Slot::claim(ring, self.next) }.publish(packet));
            self.next += 1;
        }
        // Release: whoever sees the index sees the packets below it.
        ring.write_index().store(self.next, Release);
        last.map(bell);
        Ok(())
    }
}

/// The consumer of a soft queue. It keeps its own read index, which no producer can corrupt.
#[derive(Debug, Default)]
pub struct Consumer {
    next: u64,
}

impl Consumer {
    /// The id of the next packet to take.
    #[inline]
    pub fn next_id(&self) -> PacketId {
        PacketId(self.next)
    }

    /// Bytes 0 to 3 of the next packet, if it is published.
    #[inline]
    pub fn peek(&self, ring: &impl Ring) -> Option<u32> {
        // Acquire: pairs with the store that published the packet.
        let word = ring.first_word(self.next_id()).load(Acquire);
        (word as u8 != PacketType::Invalid as u8).then_some(word)
    }

    /// Copies out the next packet, if it is published, and frees its slot.
    ///
    /// # Safety
    /// `self` is the only consumer that this ring has ever had.
    #[inline]
    pub unsafe fn take(&mut self, ring: &impl Ring) -> Option<(PacketId, RawPacket)> {
        let id = self.next_id();
        let first_word = self.peek(ring)?;
        // SAFETY: a valid header hands the slot to the consumer.
        let mut packet = unsafe { ring.read_body(id) };
        packet.0[0] = packet.0[0] & !u64::from(u32::MAX) | u64::from(first_word);
        // Relaxed: the release below carries it to the slot's next producer.
        let invalid = Header::INVALID.bits().into();
        ring.first_word(id).store(invalid, Relaxed);
        self.next += 1;
        ring.read_index().store(self.next, Release);
        Some((id, packet))
    }
}
