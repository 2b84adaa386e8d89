//! What waits on what, and noticing that nothing else has happened for a long time.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::Machine;
use crate::machine::{Core, Shared};
use crate::scheduler::Activity;

/// A report with more packets than this only counts the rest.
const MOST_PACKETS: usize = 16;

/// Where every unfinished packet and wave is, and what it waits for. It displays as lines of text.
#[derive(Clone, Debug)]
pub struct Waits {
    packets: Vec<String>,
    left_out: usize,
    seed: u64,
}

impl Waits {
    fn of(core: &Core, machine: &Shared) -> Self {
        let mut queues = Vec::from_iter(&core.queues);
        queues.sort_by_key(|queue| queue.id);
        let (memory, names) = (&core.memory, &core.kernel_names);
        let packets = queues
            .iter()
            .flat_map(|it| it.waits(memory, names, machine.clock));
        let mut packets = Vec::from_iter(packets);
        let left_out = packets.drain(packets.len().min(MOST_PACKETS)..).count();
        Self {
            packets: packets.into_iter().map(|describe| describe()).collect(),
            left_out,
            seed: machine.config.seed,
        }
    }

    /// Whether every queue is idle, or has faulted.
    pub fn is_empty(&self) -> bool {
        self.packets.is_empty()
    }
}

impl fmt::Display for Waits {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let seed = self.seed;
        if self.is_empty() {
            return write!(f, "the emulated GPUs have no work (seed {seed})");
        }
        write!(f, "on the emulated GPUs (seed {seed}):")?;
        for line in self.packets.iter().flat_map(|packet| packet.lines()) {
            write!(f, "\n  {line}")?;
        }
        match self.left_out {
            0 => Ok(()),
            count => write!(f, "\n  and {count} more packets"),
        }
    }
}

impl Machine {
    /// What its packets and waves wait for now. No wave is moved on by the asking.
    pub fn waits(&self) -> Waits {
        Waits::of(&self.shared.lock(), &self.shared)
    }
}

/// Whom to tell, once, if the machine has work but does nothing but wait. That is no fault: the host
/// may yet end the wait.
#[derive(Clone)]
pub struct StallAlarm {
    /// How long it may wait.
    pub after: Duration,
    /// Gets the report. It runs on the scheduler's thread, where it must not wait for a GPU.
    pub handler: Arc<dyn Fn(&str) + Send + Sync>,
}

pub(crate) struct StallWatch {
    /// Until it has gone off.
    alarm: Option<StallAlarm>,
    since: Option<Instant>,
}

impl StallWatch {
    pub(crate) fn new(alarm: Option<StallAlarm>) -> Self {
        Self { alarm, since: None }
    }

    /// Call it after each round, without the machine's lock.
    #[inline]
    pub(crate) fn note(&mut self, activity: Activity, machine: &Shared) {
        match activity {
            Activity::Idle | Activity::Busy => self.since = None,
            _ => self.note_waiting(machine),
        }
    }

    fn note_waiting(&mut self, machine: &Shared) {
        let since = &mut self.since;
        let is_due =
            |it: &mut StallAlarm| since.get_or_insert_with(Instant::now).elapsed() >= it.after;
        if let Some(StallAlarm { after, handler }) = self.alarm.take_if(is_due) {
            let tell = || {
                let waits = Waits::of(&machine.lock(), machine);
                handler(&format!(
                    "nothing has happened for {after:?}, which may be a deadlock; {waits}"
                ));
            };
            // A panic here must not take the queues with it.
            let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(tell));
        }
    }
}
