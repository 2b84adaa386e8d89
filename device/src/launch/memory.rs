//! The GPU's view of the rings, pools and tree states that `aqlrt_abi::wire` lays out. Kernels on
//! any GPU share them, so every atomic here has system scope.

use core::mem::offset_of;
use core::sync::atomic::Ordering::Release;

use aqlrt_abi::protocol::inbox::Inbox;
use aqlrt_abi::protocol::launch_ring::{LaunchRing, Post};
use aqlrt_abi::protocol::pool::Pool;
use aqlrt_abi::protocol::ring::Ring;
use aqlrt_abi::protocol::{Word, signal};
use aqlrt_abi::wire::{CELL_BYTES, CellHead, Errand, FramePool, LaunchControl, RingPlaces};
use aqlrt_abi::{Address, AmdQueue, Packet, PacketId, RawPacket};

use crate::arch::{self, Scope};
use crate::raw::memory::{RingMemory, ScopedWord, SignalMemory};

/// The atomic `offset` bytes past `base`.
///
/// # Safety
/// A `T` that all agents treat as an atomic lies there for as long as the result is used.
#[inline(always)]
pub(super) unsafe fn word<T>(base: Address, offset: usize) -> ScopedWord<T> {
    // SAFETY: the caller's promise.
    unsafe { ScopedWord::new(base.offset(offset as u64), Scope::System) }
}

/// The atomic at `place` in a circular list of `capacity` words.
///
/// # Safety
/// `list` is such a list, and `capacity` is a power of two.
#[inline(always)]
unsafe fn entry(list: Address, capacity: u64, place: u64) -> ScopedWord<u64> {
    let index = place & capacity.wrapping_sub(1);
    // SAFETY: the caller's promise.
    unsafe { word(list, (index as usize).wrapping_mul(size_of::<u64>())) }
}

/// A launch ring. The host keeps it, open to every GPU, for as long as any kernel runs.
#[derive(Clone, Copy)]
pub(super) struct LiveRing<'a>(&'a RingPlaces);

impl<'a> LiveRing<'a> {
    /// # Safety
    /// The host wrote `places`.
    #[inline(always)]
    pub(super) unsafe fn new(places: &'a RingPlaces) -> Self {
        Self(places)
    }

    /// # Safety
    /// `control` is a ring's [`LaunchControl`].
    #[inline(always)]
    pub(super) unsafe fn at(control: Address) -> Self {
        // SAFETY: the caller's promise, and this part never changes.
        Self(unsafe { &(*arch::global::<LaunchControl>(control.0)).places })
    }

    #[inline(always)]
    pub(super) fn places(self) -> &'a RingPlaces {
        self.0
    }

    /// The cell that goes with the slot of `id`.
    #[inline(always)]
    pub(super) fn cell(self, id: PacketId) -> Address {
        let slot = u64::from(id.slot(self.0.size));
        self.0.cells.offset(slot.wrapping_mul(CELL_BYTES as u64))
    }

    /// What the steward must see to when packet `id` has ended.
    #[inline(always)]
    pub(super) fn note(self, id: PacketId) -> ScopedWord<u64> {
        // SAFETY: there is a note for each slot.
        unsafe { entry(self.0.notes, self.0.size.into(), id.0) }
    }

    /// The frame that has `depth` older ones below it in the backlog.
    #[inline(always)]
    pub(super) fn backlog(self, depth: u64) -> ScopedWord<u64> {
        // SAFETY: the list has that capacity.
        unsafe { entry(self.0.backlog, self.0.capacity, depth) }
    }

    /// The word of its [`LaunchControl`] at `offset`.
    ///
    /// # Safety
    /// That is one of the block's counters.
    #[inline(always)]
    pub(super) unsafe fn counter(self, offset: usize) -> ScopedWord<u64> {
        // SAFETY: the caller's promise.
        unsafe { word(self.0.control, offset) }
    }

    #[inline(always)]
    pub(super) fn spills(self) -> LivePool {
        LivePool(self.0.spills)
    }

    #[inline(always)]
    pub(super) fn frames(self) -> LivePool {
        LivePool(self.0.frames)
    }

    #[inline(always)]
    fn memory(self) -> RingMemory {
        // SAFETY: the host describes its own queue.
        unsafe {
            let write = word(self.0.queue, offset_of!(AmdQueue, write_dispatch_id));
            let read = word(self.0.queue, offset_of!(AmdQueue, read_dispatch_id));
            RingMemory::new(self.0.slots, self.0.size, write, read)
        }
    }
}

