//! The host's side of each port: what it keeps between exchanges, and how it replies.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, Mutex, MutexGuard};

use aqlrt_abi::wire::{BULK_BUFFERS, BULK_WORDS, CallPacket, PORT_WORDS, Port, Reply, TreeId};
use aqlrt_abi::{Address, AgentDispatch, PacketId};

use super::Pace;
use super::intake::{Charge, Intake};
use super::port_memory::{PortMemory, append};
use super::quick::QuickCall;
use crate::backend::{GpuId, HostBlock, Place, Platform};
use crate::error::error;
use crate::faults::Faults;
use crate::session::Trees;
use crate::util::lock;
use crate::{Error, Result};

/// One exchange, which is owed a reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Exchange {
    pub(super) id: PacketId,
    pub(super) port: u32,
    pub(super) tree: TreeId,
}

impl Exchange {
    /// That which packet `id` names, whatever else is wrong with it.
    #[inline]
    pub(super) fn of(id: PacketId, packet: &AgentDispatch) -> Self {
        let (port, tree) = CallPacket::sender(packet);
        Self { id, port, tree }
    }
}

/// Where a port's call stands.
#[derive(Default)]
pub(super) enum Stage {
    #[default]
    Idle,
    /// These arguments have come, and more will.
    Receiving(Vec<u64>, Charge),
    /// Its handler is running. Whoever changes this replies.
    Running(Exchange, Pace),
    /// These results did not fit one exchange.
    Sending(Vec<u64>),
    /// The host has stopped serving.
    Closed,
}

pub(super) struct Ports {
    memory: HostBlock<Port>,
    pub(super) bulk: HostBlock<[u64; BULK_WORDS]>,
    stages: Vec<Mutex<Stage>>,
    /// For each port, whether its stage was idle when it was last unlocked. Only the service thread
    /// makes a port busy, so it can trust a `true`.
    idle: Vec<AtomicBool>,
    pub(super) quick: QuickCall,
    pub(super) trees: Arc<Trees>,
    /// Takes what no one launch can be blamed for, and so stops them all.
    pub(super) faults: Arc<Faults>,
    pub(super) platform: Arc<dyn Platform>,
    pub(super) gpu: GpuId,
    pub(super) intake: Intake,
}

/// A port, with its stage locked.
pub(super) struct OpenPort<'a> {
    ports: &'a Ports,
    idle: &'a AtomicBool,
    pub(super) memory: PortMemory<'a>,
    pub(super) stage: MutexGuard<'a, Stage>,
}

impl Ports {
    pub(super) fn new(
        platform: &Arc<dyn Platform>,
        gpu: GpuId,
        count: u32,
        trees: &Arc<Trees>,
        faults: &Arc<Faults>,
    ) -> Result<Self> {
        let place = Place::shared(&**platform, gpu);
        let buffers = count.min(BULK_BUFFERS) as usize;
        Ok(Self {
            memory: HostBlock::new(&**platform, count as usize, place, "ports of host calls")?,
            bulk: HostBlock::new(&**platform, buffers, place, "bulk buffers of host calls")?,
            stages: (0..count).map(|_| Mutex::default()).collect(),
            idle: (0..count).map(|_| AtomicBool::new(true)).collect(),
            quick: QuickCall::default(),
            trees: Arc::clone(trees),
            faults: Arc::clone(faults),
            platform: Arc::clone(platform),
            gpu,
            intake: Intake::default(),
        })
    }

    pub(super) fn address(&self) -> Address {
        self.memory.address(0)
    }

    #[inline]
    pub(super) fn count(&self) -> u32 {
        self.stages.len() as u32
    }

