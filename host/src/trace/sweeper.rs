//! The thread that keeps a trace up to date, and its last round when the process exits.

use std::sync::{Arc, Condvar, Mutex, OnceLock, PoisonError, Weak};
use std::thread::{self, ThreadId};
use std::time::Duration;

use crate::error::error;
use crate::util::lock;
use crate::{Backend, Result};

const PERIOD: Duration = Duration::from_millis(50);
/// How long an exit waits for the last round: the exiting thread may hold something that it needs.
const EXIT_PATIENCE: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Round {
    Routine,
    Last,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    #[default]
    Running,
    Finishing,
    Finished,
}

#[derive(Default)]
pub(super) struct Sweeper {
    work: OnceLock<Box<dyn Fn(Round) + Send + Sync>>,
    thread: OnceLock<ThreadId>,
    stage: Mutex<Stage>,
    changed: Condvar,
}

static SWEEPERS: Mutex<Vec<Weak<Sweeper>>> = Mutex::new(Vec::new());
/// The process that they are threads of. A fork's child has none of them.
static PROCESS: OnceLock<u32> = OnceLock::new();

extern "C" fn finish_all() {
    if PROCESS.get() == Some(&std::process::id()) {
        let sweepers = std::mem::take(&mut *lock(&SWEEPERS));
        for sweeper in sweepers.iter().filter_map(Weak::upgrade) {
            sweeper.finish_within(EXIT_PATIENCE);
        }
    }
}

/// Exit handlers run newest first, so this one comes before those of the vendor's library.
fn finish_at_exit(backend: Backend) {
    static COVERED: Mutex<Vec<Backend>> = Mutex::new(Vec::new());
    PROCESS.get_or_init(std::process::id);
    let mut covered = lock(&COVERED);
    // SAFETY: the function takes nothing, and may run on any thread.
    if !covered.contains(&backend) && unsafe { libc::atexit(finish_all) } == 0 {
        covered.push(backend);
    }
}

/// Tells those who wait that the thread has ended, even if by a panic.
struct Ending(Arc<Sweeper>);

impl Drop for Ending {
    fn drop(&mut self) {
        self.0.advance(Stage::Finished);
    }
}

impl Sweeper {
    /// `backend` has been loaded.
    pub(super) fn start(backend: Backend) -> Result<Arc<Self>> {
        let sweeper = Arc::<Self>::default();
        let ending = Ending(Arc::clone(&sweeper));
        let builder = thread::Builder::new().name("aqlrt-trace".to_owned());
        let thread = (builder.spawn(move || ending.0.run()))
            .map_err(|cause| error!(System, "cannot start a thread for the trace: {cause}"))?;
        sweeper.thread.get_or_init(|| thread.thread().id());
        finish_at_exit(backend);
        let mut all = lock(&SWEEPERS);
        all.retain(|it| it.strong_count() > 0);
        all.push(Arc::downgrade(&sweeper));
        Ok(sweeper)
    }

    pub(super) fn assign(&self, work: impl Fn(Round) + Send + Sync + 'static) {
        self.work.get_or_init(|| Box::new(work));
    }

    /// Has it do its last round, and waits for that.
    pub(super) fn finish(&self) {
        self.finish_within(Duration::MAX);
    }

    fn finish_within(&self, patience: Duration) {
        self.advance(Stage::Finishing);
        // A round may drop the runtime's last handle, with what a launch kept.
        if self.thread.get() != Some(&thread::current().id()) {
            self.reaches(Stage::Finished, patience);
        }
    }

    fn run(&self) {
        let sweep = |round| self.work.get().map(|work| work(round));
        while !self.reaches(Stage::Finishing, PERIOD) {
            sweep(Round::Routine);
        }
        sweep(Round::Last);
    }

    fn advance(&self, to: Stage) {
        let mut stage = lock(&self.stage);
        *stage = to.max(*stage);
        self.changed.notify_all();
    }

    fn reaches(&self, goal: Stage, within: Duration) -> bool {
        let waited = (self.changed).wait_timeout_while(lock(&self.stage), within, |it| *it < goal);
        *waited.unwrap_or_else(PoisonError::into_inner).0 >= goal
    }
}
