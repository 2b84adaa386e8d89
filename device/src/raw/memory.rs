//! The GPU's side of the traits that `aqlrt_abi::protocol` runs on.

use core::mem::offset_of;
use core::sync::atomic::Ordering::{self, Acquire, Relaxed, Release};

use aqlrt_abi::protocol::ring::Ring;
use aqlrt_abi::protocol::signal::{Event, Signal};
use aqlrt_abi::protocol::{Team, Word};
use aqlrt_abi::{
    Address, AmdQueue, AmdSignal, HsaQueue, PacketId, QueueHandle, RawPacket, SignalHandle,
    SignalKind,
};

use crate::arch::{self, Chunk, Lanes, Pause, Scope};

/// An atomic word, and the scope of every access to it.
#[derive(Clone, Copy)]
pub(crate) struct ScopedWord<T> {
    at: *mut T,
    scope: Scope,
}

impl<T> ScopedWord<T> {
    /// # Safety
    /// `at` is not in LDS, and keeps the contract of [`arch`]'s atomics whenever the result is used.
    #[inline(always)]
    pub(crate) unsafe fn new(at: Address, scope: Scope) -> Self {
        Self {
            at: arch::global(at.0),
            scope,
        }
    }

    /// The word `offset` bytes past `base`, at system scope.
    ///
    /// # Safety
    /// As for [`Self::new`].
    #[inline(always)]
    unsafe fn field(base: u64, offset: usize) -> Self {
        Self {
            at: arch::global::<T>(base).wrapping_byte_add(offset),
            scope: Scope::System,
        }
    }
}

macro_rules! word {
    ($int:ty: $load:ident, $store:ident, $swap:ident, $add:ident, $cas:ident) => {
        impl Word<$int> for ScopedWord<$int> {
            #[inline(always)]
            fn load(&self, order: Ordering) -> $int {
                // SAFETY: `new`'s caller vouched for the address.
                unsafe { arch::$load(self.at, order, self.scope) }
            }
            #[inline(always)]
            fn store(&self, value: $int, order: Ordering) {
                // SAFETY: `new`'s caller vouched for the address.
                unsafe { arch::$store(self.at, value, order, self.scope) }
            }
            #[inline(always)]
            fn swap(&self, value: $int, order: Ordering) -> $int {
                // SAFETY: `new`'s caller vouched for the address.
                unsafe { arch::$swap(self.at, value, order, self.scope) }
            }
            #[inline(always)]
            fn add(&self, value: $int, order: Ordering) -> $int {
                // SAFETY: `new`'s caller vouched for the address.
                unsafe { arch::$add(arch::per_lane(self.at), value, order, self.scope) }
            }
            #[inline(always)]
            fn cas(&self, expected: $int, new: $int, order: Ordering) -> $int {
                // SAFETY: `new`'s caller vouched for the address.
                unsafe { arch::$cas(self.at, expected, new, order, self.scope) }
            }
        }
    };
}

word!(u32: load_u32, store_u32, swap_u32, add_u32, cas_u32);
word!(u64: load_u64, store_u64, swap_u64, add_u64, cas_u64);

impl Team for Lanes {
    #[inline(always)]
    fn count(self) -> u32 {
        Lanes::count(self)
    }
    #[inline(always)]
    fn rank(self) -> u32 {
        Lanes::rank(self)
    }
    #[inline(always)]
    fn share(self, value: u64) -> u64 {
        self.first_u64(value)
    }
    #[inline(always)]
    fn sync(self) {
        Lanes::sync(self);
    }
    #[inline(always)]
    fn pause(self) {
        arch::sleep(Pause::Short);
    }
}

impl Team for Chunk {
    #[inline(always)]
    fn count(self) -> u32 {
        self.count
    }
    #[inline(always)]
    fn rank(self) -> u32 {
        self.rank
    }
    #[inline(always)]
    fn share(self, value: u64) -> u64 {
        self.lanes.share(value)
    }
    #[inline(always)]
    fn sync(self) {
        self.lanes.sync();
    }
    #[inline(always)]
    fn pause(self) {
        self.lanes.pause();
    }
}

