//! A launch in flight, and how it went.

use std::fmt;
use std::ops::Range;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use crate::Result;
use crate::deadline::Deadline;
use crate::pool::Pooled;
use crate::runtime::Core;
use crate::session::{Tally, Tree};
use crate::util::lock;

/// Work on a queue: a kernel and all that it launches in turn, a batch, a copy or a callback.
///
/// Dropping or leaking it is harmless. A failure that nobody waits for comes back from the next read
/// or write of a buffer that the launch could write, or else is printed to stderr.
///
/// It is also a [`Future`] of what [`wait`](Self::wait) gives, on any executor.
pub struct Launch {
    /// `None` for an empty grid.
    tree: Option<Pooled<Tree>>,
    /// Made by the first poll. It holds whom to wake while a wake-up is to come.
    waker: Option<Arc<Mutex<Option<Waker>>>>,
    _core: Arc<Core>,
}

/// What is known of a launch that succeeded.
#[derive(Clone, Debug, Default)]
pub struct Report {
    pub(crate) span: Option<Range<Instant>>,
    pub(crate) tally: Tally,
}

impl Report {
    /// When the kernel started and ended, by the GPU's clock and without its descendants; `None`
    /// unless it ran on a [timed queue](crate::Gpu::timed_queue). For a batch, that of all its kernels.
    /// Copies, fills and callbacks have one on any queue.
    pub fn span(&self) -> Option<Range<Instant>> {
        self.span.clone()
    }

    /// How many launches from kernels ran. The host's own is not among them.
    pub fn launches(&self) -> u64 {
        self.tally.launches
    }

    /// How many of those found their ring full, and waited in the backlog.
    pub fn spilled(&self) -> u64 {
        self.tally.spilled
    }
}

impl Launch {
    pub(crate) fn new(core: &Arc<Core>, tree: Option<Pooled<Tree>>) -> Self {
        let _core = Arc::clone(core);
        let waker = None;
        Self { tree, waker, _core }
    }

    /// Waits for the kernel and its descendants to end. By then all that they printed is out.
    ///
    /// # Errors
    /// A failure among them: a panic, a failed host call, a refused launch or a fault. After
    /// a failure the other waves get two seconds to end; if they wait for the failed one and never
    /// do, the error comes back all the same, and their buffers stay out of reach. So it does for a
    /// copy, a callback or a batch that is ordered after such a launch.
    pub fn wait(&self) -> Result<Report> {
        self.wait_until(Deadline::NEVER)
    }

    /// As [`wait`](Self::wait), for at most `timeout`.
    ///
    /// # Errors
    /// Also [`ErrorKind::Timeout`](crate::ErrorKind::Timeout), after which the launch goes on.
    pub fn wait_timeout(&self, timeout: Duration) -> Result<Report> {
        self.wait_until(Deadline::after(timeout))
    }

    /// Whether it has ended, so that [`wait`](Self::wait) would return at once.
    pub fn has_ended(&self) -> bool {
        self.tree.as_ref().is_none_or(|tree| tree.poll())
    }

    /// Asks it to stop, and returns at once. Unless it has ended or failed already, `wait` will give
    /// [`ErrorKind::Cancelled`](crate::ErrorKind::Cancelled).
    ///
    /// Its kernels launch no more, and what waits in the backlog or in frames is dropped. A kernel
    /// that is running or already in a ring runs to its end, so a long one should poll
    /// `aqlrt_device::is_cancelled`. Buffers keep whatever was written to them.
    pub fn cancel(&self) {
        self.tree.as_ref().inspect(|tree| tree.cancel());
    }

    /// Keeps its failure off stderr and out of its buffers, should nobody wait for it.
    #[cfg(feature = "capture")]
    pub(crate) fn keep_quiet(&self) {
        let heard = |tree: &Tree| (tree.heard()).store(true, std::sync::atomic::Ordering::Relaxed);
        self.tree.as_deref().map(heard);
    }

    fn wait_until(&self, deadline: Deadline) -> Result<Report> {
        let Some(tree) = &self.tree else {
            return Ok(Report::default());
        };
        tree.wait_until_ended(deadline)?;
        tree.outcome()
    }
}

impl Clone for Launch {
    fn clone(&self) -> Self {
        Self::new(&self._core, self.tree.clone())
    }
}

impl Future for Launch {
    type Output = Result<Report>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let Self { tree, waker, .. } = self.get_mut();
        let Some((tree, session)) = tree.as_ref().map(|tree| (tree, tree.session())) else {
            return Poll::Ready(Ok(Report::default()));
        };
        let Some(session) = session.filter(|_| !tree.poll()) else {
            return Poll::Ready(tree.outcome());
        };
        let latest = Arc::clone(waker.get_or_insert_default());
        let earlier = lock(&latest).replace(context.waker().clone());
        if earlier.is_none() {
            let wake = move |_: &Tree| {
                // Unlocked first, since an executor may poll from within.
                let waker = lock(&latest).take();
                waker.into_iter().for_each(Waker::wake);
            };
            (session.when_ended(tree, wake)).inspect_err(|_| *waker = None)?;
        }
        // If it has just ended, the thread that would say so may be in the next callback by now.
        if tree.poll() {
            return Poll::Ready(tree.outcome());
        }
        tree.give_up_if_stuck(&session)?;
        Poll::Pending
    }
}

impl fmt::Debug for Launch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kernel = self.tree.as_ref().map(|tree| tree.name());
        let mut launch = f.debug_struct("Launch");
        launch.field("kernel", &kernel).finish_non_exhaustive()
    }
}
