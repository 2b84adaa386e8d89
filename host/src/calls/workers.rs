//! The threads that run handlers which may block.
//!
//! A job never waits for another: while any is queued, some thread is on its way to the queue, and
//! is started if need be, up to a limit. Each that takes a job sees to the next, so whoever submits
//! them seldom makes a system call. Nobody joins the threads, since a handler may block for ever.

use std::collections::VecDeque;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Condvar, LazyLock, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use crate::Result;
use crate::deadline::Deadline;
use crate::error::error;
use crate::util::lock;

const RETIRE_AFTER: Duration = Duration::from_secs(2);
/// How long a thread polls for a job before it sleeps: a few times what waking it would cost.
const POLL_FOR: Duration = Duration::from_micros(50);
/// The most that poll. With fewer, a steady stream of short jobs often finds none.
const POLLERS: usize = 3;

/// Runs what belongs to no queue: copies and callbacks.
pub(crate) static ODD_JOBS: LazyLock<Arc<Pool>> = LazyLock::new(|| Pool::new(512));

type Job = Box<dyn FnOnce() + Send>;

pub(crate) struct Pool {
    state: Mutex<State>,
    /// A hint for polling threads, which keeps them off the lock.
    has_jobs: AtomicBool,
    summoned: Condvar,
    max_threads: usize,
}

#[derive(Default)]
struct State {
    jobs: VecDeque<Job>,
    threads: usize,
    /// Those that will look at the queue before they run a job or sleep.
    coming: usize,
    /// Those that sleep, and have not been summoned.
    asleep: usize,
    /// Wake-ups that no sleeper has taken yet.
    summonses: usize,
}

impl Pool {
    pub(crate) fn new(max_threads: usize) -> Arc<Self> {
        Arc::new(Self {
            state: Mutex::default(),
            has_jobs: AtomicBool::new(false),
            summoned: Condvar::new(),
            max_threads,
        })
    }

    /// How many jobs have not started.
    pub(crate) fn backlog(&self) -> usize {
        lock(&self.state).jobs.len()
    }

    /// Runs `job`, which must not panic, on a worker.
    pub(crate) fn run(self: &Arc<Self>, job: impl FnOnce() + Send + 'static) -> Result<()> {
        let job = Box::new(job);
        let mut state = lock(&self.state);
        if let Err(cause) = self.see_that_one_comes(&mut state)
            && state.threads == 0
        {
            return Err(error!(System, "cannot start a worker thread: {cause}"));
        }
        state.jobs.push_back(job);
        self.has_jobs.store(true, Relaxed);
        Ok(())
    }

    fn see_that_one_comes(self: &Arc<Self>, state: &mut State) -> std::io::Result<()> {
        if state.coming > 0 {
            return Ok(());
        }
        if state.asleep > 0 {
            (state.asleep, state.summonses) = (state.asleep - 1, state.summonses + 1);
            self.summoned.notify_one();
        } else if state.threads < self.max_threads {
            let (worker, pool) = (thread::Builder::new(), Arc::clone(self));
            (worker.name("aqlrt-worker".into())).spawn(move || pool.serve())?;
            state.threads += 1;
        } else {
            return Ok(());
        }
        state.coming = 1;
        Ok(())
    }

    fn serve(self: Arc<Self>) {
        let mut state = lock(&self.state);
        while let Some(job) = self.next_job(state) {
            job();
            state = lock(&self.state);
            state.coming += 1;
        }
    }

    /// Waits for a job, as one of those that are coming; `None` once this thread has retired.
    fn next_job<'a>(self: &'a Arc<Self>, mut state: MutexGuard<'a, State>) -> Option<Job> {
        let mut polls_until = None;
        loop {
            if let Some(job) = state.jobs.pop_front() {
                state.coming -= 1;
                self.has_jobs.store(!state.jobs.is_empty(), Relaxed);
                if !state.jobs.is_empty() {
                    // If no thread can be had, this one comes back for them.
                    let _ = self.see_that_one_comes(&mut state);
                }
                return Some(job);
            }
            let deadline = *polls_until.get_or_insert_with(|| Deadline::after(POLL_FOR));
            if state.coming <= POLLERS && !deadline.has_passed() {
                drop(state);
                while !self.has_jobs.load(Relaxed) && !deadline.has_passed() {
                    thread::yield_now();
                }
                state = lock(&self.state);
                continue;
            }
            (state.coming, state.asleep) = (state.coming - 1, state.asleep + 1);
            let woken =
                (self.summoned).wait_timeout_while(state, RETIRE_AFTER, |it| it.summonses == 0);
            state = woken.unwrap_or_else(PoisonError::into_inner).0;
            if state.summonses == 0 {
                (state.asleep, state.threads) = (state.asleep - 1, state.threads - 1);
                return None;
            }
            (state.summonses, polls_until) = (state.summonses - 1, None);
        }
    }
}