/// A lane that acts for itself.
#[derive(Clone, Copy)]
pub(crate) struct Alone;

impl Team for Alone {
    #[inline(always)]
    fn count(self) -> u32 {
        1
    }
    #[inline(always)]
    fn rank(self) -> u32 {
        0
    }
    #[inline(always)]
    fn share(self, value: u64) -> u64 {
        value
    }
    #[inline(always)]
    fn sync(self) {}
    #[inline(always)]
    fn pause(self) {
        arch::sleep(Pause::Short);
    }
}

/// A slot, split where its publishing store ends.
#[repr(C, align(64))]
struct Slot {
    first_word: u32,
    second_word: u32,
    rest: [u64; 7],
}

/// A ring, by the places of its parts.
#[derive(Clone, Copy)]
pub(crate) struct RingMemory {
    slots: Address,
    size: u32,
    pub(crate) write_index: ScopedWord<u64>,
    pub(crate) read_index: ScopedWord<u64>,
}

impl RingMemory {
    /// # Safety
    /// While the result is used, `slots` is a ring of `size` packets, aligned to 64 and open to
    /// this GPU, and `size` is a power of two.
    #[inline(always)]
    pub(crate) unsafe fn new(
        slots: Address,
        size: u32,
        write_index: ScopedWord<u64>,
        read_index: ScopedWord<u64>,
    ) -> Self {
        Self {
            slots,
            size,
            write_index,
            read_index,
        }
    }

    /// # Safety
    /// While the result is used, `queue` is live and open to this GPU.
    #[inline(always)]
    pub(crate) unsafe fn of_queue(queue: QueueHandle) -> Self {
        // SAFETY: a live queue describes its own ring, and is followed by its indices.
        unsafe {
            let HsaQueue {
                base_address, size, ..
            } = describe(queue);
            Self::new(
                base_address,
                size,
                ScopedWord::field(queue.0, offset_of!(AmdQueue, write_dispatch_id)),
                ScopedWord::field(queue.0, offset_of!(AmdQueue, read_dispatch_id)),
            )
        }
    }

    /// Bytes 0 to 3 of the slot of `id`.
    #[inline(always)]
    pub(crate) fn header(&self, id: PacketId) -> ScopedWord<u32> {
        // SAFETY: the slot lies in the ring, and every agent treats this word as a 32-bit atomic.
        let at = unsafe { &raw mut (*self.slot(id)).first_word };
        let scope = Scope::System;
        ScopedWord { at, scope }
    }

    #[inline(always)]
    fn slot(&self, id: PacketId) -> *mut Slot {
        arch::global::<Slot>(self.slots.0).wrapping_add(id.slot(self.size) as usize)
    }
}

/// The part of a queue that never changes. Only the fields that the caller uses are read.
///
/// # Safety
/// `queue` is live and open to this GPU.
#[inline(always)]
pub(super) unsafe fn describe(queue: QueueHandle) -> HsaQueue {
    // SAFETY: the caller's promise.
    unsafe { (*arch::global::<AmdQueue>(queue.0)).hsa_queue }
}

impl Ring for RingMemory {
    #[inline(always)]
    fn size(&self) -> u32 {
        self.size
    }
    #[inline(always)]
    fn write_index(&self) -> impl Word<u64> {
        self.write_index
    }
    #[inline(always)]
    fn read_index(&self) -> impl Word<u64> {
        self.read_index
    }
    #[inline(always)]
    fn first_word(&self, id: PacketId) -> impl Word<u32> {
        self.header(id)
    }
    #[inline(always)]
    unsafe fn write_body(&self, id: PacketId, packet: &RawPacket) {
        let (slot, [head, rest @ ..]) = (self.slot(id), packet.0);
        // SAFETY: the caller owns the slot.
        unsafe { ((*slot).second_word, (*slot).rest) = ((head >> 32) as u32, rest) };
    }
    #[inline(always)]
    unsafe fn read_body(&self, id: PacketId) -> RawPacket {
        // SAFETY: the caller owns the slot, so no one writes any of it.
        unsafe { self.slot(id).cast::<RawPacket>().read() }
    }
}

