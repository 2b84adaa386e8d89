//! Starting work on a stream, after all that it must follow.

use std::sync::Arc;

use aqlrt_abi::wire::{Duties, MAX_TREES, Sizes, TreeId};

use super::escort::{Job, Task};
use super::streams::{Entry, Lease, StreamId, Streams};
use super::tree::Running;
use super::{Claims, Root, Session, Tree};
use crate::Result;
use crate::backend::{
    Completion, MAX_BATCHED, MAX_DEPENDENCIES, PerDependency, Steward, Submission,
};
use crate::deadline::Deadline;
use crate::error::{bail, error};
use crate::pool::Pooled;

/// One launch of a batch.
pub(crate) struct Member {
    pub(crate) root: Root,
    pub(crate) sizes: Sizes,
    /// Whether it must see what earlier members wrote, or may overwrite what they read.
    pub(crate) waits: bool,
}

/// Work that has its tree, and has yet to go to its stream.
struct Start<'a> {
    entry: &'a mut Entry,
    tree: &'a Pooled<Tree>,
    after: &'a [Pooled<Tree>],
    signals: &'a [Arc<dyn Completion>],
}

impl Session {
    /// Starts a tree. `lease` and `root` are of this session, here and below.
    pub(crate) fn launch(
        self: &Arc<Self>,
        lease: &Lease,
        sizes: Sizes,
        root: &mut Root,
    ) -> Result<Pooled<Tree>> {
        let steward = self.steward_for(root)?;
        let Root {
            kernel,
            args,
            claims,
        } = root;
        self.submit(lease, claims, |start| {
            let submission = Submission {
                has_launchers: start.tree.has_launchers,
                steward,
                ..self.submission(&kernel.info, sizes, args, start.tree.id, start.signals)
            };
            // SAFETY: the arguments were lowered for this kernel on this GPU, the session keeps its
            // module, the tree keeps the rest until it ends, and the table bounds the trees in flight.
            unsafe { start.entry.stream.launch(&submission) }
        })
    }

    /// Starts one tree for all `members`, whose claims are merged in `claims`. None has launchers.
    pub(crate) fn launch_batch(
        self: &Arc<Self>,
        lease: &Lease,
        members: &[Member],
        claims: &mut Claims,
    ) -> Result<Pooled<Tree>> {
        self.submit(lease, claims, |start| {
            if let Some(trace) = &self.services.trace {
                trace.recorder.batched(start.tree.id, members);
            }
            let members = Vec::from_iter(members.iter().map(|Member { root, sizes, waits }| {
                let (kernel, tree) = (&root.kernel.info, start.tree.id);
                (
                    self.submission(kernel, *sizes, &root.args, tree, start.signals),
                    *waits,
                )
            }));
            // SAFETY: as above, and `submit` bounds the batched launches in flight.
            unsafe { start.entry.stream.launch_batch(&members) }
        })
    }

    /// Has the host run `job` in the stream's order.
    pub(crate) fn run_on_host(
        self: &Arc<Self>,
        lease: &Lease,
        claims: &mut Claims,
        job: Job,
    ) -> Result<Pooled<Tree>> {
        self.submit(lease, claims, |start| {
            let gate = start.entry.stream.gate()?;
            let task = Task::Run(job, start.after.into(), Arc::clone(&gate));
            start.entry.escort.add(self, start.tree, task)?;
            Ok(gate)
        })
    }

