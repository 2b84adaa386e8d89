//! The packet processor of one queue.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};

use aqlrt_abi::{FenceScope, Header, KernelDispatch, KernelObject, PacketId, PacketType};
use aqlrt_abi::{RawPacket, SignalHandle};

use super::dispatch::Dispatch;
use super::launch::{Launch, Origin};
use super::loaded_image::LoadedImage;
use super::packet::Work;
use super::port::Port;
use super::ring::{Head, Ring};
use super::scratch::ScratchGrant;
use super::slots::Slots;
use super::{FaultHandler, QueueId, QueueLayout, services, waits};
use crate::limits::MAX_RUNNING_DISPATCHES;
use crate::machine::Clock;
use crate::memory::{ArgumentLoads, Backing, Memory};
use crate::scheduler::{Activity, Engine};
use crate::{Attributes, Cause, Config, Error, Fault, GpuId, Nearest, Site};

/// The most packets started in one turn, so that a full ring cannot hold up other queues.
const PACKETS_PER_TURN: usize = 64;
const PACKET_BYTES: usize = size_of::<RawPacket>();

/// What is kept of a packet until it is complete.
#[derive(Clone, Copy)]
struct Ticket {
    id: PacketId,
    header: Header,
    completion_signal: SignalHandle,
    kernel_object: Option<KernelObject>,
    /// When it started, or 0.
    started: u64,
}

struct Running {
    ticket: Ticket,
    /// Where the kernel finds its packet.
    packet_address: u64,
    holds_slot: bool,
    dispatch: Box<Dispatch>,
}

/// What stops a queue: a cause, and the wave that met it.
pub(super) struct Failure {
    pub(super) cause: Cause,
    pub(super) site: Option<Site>,
    pub(super) other: Option<Site>,
    pub(super) arguments: ArgumentLoads,
}

impl From<Cause> for Box<Failure> {
    fn from(cause: Cause) -> Self {
        Box::new(Failure {
            cause,
            site: None,
            other: None,
            arguments: ArgumentLoads::default(),
        })
    }
}

pub(crate) struct Processor {
    pub(crate) id: QueueId,
    pub(super) suspended: bool,
    pub(crate) on_fault: Option<FaultHandler>,
    faulted: bool,
    pub(super) gpu: GpuId,
    config: Config,
    ring: Ring,
    scratch: ScratchGrant,
    slots: Slots,
    /// If slots can go back early, room for a copy of each running kernel's packet.
    copies: Option<Backing>,
    /// The packet that has been taken but cannot start, or is a barrier that is not met. It holds
    /// back all later ones.
    head: Option<(Ticket, RawPacket, Work)>,
    running: Vec<Running>,
    /// The packet being worked on, which a fault is laid to.
    current: Option<Ticket>,
}

impl Processor {
    /// # Safety
    /// The doorbell must stay valid, and the processor be [`retire`](Self::retire)d rather than
    /// dropped, for as long as `memory` is used.
    pub(super) unsafe fn new(
        id: QueueId,
        layout: QueueLayout,
        config: &Config,
        memory: &mut Memory,
    ) -> Result<Self, Error> {
        let gpu = layout.gpu;
        // SAFETY: the caller's promise.
        let ring = unsafe { Ring::new(layout, Port { memory, gpu })? };
        memory.note_doorbell(layout.doorbell.cast());
        let (slots, mut copies) = (Slots::new(config), None);
        if slots.may_be_early() {
            let backing = Backing::new(MAX_RUNNING_DISPATCHES * PACKET_BYTES, PACKET_BYTES)?;
            // SAFETY: `retire` unmaps it.
            unsafe { backing.map(memory, Attributes::shared("dispatch packets"))? };
            copies = Some(backing);
        }
        Ok(Self {
            id,
            suspended: false,
            on_fault: None,
            faulted: false,
            gpu,
            config: config.clone(),
            ring,
            scratch: ScratchGrant::new(layout.descriptor),
            slots,
            copies,
            head: None,
            running: Vec::new(),
            current: None,
        })
    }