/// A signal that is about to be read or written.
#[derive(Clone, Copy)]
pub(crate) struct SignalMemory {
    handle: SignalHandle,
    write_releases: bool,
    is_shared: bool,
}

impl SignalMemory {
    /// `order` is the ordering of the access to come.
    ///
    /// # Safety
    /// The signal is open to this GPU, and live until that access has been made.
    #[inline(always)]
    pub(crate) unsafe fn new(handle: SignalHandle, order: Ordering) -> Self {
        Self {
            handle,
            write_releases: !matches!(order, Relaxed | Acquire),
            is_shared: false,
        }
    }

    /// Says that all the lanes that write together write this one signal.
    #[inline(always)]
    pub(crate) fn shared_by_lanes(self) -> Self {
        let is_shared = true;
        Self { is_shared, ..self }
    }

    #[inline(always)]
    fn signal(&self) -> *mut AmdSignal {
        arch::global(self.handle.0)
    }

    #[inline(always)]
    fn field<T>(&self, offset: usize) -> ScopedWord<T> {
        // SAFETY: the signal is live, and this file passes only offsets of its fields of type `T`.
        unsafe { ScopedWord::field(self.handle.0, offset) }
    }
}

impl Signal for SignalMemory {
    #[inline(always)]
    fn kind(&self) -> SignalKind {
        // SAFETY: the signal is live, and its kind never changes.
        unsafe { (*self.signal()).kind }
    }
    #[inline(always)]
    fn value(&self) -> impl Word<u64> {
        self.field::<u64>(offset_of!(AmdSignal, value))
    }
    #[inline(always)]
    fn hardware_doorbell(&self) -> impl Word<u64> {
        // SAFETY: in a doorbell signal this field never changes, and holds the doorbell's address.
        unsafe { ScopedWord::<u64>::field((*self.signal()).value as u64, 0) }
    }
    #[inline(always)]
    fn event(&self) -> Option<impl Event> {
        if !arch::CAN_INTERRUPT {
            return None;
        }
        // The write may end the signal's life, so it must not overtake these loads.
        let (mailbox, id) = if self.write_releases {
            // SAFETY: the signal is live, and these never change. Plain loads merge into one.
            unsafe {
                (
                    (*self.signal()).event_mailbox_ptr.0,
                    (*self.signal()).event_id,
                )
            }
        } else {
            let mailbox = self.field::<u64>(offset_of!(AmdSignal, event_mailbox_ptr));
            let id = self.field::<u32>(offset_of!(AmdSignal, event_id));
            let loaded = (mailbox.load(Relaxed), id.load(Relaxed));
            arch::fence(Acquire, Scope::Agent);
            loaded
        };
        (mailbox != 0).then_some(DriverEvent {
            mailbox,
            id,
            is_shared: self.is_shared,
        })
    }
}

struct DriverEvent {
    mailbox: u64,
    id: u32,
    /// Whether all active lanes hold this event.
    is_shared: bool,
}

impl Event for DriverEvent {
    #[inline(always)]
    fn id(&self) -> u32 {
        self.id
    }
    #[inline(always)]
    fn mailbox(&self) -> impl Word<u64> {
        // SAFETY: mailboxes lie in the driver's event page, which outlives every signal.
        unsafe { ScopedWord::<u64>::field(self.mailbox, 0) }
    }
    #[inline(always)]
    fn release_fence(&self) {
        arch::fence(Release, Scope::System);
    }
    /// A message carries one event for the whole wave, and its lanes may hold several.
    #[inline(always)]
    fn send_interrupt(&self) {
        if self.is_shared {
            return arch::send_interrupt(self.id);
        }
        Lanes::active().for_each_distinct(self.id.into(), |_, id| arch::send_interrupt(id as u32));
    }
}
