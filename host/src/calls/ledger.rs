//! What the host holds for one tree between exchanges: calls that no wave waits in, their results,
//! and loans. None of it holds a port, so no lane's choices can starve another's calls.

use std::collections::HashMap;
use std::mem::take;
use std::sync::{Arc, Condvar, Mutex, Weak};
use std::time::Duration;

use aqlrt_abi::wire::{CallOp, MAX_LANES, MarkerId};

use super::ports::{Exchange, Ports};
use super::receive::corrupt;
use crate::error::{bail, error};
use crate::loan::{Lien, LoanId};
use crate::util::lock;
use crate::{Error, Result};

/// The most bytes of results that a tree may have started and not waited for.
const MAX_WAITING_BYTES: usize = 256 << 20;
/// About what a call's entry takes besides its results.
const ENTRY_BYTES: usize = 128;

#[derive(Default)]
pub(crate) struct Ledger {
    state: Mutex<State>,
    idle: Condvar,
}

#[derive(Default)]
struct State {
    /// Deferred calls whose handlers have not returned.
    running: usize,
    started: u64,
    calls: HashMap<CallNumber, Started>,
    waiting_bytes: usize,
    loans: HashMap<LoanId, Lien>,
    /// Why it answers no more.
    closed: Option<Error>,
    /// A handler has failed that no wave waited for, so nothing else would stop its callers.
    failed: Option<Error>,
}

/// A lane's ticket is this times [`MAX_LANES`], plus the lane's rank in the call.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct CallNumber(u64);

/// The call that a ticket is for, and the rank in it.
fn split(ticket: u64) -> (CallNumber, usize) {
    let lanes = u64::from(MAX_LANES);
    (CallNumber(ticket / lanes), (ticket % lanes) as usize)
}

struct Started {
    function: MarkerId,
    lanes: usize,
    /// A bit for each rank that has not had its result.
    owed: u64,
    /// Its rows, once its handler has returned.
    outcome: Option<Result<Vec<u64>>>,
    collectors: Vec<Collector>,
}

/// An exchange that asks for the results of `tickets`.
pub(super) struct Collector {
    pub(super) ports: Weak<Ports>,
    pub(super) exchange: Exchange,
    pub(super) function: MarkerId,
    pub(super) tickets: Vec<u64>,
}

/// A call whose wave has gone on. Its tree cannot end until this is dropped.
pub(super) struct Deferred {
    ledger: Arc<Ledger>,
    /// `None` if no result is wanted.
    number: Option<CallNumber>,
    lanes: usize,
}

enum Readiness {
    Ready(Vec<u64>),
    WaitsFor(CallNumber),
}

impl Ledger {
    /// Enters a [`CallOp::Start`] or a [`CallOp::Post`].
    pub(super) fn defer(
        self: Arc<Self>,
        op: CallOp,
        function: MarkerId,
        lanes: usize,
    ) -> Result<Deferred> {
        let mut state = lock(&self.state);
        state.check_open()?;
        state.failed.clone().map_or(Ok(()), Err)?;
        let number = (op == CallOp::Start).then(|| state.enter(function, lanes));
        let number = number.transpose()?;
        state.running += 1;
        drop(state);
        Ok(Deferred {
            ledger: self,
            number,
            lanes,
        })
    }

    /// Replies to `collector` as soon as all its results are there.
    pub(super) fn collect(&self, collector: Collector) {
        let mut state = lock(&self.state);
        let mut outcome = match state.gather(&collector) {
            Ok(Readiness::WaitsFor(number)) => {
                if let Some(call) = state.calls.get_mut(&number) {
                    call.collectors.push(collector);
                }
                return;
            }
            Ok(Readiness::Ready(words)) => Ok(words),
            Err(cause) => Err(cause),
        };
        drop(state);
        if let Some(ports) = collector.ports.upgrade() {
            ports.conclude(
                collector.exchange,
                outcome.as_mut().map_err(|it| it.clone()),
            );
        }
    }

    /// Drops the results of `tickets`, now or when they come.
    pub(super) fn forget(&self, tickets: &[u64]) {
        let mut state = lock(&self.state);
        tickets.iter().for_each(|ticket| state.pay(*ticket));
    }

    pub(super) fn lend(&self, liens: Vec<Lien>) {
        let mut state = lock(&self.state);
        state
            .loans
            .extend(liens.into_iter().map(|lien| (lien.id, lien)));
    }

    pub(super) fn give_back(&self, loans: &[u64]) -> Result<()> {
        let mut state = lock(&self.state);
        let liens: Vec<_> = loans
            .iter()
            .map(|id| state.loans.remove(&LoanId(*id)))
            .collect();
        // Dropping a lien may free its buffer.
        drop(state);
        let known = liens.iter().all(Option::is_some);
        known
            .then_some(())
            .ok_or_else(|| corrupt("it gives back what was not lent"))
    }

    /// Whether, within `timeout`, no handler runs that its tree must wait for.
    pub(crate) fn settles_within(&self, timeout: Duration) -> bool {
        let busy = |state: &mut State| state.running > 0 && state.closed.is_none();
        let waited = self
            .idle
            .wait_timeout_while(lock(&self.state), timeout, busy);
        waited.is_ok_and(|(mut state, _)| !busy(&mut state))
    }