    pub(super) fn retire(self, memory: &mut Memory) -> Option<FaultHandler> {
        memory.settle(self.gpu);
        if let Some(copies) = &self.copies {
            // It fails only if the host has unmapped them.
            let _ = memory.unmap(copies.address());
        }
        self.on_fault
    }

    /// Starts what packets can start, and gives each resident wave one turn.
    pub(crate) fn turn(
        &mut self,
        memory: &Memory,
        kernel_names: &BTreeMap<u64, String>,
        engine: &mut Engine,
    ) -> Result<Activity, Box<Fault>> {
        if self.faulted || self.suspended {
            return Ok(Activity::Idle);
        }
        let gpu = self.gpu;
        let port = Port { memory, gpu };
        let turn = || {
            Ok(self
                .release_late_slots(port, engine)?
                .max(self.start_packets(port, engine)?)
                .max(self.run_kernels(port, engine)?))
        };
        catch_unwind(AssertUnwindSafe(turn))
            .unwrap_or_else(|panic| {
                let literal = panic.downcast_ref::<&str>().map(|text| text.to_string());
                let message = literal.or_else(|| panic.downcast_ref().cloned());
                Err(Cause::Internal(message.unwrap_or_default()).into())
            })
            .map_err(|failure: Box<Failure>| self.stop(*failure, kernel_names, port))
    }

    fn stop(
        &mut self,
        failure: Failure,
        kernel_names: &BTreeMap<u64, String>,
        port: Port<'_>,
    ) -> Box<Fault> {
        let Failure {
            mut cause,
            site,
            other,
            arguments,
        } = failure;
        self.faulted = true;
        self.running.clear();
        port.memory.settle(self.gpu);
        let ticket = self.current;
        let kernel_object = ticket.and_then(|it| Some(it.kernel_object?.0));
        let image = kernel_object.and_then(|address| LoadedImage::around(address, port));
        let kernel = kernel_object.and_then(|address| kernel_name(address, kernel_names, port));
        let missing_services = (image.filter(|_| services::is_null_access(&cause)))
            .and_then(|image| image.kernel_metadata(kernel.as_ref()?))
            .map_or(Vec::new(), |kernel| {
                services::missing(&kernel, arguments, port)
            });
        let nearest = cause.address().and_then(|it| port.memory.nearest(it));
        if let (Cause::OutOfBounds(access), Some(Nearest { freed: true, .. })) = (&cause, &nearest)
        {
            cause = Cause::UseAfterFree(*access);
        }
        Box::new(Fault {
            missing_services,
            nearest,
            cause,
            gpu: self.gpu,
            packet_id: ticket.map_or(self.ring.next_id(), |it| it.id).0,
            completion_signal: ticket.map_or(0, |it| it.completion_signal.0),
            kernel_object,
            kernel,
            site,
            other,
            seed: self.config.seed,
        })
    }

