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
    Address, AmdSignal, BarrierAnd, Condition, FenceScope, KernelDispatch, Packet, RawPacket,
    SignalHandle,
};

use super::{Aql, HardwareQueue, HostRing, KernargBlock, ProducerCount, QueueSpec, Signal, Wakes};
use crate::Result;
use crate::backend::{
    Batched, Completion, Gate, GpuId, HostBlock, MAX_BATCHED, MAX_DEPENDENCIES, Stream, Submission,
    Timing,
};
use crate::deadline::Deadline;
use crate::error::bail;
use crate::pool::Rota;

const SIGNALS_PER_BARRIER: usize = 5;
/// Its dependencies, its dispatch, its steward and its end.
const MAX_PACKETS_PER_LAUNCH: usize = 3 + MAX_DEPENDENCIES.div_ceil(SIGNALS_PER_BARRIER);
/// Room for every tree at once. So a launch never waits for a kernel, and a running kernel's own
/// packet stays as it is however early the GPU frees its slot.
const PACKETS: usize = (MAX_TREES * MAX_PACKETS_PER_LAUNCH + MAX_BATCHED).next_power_of_two();
/// How long the read index may lag behind completion.
const READ_INDEX_LAG: Duration = Duration::from_secs(5);
const CELLS_PER_SLAB: usize = 32;
/// How long the first wait for a launch polls before it blocks.
const POLL_FOR: Duration = Duration::from_micros(50);

type Cell = [u8; CELL_BYTES];

/// What one launch needs to itself: a completion signal and a cell for its arguments.
struct Ticket {
    signal: Arc<dyn Signal>,
    /// Made for the first tree with launchers, whose launches it counts. It has no mailbox, or each of
    /// them would interrupt the host; a barrier packet completes `signal` when it reaches 0.
    count: Option<Arc<dyn Signal>>,
    has_launchers: bool,
    slab: Arc<HostBlock<Cell>>,
    cell: usize,
    /// For a foreign kernel's arguments that do not fit the cell.
    annex: Option<KernargBlock>,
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

impl AqlStream {
    fn ticket(&mut self, launch: Option<&Submission<'_>>) -> Result<Arc<Ticket>> {
        let make = || Ticket::new(&self.site, &mut self.slab);
        self.tickets.lend(make, |ticket| ticket.arm(launch))
    }
}

impl Stream for AqlStream {
    unsafe fn launch(&mut self, launch: &Submission<'_>) -> Result<Arc<dyn Completion>> {
        let ticket = self.ticket(Some(launch))?;
        let end = launch.has_launchers.then(|| ticket.end(ticket.counter()));
        let mut dispatch = ticket.fill(launch, ticket.counter());
        dispatch.header = dispatch.header.with_barrier(true);
        let errand = (ticket.slab.address(ticket.cell)).offset(offset_of!(CellHead, errand) as u64);
        let steward = (launch.steward).map(|it| Errand::packet(&it.kernel, errand).to_raw());

        let mut packets = [RawPacket::INVALID; MAX_PACKETS_PER_LAUNCH];
        let barriers = launch.after.chunks(SIGNALS_PER_BARRIER).map(barrier);
        let mut count = 0;
        for packet in barriers
            .chain([dispatch.to_raw()])
            .chain(steward)
            .chain(end)
        {
            packets[count] = packet;
            count += 1;
        }
        self.enqueue(&packets[..count])?;
        Ok(ticket)
    }

    unsafe fn launch_batch(
        &mut self,
        members: &[(Submission<'_>, bool)],
    ) -> Result<Arc<dyn Completion>> {
        let last = self.ticket(None)?;
        let tickets =
            Result::<Vec<_>>::from_iter(members.iter().map(|it| self.ticket(Some(&it.0))))?;
        let mut packets =
            Vec::from_iter(members[0].0.after.chunks(SIGNALS_PER_BARRIER).map(barrier));
        let last_to_wait = members.iter().rposition(|(_, waits)| *waits).unwrap_or(0);
        for (index, ((launch, waits), ticket)) in members.iter().zip(&tickets).enumerate() {
            let mut dispatch = ticket.fill(launch, last.signal.handle());
            let inner = |is_needed| {
                if is_needed {
                    FenceScope::Agent
                } else {
                    FenceScope::None
                }
            };
            let acquire = if index == 0 {
                FenceScope::System
            } else {
                inner(*waits)
            };
            let header = dispatch.header.with_barrier(index == 0 || *waits);
            dispatch.header = header
                .with_acquire(acquire)
                .with_release(inner(index < last_to_wait));
            // Its own signal serves only to hold its timestamps.
            if self.site.timing == Timing::Off {
                dispatch.completion_signal = SignalHandle::NULL;
            }
            packets.push(dispatch.to_raw());
        }
        packets.push(last.end(SignalHandle::NULL));
        self.enqueue(&packets)?;
        Ok(Arc::new(Batched {
            members: tickets,
            last,
        }))
    }

    fn gate(&mut self) -> Result<Arc<dyn Gate>> {
        Ok(Arc::new(TicketGate(self.ticket(None)?)))
    }
}

/// A ticket whose signal only the host changes.
struct TicketGate(Arc<Ticket>);

impl Gate for TicketGate {
    fn open(&self) {
        self.0.signal.store(0);
    }
}

impl Completion for TicketGate {
    fn wait(&self, timeout: Duration) -> bool {
        self.0.wait(timeout)
    }

    fn span(&self) -> Option<Range<Instant>> {
        None
    }

    fn handle(&self) -> u64 {
        self.0.handle()
    }
}

fn value(signal: &dyn Signal) -> &AtomicI64 {
    let signal = signal.handle().0 as *mut AmdSignal;
    // SAFETY: a handle is the address of its signal, whose value is an atomic to everyone.
    unsafe { AtomicI64::from_ptr((&raw mut (*signal).value).cast()) }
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
            count: None,
            has_launchers: false,
            slab,
            cell,
            annex: None,
            polled: AtomicBool::new(false),
            site: site.clone(),
        })
    }

