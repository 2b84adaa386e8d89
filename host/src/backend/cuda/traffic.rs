//! Keeps the driver from ever waiting for one of our kernels.
//!
//! Freeing memory, loading or unloading code, growing the stack, making a stream and launching into
//! a full queue all wait for running kernels, and meanwhile block other threads' allocations and
//! copies. If the kernel waits for a handler that needs one of those, nothing moves again.
//!
//! So every launch in the process passes through here. Such calls are made only while the GPUs are
//! *quiet*, with none of our launches in the driver, and under the lock that a launch needs. All
//! waiting is done outside both the driver and that lock.

use std::collections::VecDeque;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard};
use std::thread;
use std::time::{Duration, Instant};

use super::device::Device;
use super::flight::{Flight, Herald, Stage};
use super::litter::Litter;
use super::owned::{Allocation, Module, Side, Stream};
use crate::Result;
use crate::backend::{Completion, GpuId, PerDependency};
use crate::deadline::Deadline;
use crate::error::bail;
use crate::util::lock;

/// The most launches of one stream that the driver has. Its own queue holds about a thousand.
const WINDOW: usize = 32;
/// The most streams in which a launch waits for another. Each such wait blocks one of the driver's
/// eight channels to the GPU, and with all blocked no kernel starts.
const MAX_CHAINED: usize = 4;
/// Streams are made ahead of need: this many are free after each load.
const SPARE_LANES: usize = 128;
/// The longest wait for quiet.
const QUIET_LIMIT: Duration = Duration::from_secs(30);
/// A thread that waits for quiet holds new launches back for this long, so that a steady flow of
/// them cannot starve it. Then it lets them through, since a running kernel may depend on one.
const TURN: Duration = Duration::from_millis(50);
/// How often the tender looks, with launches held and with only litter left.
const FEED_EVERY: Duration = Duration::from_micros(100);
const SWEEP_EVERY: Duration = Duration::from_millis(20);

static TRAFFIC: LazyLock<Mutex<Traffic>> = LazyLock::new(Mutex::default);
/// The flights that stand for the host's work. A load may hold the other lock for long.
static GATES: Mutex<Vec<Arc<Flight>>> = Mutex::new(Vec::new());

#[derive(Default)]
struct Traffic {
    /// By [`LaneId`].
    lanes: Vec<Lane>,
    /// The lanes that have launches.
    busy: Vec<LaneId>,
    /// No launch is submitted before this.
    hold_until: Option<Instant>,
    litter: Litter,
    /// Whether the thread that submits held launches and clears litter is running.
    tended: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct LaneId(usize);

/// A stream and its launches, oldest first.
struct Lane {
    stream: Stream,
    gpu: GpuId,
    leased: bool,
    /// One of its submitted launches, or its flag, may be waiting for a kernel.
    chained: bool,
    submitted: VecDeque<Arc<Flight>>,
    /// Each with the launches that it must follow.
    held: VecDeque<(Arc<Flight>, PerDependency<Arc<Flight>>)>,
}

impl Lane {
    fn is_free_on(&self, gpu: GpuId) -> bool {
        self.gpu == gpu && !self.leased && self.is_idle()
    }

    fn is_idle(&self) -> bool {
        self.submitted.is_empty() && self.held.is_empty()
    }

    fn forget_ended(&mut self, stage: fn(&Flight) -> Stage) {
        let over = |it: &mut Arc<Flight>| stage(it) != Stage::Submitted;
        while self.submitted.pop_front_if(over).is_some() {}
        self.chained &= !self.submitted.is_empty();
    }

    /// `alone` says that the driver has no launch of any lane.
    fn feed(&mut self, may_chain: bool, alone: bool) {
        while self.submitted.len() < WINDOW
            && let Some((_, after)) = self.held.front_mut()
        {
            after.retain(|it| it.poll() != Stage::Ended);
            let waits = !after.is_empty() || !self.submitted.is_empty();
            let started = |it: &Arc<Flight>| matches!(it.poll(), Stage::Submitted | Stage::Ended);
            let ready = !waits || (may_chain || self.chained) && after.iter().all(started);
            let Some((flight, after)) = self.held.pop_front_if(|_| ready) else {
                return;
            };
            // A flag waits for its kernel, and may block a channel as a launch would.
            let flagged = alone && !waits;
            let herald = if flagged { Herald::Flag } else { Herald::Event };
            self.chained |= waits || flagged;
            self.submitted.back().inspect(|it| it.record_end());
            flight.submit(&self.stream, &after, herald);
            self.submitted.push_back(flight);
        }
    }
}

impl Traffic {
    fn busy_lanes(&self) -> impl Iterator<Item = &Lane> {
        self.busy.iter().map(|id| &self.lanes[id.0])
    }

