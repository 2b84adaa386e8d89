//! Launching the root of a tree through a hardware queue.

use std::mem::offset_of;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicI64};
use std::time::{Duration, Instant};

use aqlrt_abi::protocol::ring::SoleProducer;
use aqlrt_abi::wire::{CELL_BYTES, CellHead, Errand, LaunchHeader, MAX_TREES};
use aqlrt_abi::{
    Address, AmdSignal, BarrierAnd, Condition, FenceScope, Packet, RawPacket, SignalHandle,
};

use super::{Aql, HardwareQueue, HostRing, ProducerCount, QueueSpec, Signal, Wakes};
use crate::Result;
use crate::backend::{Completion, GpuId, HostBlock, MAX_DEPENDENCIES, Stream, Submission, Timing};
use crate::error::bail;
use crate::pool::Rota;
use crate::util::Deadline;

const SIGNALS_PER_BARRIER: usize = 5;
const MAX_PACKETS_PER_LAUNCH: usize = 2 + MAX_DEPENDENCIES.div_ceil(SIGNALS_PER_BARRIER);
/// Room for every tree at once. So a launch never waits for a kernel, and a running kernel's own
/// packet stays as it is however early the GPU frees its slot.
const PACKETS: usize = (MAX_TREES * MAX_PACKETS_PER_LAUNCH).next_power_of_two();
/// How long the read index may lag behind completion.
const READ_INDEX_LAG: Duration = Duration::from_secs(5);
const CELLS_PER_SLAB: usize = 32;
/// How long the first wait for a launch polls before it blocks.
const POLL_FOR: Duration = Duration::from_micros(50);

type Cell = [u8; CELL_BYTES];

/// What one launch needs to itself: a completion signal and a cell for its arguments.
struct Ticket {
    signal: Arc<dyn Signal>,
    slab: Arc<HostBlock<Cell>>,
    cell: usize,
    /// Whether a wait for this launch has polled already, so that later ones block at once.
    polled: AtomicBool,
    site: Site,
}

/// Where a stream's launches run.
#[derive(Clone)]
struct Site {
    aql: Arc<dyn Aql>,
    gpu: GpuId,
    timing: Timing,
}

/// The newest slab, and how many of its cells have tickets.
type Slab = Option<(Arc<HostBlock<Cell>>, usize)>;

/// A hardware queue that only the host writes to.
pub(crate) struct AqlStream {
    queue: Box<dyn HardwareQueue>,
    ring: HostRing,
    producer: SoleProducer,
    slab: Slab,
    tickets: Rota<Ticket>,
    site: Site,
}

impl AqlStream {
    pub(crate) fn new(aql: Arc<dyn Aql>, gpu: GpuId, timing: Timing) -> Result<Self> {
        let queue = aql.queue(QueueSpec {
            gpu,
            packets: PACKETS as u32,
            producers: ProducerCount::One,
            timing,
            on_fault: None,
        })?;
        Ok(Self {
            // SAFETY: the queue is new, and the two stay together.
            ring: unsafe { HostRing::of(queue.handle()) },
            queue,
            producer: SoleProducer::default(),
            slab: None,
            tickets: Rota::default(),
            site: Site { aql, gpu, timing },
        })
    }

    fn enqueue(&mut self, packets: &[RawPacket]) -> Result<()> {
        let mut deadline = None;
        let bell = |last| self.queue.ring(last);
        // SAFETY: nobody else knows this queue.
        while unsafe { self.producer.try_enqueue(&self.ring, packets, bell) }.is_err() {
            if (deadline.get_or_insert_with(|| Deadline::after(READ_INDEX_LAG))).has_passed() {
                let gpu = self.site.gpu;
                bail!(System, "{gpu} has stopped taking packets from its queue");
            }
            std::thread::yield_now();
        }
        Ok(())
    }
}

fn barrier(dependencies: &[Arc<dyn Completion>]) -> RawPacket {
    let mut barrier = BarrierAnd::new([]);
    // The dispatch behind it has the fences.
    barrier.header = barrier.header.with_acquire(FenceScope::None);
    barrier.header = barrier.header.with_release(FenceScope::None);
    for (slot, dependency) in barrier.dep_signal.iter_mut().zip(dependencies) {
        *slot = SignalHandle(dependency.handle());
    }
    barrier.to_raw()
}

