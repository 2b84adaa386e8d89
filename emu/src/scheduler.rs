//! The one thread that runs every queue, in rounds.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread;
use std::time::{Duration, Instant};

use crate::check::StallWatch;
use crate::exec::CodeCache;
use crate::machine::{Clock, Core, Shared};
use crate::memory::{HostPause, Traffic};
use crate::queue::{FaultHandler, RegisterPool};
use crate::random::Random;
use crate::sampling::Sampler;
use crate::{EventId, Fault, InterruptHandler};

/// How long the scheduler goes on with rounds that change nothing before each nap.
const BURST: Duration = Duration::from_micros(20);
/// How long waves that may be working run before other threads are offered the core.
const WATCHING_BURST: Duration = Duration::from_micros(200);
/// The longest nap while a wave or a packet waits for memory to change.
const LONGEST_NAP: Duration = Duration::from_millis(5);
/// A nap lasts this fraction of the quiet so far, which bounds the delay that it adds.
const NAP_DIVISOR: u32 = 8;

/// What a round found to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Activity {
    /// Nothing happens until a doorbell rings.
    Idle,
    /// Packets wait for memory to change.
    Blocked,
    /// Waves poll memory, and do nothing else.
    Polling,
    /// Waves read a flag and change no memory, but their registers change: they may be counting
    /// their tries, or working.
    Watching,
    Busy,
}

/// What the scheduler lends to each queue in turn.
pub(crate) struct Engine {
    pub(crate) clock: Clock,
    pub(crate) random: Random,
    pub(crate) code: CodeCache,
    pub(crate) registers: RegisterPool,
    pub(crate) traffic: Traffic,
    pub(crate) samplers: Vec<Sampler>,
    /// Delivered after the round, outside the lock.
    pub(crate) interrupts: Vec<EventId>,
}

pub(crate) fn run(machine: &Shared, on_interrupt: Option<InterruptHandler>) {
    let mut engine = Engine {
        clock: machine.clock,
        random: Random::new(machine.config.seed),
        code: CodeCache::new(machine.config.portable, machine.config.checks.are_costly()),
        registers: RegisterPool::default(),
        traffic: Traffic::default(),
        samplers: Vec::new(),
        interrupts: Vec::new(),
    };
    let mut pace = Pace::default();
    let mut stall = StallWatch::new(machine.config.on_stall.clone());
    let mut faults = Vec::new();
    let mut host_pause = HostPause::default();
    loop {
        let mut core = machine.lock();
        if core.stopping {
            return;
        }
        let sleeps_before = engine.traffic.counters.sleeps;
        std::mem::swap(&mut core.samplers, &mut engine.samplers);
        let activity = round(&mut core, &mut engine, &mut faults);
        std::mem::swap(&mut core.samplers, &mut engine.samplers);
        let outlook = core.memory.end_round();
        drop(core);
        let activity = if outlook.is_busy {
            Activity::Busy
        } else {
            activity
        };
        if outlook.is_reordered {
            host_pause.offer();
        }

        // A handler that panics must not take the other queues with it.
        for event in engine.interrupts.drain(..) {
            if let Some(handler) = &on_interrupt {
                let _ = catch_unwind(AssertUnwindSafe(|| handler(event)));
            }
        }
        for (handler, fault) in faults.drain(..) {
            let _ = catch_unwind(AssertUnwindSafe(|| handler(fault)));
        }
        stall.note(activity, machine);
        let napped = match machine.config.sleep_until_woken {
            Some(longest) if engine.traffic.counters.sleeps > sleeps_before => {
                thread::park_timeout(longest);
                true
            }
            _ => pace.rest(activity, machine.config.poll),
        };
        engine.traffic.counters.naps += u64::from(napped);
    }
}

/// Gives every queue, and so every resident wave, one turn.
fn round(
    core: &mut Core,
    engine: &mut Engine,
    faults: &mut Vec<(FaultHandler, Fault)>,
) -> Activity {
    let mut activity = Activity::Idle;
    engine.random.shuffle(&mut core.queues);
    for queue in &mut core.queues {
        match queue.turn(&core.memory, &core.kernel_names, engine) {
            Ok(done) => activity = activity.max(done),
            Err(fault) => {
                faults.extend(queue.on_fault.take().map(|handler| (handler, *fault)));
                activity = Activity::Busy;
            }
        }
    }
    engine.traffic.counters.interrupts += engine.interrupts.len() as u64;
    core.counters = engine.traffic.counters;
    activity
}

/// Decides when to give up the core. It naps rather than yields where it can: on a loaded host a yield costs a
/// whole time slice, while a nap ends as soon as the host calls `wake`.
#[derive(Default)]
struct Pace {
    quiet_since: Option<Instant>,
    burst_since: Option<Instant>,
}

impl Pace {
    /// Returns whether it napped.
    fn rest(&mut self, activity: Activity, poll: Option<Duration>) -> bool {
        if activity == Activity::Busy {
            *self = Self::default();
            return false;
        }
        let now = Instant::now();
        let burst = now - *self.burst_since.get_or_insert(now);
        if activity == Activity::Watching {
            self.quiet_since = None;
            if burst >= WATCHING_BURST {
                self.burst_since = None;
                thread::yield_now();
            }
            return false;
        }
        let quiet = now - *self.quiet_since.get_or_insert(now);
        // Polling waves get a burst after every nap, so that one that counts its tries still ends.
        if quiet < BURST || (activity == Activity::Polling && burst < BURST) {
            std::hint::spin_loop();
            return false;
        }
        self.burst_since = None;
        let waiting = (activity != Activity::Idle).then_some(LONGEST_NAP);
        match waiting.into_iter().chain(poll).min() {
            Some(longest) => thread::park_timeout(longest.min(quiet / NAP_DIVISOR)),
            None => thread::park(),
        }
        true
    }
}
