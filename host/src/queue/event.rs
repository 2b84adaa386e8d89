//! Points in a queue.

use std::fmt;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use super::Queue;
use crate::Result;
use crate::deadline::Deadline;
use crate::pool::Pooled;
use crate::runtime::Core;
use crate::session::Tree;

/// A point in a [`Queue`], which is reached when all the work before it has ended, well or not.
#[derive(Clone)]
pub struct Event {
    /// The work just before it; `None` if the queue was idle.
    last: Option<Pooled<Tree>>,
    recorded: Instant,
    /// When a host thread first saw that work ended.
    seen: Arc<OnceLock<Instant>>,
    core: Arc<Core>,
}

impl Queue {
    /// The point after all the work that it has been given so far.
    ///
    /// # Errors
    /// No thread can be started to time it.
    pub fn record(&self) -> Result<Event> {
        let session = self.gpu.core.session();
        let lease = self.lease(&session)?;
        self.honour_waits(&session, &lease)?;
        let (recorded, seen) = (Instant::now(), Arc::new(OnceLock::new()));
        let last = session
            .pending(&lease)
            .pop()
            .filter(|tree| !tree.has_ended());
        if let Some(tree) = &last {
            let seen = Arc::clone(&seen);
            let note = move |tree: &Tree| _ = tree.has_ended().then(|| seen.set(Instant::now()));
            session.when_ended(tree, note)?;
        }
        let core = Arc::clone(&self.gpu.core);
        Ok(Event {
            last,
            recorded,
            seen,
            core,
        })
    }

    /// Has its later work wait for `event`, which may be of any queue and GPU. This call does not wait.
    ///
    /// # Errors
    /// The event is of another runtime.
    pub fn wait_for(&self, event: &Event) -> Result<()> {
        self.gpu.core.check_owns(&event.core, "wait for an event")?;
        let session = self.gpu.core.session();
        let lease = self.lease(&session)?;
        (event.last.iter()).try_for_each(|tree| session.await_on(&lease, tree))
    }
}

impl Event {
    /// Whether its queue has reached it.
    pub fn is_reached(&self) -> bool {
        self.last.as_ref().is_none_or(|tree| tree.poll())
    }

    /// Waits for its queue to reach it, and says when that was.
    ///
    /// After a kernel of a [timed queue](crate::Gpu::timed_queue) that takes no launcher, the time is
    /// from the GPU's clock. After another kernel it is when the host noticed, which is later by what
    /// it takes to wake a thread.
    ///
    /// # Errors
    /// The work before it has failed and cannot end, or this is a handler or a callback that it
    /// waits for. Other failures are left for [`Launch::wait`](crate::Launch::wait) and
    /// [`Queue::synchronize`].
    pub fn wait(&self) -> Result<Instant> {
        self.wait_until(Deadline::NEVER)
    }

    /// As [`wait`](Self::wait), for at most `timeout`.
    ///
    /// # Errors
    /// Also [`ErrorKind::Timeout`](crate::ErrorKind::Timeout).
    pub fn wait_timeout(&self, timeout: Duration) -> Result<Instant> {
        self.wait_until(Deadline::after(timeout))
    }

    /// Waits for both, and gives the time from `earlier` to this: zero if this came first.
    ///
    /// # Errors
    /// As for [`wait`](Self::wait).
    pub fn duration_since(&self, earlier: &Self) -> Result<Duration> {
        Ok(self.wait()?.saturating_duration_since(earlier.wait()?))
    }

    fn wait_until(&self, deadline: Deadline) -> Result<Instant> {
        let Some(tree) = &self.last else {
            return Ok(self.recorded);
        };
        tree.wait_for_turn_and_end(deadline)?;
        let seen = || *self.seen.get_or_init(Instant::now);
        Ok(tree.exact_end().unwrap_or_else(seen).max(self.recorded))
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let after = self.last.as_ref().map(|tree| tree.name());
        f.debug_struct("Event")
            .field("after", &after)
            .finish_non_exhaustive()
    }
}