    /// Port `index`, unless there is none or it is closed.
    pub(super) fn open(&self, index: u32) -> Option<OpenPort<'_>> {
        let stage = lock(self.stages.get(index as usize)?);
        (!matches!(*stage, Stage::Closed)).then(|| OpenPort {
            ports: self,
            idle: &self.idle[index as usize],
            memory: self.memory(index),
            stage,
        })
    }

    /// The memory of port `index`, if it is idle. Only the service thread may ask.
    #[inline]
    pub(super) fn if_idle(&self, index: u32) -> Option<PortMemory<'_>> {
        // Acquire: a worker's last write to the port comes before ours.
        (self.idle.get(index as usize)?.load(Acquire)).then(|| self.memory(index))
    }

    #[inline]
    fn memory(&self, index: u32) -> PortMemory<'_> {
        // SAFETY: the port lasts as long as `self`.
        unsafe { PortMemory::new(self.memory.pointer(index as usize), &*self.platform) }
    }

    /// Appends the bulk buffer of port `index` to `stream`.
    pub(super) fn read_bulk(&self, index: u32, stream: &mut Vec<u64>) {
        let buffer = self.bulk.pointer((index % BULK_BUFFERS) as usize);
        // SAFETY: the buffer is live.
        unsafe { append(buffer.cast(), BULK_WORDS, stream) };
    }

    /// Starts to fetch what a packet says is in a port.
    #[inline]
    pub(super) fn prefetch(&self, index: u32, words: u32) {
        if index < self.count() {
            self.memory(index).prefetch(words as usize);
        }
    }

    pub(super) fn all_open(&self) -> impl Iterator<Item = OpenPort<'_>> {
        (0..self.count()).filter_map(|index| self.open(index))
    }

    /// Replies to a part, unless its port has been closed. It takes no lock.
    pub(super) fn acknowledge(&self, part: Exchange) {
        self.memory(part.port).acknowledge(part);
    }

    /// Whether `exchange` was left running, and nobody has replied to it.
    pub(super) fn is_awaited(&self, exchange: Exchange) -> bool {
        self.open(exchange.port)
            .is_some_and(|port| port.is_running(exchange))
    }

    /// Replies to an exchange that was left running, unless someone else already has. Results that
    /// do not fit are taken.
    pub(super) fn conclude(&self, exchange: Exchange, outcome: Result<&mut Vec<u64>>) {
        let Some(mut port) = self
            .open(exchange.port)
            .filter(|it| it.is_running(exchange))
        else {
            return;
        };
        match outcome {
            Ok(results) if u32::try_from(results.len()).is_err() => {
                let remedy =
                    "the results of one wave's host call exceed 32 GiB; ask for them in pieces";
                port.fail(exchange, &error!(Exhausted, "{remedy}"));
            }
            Ok(results) => {
                port.memory.answer(exchange, results);
                *port.stage = match results.len() > PORT_WORDS {
                    true => Stage::Sending(std::mem::take(results)),
                    false => Stage::Idle,
                };
            }
            Err(cause) => port.fail(exchange, &cause),
        }
    }

    /// Fails every exchange, now and later.
    pub(super) fn close(&self) {
        for (index, stage) in (0..).zip(&self.stages) {
            let mut stage = lock(stage);
            self.idle[index as usize].store(false, Release);
            *stage = Stage::Closed;
            self.memory(index).reply(Reply::CLOSED);
        }
    }
}

impl Drop for OpenPort<'_> {
    fn drop(&mut self) {
        self.idle.store(matches!(*self.stage, Stage::Idle), Release);
    }
}

impl OpenPort<'_> {
    fn is_running(&self, exchange: Exchange) -> bool {
        matches!(*self.stage, Stage::Running(it, _) if it == exchange)
    }

    /// Ends `exchange`, its wave and its tree.
    pub(super) fn fail(&mut self, exchange: Exchange, cause: &Error) {
        *self.stage = Stage::Idle;
        if self.ports.trees.ledger(exchange.tree).is_none() {
            // A reply would end the wave, and its real tree would never hear why.
            return self.ports.faults.report(cause.clone());
        }
        // First, or the tree could end as if all were well.
        self.ports.trees.fail(exchange.tree, cause);
        self.memory.reply(Reply::failed(exchange.id));
    }
}
