//! Queues that a host thread drains.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::Acquire;

use aqlrt_abi::protocol::Word;
use aqlrt_abi::protocol::ring::Ring;
use aqlrt_abi::protocol::wake::Producers;
use aqlrt_abi::{Header, HsaQueue, Packet, PacketId, PacketType, QueueHandle};

use super::QueueOptions;
use super::agent::{Agent, AgentCall, HandlerError};
use super::producer::Producer;
use crate::args::{Lowering, Note};
use crate::backend::Timing;
use crate::backend::aql::{HostRing, MAX_QUEUE_PACKETS, RingMemory, check_ring_size};
use crate::calls::{Doorbell, ServiceThread};
use crate::error::{bail, error};
use crate::util::wait_for_sole_owner;
use crate::{Gpu, Result};

/// An HSA queue whose agent is the host. Kernels on any GPU, and the host, can all write to it.
///
/// It takes agent dispatches, and barrier-AND, barrier-OR and barrier-value packets. Dispatches run on
/// worker threads, and overlap unless their barrier bit is set. A packet that fails is completed all
/// the same; its error fails the typed launches that hold the queue, and comes back from
/// [`check`](Self::check).
///
/// The host touches only signals of this runtime: a [`Signal`](super::Signal), or one made by hand in
/// a shared buffer.
///
/// A read index that the queue did not write is such a failure too, as is a write index more than a
/// ring behind it or 2³² ahead. The queue puts the index back, but a producer that has already reserved
/// on a wild write index waits for ever. A smaller jump cannot be told from a slow producer.
///
/// Dropping it stops its thread, fails the typed launches that still hold it, and completes the
/// packets in its ring unserved.
pub struct SoftQueue {
    thread: Option<ServiceThread>,
    agent: Arc<Agent>,
    ring: HostRing,
    memory: Arc<(RingMemory, Arc<Doorbell>)>,
    gpu: Gpu,
}

impl SoftQueue {
    /// A queue with these options, or of this size: a power of two up to 131,072. Its memory and its
    /// thread are on the NUMA node nearest to `gpu`. `handler` serves its agent dispatches.
    ///
    /// # Errors
    /// The size is not one of those, or the back end has no such queues.
    pub fn new(
        gpu: &Gpu,
        options: impl Into<QueueOptions>,
        handler: impl Fn(&AgentCall<'_>) -> Result<(), HandlerError> + Send + Sync + 'static,
    ) -> Result<Self> {
        let (aql, options) = (gpu.core.aql("a soft queue")?, options.into());
        if options.timing == Timing::On {
            bail!(
                InvalidInput,
                "a soft queue records no times; leave out `timed`"
            );
        }
        let packets = check_ring_size("a soft queue", options.packets, 1, MAX_QUEUE_PACKETS)?;
        let doorbell = Doorbell::new(&gpu.core.platform, gpu.id)?;
        let features = HsaQueue::FEATURE_AGENT_DISPATCH;
        let memory = RingMemory::new(
            &*aql,
            gpu.id,
            packets,
            options.producers,
            features,
            doorbell.handle(),
        )?;
        // SAFETY: the queue and its thread both keep the memory.
        let ring = unsafe { memory.ring() };
        let memory = Arc::new((memory, Arc::clone(&doorbell)));

        let agent = Agent::new(&gpu.core, &doorbell, options.error_handler());
        let (served, kept) = (Arc::clone(&agent), Arc::clone(&memory));
        let handler = Arc::new(handler) as _;
        let serve = move |id, packet| {
            let _memory = &kept;
            served.serve(id, packet, &handler);
        };
        let auditor = Arc::clone(&agent);
        let audit = move |next| auditor.audit_indices(&ring, next);
        let name = "aqlrt-soft-queue".to_owned();
        // SAFETY: the ring is new, and `serve` keeps it.
        let thread =
            unsafe { ServiceThread::start(name, ring, &doorbell, Producers::Any, serve, audit)? };
        Ok(Self {
            thread: Some(thread),
            agent,
            ring,
            memory,
            gpu: gpu.clone(),
        })
    }

    /// What kernels know it by.
    pub fn handle(&self) -> QueueHandle {
        self.memory.0.handle()
    }

    /// How many slots it has.
    pub fn size(&self) -> u32 {
        self.ring.size()
    }

    /// Enqueues `packet`, waiting for room, and returns its id.
    ///
    /// # Errors
    /// The packet's type is invalid.
    ///
    /// # Safety
    /// Nothing else uses the bytes that the handler writes through the return address until the
    /// packet completes, and a buffer that holds one of its signals is neither read nor written until
    /// then. Other producers keep HSA's protocol.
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

    /// Whether all has gone well since the last check.
    ///
    /// # Errors
    /// The first packet to fail since then.
    pub fn check(&self) -> Result<()> {
        self.agent.take_failure().map_or(Ok(()), Err)
    }

    /// Releases whoever waits for the packets that the stopped thread left.
    fn abandon_rest(&self) {
        let first = self.ring.read_index().load(Acquire);
        for id in (0..self.size()).map(|step| PacketId(first.wrapping_add(step.into()))) {
            let header = Header::from_bits(self.ring.first_word(id).load(Acquire) as u16);
            if header.packet_type() != Some(PacketType::Invalid) {
                // SAFETY: a valid header hands the slot to the consumer, whose thread has stopped.
                self.agent.abandon(id, &unsafe { self.ring.read_body(id) });
            }
        }
    }

    pub(crate) fn lend(&self, lowering: &mut Lowering<'_>) -> Result<()> {
        lowering.check_runtime(&self.gpu.core, "a queue")?;
        lowering.check_enqueues(lowering.gpu(), None)?;
        lowering.root.claims.kept.push(self.memory.clone());
        lowering
            .root
            .claims
            .watched
            .push(Arc::clone(&self.agent.watchers));
        lowering.note(|| Note::Live("a queue"));
        lowering.scalar(self.handle())
    }
}

impl Producer for SoftQueue {
    fn ring(&self) -> &HostRing {
        &self.ring
    }

    fn ring_doorbell(&self, last: PacketId) {
        self.memory.1.ring(last);
    }

    fn check_alive(&self) -> Result<()> {
        Ok(())
    }
}

impl Drop for SoftQueue {
    fn drop(&mut self) {
        self.agent.watchers.fail(&error!(
            Shutdown,
            "its soft queue was dropped; keep the queue until the launch has ended"
        ));
        self.thread = None;
        self.abandon_rest();
        wait_for_sole_owner(&self.agent);
    }
}

impl fmt::Debug for SoftQueue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut queue = f.debug_struct("SoftQueue");
        queue.field("handle", &self.handle());
        queue.finish_non_exhaustive()
    }
}
