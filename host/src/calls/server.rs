//! What a GPU's service thread does with each packet.

use std::collections::HashMap;
use std::mem::take;
use std::ops::Deref;
use std::sync::Arc;

use aqlrt_abi::wire::{CallOp, CallPacket, MarkerId, PORT_WORDS, TreeId};
use aqlrt_abi::{AgentDispatch, PacketId, PacketType, RawPacket};

use super::intake::Charge;
use super::ledger::{Collector, Deferred, Ledger};
use super::lookahead::Lookahead;
use super::ports::{Exchange, Ports, Stage};
use super::receive::{check, corrupt, receive};
use super::results::Answers;
use super::services::Found;
use super::workers::Pool;
use super::{Handler, Pace, Services};
use crate::Result;
use crate::backend::aql::HostRing;
use crate::session::Caller;

/// The most calls of one function, from one GPU, that run at once.
const WORKERS_PER_FUNCTION: usize = 256;
/// Memory for more arguments than this is a long call's.
const KEPT_WORDS: usize = 16 * PORT_WORDS;
const PRINTERS: usize = 4;
/// With this many of a function's calls not started, a wave that sends another waits for its start.
const MAX_BACKLOG: usize = 1024;

pub(super) struct Server {
    ports: Arc<Ports>,
    ahead: Lookahead,
    services: Arc<Services>,
    /// The last call's handler, while more packets wait.
    found: Option<Found>,
    /// Each function has its own, so that a slow one holds up no other.
    workers: HashMap<MarkerId, Arc<Pool>>,
    printers: Arc<Pool>,
    /// Kept from call to call, so that a quick one allocates nothing.
    args: Vec<u64>,
    answers: Answers,
}

/// A call whose arguments have all come.
struct Call {
    handler: Arc<Handler>,
    lanes: usize,
    exchange: Exchange,
    caller: Caller,
    /// Its place in the ledger, unless its wave waits for the handler.
    deferred: Option<Deferred>,
    _charge: Option<Charge>,
}

/// What an exchange completes. The runtime itself answers one that has no handler.
struct Request {
    packet: CallPacket,
    handler: Option<Arc<Handler>>,
    charge: Option<Charge>,
}

impl Server {
    /// # Safety
    /// Only the consumer of `ring` uses the result, and the ring outlives those uses.
    pub(super) unsafe fn new(ports: &Arc<Ports>, ring: HostRing, services: &Arc<Services>) -> Self {
        Self {
            ports: Arc::clone(ports),
            // SAFETY: the caller's promise.
            ahead: unsafe { Lookahead::new(ring) },
            found: None,
            services: Arc::clone(services),
            workers: HashMap::new(),
            printers: Pool::new(PRINTERS),
            args: Vec::new(),
            answers: Answers::bound_for(ports.gpu),
        }
    }

    pub(super) fn serve(&mut self, id: PacketId, packet: RawPacket) {
        let packet: AgentDispatch = bytemuck::cast(packet);
        let more_wait = self.ahead.advance(id, &self.ports);
        if self.serve_quickly(id, &packet, more_wait).is_none() {
            self.found.take_if(|_| !more_wait);
            self.serve_under_lock(id, &packet);
        }
    }

    /// Serves a whole call of a quick handler. It does nothing with any other packet.
    #[inline(always)]
    fn serve_quickly(
        &mut self,
        id: PacketId,
        packet: &AgentDispatch,
        more_wait: bool,
    ) -> Option<()> {
        let (ports, exchange) = (&*self.ports, Exchange::of(id, packet));
        let call = check(packet).ok().filter(|call| call.op == CallOp::Call)?;
        let port = ports.if_idle(exchange.port)?;
        let handler = self.services.find(call.marker, &mut self.found);
        let handler = handler.filter(|handler| handler.pace == Pace::Quick)?;
        self.args.clear();
        port.read(call.words as usize, &mut self.args);
        ports.quick.begin(exchange);
        let run = || handler.run(&self.args, call.lanes.into(), &mut self.answers);
        let outcome = Caller::new(&ports.trees, exchange.tree).serve(run);
        if !more_wait {
            // Before the reply: it may hold the runtime's last handle.
            self.found = None;
        }
        let Answers { words, liens, .. } = &self.answers;
        if !ports.quick.take(exchange) {
            self.answers.liens.clear();
        } else if outcome.is_ok() && liens.is_empty() && words.len() <= PORT_WORDS {
            port.answer(exchange, words);
        } else {
            self.finish_slowly(id, packet, outcome);
        }
        Some(())
    }