    fn submission<'a>(
        &self,
        kernel: &'a crate::code::KernelInfo,
        sizes: Sizes,
        args: &'a [u8],
        tree: TreeId,
        after: &'a [Arc<dyn Completion>],
    ) -> Submission<'a> {
        let (secret, has_launchers, steward) = (self.secret, false, None);
        Submission {
            kernel,
            sizes,
            args,
            tree,
            secret,
            after,
            has_launchers,
            steward,
        }
    }

    /// What must follow the root's kernel, if that has duties.
    fn steward_for(&self, root: &Root) -> Result<Option<Steward>> {
        let duties = root.kernel.needs.duties();
        if duties == Duties::NONE || !root.claims.has_launchers {
            return Ok(None);
        }
        Ok(Some(Steward {
            kernel: root.kernel.steward()?,
            frames: self.frames(root.kernel.gpu)?.others.address(),
            duties,
        }))
    }

    /// Waits until the work fits, and then has `start` give it to the stream.
    fn submit(
        self: &Arc<Self>,
        lease: &Lease,
        claims: &mut Claims,
        start: impl FnOnce(Start<'_>) -> Result<Arc<dyn Completion>>,
    ) -> Result<Pooled<Tree>> {
        let (gpu, queue) = (claims.gpu.0, lease.stream.0);
        tracing::trace!(target: "aqlrt", work = claims.what.name(), gpu, queue, "queueing");
        // `Batch::launch` has checked each launch of a batch, whose own reservations are still held.
        if claims.what.batched() == 0 {
            (claims.uses.iter()).try_for_each(|used| used.refuse_overtaking(None))?;
        }
        let mut crowded = None;
        loop {
            let mut streams = self.live_streams()?;
            let entry = &mut streams.all[lease.stream.0];
            let after = dependencies(lease.stream, entry, claims);
            let blocker = match after.len() > MAX_DEPENDENCIES {
                true => Some(after[0].clone()),
                false => crowding_batch(entry, claims),
            };
            if let Some(tree) = blocker {
                drop(streams);
                self.wait_briefly(&tree)?;
            } else if self.trees.is_full() {
                drop(streams);
                crowded.get_or_insert_with(|| self.note_crowded());
                self.wait_for_room()?;
            } else {
                drop(crowded);
                return self.enter(&mut streams, lease, claims, &after, start);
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
        let held = self.held_by_the_crowded();
        let free_then_oldest = |tree: &Tree| (held.contains(&tree.sequence), tree.sequence);
        let next = self.trees.iter().min_by_key(|tree| free_then_oldest(tree));
        let Some(tree) = next.filter(|_| self.trees.is_full()) else {
            return Ok(());
        };
        if held.contains(&tree.sequence) && self.caller().is_some() {
            bail!(
                Deadlock,
                "a handler or a callback cannot queue more work: all {MAX_TREES} launches in flight \
                 wait for it, or for others that want to do the same; queue less work behind them"
            );
        }
        self.advance(&tree, Deadline::NEVER);
        Ok(())
    }

    fn enter(
        self: &Arc<Self>,
        streams: &mut Streams,
        lease: &Lease,
        claims: &mut Claims,
        after: &[Pooled<Tree>],
        start: impl FnOnce(Start<'_>) -> Result<Arc<dyn Completion>>,
    ) -> Result<Pooled<Tree>> {
        streams.launches += 1;
        // It is entered first, since its kernel may call the host at once.
        let make = |id| Tree::new(self, id, streams.launches, lease, claims, after);
        let tree = self.trees.insert(make);
        let tree = tree.ok_or_else(|| error!(Exhausted, "too many launches are in flight"))?;
        (claims.watched.iter()).for_each(|watchers| watchers.add(&self.trees, tree.id));
        if let Some(trace) = &self.services.trace {
            trace.recorder.given(tree.id, lease.stream.0, claims);
        }

        let signals: PerDependency<_> = after.iter().filter_map(|tree| tree.completion()).collect();
        let entry = &mut streams.all[lease.stream.0];
        let completion = start(Start {
            entry,
            tree: &tree,
            after,
            signals: &signals,
        });
        let completion = completion.inspect_err(|_| self.finish(&tree, None))?;

        entry.awaited.clear();
        for used in claims.uses.drain(..) {
            claims.kept.push(used.enter(&tree));
        }
        tree.start(streams.running.share(Running {
            completion,
            _after: signals,
            _kept: std::mem::take(&mut claims.kept),
        }));
        if claims.may_call_host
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

/// An earlier batch that must end before the stream has room for this work.
fn crowding_batch(entry: &Entry, claims: &Claims) -> Option<Pooled<Tree>> {
    if claims.what.batched() == 0 {
        return None;
    }
    let mut batches = (entry.pending.iter()).filter(|it| it.what.batched() > 0 && !it.has_ended());
    let launches: usize = batches.clone().map(|tree| tree.what.batched()).sum();
    (batches
        .next()
        .filter(|_| launches + claims.what.batched() > MAX_BATCHED))
    .cloned()
}

/// The trees that new work must be told to wait for: the latest on each stream.
fn dependencies(stream: StreamId, entry: &Entry, claims: &Claims) -> PerDependency<Pooled<Tree>> {
    // The stream itself orders trees of kernels, but knows nothing of the host's work.
    let is_unseen = |it: &Tree| it.what.is_on_host() || claims.what.is_on_host();
    let previous = (entry.pending.back()).filter(|tree| is_unseen(tree) && !tree.has_ended());
    let mut after: PerDependency<_> = previous.into_iter().cloned().collect();
    let mut follow = |tree: &Pooled<Tree>| {
        if tree.stream == stream || tree.has_ended() {
            return;
        }
        match after.iter_mut().find(|known| known.stream == tree.stream) {
            Some(known) if known.sequence < tree.sequence => *known = tree.clone(),
            Some(_) => {}
            None => after.push(tree.clone()),
        }
    };
    entry.awaited.iter().for_each(&mut follow);
    (claims.uses.iter()).for_each(|used| used.conflicts(|tree, _| follow(tree)));
    after
}
