//! The host thread that goes along with a stream: it runs the stream's copies and callbacks, and tells
//! futures and events when work has ended. It exists only while it has something to wait for.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, Weak};
use std::time::Instant;

use super::{Caller, Session, Tree};
use crate::Result;
use crate::backend::{Gate, PerDependency};
use crate::calls::workers::ODD_JOBS;
use crate::deadline::Deadline;
use crate::error::error;
use crate::pool::Pooled;
use crate::util::{lock, panic_text};

/// Work that the host does in a stream's order, for a tree.
pub(crate) type Job = Box<dyn FnOnce(&Tree) -> Result<()> + Send>;

pub(super) enum Task {
    /// Runs the job when these have ended, and then opens the gate.
    Run(Job, PerDependency<Pooled<Tree>>, Arc<dyn Gate>),
    /// Calls this when the tree has ended, or seems unable to.
    Tell(Box<dyn FnOnce(&Tree) + Send>),
}

#[derive(Default)]
pub(super) struct Escort(Mutex<State>);

/// Tasks go by their trees' order, and then their own.
type Key = (u64, u64);

#[derive(Default)]
struct State {
    tasks: BTreeMap<Key, (Pooled<Tree>, Task)>,
    added: u64,
    is_running: bool,
}

impl Escort {
    /// Takes a task for `tree`, which is on this stream.
    pub(super) fn add(
        self: &Arc<Self>,
        session: &Arc<Session>,
        tree: &Pooled<Tree>,
        task: Task,
    ) -> Result<()> {
        let mut state = lock(&self.0);
        if !state.is_running {
            let (escort, session) = (Arc::clone(self), Arc::downgrade(session));
            ODD_JOBS.run(move || escort.serve(&session))?;
            state.is_running = true;
        }
        state.added += 1;
        let key = (tree.sequence, state.added);
        state.tasks.insert(key, (tree.clone(), task));
        Ok(())
    }

    fn serve(&self, session: &Weak<Session>) {
        loop {
            let mut state = lock(&self.0);
            let Some(first) = state.tasks.first_entry() else {
                state.is_running = false;
                return;
            };
            let (tree, task) = first.get();
            let awaited = match task {
                Task::Run(_, after, _) => after.iter().find(|it| !it.has_ended()),
                Task::Tell(_) => Some(tree),
            };
            let (mut key, awaited) = (*first.key(), awaited.filter(|_| !tree.has_ended()).cloned());
            drop(state);
            // A session ends all its trees before it goes. It waits for a slice of time at most,
            // since an earlier task may come meanwhile.
            if let (Some(awaited), Some(session)) = (awaited, session.upgrade()) {
                if session.advance(&awaited, Deadline::NEVER) {
                    continue;
                }
                let Some(stuck) = self.stuck_listener(&session) else {
                    continue;
                };
                key = stuck;
            }
            let due = lock(&self.0).tasks.remove(&key);
            // Wakers, and the drops of what callbacks hold, are the user's code too.
            let _ = catch_unwind(AssertUnwindSafe(|| match due {
                Some((tree, Task::Tell(tell))) => tell(&tree),
                Some((tree, Task::Run(job, _, gate))) => run(&tree, job, &*gate, session),
                None => {}
            }));
        }
    }

    /// A task that waits to tell of a tree which seems unable to end.
    fn stuck_listener(&self, session: &Session) -> Option<Key> {
        if !(session.trees.iter()).any(|tree| tree.is_failing(session)) {
            return None;
        }
        let state = lock(&self.0);
        let listeners = (state.tasks.iter()).filter(|(_, (_, task))| matches!(task, Task::Tell(_)));
        let listeners = Vec::from_iter(listeners.map(|(key, (tree, _))| (*key, tree.clone())));
        drop(state);
        let mut listeners = listeners.into_iter();
        listeners.find_map(|(key, tree)| tree.is_stuck(session).then_some(key))
    }
}

fn run(tree: &Tree, job: Job, gate: &dyn Gate, session: &Weak<Session>) {
    // The session is not held meanwhile: a callback may block for ever.
    let caller = session.upgrade().map(|it| Caller::new(&it.trees, tree.id));
    let Some(caller) = caller.filter(|_| !tree.has_ended()) else {
        return;
    };
    if !tree.has_failed() {
        let start = Instant::now();
        let outcome = caller.serve(|| catch_unwind(AssertUnwindSafe(|| job(tree))));
        tree.ran(start..Instant::now());
        let panicked =
            |panic: Box<_>| Err(error!(HostCall, "it panicked: {}", panic_text(&*panic)));
        if let Err(cause) = outcome.unwrap_or_else(panicked) {
            tree.fail_for(&cause);
        }
    }
    gate.open();
    if let Some(session) = session.upgrade() {
        session.try_finish(tree);
    }
}
