//! A host launch and all its descendants.

use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::time::{Duration, Instant};

use aqlrt_abi::wire::TreeId;

use super::root::Kept;
use super::streams::{FirstFailure, Heard, Lease, StreamId};
use super::{Claims, PerArg, Session, Tally, Trees, What};
use crate::backend::{Completion, GpuId, GpuSet, PerDependency};
use crate::calls::Ledger;
use crate::deadline::Deadline;
use crate::error::error;
use crate::pool::Pooled;
use crate::util::{lock, warn};
use crate::{Error, ErrorKind, Report, Result};

pub(crate) struct Tree {
    pub(super) id: TreeId,
    /// Its place among the session's launches.
    pub(super) sequence: u64,
    pub(super) stream: StreamId,
    /// The sequence numbers of the trees that it was told to wait for.
    pub(super) after: PerDependency<u64>,
    pub(super) gpus: GpuSet,
    pub(super) has_launchers: bool,
    pub(crate) what: What,
    /// That of its queue.
    pub(crate) gpu: GpuId,
    /// Its queue's.
    first_failure: Arc<FirstFailure>,
    /// Held while the host touches its memory for it.
    busy: Mutex<()>,
    session: Weak<Session>,
    /// For service threads, which must never be left as the session's last owner.
    table: Weak<Trees>,
    /// `None` before it is submitted, and once it has ended.
    running: Mutex<Option<Pooled<Running>>>,
    ended: AtomicBool,
    pub(super) failure: OnceLock<Error>,
    /// Who made the call that failed, which the host learns only from the GPU's record.
    caller: OnceLock<String>,
    /// When a wait first saw that it had failed and not ended.
    pub(super) failing_since: OnceLock<Instant>,
    /// Made only for a failure.
    heard: OnceLock<Heard>,
    span: OnceLock<Range<Instant>>,
    tally: OnceLock<Tally>,
    /// Made when a host call first needs it.
    pub(super) ledger: OnceLock<Arc<Ledger>>,
}

/// What a tree holds while kernels may use it.
pub(super) struct Running {
    pub(super) completion: Arc<dyn Completion>,
    /// A barrier packet may still be reading their signals.
    pub(super) _after: PerDependency<Arc<dyn Completion>>,
    pub(super) _kept: PerArg<Kept>,
}

impl Tree {
    pub(super) fn new(
        session: &Arc<Session>,
        id: TreeId,
        sequence: u64,
        lease: &Lease,
        claims: &Claims,
        after: &[Pooled<Self>],
    ) -> Self {
        Self {
            id,
            sequence,
            stream: lease.stream,
            after: after.iter().map(|tree| tree.sequence).collect(),
            gpus: claims.gpus,
            has_launchers: claims.has_launchers,
            what: claims.what.clone(),
            gpu: claims.gpu,
            first_failure: Arc::clone(&lease.failure),
            busy: Mutex::default(),
            session: Arc::downgrade(session),
            table: Arc::downgrade(&session.trees),
            running: Mutex::default(),
            ended: AtomicBool::new(false),
            failure: OnceLock::new(),
            caller: OnceLock::new(),
            failing_since: OnceLock::new(),
            heard: OnceLock::new(),
            span: OnceLock::new(),
            tally: OnceLock::new(),
            ledger: OnceLock::new(),
        }
    }

    /// The name of its root kernel, or a word for its work.
    pub(crate) fn name(&self) -> &str {
        self.what.name()
    }

    /// Whether it was given before `other`, which is in flight.
    pub(crate) fn precedes(&self, other: &Self) -> bool {
        !self.session.ptr_eq(&other.session) || self.sequence < other.sequence
    }

    /// Runs `touch`, which uses its buffers and returns soon. It cannot end meanwhile, as it else
    /// could through a fault; if it has, this is its failure.
    pub(crate) fn while_running(&self, touch: impl FnOnce() -> Result<()>) -> Result<()> {
        let _busy = lock(&self.busy);
        match self.failure.get().filter(|_| self.has_ended()) {
            Some(failure) => Err(failure.clone()),
            None => touch(),
        }
    }

    /// Says when the host did its work.
    pub(super) fn ran(&self, span: Range<Instant>) {
        let _ = self.span.set(span);
    }

    /// When it ended, if it has and a clock told.
    pub(crate) fn exact_end(&self) -> Option<Instant> {
        self.span
            .get()
            .filter(|_| !self.has_launchers)
            .map(|span| span.end)
    }

    /// Whether it has ended, looking afresh.
    pub(crate) fn poll(&self) -> bool {
        (self.session.upgrade()).is_none_or(|it| it.advance(self, Deadline::after(Duration::ZERO)))
    }

    pub(crate) fn session(&self) -> Option<Arc<Session>> {
        self.session.upgrade()
    }

    pub(super) fn has_failed(&self) -> bool {
        self.failure.get().is_some()
    }

    pub(super) fn start(&self, running: Pooled<Running>) {
        *lock(&self.running) = Some(running);
    }

    pub(super) fn completion(&self) -> Option<Arc<dyn Completion>> {
        let running = lock(&self.running);
        running.as_ref().map(|it| Arc::clone(&it.completion))
    }

    /// Whether it is known that none of its kernels runs any more.
    pub(crate) fn has_ended(&self) -> bool {
        self.ended.load(Acquire)
    }

    /// Only the first failure counts, and this says whether it is that. Its kernels launch no more.
    pub(super) fn fail(&self, failure: Error) -> bool {
        let is_first = self.failure.set(failure).is_ok();
        if let Some(table) = self.table.upgrade() {
            table.stop(self.id);
        }
        is_first
    }