    /// For each unfinished packet, oldest first, a function that says what it waits for.
    pub(crate) fn waits<'a>(
        &'a self,
        memory: &'a Memory,
        kernel_names: &'a BTreeMap<u64, String>,
        clock: Clock,
    ) -> Vec<Box<dyn FnOnce() -> String + 'a>> {
        let gpu = self.gpu;
        let port = Port { memory, gpu };
        let title = move |id: PacketId, kernel: Option<KernelObject>| {
            let name = kernel.and_then(|it| kernel_name(it.0, kernel_names, port));
            let name = name.map_or(String::new(), |it| {
                format!(", kernel `{}`,", it.escape_debug())
            });
            let state = if self.suspended { "suspended " } else { "" };
            format!(
                "packet {} of {state}queue {} on {gpu}{name}",
                id.0, self.id.0
            )
        };
        let mut packets: Vec<Box<dyn FnOnce() -> String>> = Vec::new();
        if self.faulted {
            return packets;
        }
        let mut running = Vec::from_iter(&self.running);
        running.sort_by_key(|it| it.ticket.id.0);
        for Running {
            ticket, dispatch, ..
        } in running
        {
            packets.push(Box::new(move || {
                let title = title(ticket.id, ticket.kernel_object) + " has started";
                (dispatch.waits(memory, clock).iter()).fold(title, |all, it| all + "\n  " + it)
            }));
        }
        if let Some((ticket, packet, work)) = &self.head {
            let is_behind = packet.header().barrier() && !self.running.is_empty();
            packets.push(Box::new(move || {
                let what = match work {
                    _ if is_behind => "the packets before it, as it has the barrier bit".into(),
                    _ if self.running.len() >= MAX_RUNNING_DISPATCHES => "a kernel to end".into(),
                    Work::Barrier(barrier) => waits::of_barrier(barrier, port),
                    _ if self.scratch.awaits_runtime() => "its runtime to give it scratch".into(),
                    _ => "the packets before it, as it needs more scratch".into(),
                };
                format!(
                    "{} waits for {what}",
                    title(ticket.id, ticket.kernel_object)
                )
            }));
        } else if let Some(hindrance) = self.ring.hindrance(port) {
            let id = self.ring.next_id();
            packets.push(Box::new(move || format!("{} {hindrance}", title(id, None))));
        }
        packets
    }

    fn start_packets(&mut self, port: Port<'_>, engine: &mut Engine) -> Result<Activity, Cause> {
        for started in 0..PACKETS_PER_TURN {
            let activity = self.start_packet(port, engine)?;
            if activity != Activity::Busy {
                return Ok(if started == 0 {
                    activity
                } else {
                    Activity::Busy
                });
            }
        }
        Ok(Activity::Busy)
    }

    fn start_packet(&mut self, port: Port<'_>, engine: &mut Engine) -> Result<Activity, Cause> {
        self.current = None;
        if !(self.scratch).settle(self.running.is_empty(), port, &mut engine.interrupts)? {
            return Ok(Activity::Blocked);
        }
        let (mut ticket, packet, mut work) = match self.head.take() {
            Some(head) => head,
            None => match self.ring.take(port)? {
                Head::Empty => return Ok(Activity::Idle),
                Head::Unpublished => return Ok(Activity::Blocked),
                Head::Packet(id, packet) => self.admit(id, packet, port)?,
            },
        };
        self.current = Some(ticket);
        let may_start = match self.running.len() {
            0 => true,
            running => running < MAX_RUNNING_DISPATCHES && !packet.header().barrier(),
        };
        if may_start && ticket.started == 0 {
            ticket.started = engine.clock.ticks();
        }
        let is_ready = match &mut work {
            Work::Barrier(barrier) => may_start && barrier.is_met(port)?,
            _ => may_start,
        };
        if !is_ready {
            self.head = Some((ticket, packet, work));
            return Ok(Activity::Blocked);
        }
        match work {
            Work::Dispatch(dispatch) => {
                if !self.launch(ticket, &dispatch, port, engine)? {
                    ticket.started = 0;
                    self.head = Some((ticket, packet, work));
                    return Ok(Activity::Blocked);
                }
            }
            Work::Barrier(_) => {
                port.acquire(ticket.header.acquire());
                port.release(ticket.header.release(), None);
                self.slots.complete(ticket.id, engine);
                self.complete(ticket, port, engine)?;
            }
            Work::InvalidateCaches => {
                port.memory.invalidate_code();
                port.acquire(Some(FenceScope::System));
                port.release(Some(FenceScope::System), None);
                self.complete(ticket, port, engine)?;
            }
        }
        Ok(Activity::Busy)
    }

    fn admit(
        &mut self,
        id: PacketId,
        packet: RawPacket,
        port: Port<'_>,
    ) -> Result<(Ticket, RawPacket, Work), Cause> {
        let is_dispatch = packet.header().packet_type() == Some(PacketType::KernelDispatch);
        let as_dispatch: KernelDispatch = bytemuck::cast(packet);
        let ticket = Ticket {
            id,
            header: packet.header(),
            completion_signal: packet.completion_signal(),
            kernel_object: is_dispatch.then_some(as_dispatch.kernel_object),
            started: 0,
        };
        self.current = Some(ticket);
        Ok((ticket, packet, Work::parse(packet, port)?))
    }

    /// Returns false if the kernel has to wait for scratch.
    fn launch(
        &mut self,
        ticket: Ticket,
        packet: &KernelDispatch,
        port: Port<'_>,
        engine: &mut Engine,
    ) -> Result<bool, Cause> {
        let is_early = self.slots.is_early(engine);
        let origin = Origin {
            id: ticket.id,
            packet: self.place_packet(ticket.id, packet, is_early, port)?,
            queue: self.ring.descriptor(),
        };
        let launch = Launch::new(packet, origin, port)?;
        // A bad signal is reported before the kernel has done anything.
        port.signal(ticket.completion_signal)?;
        if self.config.asks_for_scratch {
            let need = (launch.target.lanes(), packet.private_segment_size);
            // The runtime looks for the packet at the read index.
            let is_idle = self.running.is_empty() && self.slots.late().len() == 0;
            if !(self.scratch).claim(need, is_idle, port, &mut engine.interrupts)? {
                return Ok(false);
            }
        }
        port.acquire(ticket.header.acquire());
        self.running.push(Running {
            ticket,
            packet_address: origin.packet,
            holds_slot: !is_early,
            dispatch: Box::new(Dispatch::new(
                launch,
                packet.header.barrier(),
                &self.config,
                port.memory,
                engine,
            )),
        });
        self.release_slots(port)?;
        Ok(true)
    }

    /// An address at which the packet stays until it is complete.
    fn place_packet(
        &self,
        id: PacketId,
        packet: &KernelDispatch,
        is_early: bool,
        port: Port<'_>,
    ) -> Result<u64, Cause> {
        let Some(copies) = self.copies.as_ref().filter(|_| is_early) else {
            return Ok(self.ring.slot(id));
        };
        let mut cell = copies.address();
        while self.running.iter().any(|it| it.packet_address == cell) {
            cell += PACKET_BYTES as u64;
        }
        port.store(cell, *packet)?;
        Ok(cell)
    }

    fn run_kernels(
        &mut self,
        port: Port<'_>,
        engine: &mut Engine,
    ) -> Result<Activity, Box<Failure>> {
        let mut activity = Activity::Idle;
        engine.random.shuffle(&mut self.running);
        for place in (0..self.running.len()).rev() {
            let Running {
                ticket, dispatch, ..
            } = &mut self.running[place];
            self.current = Some(*ticket);
            activity = activity.max(dispatch.turn(port.memory, engine)?);
            if dispatch.is_done() {
                port.release(ticket.header.release(), dispatch.kernel.as_deref());
                let done = self.running.swap_remove(place);
                if done.holds_slot {
                    self.slots.complete(done.ticket.id, engine);
                }
                self.complete(done.ticket, port, engine)?;
                activity = Activity::Busy;
            }
        }
        Ok(activity)
    }

    fn release_slots(&mut self, port: Port<'_>) -> Result<(), Cause> {
        let running = self.running.iter().filter(|it| it.holds_slot);
        let held = running.map(|it| it.ticket.id).chain(self.slots.late());
        let head = self.head.iter().map(|(ticket, ..)| ticket.id);
        self.ring.release(held.chain(head), port)
    }

    fn release_late_slots(&mut self, port: Port<'_>, engine: &Engine) -> Result<Activity, Cause> {
        if !self.slots.age(engine) {
            return Ok(Activity::Idle);
        }
        self.current = None;
        self.release_slots(port).map(|()| Activity::Busy)
    }

    fn complete(
        &mut self,
        ticket: Ticket,
        port: Port<'_>,
        engine: &mut Engine,
    ) -> Result<(), Cause> {
        let signal = port.signal(ticket.completion_signal)?;
        self.release_slots(port)?;
        engine.traffic.counters.packets += 1;
        if let Some(signal) = signal {
            if self.ring.is_profiling(port)? {
                signal.stamp(ticket.started, engine.clock.ticks())?;
            }
            engine.interrupts.extend(signal.decrement()?);
        }
        Ok(())
    }
}

fn kernel_name(object: u64, known: &BTreeMap<u64, String>, port: Port<'_>) -> Option<String> {
    (known.get(&object).cloned()).or_else(|| LoadedImage::around(object, port)?.kernel_name(object))
}
