//! A session's streams, and the queues' holds on them.

use std::collections::VecDeque;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, Weak};

use super::escort::{Escort, Task};
use super::tree::Running;
use super::{Session, Tree};
use crate::backend::{GpuId, Stream, Timing};
use crate::pool::{Pool, Pooled};
use crate::util::lock;
use crate::{Error, Result};

/// Once a GPU has this many busy streams of dropped queues, a new queue takes one of them over.
/// AMD's GPUs run about 24 queues at once, and its driver refuses a process about 128.
const PLENTY_OF_STREAMS: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct StreamId(pub(super) usize);

#[derive(Default)]
pub(super) struct Streams {
    pub(super) all: Vec<Entry>,
    pub(super) launches: u64,
    pub(super) running: Pool<Running>,
}

/// Streams are costly to make, so an idle one goes to the next queue.
pub(super) struct Entry {
    pub(super) stream: Box<dyn Stream>,
    pub(super) gpu: GpuId,
    timing: Timing,
    /// Counts the leases.
    leased: Arc<()>,
    /// Its trees that are not known to have ended, oldest first.
    pub(super) pending: VecDeque<Pooled<Tree>>,
    /// What its next work must follow, because of events.
    pub(super) awaited: Vec<Pooled<Tree>>,
    pub(super) escort: Arc<Escort>,
}

/// The first failure of a queue's work since it was last synchronized.
#[derive(Default)]
pub(crate) struct FirstFailure(Mutex<Option<(Error, Heard)>>);

/// Whether a caller has been given a tree's failure.
pub(super) type Heard = Arc<AtomicBool>;

/// A queue's hold on one stream.
pub(crate) struct Lease {
    session: Weak<Session>,
    pub(super) stream: StreamId,
    pub(super) failure: Arc<FirstFailure>,
    _count: Arc<()>,
}

impl FirstFailure {
    pub(super) fn offer(&self, failure: Error, heard: &Heard) {
        lock(&self.0).get_or_insert_with(|| (failure, Arc::clone(heard)));
    }

    /// The caller must pass it on.
    pub(crate) fn take(&self) -> Result<()> {
        let Some((failure, heard)) = lock(&self.0).take() else {
            return Ok(());
        };
        heard.store(true, Relaxed);
        Err(failure)
    }
}

impl Lease {
    pub(crate) fn is_of(&self, session: &Arc<Session>) -> bool {
        self.session.as_ptr() == Arc::as_ptr(session)
    }
}

impl Streams {
    /// Stops all their kernels.
    pub(super) fn stop(&mut self) {
        self.all.clear();
    }
}

impl Session {
    pub(super) fn live_streams(&self) -> Result<MutexGuard<'_, Streams>> {
        let streams = lock(&self.streams);
        match self.ended.get() {
            Some(cause) => Err(cause.context("another launch has just failed; try again")),
            None => Ok(streams),
        }
    }

    pub(super) fn reap_stream(&self, entry: &mut Entry) {
        while (entry.pending.pop_front_if(|tree| self.try_finish(tree))).is_some() {}
    }

    /// A stream that no other queue holds. Unless the GPU has many already, nothing runs on it.
    pub(crate) fn lease(
        self: &Arc<Self>,
        gpu: GpuId,
        timing: Timing,
        failure: &Arc<FirstFailure>,
    ) -> Result<Lease> {
        let mut streams = self.live_streams()?;
        streams.all.iter_mut().for_each(|it| self.reap_stream(it));
        let unheld = (streams.all.iter().enumerate())
            .filter(|(_, it)| (it.gpu, it.timing) == (gpu, timing))
            .filter(|(_, it)| Arc::strong_count(&it.leased) == 1);
        let crowded = unheld.clone().count() >= PLENTY_OF_STREAMS;
        let spare = unheld
            .filter(|(_, it)| crowded || it.pending.is_empty())
            .min_by_key(|(_, it)| it.pending.back().map(|tree| tree.sequence))
            .map(|(index, _)| index);
        if spare.is_none() {
            streams.all.push(Entry {
                stream: Arc::clone(&self.platform).stream(gpu, timing)?,
                gpu,
                timing,
                leased: Arc::default(),
                pending: VecDeque::new(),
                awaited: Vec::new(),
                escort: Arc::default(),
            });
        }
        let index = spare.unwrap_or(streams.all.len() - 1);
        streams.all[index].awaited.clear();
        Ok(Lease {
            failure: Arc::clone(failure),
            session: Arc::downgrade(self),
            stream: StreamId(index),
            _count: Arc::clone(&streams.all[index].leased),
        })
    }

    /// The stream's trees that are not known to have ended, oldest first.
    pub(crate) fn pending(&self, lease: &Lease) -> Vec<Pooled<Tree>> {
        let streams = lock(&self.streams);
        let entry = streams.all.get(lease.stream.0);
        Vec::from_iter(
            entry
                .into_iter()
                .flat_map(|entry| entry.pending.iter().cloned()),
        )
    }

    /// Has the stream's next work follow `tree`.
    pub(crate) fn await_on(&self, lease: &Lease, tree: &Pooled<Tree>) -> Result<()> {
        let mut streams = self.live_streams()?;
        let awaited = &mut streams.all[lease.stream.0].awaited;
        awaited.push(tree.clone());
        awaited.retain(|tree| !tree.has_ended());
        Ok(())
    }

    /// Whether the stream has been told to wait for something, and has had no work since.
    pub(crate) fn awaits(&self, lease: &Lease) -> bool {
        let streams = lock(&self.streams);
        (streams.all.get(lease.stream.0)).is_some_and(|entry| !entry.awaited.is_empty())
    }

    /// Calls `tell` once `tree` has ended, or seems unable to.
    pub(crate) fn when_ended(
        self: &Arc<Self>,
        tree: &Pooled<Tree>,
        tell: impl FnOnce(&Tree) + Send + 'static,
    ) -> Result<()> {
        let streams = lock(&self.streams);
        let escort = (streams.all.get(tree.stream.0)).map(|entry| Arc::clone(&entry.escort));
        drop(streams);
        match escort.filter(|_| !tree.has_ended()) {
            Some(escort) => escort.add(self, tree, Task::Tell(Box::new(tell))),
            None => {
                tell(tree);
                Ok(())
            }
        }
    }
}
