//! Queues that a GPU drains.

use std::fmt;
use std::ops::Range;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use aqlrt_abi::protocol::ring::Ring;
use aqlrt_abi::{Packet, PacketId, QueueHandle};

use super::producer::Producer;
use super::{QueueOptions, Signal};
use crate::args::{Lowering, Note};
use crate::backend::Timing;
use crate::backend::aql::{
    self, HostRing, MAX_QUEUE_PACKETS, MIN_QUEUE_PACKETS, QueueSpec, check_ring_size,
};
use crate::error::bail;
use crate::{Error, Gpu, Result};

/// An HSA queue of one GPU, which the host and kernels on that GPU's peers can all write to.
///
/// A fault stops it for good. Dropping it stops its kernels, once no typed launch holds it. Let those
/// that print or call the host end first: one stopped in mid-call stalls its GPU's other calls.
pub struct HardwareQueue {
    queue: Arc<Box<dyn aql::HardwareQueue>>,
    ring: HostRing,
    fault: Arc<OnceLock<Error>>,
    timing: Timing,
    gpu: Gpu,
}

impl HardwareQueue {
    /// A queue with these options, or of this size: a power of two from 64 to 131,072.
    ///
    /// # Errors
    /// The size is not one of those, or the GPU has no such queues or no more.
    pub fn new(gpu: &Gpu, options: impl Into<QueueOptions>) -> Result<Self> {
        let options = options.into();
        let (packets, timing, callback) =
            (options.packets, options.timing, options.error_handler());
        let (least, most) = (MIN_QUEUE_PACKETS, MAX_QUEUE_PACKETS);
        let fault = Arc::<OnceLock<Error>>::default();
        let recorded = Arc::clone(&fault);
        let queue = gpu.core.aql("a hardware queue")?.queue(QueueSpec {
            gpu: gpu.id,
            packets: check_ring_size("a hardware queue", packets, least, most)?,
            producers: options.producers,
            timing,
            on_fault: Some(Box::new(move |fault| {
                let _ = recorded.set(fault.clone());
                callback.iter().for_each(|callback| callback(fault));
            })),
        })?;
        Ok(Self {
            // SAFETY: the queue is new, and the two stay together.
            ring: unsafe { HostRing::of(queue.handle()) },
            queue: Arc::new(queue),
            fault,
            timing,
            gpu: gpu.clone(),
        })
    }

    /// What kernels know it by.
    pub fn handle(&self) -> QueueHandle {
        self.queue.handle()
    }

    /// How many slots it has.
    pub fn size(&self) -> u32 {
        self.ring.size()
    }

    /// Enqueues `packet`, waiting for room, and returns its id.
    ///
    /// # Errors
    /// The queue has faulted, or the packet's type is invalid.
    ///
    /// # Safety
    /// What the packet asks for is sound, and all that it points to stays valid until it completes or
    /// the queue is dropped. Other producers keep HSA's protocol, and a single-producer queue has
    /// none meanwhile.
    pub unsafe fn enqueue(&self, packet: &impl Packet) -> Result<PacketId> {
        // SAFETY: the caller's promise.
        unsafe { self.push(&[packet.to_raw()]) }
    }

    /// As [`enqueue`](Self::enqueue), but never waits.
    ///
    /// # Errors
    /// Also [`ErrorKind::Exhausted`](crate::ErrorKind::Exhausted) if the ring is full.
    ///
    /// # Safety
    /// As for [`enqueue`](Self::enqueue).
    pub unsafe fn try_enqueue(&self, packet: &impl Packet) -> Result<PacketId> {
        // SAFETY: the caller's promise.
        unsafe { self.push_now(&[packet.to_raw()]) }
    }

    /// Enqueues `packets` at consecutive ids under one doorbell, waiting until all fit at once, and
    /// returns the first id. [`RawPacket`](super::RawPacket)s can be of mixed types.
    ///
    /// # Errors
    /// As for [`enqueue`](Self::enqueue); also if they outnumber the slots. None is then enqueued.
    ///
    /// # Safety
    /// As for [`enqueue`](Self::enqueue), for each packet.
    pub unsafe fn enqueue_batch(&self, packets: &[impl Packet]) -> Result<PacketId> {
        // SAFETY: the caller's promise.
        unsafe { self.push(packets) }
    }

    /// As [`enqueue_batch`](Self::enqueue_batch), but never waits.
    ///
    /// # Errors
    /// Also [`ErrorKind::Exhausted`](crate::ErrorKind::Exhausted) unless all fit now.
    ///
    /// # Safety
    /// As for [`enqueue`](Self::enqueue), for each packet.
    pub unsafe fn try_enqueue_batch(&self, packets: &[impl Packet]) -> Result<PacketId> {
        // SAFETY: the caller's promise.
        unsafe { self.push_now(packets) }
    }

    /// When the dispatch that completed `signal` started and ended. Give each a signal of its own.
    ///
    /// # Errors
    /// The queue is not [timed](QueueOptions::timed), or the signal is not 0 or is of another runtime.
    pub fn span(&self, signal: &Signal) -> Result<Range<Instant>> {
        if self.timing == Timing::Off {
            bail!(
                InvalidInput,
                "this queue records no times; make it with `QueueOptions::timed`"
            );
        }
        if !signal.is_of(&self.gpu.core) || signal.load() != 0 {
            bail!(
                InvalidInput,
                "no dispatch of this queue has completed the signal; wait for it"
            );
        }
        self.gpu
            .core
            .aql("times")?
            .span(self.gpu.id, signal.handle())
    }

    pub(crate) fn lend(&self, lowering: &mut Lowering<'_>) -> Result<()> {
        lowering.check_runtime(&self.gpu.core, "a queue")?;
        lowering.check_enqueues(lowering.gpu(), Some(self.gpu.id))?;
        self.check_alive()?;
        lowering.root.claims.kept.push(self.queue.clone());
        lowering.note(|| Note::Live("a queue"));
        lowering.scalar(self.handle())
    }
}

impl Producer for HardwareQueue {
    fn ring(&self) -> &HostRing {
        &self.ring
    }

    fn ring_doorbell(&self, last: PacketId) {
        self.queue.ring(last);
    }

    fn check_alive(&self) -> Result<()> {
        let stopped = |fault: &Error| Err(fault.context("the queue has stopped; make a new one"));
        self.fault.get().map_or(Ok(()), stopped)
    }
}

impl fmt::Debug for HardwareQueue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HardwareQueue")
            .field("gpu", &self.gpu)
            .field("handle", &self.handle())
            .finish_non_exhaustive()
    }
}