/// Defines trait methods that each give a counter of the block at an address.
macro_rules! counters {
    ($block:ty, |$this:ident| $at:expr; $($name:ident),*) => {$(
        #[inline(always)]
        fn $name(&self) -> impl Word<u64> {
            let $this = self;
            // SAFETY: the block is live, and all agents treat this word as an atomic.
            unsafe { word::<u64>($at, offset_of!($block, $name)) }
        }
    )*};
}

impl Ring for LiveRing<'_> {
    #[inline(always)]
    fn size(&self) -> u32 {
        self.0.size
    }
    #[inline(always)]
    fn write_index(&self) -> impl Word<u64> {
        self.memory().write_index
    }
    #[inline(always)]
    fn read_index(&self) -> impl Word<u64> {
        self.memory().read_index
    }
    #[inline(always)]
    fn first_word(&self, id: PacketId) -> impl Word<u32> {
        self.memory().header(id)
    }
    #[inline(always)]
    unsafe fn write_body(&self, id: PacketId, packet: &RawPacket) {
        // SAFETY: the caller's promise.
        unsafe { self.memory().write_body(id, packet) }
    }
    #[inline(always)]
    unsafe fn read_body(&self, id: PacketId) -> RawPacket {
        // SAFETY: the caller's promise.
        unsafe { self.memory().read_body(id) }
    }
}

impl LaunchRing for LiveRing<'_> {
    counters!(LaunchControl, |ring| ring.0.control; next_ticket, turn, settled, chores);

    #[inline(always)]
    fn bell(&self, last: PacketId) {
        // SAFETY: the doorbell lasts as long as the ring.
        let doorbell = unsafe { SignalMemory::new(self.0.doorbell, Release) };
        signal::store(&doorbell, last.0 as i64, Release);
    }

    #[inline(always)]
    unsafe fn steward(&self, post: Post) -> RawPacket {
        let at = (self.cell(post.id())).offset(offset_of!(CellHead, errand) as u64);
        let (place, task) = (self.0.control, post.0);
        // SAFETY: the cell goes with the slot, which is the caller's.
        unsafe { arch::global::<Errand>(at.0).write(Errand { place, task }) };
        Errand::packet(&self.0.steward, at).to_raw()
    }
}

impl Inbox for LiveRing<'_> {
    counters!(LaunchControl, |ring| ring.0.control; posted);

    #[inline(always)]
    fn letter(&self, place: u64) -> impl Word<u64> {
        // SAFETY: the list has that capacity.
        unsafe { entry(self.0.inbox, self.0.capacity, place) }
    }
}

/// A pool of frames, which the host keeps as it does the rings.
#[derive(Clone, Copy)]
pub(super) struct LivePool(Address);

impl LivePool {
    /// # Safety
    /// `at` is a [`FramePool`] of the host's.
    #[inline(always)]
    pub(super) unsafe fn new(at: Address) -> Self {
        Self(at)
    }

    #[inline(always)]
    pub(super) fn address(self) -> Address {
        self.0
    }

    /// Its first frame, and how many there are.
    #[inline(always)]
    pub(super) fn all(self) -> (Address, u64) {
        let pool = arch::global::<FramePool>(self.0.0);
        // SAFETY: the pool is live, and these fields never change.
        unsafe { ((*pool).frames, (*pool).count) }
    }
}

impl Pool for LivePool {
    counters!(FramePool, |pool| pool.0; available, taken, returned);

    #[inline(always)]
    fn entry(&self, place: u64) -> impl Word<u64> {
        let pool = arch::global::<FramePool>(self.0.0);
        // SAFETY: the pool is live, and these fields describe its list and never change.
        unsafe { entry((*pool).free, (*pool).capacity, place) }
    }
}