    /// Stops waiting for its handlers, and fails all who wait for their results. Loans stay.
    pub(crate) fn abandon(&self, cause: &Error) {
        let mut state = lock(&self.state);
        state.closed.get_or_insert_with(|| cause.clone());
        let calls = take(&mut state.calls);
        drop(state);
        self.idle.notify_all();
        (calls.into_values().flat_map(|call| call.collectors)).for_each(|it| self.collect(it));
    }

    /// Takes back the loans of a tree that has ended.
    pub(crate) fn recall_loans(&self) {
        let loans = take(&mut lock(&self.state).loans);
        drop(loans);
    }
}

impl State {
    fn check_open(&self) -> Result<()> {
        self.closed.clone().map_or(Ok(()), Err)
    }

    fn enter(&mut self, function: MarkerId, lanes: usize) -> Result<CallNumber> {
        if self.waiting_bytes > MAX_WAITING_BYTES {
            bail!(
                Exhausted,
                "over {} MiB of results of started host calls await their `wait`; wait for them, \
                 or use `post` for those that are not wanted",
                MAX_WAITING_BYTES >> 20
            );
        }
        self.started += 1;
        self.waiting_bytes += ENTRY_BYTES;
        let call = Started {
            function,
            lanes,
            owed: u64::MAX >> (u64::BITS as usize - lanes),
            outcome: None,
            collectors: Vec::new(),
        };
        self.calls.insert(CallNumber(self.started), call);
        Ok(CallNumber(self.started))
    }

    /// Hands out all of a collector's results, as rows, or none.
    fn gather(&mut self, collector: &Collector) -> Result<Readiness> {
        self.check_open()?;
        let (mut words, lanes) = (Vec::new(), collector.tickets.len());
        for (lane, ticket) in collector.tickets.iter().enumerate() {
            let (number, rank) = split(*ticket);
            let is_owed =
                |it: &&Started| it.function == collector.function && it.owed >> rank & 1 != 0;
            let call = self.calls.get(&number).filter(is_owed);
            let call = call.ok_or_else(|| corrupt("it waits for a call that was not started"))?;
            let Some(rows) = &call.outcome else {
                return Ok(Readiness::WaitsFor(number));
            };
            let rows = rows
                .as_ref()
                .map_err(Error::clone)?
                .chunks_exact(call.lanes);
            words.resize(words.len().max(rows.len() * lanes), 0);
            for (index, row) in rows.enumerate() {
                words[index * lanes + lane] = row[rank];
            }
        }
        collector
            .tickets
            .iter()
            .for_each(|ticket| self.pay(*ticket));
        Ok(Readiness::Ready(words))
    }

    fn pay(&mut self, ticket: u64) {
        let (number, rank) = split(ticket);
        let Some(call) = self.calls.get_mut(&number) else {
            return;
        };
        call.owed &= !(1 << rank);
        if call.owed == 0 {
            let rows = call.outcome.iter().flatten();
            self.waiting_bytes -= ENTRY_BYTES + rows.map(|it| size_of_val(&it[..])).sum::<usize>();
            self.calls.remove(&number);
        }
    }
}

impl Deferred {
    pub(super) fn is_posted(&self) -> bool {
        self.number.is_none()
    }

    pub(super) fn is_abandoned(&self) -> bool {
        lock(&self.ledger.state).closed.is_some()
    }

    /// What its wave is told at once.
    pub(super) fn tickets(&self) -> Vec<u64> {
        let first = |number: CallNumber| number.0 * u64::from(MAX_LANES);
        let tickets = |number| (first(number)..).take(self.lanes).collect();
        self.number.map(tickets).unwrap_or_default()
    }

    /// Keeps its results, and replies to those who waited for them. `fail` tells its tree, and
    /// says whether it has one.
    pub(super) fn finish(mut self, outcome: Result<Vec<u64>>, fail: impl FnOnce(&Error) -> bool) {
        // An abandoned call's tree has had its failure, and may be gone.
        if let Err(cause) = &outcome
            && !self.is_abandoned()
            && fail(cause)
        {
            lock(&self.ledger.state).failed = Some(cause.clone());
        }
        self.settle(outcome);
    }

    fn settle(&mut self, outcome: Result<Vec<u64>>) {
        let mut state = lock(&self.ledger.state);
        let Some(call) = self.number.take().and_then(|it| state.calls.get_mut(&it)) else {
            return;
        };
        let bytes = outcome.as_ref().map_or(0, |rows| size_of_val(&rows[..]));
        call.outcome = Some(outcome);
        let collectors = take(&mut call.collectors);
        state.waiting_bytes += bytes;
        drop(state);
        collectors
            .into_iter()
            .for_each(|it| self.ledger.collect(it));
    }
}

impl Drop for Deferred {
    fn drop(&mut self) {
        if self.number.is_some() {
            self.settle(Err(error!(
                System,
                "the handler of a started host call could not run"
            )));
        }
        let mut state = lock(&self.ledger.state);
        state.running -= 1;
        if state.running == 0 {
            self.ledger.idle.notify_all();
        }
    }
}
