//! A hardware ring that kernels launch into, where slot `i` owns argument cell `i`.
//!
//! It adds four rules to those of [`ring`](super::ring):
//!
//! - No launch waits for room, since the waiter's own packet may be what holds the ring. Producers
//!   claim *tickets* by compare-and-swap, after a room test.
//! - The read index does not say that a kernel is done with its arguments. So the last slot of each
//!   quarter holds a *steward*, a kernel with the barrier bit. When it runs, all before it has
//!   ended; it does their *chores*, and frees their cells. Tickets number the other slots.
//! - While there are chores, exactly one more steward is *on call*. Whoever raises their count from
//!   0 enqueues it, and it enqueues its successor unless it brings the count back to 0. Other
//!   producers leave room for it, so no chore is ever stranded.
//! - Runs commit in order, and the write index and the doorbell pass only published packets: a
//!   packet processor may fetch a slot in two halves as soon as either covers it.

use super::ring::{NO_ROOM, Ring, Slot, claim_if, has_room};
use super::{Team, Word};
use crate::{PacketId, RawPacket};
use core::sync::atomic::Ordering::{AcqRel, Acquire, Release};

/// The memory of a launch ring, which has at least 8 slots. All its words start at 0.
pub trait LaunchRing: Ring {
    /// The next ticket to hand out.
    fn next_ticket(&self) -> impl Word<u64>;
    /// The first ticket of the run whose turn it is to commit.
    fn turn(&self) -> impl Word<u64>;
    /// The id below which all cells are free. Stewards store it, with release.
    fn settled(&self) -> impl Word<u64>;
    /// The chores that no steward on call has written off.
    fn chores(&self) -> impl Word<u64>;
    /// Rings its doorbell, with release.
    fn bell(&self, last: PacketId);

    /// Fills the cell of a steward's post, and returns its packet.
    ///
    /// # Safety
    /// The caller owns that slot.
    unsafe fn steward(&self, post: Post) -> RawPacket;
}

/// Where a steward stands in its ring, and whether it is the one on call. The lowest bit is 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Post(pub u64);

impl Post {
    #[inline(always)]
    fn new(id: u64, is_on_call: bool) -> Self {
        Self(id << 2 | u64::from(is_on_call) << 1)
    }

    /// The id of its packet.
    #[inline(always)]
    pub fn id(self) -> PacketId {
        PacketId(self.0 >> 2)
    }

    /// Whether it must [`write_off`] the chores that have been done.
    #[inline(always)]
    pub fn is_on_call(self) -> bool {
        self.0 & 2 != 0
    }
}

/// The slots that the steward on call can need: its own, and the end of a quarter.
const SLACK: u64 = 2;

/// The most lanes that are sure to fit into an idle ring of `size` slots at once.
#[inline(always)]
pub const fn longest_run(size: u32) -> u32 {
    (size / 4).wrapping_mul(3).wrapping_sub(4)
}

#[inline(always)]
fn quarter(ring: &impl Ring) -> u64 {
    // Saying that it is at least 2 keeps a panic out of every kernel that launches.
    u64::from(ring.size() / 4).max(2)
}

/// The id of the packet that `ticket` stands for, which is also the number of slots, stewards'
/// included, that all earlier tickets use.
#[inline(always)]
fn id_of(ticket: u64, quarter: u64) -> u64 {
    ticket.wrapping_add(ticket / quarter.wrapping_sub(1).max(1))
}

/// A slot for each lane of a team. Later producers wait until it is committed, so the code in
/// between must be short, and must neither wait nor fail.
#[must_use = "an uncommitted run stalls the ring"]
pub struct Run {
    first_ticket: u64,
    id: u64,
}

impl Run {
    /// Claims a slot for each lane if all fit now, and else nothing.
    #[inline(always)]
    pub fn reserve(ring: &impl LaunchRing, team: impl Team) -> Option<Self> {
        Self::leaving(SLACK, ring, team)
    }

    #[inline(always)]
    fn leaving(slack: u64, ring: &impl LaunchRing, team: impl Team) -> Option<Self> {
        let first_ticket = team.lead(|| {
            claim_if(ring.next_ticket(), team.count(), |end| {
                let end = id_of(end, quarter(ring)).wrapping_add(slack);
                // Acquire: the last reads of the cells come before our writes to them.
                let settled = ring.settled().load(Acquire);
                (end <= settled.wrapping_add(ring.size().into())) & has_room(ring, end)
            })
        });
        let id = id_of(first_ticket.wrapping_add(team.rank().into()), quarter(ring));
        (first_ticket != NO_ROOM).then_some(Self { first_ticket, id })
    }

    /// This lane's slot, whose cell it may now fill.
    #[inline(always)]
    pub fn id(&self) -> PacketId {
        PacketId(self.id)
    }

    /// Publishes each lane's `packet`, and rings once.
    ///
    /// # Safety
    /// These are the ring and the team that it was reserved for, and all producers come this way.
    #[inline(always)]
    pub unsafe fn commit(self, ring: &impl LaunchRing, team: impl Team, packet: &RawPacket) {
        let (quarter, next) = (quarter(ring), self.id.wrapping_add(1));
        // SAFETY: the ticket is this lane's alone, and the leader saw room for the whole run. The
        // end of a quarter goes with the ticket before it.
        unsafe {
            Slot::claim(ring, self.id).publish(packet);
            if !next & quarter.wrapping_sub(1) == 0 {
                Slot::claim(ring, next).publish(&ring.steward(Post::new(next, false)));
            }
        }
        team.sync();
        if team.rank() == 0 {
            let end = self.first_ticket.wrapping_add(team.count().into());
            // Acquire: our release of the write index then covers the earlier runs too.
            while ring.turn().load(Acquire) != self.first_ticket {
                team.pause();
            }
            let end_id = id_of(end, quarter);
            ring.write_index().store(end_id, Release);
            ring.bell(PacketId(end_id.wrapping_sub(1)));
            // Release: the next run's index and doorbell come after ours, so neither goes back.
            ring.turn().store(end, Release);
        }
        team.sync();
    }
}

/// Counts chores that are about to be published, and says whether the caller must then [`summon`].
#[inline(always)]
pub fn add_chores(ring: &impl LaunchRing, count: u64) -> bool {
    // AcqRel: whoever finds 0 also finds the room that the last steward on call made.
    ring.chores().add(count, AcqRel) == 0
}

/// For the steward on call, once it has stored `settled`: says whether it must [`summon`] the next.
#[inline(always)]
pub fn write_off(ring: &impl LaunchRing, done: u64) -> bool {
    ring.chores().add(done.wrapping_neg(), AcqRel) != done
}

/// Enqueues the steward on call.
///
/// # Safety
/// The caller was told to, holds no run, and is a team of one.
#[inline(always)]
pub unsafe fn summon(ring: &impl LaunchRing, alone: impl Team) {
    loop {
        // Its cell is free. It waits only for the read index to pass a packet that ended long ago.
        if let Some(run) = Run::leaving(0, ring, alone) {
            // SAFETY: the slot is ours.
            return unsafe {
                let packet = ring.steward(Post::new(run.id, true));
                run.commit(ring, alone, &packet);
            };
        }
        alone.pause();
    }
}