    fn forget_ended(&mut self, stage: fn(&Flight) -> Stage) {
        self.busy.retain(|id| {
            self.lanes[id.0].forget_ended(stage);
            !self.lanes[id.0].is_idle()
        });
    }

    fn has_none_submitted(&self) -> bool {
        self.busy_lanes().all(|lane| lane.submitted.is_empty())
    }

    fn is_quiet(&mut self) -> bool {
        self.forget_ended(Flight::poll);
        self.has_none_submitted()
    }

    fn may_submit(&self) -> bool {
        self.hold_until.is_none_or(|end| end <= Instant::now())
    }

    fn advance(&mut self) {
        if self.is_quiet() {
            self.litter.clear();
        }
        (0..self.busy.len()).for_each(|at| self.feed(self.busy[at]));
    }

    fn feed(&mut self, id: LaneId) {
        if self.may_submit() {
            let chained = self.busy_lanes().filter(|lane| lane.chained).count();
            let alone = self.has_none_submitted();
            self.lanes[id.0].feed(chained < MAX_CHAINED, alone);
        }
    }

    /// How soon there may be something to do that no caller would do.
    fn next_chore(&self) -> Option<Duration> {
        let holds = self.busy_lanes().any(|lane| !lane.held.is_empty());
        (holds.then_some(FEED_EVERY)).or((!self.litter.is_empty()).then_some(SWEEP_EVERY))
    }

    /// If no thread can start, the next wait or release does the chores.
    fn tend(&mut self) {
        if !self.tended && self.next_chore().is_some() {
            let tender = thread::Builder::new().name("aqlrt-cuda".into());
            self.tended = tender.spawn(do_chores).is_ok();
        }
    }

    fn lease(&mut self, gpu: GpuId) -> Option<LaneId> {
        let index = self.lanes.iter().position(|lane| lane.is_free_on(gpu))?;
        self.lanes[index].leased = true;
        Some(LaneId(index))
    }

    fn add_lanes(&mut self, device: &Device) -> Result<()> {
        let free = (self.lanes.iter()).filter(|lane| lane.is_free_on(device.context.gpu));
        for _ in free.count()..SPARE_LANES {
            self.lanes.push(Lane {
                stream: Stream::new(device.context)?,
                gpu: device.context.gpu,
                leased: false,
                chained: false,
                submitted: VecDeque::new(),
                held: VecDeque::new(),
            });
        }
        Ok(())
    }
}

fn do_chores() {
    let mut backoff = Backoff::start();
    loop {
        let mut traffic = lock(&TRAFFIC);
        let held = |it: &Traffic| it.busy_lanes().map(|lane| lane.held.len()).sum::<usize>();
        let before = held(&traffic);
        traffic.advance();
        if held(&traffic) != before {
            backoff = Backoff::start();
        }
        let Some(soonest) = traffic.next_chore() else {
            traffic.tended = false;
            return;
        };
        drop(traffic);
        thread::sleep(soonest.max(backoff.nap()));
    }
}

/// Polls hard at first, then sleeps for a small part of the time that it has waited.
pub(super) struct Backoff(Instant);

impl Backoff {
    const SPIN: Duration = Duration::from_micros(500);
    const LONGEST_NAP: Duration = Duration::from_millis(5);

    pub(super) fn start() -> Self {
        Self(Instant::now())
    }

    fn nap(&self) -> Duration {
        (self.0.elapsed() / 32).min(Self::LONGEST_NAP)
    }

    /// For how much longer it polls hard.
    pub(super) fn spin_left(&self) -> Duration {
        Self::SPIN.saturating_sub(self.0.elapsed())
    }

    pub(super) fn pause(&self, deadline: Deadline) {
        match self.0.elapsed() < Self::SPIN {
            true => std::hint::spin_loop(),
            false => thread::sleep(self.nap().min(deadline.left())),
        }
    }
}

/// Waits for quiet, which lasts as long as the guard. `purpose` completes "the driver can".
fn quiet(purpose: &str) -> Result<MutexGuard<'static, Traffic>> {
    let (deadline, backoff) = (Deadline::after(QUIET_LIMIT), Backoff::start());
    loop {
        let mut traffic = lock(&TRAFFIC);
        if traffic.is_quiet() {
            traffic.hold_until = None;
            return Ok(traffic);
        }
        if deadline.has_passed() {
            bail!(
                Timeout,
                "NVIDIA's driver can {purpose} only while no kernel runs, and kernels have kept \
                 running for {} s; do this before you launch a long kernel or one that waits for it",
                QUIET_LIMIT.as_secs()
            );
        }
        let now = Instant::now();
        if traffic.hold_until.is_none_or(|end| end + TURN <= now) {
            traffic.hold_until = Some(now + TURN);
        }
        drop(traffic);
        backoff.pause(deadline);
    }
}