    /// Writes `launch` into its cell, and returns its packet. `tree` counts the launches of its tree.
    fn fill(&self, launch: &Submission<'_>, tree: SignalHandle) -> KernelDispatch {
        if let Some(annex) = &self.annex {
            // SAFETY: the ticket has just been lent, with a new annex for this kernel.
            let mut dispatch = unsafe { annex.fill(launch.kernel, launch.sizes, launch.args) };
            dispatch.completion_signal = self.counter();
            return dispatch;
        }
        let at = self.slab.address(self.cell);
        let kernarg = at.offset(LaunchHeader::ARGS_OFFSET);
        let mut dispatch = launch.kernel.target.packet(launch.sizes, kernarg);
        dispatch.completion_signal = self.counter();
        let mut head = CellHead {
            header: LaunchHeader::new(at, launch.secret, launch.tree, tree),
            scope: Address::NULL,
            errand: Errand {
                place: Address::NULL,
                task: at.0 | Errand::AFTER_ROOT,
            },
        };
        if let Some(steward) = launch.steward {
            (head.header.duties, head.errand.place) = (steward.duties, steward.frames);
        }
        // SAFETY: the ticket has just been lent, so the last launch to use its cell has ended.
        let cell = unsafe { &mut *self.slab.pointer(self.cell) };
        let (header, segment) = cell.split_at_mut(LaunchHeader::ARGS_OFFSET as usize);
        header.copy_from_slice(bytemuck::bytes_of(&head));
        launch.kernel.fill_segment(segment, launch.args, &dispatch);
        let last = &mut segment[launch.kernel.segment_bytes.saturating_sub(1)];
        // SAFETY: it is a reference.
        unsafe { self.site.aql.flush_kernargs(self.site.gpu, last.into()) };
        dispatch
    }

    /// Readies it for `launch`, or for no kernel.
    fn arm(&mut self, launch: Option<&Submission<'_>>) -> Result<()> {
        let Site { aql, gpu, .. } = &self.site;
        let large = launch.map(|it| it.kernel).filter(|it| !it.fits_a_cell());
        self.annex = large
            .map(|it| KernargBlock::new(aql, *gpu, it))
            .transpose()?;
        let parent = launch.filter(|it| it.has_launchers);
        let launches = parent.map(|it| 1 + i64::from(it.steward.is_some()));
        // Not by `Signal::store`, which may enter the driver to wake waiters: there are none.
        // Relaxed: publishing the packet releases it.
        value(&*self.signal).store(1, Relaxed);
        if let Some(launches) = launches {
            let make = || self.site.aql.signal(0, Wakes::Nobody);
            let count = self.count.take().map_or_else(make, Ok)?;
            value(&**self.count.insert(count)).store(launches, Relaxed);
        }
        (self.has_launchers, *self.polled.get_mut()) = (launches.is_some(), false);
        Ok(())
    }

    /// The completion signal of its dispatch.
    fn counter(&self) -> SignalHandle {
        let count = self.count.as_ref().filter(|_| self.has_launchers);
        count.unwrap_or(&self.signal).handle()
    }

    /// A packet that completes it once `dependency`, which may be null, is 0.
    fn end(&self, dependency: SignalHandle) -> RawPacket {
        let mut end = BarrierAnd::new([dependency]);
        end.header = end.header.with_barrier(true).with_acquire(FenceScope::None);
        end.completion_signal = self.signal.handle();
        end.to_raw()
    }

    fn has_ended(&self) -> bool {
        // Acquire, system scope: pairs with the release fence of the tree's last packet.
        value(&*self.signal).load(Acquire) == 0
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
        (*timing == Timing::On).then(|| aql.span(*gpu, self.counter()).ok())?
    }

    fn handle(&self) -> u64 {
        self.signal.handle().0
    }
}
