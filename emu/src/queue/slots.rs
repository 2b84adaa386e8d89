//! When the slot of each packet goes back to its producers.

use aqlrt_abi::PacketId;

use crate::scheduler::Engine;
use crate::{Config, SlotRelease};

/// A late slot is held for 2^n instructions, with n below this.
const LATENESS_BITS: u32 = 17;
/// How many instructions a round counts for, so that time passes on an idle machine too.
const ROUND: u64 = 16;

pub(super) struct Slots {
    release: SlotRelease,
    rounds: u64,
    /// Complete packets whose slots are still held, and until when.
    late: Vec<(PacketId, u64)>,
}

impl Slots {
    pub(super) fn new(config: &Config) -> Self {
        let usual = match config.checks.are_costly() {
            true => SlotRelease::Seeded,
            false => SlotRelease::AtCompletion,
        };
        Self {
            release: config.slot_release.unwrap_or(usual),
            rounds: 0,
            late: Vec::new(),
        }
    }

    pub(super) fn may_be_early(&self) -> bool {
        self.release != SlotRelease::AtCompletion
    }

    /// Decides whether a packet that starts gives up its slot at once.
    pub(super) fn is_early(&self, engine: &mut Engine) -> bool {
        match self.release {
            SlotRelease::AtCompletion => false,
            SlotRelease::AtLaunch => true,
            SlotRelease::Seeded => engine.random.below(2) == 0,
        }
    }

    /// Decides whether a packet that has kept its slot so far keeps it past its completion.
    pub(super) fn complete(&mut self, id: PacketId, engine: &mut Engine) {
        if self.release == SlotRelease::Seeded && engine.random.below(2) == 0 {
            let due = self.now(engine) + (1 << engine.random.below(LATENESS_BITS));
            self.late.push((id, due));
        }
    }

    /// Lets a round pass. Returns whether any slot was late at its start.
    pub(super) fn age(&mut self, engine: &Engine) -> bool {
        if self.late.is_empty() {
            return false;
        }
        self.rounds += 1;
        let now = self.now(engine);
        self.late.retain(|&(_, due)| due > now);
        true
    }

    pub(super) fn late(&self) -> impl ExactSizeIterator<Item = PacketId> {
        self.late.iter().map(|&(id, _)| id)
    }

    fn now(&self, engine: &Engine) -> u64 {
        engine.traffic.counters.total.instructions + ROUND * self.rounds
    }
}