    /// Stops it, unless it has ended or failed.
    pub(crate) fn cancel(&self) {
        let Some(session) = self.session.upgrade().filter(|it| !it.try_finish(self)) else {
            return;
        };
        let _running = lock(&self.running);
        // A kernel that recorded a failure has stopped the tree itself.
        if !self.has_ended()
            && session.recorded_failure(self).is_none()
            && self.fail(error!(Cancelled, "{} was cancelled", self.what))
        {
            self.heard().store(true, Relaxed);
        }
    }

    /// Fails it for a `cause` that does not name it.
    pub(super) fn fail_for(&self, cause: &Error) {
        self.fail(cause.context(format!("{} on {} failed", self.what, self.gpu)));
    }

    pub(crate) fn heard(&self) -> &Heard {
        self.heard.get_or_init(Heard::default)
    }

    pub(crate) fn failed_unheard(&self) -> bool {
        self.failure.get().is_some() && !self.heard().load(Relaxed)
    }

    fn full_failure(&self) -> Option<Error> {
        let failure = self.failure.get()?;
        Some((self.caller.get()).map_or_else(|| failure.clone(), |caller| failure.context(caller)))
    }

    /// How it has gone so far, which the caller must pass on.
    pub(crate) fn outcome(&self) -> Result<Report> {
        if let Some(failure) = self.full_failure() {
            self.heard().store(true, Relaxed);
            return Err(failure);
        }
        let span = self.span.get().cloned();
        let tally = self.tally.get().copied().unwrap_or_default();
        Ok(Report { span, tally })
    }
}

impl Drop for Tree {
    fn drop(&mut self) {
        if let Some(failure) = self.failure.get()
            && self.failed_unheard()
            && failure.kind() != ErrorKind::Shutdown
        {
            warn(format_args!("nobody waited for this: {failure}"));
        }
    }
}

impl Session {
    /// Waits for `tree` for one slice of time at most, and says whether it has ended.
    pub(super) fn advance(&self, tree: &Tree, deadline: Deadline) -> bool {
        self.finish_within(tree, deadline.slice()) || self.end_if_faulted()
    }

    /// Finishes `tree` if all its kernels and handlers have ended, and says whether it has ended.
    pub(super) fn try_finish(&self, tree: &Tree) -> bool {
        self.finish_within(tree, Duration::ZERO)
    }

    /// The same, with `timeout` for the two together.
    fn finish_within(&self, tree: &Tree, timeout: Duration) -> bool {
        let start = (!timeout.is_zero()).then(Instant::now);
        let left = || start.map_or(timeout, |it| timeout.saturating_sub(it.elapsed()));
        if !tree.has_ended()
            && let Some(completion) = tree.completion().filter(|it| it.wait(timeout))
            && (tree.ledger.get()).is_none_or(|it| it.settles_within(left()))
        {
            self.finish(tree, completion.span());
        }
        tree.has_ended()
    }

    /// Settles how `tree` went, and lets go of all it held. None of its kernels may be running.
    pub(super) fn finish(&self, tree: &Tree, span: Option<Range<Instant>>) {
        let busy = tree.what.is_on_host().then(|| lock(&tree.busy));
        let mut running = lock(&tree.running);
        if tree.has_ended() {
            return;
        }
        if let Some(failure) = self.recorded_failure(tree) {
            tree.fail(failure);
            self.failed_caller(tree)
                .map(|caller| tree.caller.set(caller));
            self.clear_failures(tree);
        }
        span.map(|span| tree.span.set(span));
        if let Some(states) = self.trees.states.get() {
            if tree.has_launchers {
                let _ = tree.tally.set(states.take_tally(tree.id));
            }
            if tree.failure.get().is_some() {
                states.clear_stop(tree.id);
            }
        }
        if let Some(failure) = tree
            .full_failure()
            .filter(|it| it.kind() != ErrorKind::Cancelled)
        {
            tree.first_failure.offer(failure, tree.heard());
        }
        if let Some(trace) = &self.services.trace {
            let span = tree.span.get().cloned();
            let timed = running.as_ref().filter(|_| span.is_some());
            let members = timed.map_or_else(Vec::new, |it| it.completion.member_spans());
            (trace.recorder).ended(tree.id, span, members, tree.full_failure());
        }
        self.trees.remove(tree.id);
        tree.ledger.get().inspect(|ledger| ledger.recall_loans());
        tree.ended.store(true, Release);
        let held = running.take();
        drop((running, busy, held));
        if let Some(failure) = tree.failure.get() {
            tracing::debug!(target: "aqlrt", work = tree.name(), %failure, "failed");
        }
    }
}

/// The trees that were given a soft queue, which fail with it.
#[derive(Default)]
pub(crate) struct Watchers(Mutex<Vec<(Weak<Trees>, TreeId)>>);

fn in_flight((table, id): &(Weak<Trees>, TreeId)) -> Option<Pooled<Tree>> {
    table.upgrade()?.get(*id)
}

impl Watchers {
    pub(super) fn add(&self, table: &Arc<Trees>, tree: TreeId) {
        let mut trees = lock(&self.0);
        trees.retain(|it| in_flight(it).is_some());
        trees.push((Arc::downgrade(table), tree));
    }

    /// Fails those that have not ended.
    pub(crate) fn fail(&self, cause: &Error) {
        let trees: Vec<_> = lock(&self.0).iter().filter_map(in_flight).collect();
        for tree in trees {
            let running = lock(&tree.running);
            let complete = |it: &Pooled<Running>| it.completion.wait(Duration::ZERO);
            if !tree.has_ended() && !running.as_ref().is_some_and(complete) {
                tree.fail_for(cause);
            }
        }
    }
}
