//! Frames: launches that wait, and what they count. `aqlrt_abi::wire` has the kinds.

use core::mem::offset_of;
use core::sync::atomic::Ordering::{AcqRel, Relaxed};

use aqlrt_abi::protocol::launch_ring::{add_chores, summon};
use aqlrt_abi::protocol::{Team, Word, inbox, pool};
use aqlrt_abi::wire::{self, CellHead, LaunchHeader};
use aqlrt_abi::{Address, RawPacket};

use super::memory::{LivePool, LiveRing, word};
use crate::arch::{self, Lanes};
use crate::context::Cell;
use crate::raw::memory::{Alone, ScopedWord};

/// A frame that is in use, or none.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Frame(pub(super) Address);

impl Frame {
    pub(super) const NONE: Self = Self(Address::NULL);

    #[inline(always)]
    pub(super) fn exists(self) -> bool {
        !self.0.is_null()
    }

    /// Takes one for each lane, or none. It counts 1, and launches nothing.
    #[inline(always)]
    pub(super) fn take(lanes: impl Team, from: LivePool) -> Option<Self> {
        let frame = Self(Address(pool::take(&from, lanes)?));
        // SAFETY: the pool has just given it to this lane.
        unsafe {
            frame.count().store(1, Relaxed);
            (*frame.fields()).ring = Address::NULL;
            (*frame.fields()).pool = from.address();
        }
        Some(frame)
    }

    /// Gives each lane's frame back.
    ///
    /// # Safety
    /// Nobody uses it again.
    #[inline(always)]
    pub(super) unsafe fn free(self, lanes: Lanes) {
        // SAFETY: the frame is still ours, and names its pool.
        unsafe {
            lanes.for_each_distinct((*self.fields()).pool.0, |sharing, home| {
                pool::give_back(&LivePool::new(Address(home)), sharing, self.0.0);
            });
        }
    }

    /// What is no atomic belongs to whoever took the frame, until it can next be counted down to 0.
    #[inline(always)]
    pub(super) fn fields(self) -> *mut wire::Frame {
        arch::global(self.0.0)
    }

    /// Its cell, which comes first.
    #[inline(always)]
    pub(super) fn cell(self) -> Cell {
        Cell(self.0)
    }

    /// # Safety
    /// The frame exists for as long as the result is used. So too for the next two.
    #[inline(always)]
    pub(super) unsafe fn count(self) -> ScopedWord<u64> {
        // SAFETY: the caller's promise.
        unsafe { word(self.0, offset_of!(wire::Frame, count)) }
    }

    #[inline(always)]
    pub(super) unsafe fn holder(self) -> ScopedWord<u64> {
        // SAFETY: the caller's promise.
        unsafe { word(self.0, offset_of!(wire::Frame, holder)) }
    }

    #[inline(always)]
    pub(super) unsafe fn last(self) -> ScopedWord<u64> {
        // SAFETY: the caller's promise.
        unsafe { word(self.0, offset_of!(wire::Frame, last)) }
    }

    /// Says what it launches, and where.
    ///
    /// # Safety
    /// Its fields are the caller's, and `packet` is sound to run once its count is 0.
    #[inline(always)]
    pub(super) unsafe fn aim(self, ring: Address, packet: RawPacket) {
        // SAFETY: the caller's promise.
        unsafe { ((*self.fields()).ring, (*self.fields()).packet) = (ring, packet) };
    }

    /// Makes `next` the frame that counts this one.
    ///
    /// # Safety
    /// This one cannot reach 0 meanwhile. `next` has a count for it, and takes over the one that it had.
    #[inline(always)]
    pub(super) unsafe fn precede(self, next: Self) {
        let offset = offset_of!(CellHead, header) + offset_of!(LaunchHeader, join);
        // SAFETY: the caller's promise.
        unsafe { arch::global::<Address>(self.0.offset(offset as u64).0).write(next.0) };
    }

    /// Has each lane's frame, if it has one, count one more launch.
    ///
    /// # Safety
    /// The caller's own launch or hold keeps it above 0.
    #[inline(always)]
    pub(super) unsafe fn count_in(self, lanes: Lanes) {
        if let Some(joined) = lanes.filter(self.exists()) {
            joined.for_each_distinct(self.0.0, |sharing, _| {
                // SAFETY: the caller's promise. Relaxed: publishing the launch releases it.
                sharing.lead(|| unsafe { self.count() }.add(sharing.count().into(), Relaxed));
            });
        }
    }

    /// Gives up one count, and says whether it was the last. The frame is then the caller's.
    ///
    /// # Safety
    /// The caller has that count.
    #[inline(always)]
    pub(super) unsafe fn count_down(self) -> bool {
        // SAFETY: the caller's promise. AcqRel: its launch sees what all that it counted did.
        unsafe { self.count() }.add(u64::MAX, AcqRel) == 1
    }

    /// Marks each lane's frame as held by the running kernel, so that the steward lets go of it if
    /// the wave fails first.
    ///
    /// # Safety
    /// Its fields are the caller's, and `holder` is the running kernel's cell.
    #[inline(always)]
    pub(super) unsafe fn hold(self, lanes: Lanes, holder: Cell) {
        // SAFETY: the caller's promise. Relaxed: the steward runs after the kernel's release fence.
        unsafe {
            (*self.fields()).marker = crate::marker!(b"h").address;
            self.holder().store(holder.0.0, Relaxed);
            lanes.lead(|| holder.holds().add(lanes.count(), Relaxed).into());
        }
    }

    /// Ends the hold, and sends the frame on if nothing else is left to wait for.
    ///
    /// # Safety
    /// It is held by `holder`, and launches something.
    #[inline(always)]
    pub(super) unsafe fn let_go(self, lanes: Lanes, holder: Cell) {
        // SAFETY: the caller's promise.
        unsafe {
            self.holder().store(0, Relaxed);
            lanes.lead(|| (holder.holds().add(lanes.count().wrapping_neg(), Relaxed)).into());
            if let Some(ready) = lanes.filter(self.count_down()) {
                self.submit(ready);
            }
        }
    }

    /// Hands each lane's frame to the steward of its ring.
    ///
    /// # Safety
    /// It is the caller's, launches something, and waits for nothing more.
    #[inline(always)]
    pub(super) unsafe fn submit(self, lanes: Lanes) {
        // SAFETY: the caller's promise, and an aimed frame names a ring.
        unsafe {
            lanes.for_each_distinct((*self.fields()).ring.0, |sharing, control| {
                let ring = LiveRing::at(Address(control));
                with_chores(ring, sharing, sharing.count(), || {
                    inbox::post(&ring, sharing, self.0.0)
                });
            });
        }
    }
}

/// Counts `chores` for the steward, runs `publish`, and sees that a steward is on call.
///
/// # Safety
/// After `publish` the lanes hold no run, and the steward will find that many chores.
#[inline(always)]
pub(super) unsafe fn with_chores(
    ring: LiveRing,
    lanes: Lanes,
    chores: u32,
    publish: impl FnOnce(),
) {
    let must_summon = lanes.is_leader() && chores != 0 && add_chores(&ring, chores.into());
    lanes.sync();
    publish();
    lanes.sync();
    if must_summon {
        // SAFETY: this lane was told to.
        unsafe { summon(&ring, Alone) };
    }
    lanes.sync();
}
