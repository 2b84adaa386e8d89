//! The host as an HSA agent: what a soft queue does with each packet. No address in one is trusted.

use std::fmt;
use std::mem::offset_of;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::sync::{Arc, Condvar, Mutex};
use std::thread;
use std::time::Duration;

use aqlrt_abi::protocol::Word;
use aqlrt_abi::protocol::ring::Ring;
use aqlrt_abi::protocol::signal::Update;
use aqlrt_abi::{
    Address, AgentDispatch, AmdSignal, BarrierAnd, BarrierValue, Condition, PacketId, PacketType,
    RawPacket, SignalHandle, SignalKind,
};
use bytemuck::NoUninit;

use crate::backend::{Platform, aql};
use crate::calls::{Doorbell, workers};
use crate::deadline::Deadline;
use crate::error::{bail, error};
use crate::memory::Memory;
use crate::registry::Registry;
use crate::runtime::Core;
use crate::session::Watchers;
use crate::util::{lock, panic_text};
use crate::{Error, Result};

/// The most dispatches of one queue that run at once.
const MAX_RUNNING: usize = 64;
/// The longest between two looks at the signals of a barrier that waits for several.
const LONGEST_PAUSE: Duration = Duration::from_millis(2);
/// More ids than all the lanes of a machine could have reserved while they wait for room.
const MAX_RESERVED: i64 = 1 << 32;

pub(super) type HandlerError = Box<dyn std::error::Error + Send + Sync>;
type AgentHandler = Arc<dyn Fn(&AgentCall<'_>) -> Result<(), HandlerError> + Send + Sync>;

/// An agent dispatch, as its handler sees it.
pub struct AgentCall<'a> {
    id: PacketId,
    packet: AgentDispatch,
    registry: &'a Registry,
}

impl AgentCall<'_> {
    /// The packet's id in its queue.
    pub fn id(&self) -> PacketId {
        self.id
    }

    /// A copy of the packet.
    pub fn packet(&self) -> &AgentDispatch {
        &self.packet
    }

    /// Writes `value` at the packet's return address.
    ///
    /// # Errors
    /// Those bytes do not all lie in one buffer of this runtime.
    pub fn write_result<T: NoUninit>(&self, value: &T) -> Result<()> {
        let (address, bytes) = (self.packet.return_address, bytemuck::bytes_of(value));
        let Some((memory, offset)) = self.registry.memory(address, bytes.len()) else {
            bail!(
                HostCall,
                "the {} bytes at the return address {:#x} lie in no buffer of this runtime; \
                 point it into a shared buffer",
                bytes.len(),
                address.0
            );
        };
        // SAFETY: the range is within the block, and whoever enqueued the packet gave it to us.
        unsafe { memory.block.write(offset, bytes) }
    }
}

impl fmt::Debug for AgentCall<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AgentCall")
            .field("id", &self.id)
            .field("packet", &self.packet)
            .finish()
    }
}

/// A signal that a packet names, and that is known to exist.
enum KnownSignal {
    Made(Arc<dyn aql::Signal>),
    /// Its value is at this offset of some host memory.
    ByHand(Arc<Memory>, usize),
}

impl KnownSignal {
    /// The user signal at `handle`, if a buffer in host memory holds one there.
    fn by_hand(registry: &Registry, handle: SignalHandle) -> Option<Self> {
        let (memory, at) = registry.memory(Address(handle.0), size_of::<AmdSignal>())?;
        let is_signal = handle.0.is_multiple_of(align_of::<AmdSignal>() as u64)
            && Self::word(&memory, at + offset_of!(AmdSignal, kind))?.load(Acquire)
                == SignalKind::USER.0;
        is_signal.then(|| Self::ByHand(memory, at + offset_of!(AmdSignal, value)))
    }

    fn word(memory: &Memory, offset: usize) -> Option<&AtomicI64> {
        let start = memory.block.host_pointer()?;
        // SAFETY: `by_hand` checked the range and its alignment, and whoever enqueued the
        // packet made it a signal.
        Some(unsafe { AtomicI64::from_ptr(start.add(offset).cast().as_ptr()) })
    }

    fn load(&self) -> i64 {
        match self {
            Self::Made(signal) => signal.load(),
            Self::ByHand(memory, at) => Self::word(memory, *at).map_or(0, |it| it.load(Acquire)),
        }
    }