    /// Ends a quick call that failed, lent, or has long results.
    #[cold]
    fn finish_slowly(&mut self, id: PacketId, packet: &AgentDispatch, outcome: Result<()>) {
        let exchange = Exchange::of(id, packet);
        if let Some(mut port) = self.ports.open(exchange.port) {
            *port.stage = Stage::Running(exchange, Pace::Quick);
        }
        finish(&self.ports, exchange, None, outcome, &mut self.answers);
    }

    #[inline(never)]
    fn serve_under_lock(&mut self, id: PacketId, packet: &AgentDispatch) {
        let exchange @ Exchange { port, .. } = Exchange::of(id, packet);
        if port >= self.ports.count() {
            // Some wave waits for a reply, and there is no telling which.
            let cause = corrupt(format!("{} named port {port}", self.ports.gpu));
            return self.ports.faults.report(cause);
        }
        let Some(request) = self.accept(exchange, packet) else {
            return;
        };
        let started = match request.handler {
            Some(handler) => self.start(exchange, request.packet, handler, request.charge),
            None => self.answer_from_ledger(exchange, request.packet),
        };
        if let Err(cause) = started {
            self.ports.conclude(exchange, Err(cause));
        }
        if self.args.capacity() > KEPT_WORDS {
            self.ports.intake.recycle(take(&mut self.args));
        }
    }

    /// Leaves the port running if the exchange completes a request, and else replies to it.
    fn accept(&mut self, exchange: Exchange, packet: &AgentDispatch) -> Option<Request> {
        let mut port = self.ports.open(exchange.port)?;
        if matches!(*port.stage, Stage::Running(..)) {
            // Its holder is owed the next reply, and the sender waits on some other port.
            let (gpu, port) = (self.ports.gpu, exchange.port);
            let cause = corrupt(format!("{gpu} named port {port}, which is in use"));
            self.ports.faults.report(cause);
            return None;
        }
        let received =
            receive(&self.ports, &mut port, exchange, packet, &mut self.args).transpose()?;
        let is_dispatch = packet.header.packet_type() == Some(PacketType::AgentDispatch);
        if let (Err(cause), TreeId::NONE, false) = (&received, exchange.tree, is_dispatch) {
            // It may have been zeroed, and then it names neither its real tree nor its real port.
            self.ports.faults.report(cause.clone());
            return None;
        }
        let request = received.and_then(|(packet, charge)| {
            let handler = match packet.op {
                CallOp::Collect | CallOp::GiveBack | CallOp::Forget => None,
                _ => Some(self.services.handler(packet.marker)?),
            };
            Ok(Request {
                packet,
                handler,
                charge,
            })
        });
        let request = request.inspect_err(|cause| port.fail(exchange, cause));
        let request = request.ok()?;
        let pace = request
            .handler
            .as_ref()
            .map_or(Pace::MayBlock, |it| it.pace);
        *port.stage = Stage::Running(exchange, pace);
        Some(request)
    }

    fn answer_from_ledger(&self, exchange: Exchange, call: CallPacket) -> Result<()> {
        if self.args.len() != call.lanes as usize {
            return Err(corrupt("it does not name one thing for each lane"));
        }
        let ledger = ledger(&self.ports, exchange)?;
        match call.op {
            CallOp::GiveBack => ledger.give_back(&self.args)?,
            CallOp::Forget => ledger.forget(&self.args),
            _ => {
                ledger.collect(Collector {
                    ports: Arc::downgrade(&self.ports),
                    exchange,
                    function: call.marker,
                    tickets: self.args.clone(),
                });
                return Ok(());
            }
        }
        self.ports.conclude(exchange, Ok(&mut Vec::new()));
        Ok(())
    }

