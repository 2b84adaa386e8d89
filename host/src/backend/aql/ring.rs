//! The host's view of a ring, through which it runs `aqlrt_abi`'s protocol.

use std::sync::atomic::{AtomicU32, AtomicU64};

use aqlrt_abi::protocol::Word;
use aqlrt_abi::protocol::ring::Ring;
use aqlrt_abi::{AmdQueue, PacketId, QueueHandle, RawPacket, SignalHandle};
use bytemuck::Zeroable;

use super::ProducerCount;
use crate::Result;
use crate::backend::{GpuId, HostBlock, Place, Platform};

/// Where a ring's parts are. It keeps its own copy of what a GPU could overwrite.
#[derive(Clone, Copy)]
pub(crate) struct HostRing {
    slots: *mut RawPacket,
    size: u32,
    queue: *mut AmdQueue,
}

// SAFETY: the protocol says who may touch what, whichever thread runs it.
unsafe impl Send for HostRing {}
// SAFETY: as above.
unsafe impl Sync for HostRing {}

impl HostRing {
    /// # Safety
    /// The queue is new, and outlives every use of the result.
    pub(crate) unsafe fn of(handle: QueueHandle) -> Self {
        let queue = handle.0 as *mut AmdQueue;
        // SAFETY: a handle is the address of its queue, and nobody writes this part.
        let described = unsafe { (*queue).hsa_queue };
        Self {
            slots: described.base_address.0 as *mut RawPacket,
            size: described.size,
            queue,
        }
    }

    #[inline]
    pub(crate) fn slot(&self, id: PacketId) -> *mut RawPacket {
        self.slots.wrapping_add(id.slot(self.size) as usize)
    }
}

const BODY_OFFSET: usize = size_of::<u32>();
const BODY_BYTES: usize = size_of::<RawPacket>() - BODY_OFFSET;

impl Ring for HostRing {
    fn size(&self) -> u32 {
        self.size
    }

    fn write_index(&self) -> impl Word<u64> {
        // SAFETY: the queue is live, and all agents treat this word as an atomic.
        unsafe { AtomicU64::from_ptr(&raw mut (*self.queue).write_dispatch_id) }
    }

    #[inline]
    fn read_index(&self) -> impl Word<u64> {
        // SAFETY: as above.
        unsafe { AtomicU64::from_ptr(&raw mut (*self.queue).read_dispatch_id) }
    }

    #[inline]
    fn first_word(&self, id: PacketId) -> impl Word<u32> {
        // SAFETY: as above.
        unsafe { AtomicU32::from_ptr(self.slot(id).cast()) }
    }

    unsafe fn write_body(&self, id: PacketId, packet: &RawPacket) {
        let body = &bytemuck::bytes_of(packet)[BODY_OFFSET..];
        // SAFETY: the caller owns the slot.
        unsafe {
            let target = self.slot(id).cast::<u8>().add(BODY_OFFSET);
            target.copy_from_nonoverlapping(body.as_ptr(), BODY_BYTES);
        }
    }

    #[inline]
    unsafe fn read_body(&self, id: PacketId) -> RawPacket {
        // SAFETY: the caller owns the slot. Volatile, so that checks see the one copy that is used.
        RawPacket(std::array::from_fn(|word| unsafe {
            self.slot(id).cast::<u64>().add(word).read_volatile()
        }))
    }
}

/// An `amd_queue_t` and an empty ring, in fine-grained host memory.
pub(crate) struct RingMemory {
    queue: HostBlock<AmdQueue>,
    pub(crate) slots: HostBlock<RawPacket>,
    size: u32,
}

impl RingMemory {
    /// `size` is a power of two, and `features` are [`HsaQueue`](aqlrt_abi::HsaQueue)'s.
    pub(crate) fn new(
        platform: &dyn Platform,
        near: GpuId,
        size: u32,
        producers: ProducerCount,
        features: u32,
        doorbell: SignalHandle,
    ) -> Result<Self> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1 << 32);
        let place = Place::shared(platform, near);
        let queue = HostBlock::<AmdQueue>::new(platform, 1, place, "queue")?;
        let slots = HostBlock::<RawPacket>::new(platform, size as usize, place, "ring")?;
        let mut described = AmdQueue::zeroed();
        described.hsa_queue.queue_type = producers.queue_type();
        described.hsa_queue.features = features;
        described.hsa_queue.base_address = slots.address(0);
        described.hsa_queue.doorbell_signal = doorbell;
        described.hsa_queue.size = size;
        described.hsa_queue.id = NEXT_ID.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
        described.read_dispatch_id_field_base_byte_offset =
            std::mem::offset_of!(AmdQueue, read_dispatch_id) as u32;
        described.queue_properties = AmdQueue::PROPERTY_64_BIT;
        // SAFETY: nobody else knows the memory yet.
        unsafe {
            queue.pointer(0).write(described);
            (0..size as usize).for_each(|slot| slots.pointer(slot).write(RawPacket::INVALID));
        }
        Ok(Self { queue, slots, size })
    }

    pub(crate) fn handle(&self) -> QueueHandle {
        QueueHandle(self.queue.address(0).0)
    }

    /// # Safety
    /// `self` outlives every use of the result.
    pub(crate) unsafe fn ring(&self) -> HostRing {
        HostRing {
            slots: self.slots.pointer(0),
            size: self.size,
            queue: self.queue.pointer(0),
        }
    }
}