    fn decrement(&self) {
        match self {
            Self::Made(signal) => _ = signal.update(Update::Sub(1)),
            Self::ByHand(memory, at) => {
                _ = Self::word(memory, *at).map(|it| it.fetch_sub(1, AcqRel))
            }
        }
    }
}

pub(super) struct Agent {
    pub(super) watchers: Arc<Watchers>,
    on_error: Option<aql::FaultHandler>,
    failure: Mutex<Option<Error>>,
    /// How many dispatches have not completed.
    running: Mutex<usize>,
    completed: Condvar,
    workers: Arc<workers::Pool>,
    doorbell: Arc<Doorbell>,
    registry: Arc<Registry>,
    platform: Arc<dyn Platform>,
}

impl Agent {
    pub(super) fn new(
        core: &Core,
        doorbell: &Arc<Doorbell>,
        on_error: Option<aql::FaultHandler>,
    ) -> Arc<Self> {
        Arc::new(Self {
            watchers: Arc::default(),
            on_error,
            failure: Mutex::default(),
            running: Mutex::default(),
            completed: Condvar::new(),
            workers: workers::Pool::new(MAX_RUNNING),
            doorbell: Arc::clone(doorbell),
            registry: Arc::clone(&core.registry),
            platform: Arc::clone(&core.platform),
        })
    }

    pub(super) fn take_failure(&self) -> Option<Error> {
        lock(&self.failure).take()
    }

    /// Starts a packet, on the queue's own thread. A barrier holds that thread until it is met.
    pub(super) fn serve(self: &Arc<Self>, id: PacketId, packet: RawPacket, handler: &AgentHandler) {
        let header = packet.header();
        self.wait_for_running(if header.barrier() { 0 } else { MAX_RUNNING - 1 });
        let outcome = match header.packet_type() {
            _ if self.doorbell.is_stopped() => Err(stopped()),
            Some(PacketType::AgentDispatch) => match self.dispatch(id, packet, handler) {
                Ok(()) => return,
                Err(cause) => Err(cause),
            },
            Some(PacketType::BarrierAnd) => self.barrier_and(&bytemuck::cast(packet)),
            Some(PacketType::BarrierOr) => self.barrier_or(&bytemuck::cast(packet)),
            Some(PacketType::Vendor) => self.barrier_value(&bytemuck::cast(packet)),
            _ => Err(error!(
                HostCall,
                "its header is {:#06x}, and a soft queue takes only agent dispatches and barriers",
                header.bits()
            )),
        };
        self.complete(id, packet.completion_signal(), outcome);
    }

    fn wait_for_running(&self, most: usize) {
        while !self.doorbell.is_stopped() {
            let running = lock(&self.running);
            if *running <= most {
                return;
            }
            drop(self.completed.wait_timeout(running, Deadline::SLICE));
        }
    }

    fn dispatch(
        self: &Arc<Self>,
        id: PacketId,
        raw: RawPacket,
        handler: &AgentHandler,
    ) -> Result<()> {
        let (agent, handler) = (Arc::clone(self), Arc::clone(handler));
        let job = move || {
            let packet: AgentDispatch = bytemuck::cast(raw);
            let registry = &*agent.registry;
            let call = AgentCall {
                id,
                packet,
                registry,
            };
            let function = packet.function;
            let outcome = match catch_unwind(AssertUnwindSafe(|| handler(&call))) {
                Ok(outcome) => outcome.map_err(|cause| format!("failed: {cause}")),
                Err(payload) => Err(format!("panicked: {}", panic_text(&*payload))),
            };
            drop(handler);
            let blame = |cause| error!(HostCall, "the handler of function {function} {cause}");
            agent.complete(id, packet.completion_signal, outcome.map_err(blame));
            *lock(&agent.running) -= 1;
            agent.completed.notify_one();
        };
        *lock(&self.running) += 1;
        self.workers
            .run(job)
            .inspect_err(|_| *lock(&self.running) -= 1)
    }

    /// `None` for a null handle.
    fn signal(&self, handle: SignalHandle) -> Result<Option<KnownSignal>> {
        if handle.is_null() {
            return Ok(None);
        }
        if let Some(signal) = self.registry.signal(handle) {
            return Ok(Some(KnownSignal::Made(signal)));
        }
        let Some(signal) = KnownSignal::by_hand(&self.registry, handle) else {
            bail!(
                HostCall,
                "{:#x} is neither a signal of this runtime nor a user signal aligned in a shared buffer",
                handle.0
            );
        };
        Ok(Some(signal))
    }