    fn start(
        &mut self,
        exchange: Exchange,
        packet: CallPacket,
        handler: Arc<Handler>,
        charge: Option<Charge>,
    ) -> Result<()> {
        let (pace, lanes) = (handler.pace, packet.lanes as usize);
        let defer = || ledger(&self.ports, exchange)?.defer(packet.op, packet.marker, lanes);
        let call = Call {
            deferred: (packet.op != CallOp::Call).then(defer).transpose()?,
            caller: Caller::new(&self.ports.trees, exchange.tree),
            handler,
            lanes,
            exchange,
            _charge: charge,
        };
        let pool = match pace {
            Pace::Quick => {
                call.release_wave(&self.ports);
                call.run(&self.args, &mut self.answers, || Some(&*self.ports));
                return Ok(());
            }
            Pace::Printing => &self.printers,
            Pace::MayBlock => (self.workers.entry(packet.marker))
                .or_insert_with(|| Pool::new(WORKERS_PER_FUNCTION)),
        };
        // A wave that outruns its handler is held back, so what waits to run stays bounded.
        let is_light = self.args.len() <= PORT_WORDS;
        let released = call.deferred.is_some() && is_light && pool.backlog() < MAX_BACKLOG;
        let tickets = (call.deferred.as_ref())
            .filter(|_| released)
            .map(Deferred::tickets);
        let (args, ports) = (take(&mut self.args), Arc::downgrade(&self.ports));
        let gpu = self.ports.gpu;
        pool.run(move || {
            if ports
                .upgrade()
                .is_some_and(|ports| call.may_begin(&ports, released))
            {
                call.run(&args, &mut Answers::bound_for(gpu), || ports.upgrade());
            }
            if let Some(ports) = (args.capacity() > KEPT_WORDS)
                .then(|| ports.upgrade())
                .flatten()
            {
                ports.intake.recycle(args);
            }
        })?;
        if let Some(mut tickets) = tickets {
            self.ports.conclude(exchange, Ok(&mut tickets));
        }
        Ok(())
    }
}

fn ledger(ports: &Ports, exchange: Exchange) -> Result<Arc<Ledger>> {
    let unknown = || corrupt("it names no launch that is in flight");
    ports.trees.ledger(exchange.tree).ok_or_else(unknown)
}

impl Call {
    /// Lets a wave go on that does not wait for the handler.
    fn release_wave(&self, ports: &Ports) {
        if let Some(deferred) = &self.deferred {
            ports.conclude(self.exchange, Ok(&mut deferred.tickets()));
        }
    }

    /// Whether it is still wanted, now that a worker is free. If so, its wave is released if need be.
    fn may_begin(&self, ports: &Ports, released: bool) -> bool {
        let Some(deferred) = &self.deferred else {
            return ports.is_awaited(self.exchange);
        };
        if !released {
            self.release_wave(ports);
        }
        !deferred.is_abandoned()
    }

    /// `ports` is asked only once the handler has returned, so a blocked one keeps no GPU memory.
    fn run<P: Deref<Target = Ports>>(
        self,
        args: &[u64],
        answers: &mut Answers,
        ports: impl FnOnce() -> Option<P>,
    ) {
        let outcome = (self.caller).serve(|| self.handler.run(args, self.lanes, answers));
        // Before the reply: it may hold the runtime's last handle.
        drop(self.handler);
        if let Some(ports) = ports() {
            finish(&ports, self.exchange, self.deferred, outcome, answers);
        }
    }
}

/// Records the loans among `answers`, and gives them or the failure to whoever waits.
fn finish(
    ports: &Ports,
    exchange: Exchange,
    deferred: Option<Deferred>,
    outcome: Result<()>,
    answers: &mut Answers,
) {
    let liens = take(&mut answers.liens);
    let is_posted = deferred.as_ref().is_some_and(Deferred::is_posted);
    let outcome = outcome.and_then(|()| {
        if liens.is_empty() || is_posted {
            return Ok(());
        }
        (liens.iter()).try_for_each(|lien| lien.check(&ports.platform, ports.gpu))?;
        ledger(ports, exchange).map(|ledger| ledger.lend(liens))
    });
    let outcome = outcome.map(|()| &mut answers.words);
    match deferred {
        None => ports.conclude(exchange, outcome),
        Some(deferred) => {
            let fail = |cause: &_| ports.trees.fail(exchange.tree, cause);
            deferred.finish(outcome.map(take), fail);
        }
    }
}

/// A quick call's reply takes no lock, and so may have overwritten the one that closed its port.
impl Drop for Server {
    fn drop(&mut self) {
        self.ports.close();
    }
}
