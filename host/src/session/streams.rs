//! A session's streams, and starting a tree on one.

use std::collections::VecDeque;
use std::sync::{Arc, MutexGuard, Weak};

use aqlrt_abi::wire::{Duties, Sizes};

use super::tree::Running;
use super::{Root, Session, Tree};
use crate::Result;
use crate::backend::{GpuId, MAX_DEPENDENCIES, PerDependency, Steward, Stream, Submission, Timing};
use crate::error::error;
use crate::pool::{Pool, Pooled};
use crate::util::{Deadline, lock};

/// Once a GPU has this many busy streams of dropped queues, a new queue takes one of them over.
/// AMD's GPUs run about 24 queues at once, and its driver refuses a process about 128.
const PLENTY_OF_STREAMS: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct StreamId(usize);

#[derive(Default)]
pub(super) struct Streams {
    all: Vec<Entry>,
    launches: u64,
    running: Pool<Running>,
}

/// Streams are costly to make, so an idle one goes to the next queue.
struct Entry {
    stream: Box<dyn Stream>,
    gpu: GpuId,
    timing: Timing,
    /// Counts the leases.
    leased: Arc<()>,
    /// Its trees that are not known to have ended, oldest first.
    pending: VecDeque<Pooled<Tree>>,
}

/// A queue's hold on one stream.
pub(crate) struct Lease {
    session: Weak<Session>,
    stream: StreamId,
    _count: Arc<()>,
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
    fn live_streams(&self) -> Result<MutexGuard<'_, Streams>> {
        let streams = lock(&self.streams);
        match self.ended.get() {
            Some(cause) => Err(cause.context("another launch has just failed; try again")),
            None => Ok(streams),
        }
    }

    fn reap_stream(&self, entry: &mut Entry) {
        while (entry.pending.pop_front_if(|tree| self.try_finish(tree))).is_some() {}
    }

    /// A stream that no other queue holds. Unless the GPU has many already, nothing runs on it.
    pub(crate) fn lease(self: &Arc<Self>, gpu: GpuId, timing: Timing) -> Result<Lease> {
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
            });
        }
        let index = spare.unwrap_or(streams.all.len() - 1);
        Ok(Lease {
            session: Arc::downgrade(self),
            stream: StreamId(index),
            _count: Arc::clone(&streams.all[index].leased),
        })
    }

    /// Starts a tree after those that it conflicts with. `lease` and `root` are of this session.
    pub(crate) fn launch(
        self: &Arc<Self>,
        lease: &Lease,
        sizes: Sizes,
        root: &mut Root,
    ) -> Result<Pooled<Tree>> {
        loop {
            let mut streams = self.live_streams()?;
            let entry = &streams.all[lease.stream.0];
            let after = dependencies(lease.stream, entry, root);
            if after.len() > MAX_DEPENDENCIES {
                drop(streams);
                self.wait_briefly(&after[0])?;
            } else if self.trees.is_full() {
                drop(streams);
                self.wait_for_room()?;
            } else {
                return self.submit(&mut streams, lease.stream, sizes, root, &after);
            }
        }
    }

    fn wait_briefly(&self, tree: &Tree) -> Result<()> {
        self.refuse_deadlock(tree)?;
        self.advance(tree, Deadline::NEVER);
        Ok(())
    }

    fn wait_for_room(&self) -> Result<()> {
        self.reap();
        let held = self.held_by_this_thread();
        let free_then_oldest = |tree: &Tree| (held.contains(&tree.sequence), tree.sequence);
        let next = self.trees.iter().min_by_key(|tree| free_then_oldest(tree));
        match next.filter(|_| self.trees.is_full()) {
            Some(tree) => self.wait_briefly(&tree),
            None => Ok(()),
        }
    }

    /// What must follow the root's kernel, if that has duties.
    fn steward_for(&self, root: &Root) -> Result<Option<Steward>> {
        let duties = root.kernel.needs.duties();
        if duties == Duties::NONE || !root.has_launchers {
            return Ok(None);
        }
        Ok(Some(Steward {
            kernel: root.kernel.steward()?,
            frames: self.frames(root.kernel.gpu)?.others.address(),
            duties,
        }))
    }

    fn submit(
        self: &Arc<Self>,
        streams: &mut Streams,
        stream: StreamId,
        sizes: Sizes,
        root: &mut Root,
        after: &[Pooled<Tree>],
    ) -> Result<Pooled<Tree>> {
        let steward = self.steward_for(root)?;
        streams.launches += 1;
        // It is entered first, since its kernel may call the host at once.
        let make = |id| Tree::new(self, id, streams.launches, stream, root, after);
        let tree = self.trees.insert(make);
        let tree = tree.ok_or_else(|| error!(Exhausted, "too many launches are in flight"))?;
        root.watched
            .iter()
            .for_each(|watchers| watchers.add(&self.trees, tree.id));

        let after: PerDependency<_> = after.iter().filter_map(|tree| tree.completion()).collect();
        let submission = Submission {
            kernel: &root.kernel.info,
            sizes,
            args: &root.args,
            tree: tree.id,
            secret: self.secret,
            after: &after,
            steward,
        };
        let entry = &mut streams.all[stream.0];
        // SAFETY: the arguments were lowered for this kernel on this GPU, the session keeps its
        // module, the tree keeps the rest until it ends, and the table bounds the trees in flight.
        let completion = unsafe { entry.stream.launch(&submission) };
        let completion = completion.inspect_err(|_| self.finish(&tree, None))?;

        for (memory, access) in root.buffers.drain(..) {
            memory.add_user(&tree, access);
            root.kept.push(memory);
        }
        tree.start(streams.running.share(Running {
            completion,
            _after: after,
            _kept: std::mem::take(&mut root.kept),
        }));
        if root.may_call_host()
            && let Some(calls) = self.resident(entry.gpu).calls_if_started()
        {
            calls.expect_calls();
        }
        // Last, so that the GPU does not wait for it.
        self.reap_stream(entry);
        entry.pending.push_back(tree.clone());
        Ok(tree)
    }
}

/// The trees that a launch of `root` must be told to wait for: the latest on each stream.
fn dependencies(stream: StreamId, entry: &Entry, root: &Root) -> PerDependency<Pooled<Tree>> {
    // The stream itself orders roots, but knows nothing of their descendants.
    let previous = entry
        .pending
        .back()
        .filter(|tree| tree.has_launchers && !tree.has_ended());
    let mut after: PerDependency<_> = previous.into_iter().cloned().collect();
    for (memory, access) in &root.buffers {
        memory.conflicts(*access, |tree, _| {
            if tree.stream == stream || tree.has_ended() {
                return;
            }
            match after.iter_mut().find(|known| known.stream == tree.stream) {
                Some(known) if known.sequence < tree.sequence => *known = tree.clone(),
                Some(_) => {}
                None => after.push(tree.clone()),
            }
        });
    }
    after
}