/// Runs `load` once the GPUs are quiet, and takes the chance to make streams for its kernels.
pub(super) fn load_when_quiet<T>(device: &Device, load: impl FnOnce() -> Result<T>) -> Result<T> {
    let mut traffic = quiet("load a kernel crate")?;
    traffic.add_lanes(device)?;
    load()
}

/// Runs `work` if the GPUs are quiet now.
pub(super) fn if_quiet(work: impl FnOnce() -> Result<()>) -> Result<()> {
    let mut traffic = lock(&TRAFFIC);
    if traffic.is_quiet() { work() } else { Ok(()) }
}

/// Submits what can be submitted, and frees what can be freed.
pub(super) fn advance() {
    lock(&TRAFFIC).advance();
}

/// The same, unless another thread is here: a load may keep it for longer than a wait may last.
pub(super) fn try_advance() {
    if let Ok(mut traffic) = TRAFFIC.try_lock() {
        traffic.advance();
    }
}

/// Makes the first streams of each GPU, unless a runtime already has.
pub(super) fn prepare(devices: &[Device]) -> Result<()> {
    let mut traffic = lock(&TRAFFIC);
    match traffic.lanes.is_empty() {
        true => devices.iter().try_for_each(|it| traffic.add_lanes(it)),
        false => Ok(()),
    }
}

/// An idle stream, until [`release`].
pub(super) fn lease(device: &Device) -> Result<LaneId> {
    loop {
        if let Some(lane) = lock(&TRAFFIC).lease(device.context.gpu) {
            return Ok(lane);
        }
        quiet("make more queues")?.add_lanes(device)?;
    }
}

/// Withdraws the lane's held launches. Those that the driver has run on, and until they end no
/// memory that is dropped is used again.
pub(super) fn release(id: LaneId) {
    let mut traffic = lock(&TRAFFIC);
    let lane = &mut traffic.lanes[id.0];
    lane.leased = false;
    lane.held
        .drain(..)
        .for_each(|(flight, _)| flight.withdraw());
}

/// Runs `flight` behind the lane's earlier launches and those with the handles `after`.
pub(super) fn launch(id: LaneId, flight: Arc<Flight>, after: impl Iterator<Item = u64>) {
    let mut traffic = lock(&TRAFFIC);
    traffic.forget_ended(Flight::last_seen);
    // One that is in no lane and is no gate has ended.
    let find = |handle| {
        let mut all = (traffic.busy_lanes()).flat_map(|lane| {
            lane.submitted
                .iter()
                .chain(lane.held.iter().map(|it| &it.0))
        });
        let is_it = |it: &&Arc<Flight>| it.handle() == handle;
        (all.find(is_it).cloned()).or_else(|| lock(&GATES).iter().find(is_it).cloned())
    };
    let after = after.filter_map(find).collect();
    if !traffic.busy.contains(&id) {
        traffic.busy.push(id);
    }
    let lane = &mut traffic.lanes[id.0];
    lane.held.push_back((flight, after));
    lane.forget_ended(Flight::poll);
    traffic.feed(id);
    traffic.tend();
}

/// Lets launches name `gate` among those that they follow.
pub(super) fn add_gate(gate: &Arc<Flight>) {
    lock(&GATES).push(Arc::clone(gate));
}

pub(super) fn remove_gate(gate: &Arc<Flight>) {
    lock(&GATES).retain(|it| !Arc::ptr_eq(it, gate));
}

/// Memory of this kind and size that was dropped and could not be freed yet.
pub(super) fn reuse(side: Side, bytes: usize) -> Option<Allocation> {
    lock(&TRAFFIC).litter.reuse(side, bytes)
}

fn discard(add: impl FnOnce(&mut Traffic)) {
    let mut traffic = lock(&TRAFFIC);
    let quiet = traffic.is_quiet();
    add(&mut traffic);
    if quiet {
        traffic.litter.clear();
    }
    traffic.tend();
}

/// Frees `memory` once the GPUs are quiet.
pub(super) fn discard_memory(memory: Allocation) {
    discard(|traffic| {
        // If a kernel whose stream was dropped still runs, this may be its memory.
        let abandoned = traffic.busy_lanes().any(|lane| !lane.leased);
        match abandoned {
            true => traffic.litter.quarantine(memory),
            false => traffic.litter.add_spare(memory),
        }
    });
}

/// Unloads `module` once the GPUs are quiet.
pub(super) fn discard_module(module: Module) {
    discard(|traffic| traffic.litter.add_module(module));
}