    fn dependencies(&self, barrier: &BarrierAnd) -> Result<Vec<KnownSignal>> {
        let signals = barrier.dep_signal.iter().map(|handle| self.signal(*handle));
        signals.filter_map(Result::transpose).collect()
    }

    fn barrier_and(&self, barrier: &BarrierAnd) -> Result<()> {
        let signals = self.dependencies(barrier)?;
        let mut each = signals.iter().map(std::slice::from_ref);
        each.try_for_each(|signal| self.wait_for_any(signal, |value| value == 0))
    }

    fn barrier_or(&self, barrier: &BarrierAnd) -> Result<()> {
        let signals = self.dependencies(barrier)?;
        if signals.is_empty() {
            bail!(
                HostCall,
                "a barrier-OR with no signal would never be met; give it one"
            );
        }
        self.wait_for_any(&signals, |value| value == 0)
    }

    fn barrier_value(&self, barrier: &BarrierValue) -> Result<()> {
        let condition = Condition::from_number(barrier.condition);
        let Some(condition) = condition.filter(|_| barrier.format == BarrierValue::FORMAT) else {
            bail!(
                HostCall,
                "it is a vendor packet of format {} and condition {}, and a soft queue takes only \
                 barrier-value: format 2, condition 0 to 3",
                barrier.format,
                barrier.condition
            );
        };
        let is_met = |value| condition.is_met(value & barrier.mask, barrier.value);
        let signal = self.signal(barrier.signal)?;
        signal.map_or(Ok(()), |signal| self.wait_for_any(&[signal], is_met))
    }

    fn wait_for_any(&self, signals: &[KnownSignal], is_met: impl Fn(i64) -> bool) -> Result<()> {
        let mut pause = Duration::from_micros(2);
        while !self.doorbell.is_stopped() {
            let values: Vec<_> = signals.iter().map(KnownSignal::load).collect();
            if values.iter().copied().any(&is_met) {
                return Ok(());
            }
            match signals {
                [KnownSignal::Made(only)] => {
                    only.wait(Condition::NotEqual, values[0], Deadline::SLICE);
                }
                _ => thread::sleep(pause),
            }
            pause = (2 * pause).min(LONGEST_PAUSE);
        }
        Err(stopped())
    }

    /// Reports and puts back an index that no producer could have left, while `next` is awaited.
    pub(super) fn audit_indices(&self, ring: &impl Ring, next: PacketId) {
        let restore = |which: &str, found: u64, index: &dyn Word<u64>| {
            self.report(error!(
                HostCall,
                "the {which} index of a soft queue is corrupt: it is {found:#x}, and the next \
                 packet is {}; look for a stray write",
                next.0
            ));
            index.store(next.0, Release);
            self.platform.nudge();
        };
        let read = ring.read_index().load(Acquire);
        if read != next.0 {
            restore("read", read, &ring.read_index());
        }
        // A sole producer may publish a ringful before it moves the index.
        let possible = -i64::from(ring.size())..=MAX_RESERVED;
        let write = ring.write_index().load(Acquire);
        if !possible.contains(&(write.wrapping_sub(next.0) as i64)) {
            restore("write", write, &ring.write_index());
        }
    }

    fn report(&self, failure: Error) {
        self.watchers.fail(&failure);
        self.on_error.iter().for_each(|callback| callback(&failure));
        lock(&self.failure).get_or_insert(failure);
    }

    /// Completes a packet that will never be served.
    pub(super) fn abandon(&self, id: PacketId, packet: &RawPacket) {
        self.complete(id, packet.completion_signal(), Err(stopped()));
    }

    /// Reports a failure, and then completes the packet either way.
    fn complete(&self, id: PacketId, completion: SignalHandle, outcome: Result<()>) {
        let signal = self.signal(completion);
        if let Some(cause) = outcome.as_ref().err().or(signal.as_ref().err()) {
            self.report(cause.context(format!("packet {} of a soft queue", id.0)));
        }
        if let Ok(Some(signal)) = signal {
            signal.decrement();
            self.platform.nudge();
        }
    }
}

fn stopped() -> Error {
    error!(Shutdown, "the queue was dropped")
}