impl Stream for AqlStream {
    unsafe fn launch(&mut self, launch: &Submission<'_>) -> Result<Arc<dyn Completion>> {
        let make = || Ticket::new(&self.site, &mut self.slab);
        let ticket = self.tickets.lend(make, |ticket| {
            ticket.arm(1 + i64::from(launch.steward.is_some()))
        })?;
        let (at, signal) = (ticket.slab.address(ticket.cell), ticket.signal.handle());
        let kernarg = at.offset(LaunchHeader::ARGS_OFFSET);
        let mut dispatch = launch.kernel.target.packet(launch.sizes, kernarg);
        dispatch.header = dispatch.header.with_barrier(true);
        dispatch.completion_signal = signal;

        // SAFETY: the ticket makes the cell ours, and the last launch to use it has ended.
        let cell = unsafe { &mut *ticket.slab.pointer(ticket.cell) };
        let (header, segment) = cell.split_at_mut(LaunchHeader::ARGS_OFFSET as usize);
        let mut head = CellHead {
            header: LaunchHeader::new(at, launch.secret, launch.tree, signal),
            scope: Address::NULL,
            errand: Errand {
                place: Address::NULL,
                task: at.0 | Errand::AFTER_ROOT,
            },
        };
        let steward = launch.steward.map(|steward| {
            (head.header.duties, head.errand.place) = (steward.duties, steward.frames);
            Errand::packet(
                &steward.kernel,
                at.offset(offset_of!(CellHead, errand) as u64),
            )
            .to_raw()
        });
        header.copy_from_slice(bytemuck::bytes_of(&head));
        launch.kernel.fill_segment(segment, launch.args, &dispatch);
        let last = &mut segment[launch.kernel.segment_bytes.saturating_sub(1)];
        // SAFETY: it is a reference.
        unsafe { self.site.aql.flush_kernargs(self.site.gpu, last.into()) };

        let mut packets = [RawPacket::INVALID; MAX_PACKETS_PER_LAUNCH];
        let barriers = launch.after.chunks(SIGNALS_PER_BARRIER).map(barrier);
        let mut count = 0;
        for packet in barriers.chain([dispatch.to_raw()]).chain(steward) {
            packets[count] = packet;
            count += 1;
        }
        self.enqueue(&packets[..count])?;
        Ok(ticket)
    }
}

impl Ticket {
    fn new(site: &Site, newest: &mut Slab) -> Result<Self> {
        let Site { aql, gpu, .. } = site;
        let (slab, cell) = match newest.take() {
            Some((slab, used)) if used < CELLS_PER_SLAB => (slab, used),
            _ => {
                let place = aql.kernarg_place(*gpu)?;
                let slab = HostBlock::new(&**aql, CELLS_PER_SLAB, place, "kernel arguments")?;
                (Arc::new(slab), 0)
            }
        };
        *newest = Some((Arc::clone(&slab), cell + 1));
        Ok(Self {
            signal: aql.signal(1, Wakes::Host)?,
            slab,
            cell,
            polled: AtomicBool::new(false),
            site: site.clone(),
        })
    }

    fn value(&self) -> &AtomicI64 {
        let signal = self.signal.handle().0 as *mut AmdSignal;
        // SAFETY: a handle is the address of its signal, whose value is an atomic to everyone.
        unsafe { AtomicI64::from_ptr((&raw mut (*signal).value).cast()) }
    }

    /// Not by [`Signal::store`], which may enter the driver to wake waiters: there are none.
    fn arm(&mut self, launches: i64) -> Result<()> {
        // Relaxed: publishing the packet releases it.
        self.value().store(launches, Relaxed);
        *self.polled.get_mut() = false;
        Ok(())
    }

    fn has_ended(&self) -> bool {
        // Acquire, system scope: pairs with the release fence of the tree's last packet.
        self.value().load(Acquire) == 0
    }

    /// A short kernel ends sooner than a thread can sleep and be woken.
    fn poll(&self, timeout: Duration) -> bool {
        let deadline = Deadline::after(timeout.min(POLL_FOR));
        while !self.has_ended() && !deadline.has_passed() {
            std::hint::spin_loop();
        }
        self.has_ended()
    }
}

impl Completion for Ticket {
    fn wait(&self, timeout: Duration) -> bool {
        if self.has_ended() || timeout.is_zero() {
            return self.has_ended();
        }
        // Relaxed: it is only a hint.
        match self.polled.swap(true, Relaxed) {
            false => self.poll(timeout),
            true => self.signal.wait(Condition::Equal, 0, timeout) == 0,
        }
    }

    fn span(&self) -> Option<Range<Instant>> {
        let Site { aql, gpu, timing } = &self.site;
        (*timing == Timing::On).then(|| aql.span(*gpu, self.signal.handle()).ok())?
    }

    fn handle(&self) -> u64 {
        self.signal.handle().0
    }
}
