//! Tells which part of a wave's effort is [polling](crate::Counters::polling).

use crate::Effort;
use crate::memory::Traffic;

/// A wave's last look at memory, and what it has done since.
#[derive(Default)]
pub(crate) struct Polling {
    /// The last look, unless the wave has since slept or changed memory.
    latest: Option<Look>,
    /// The last look before a sleep, unless the wave has since changed memory.
    before_sleep: Option<Look>,
    /// The wave's own effort is the machine's total less this during its turn, and this between.
    offset: Effort,
    /// The turn has changed memory, though its trace no longer says so.
    changed: bool,
}

#[derive(Clone, Copy)]
struct Look {
    pc: u64,
    /// The wave's own effort so far.
    effort: Effort,
}

impl Polling {
    /// Makes it that of a new wave. The offset may stay: only differences count.
    #[inline]
    pub(crate) fn forget(&mut self) {
        (self.latest, self.before_sleep, self.changed) = (None, None, false);
    }

    #[inline]
    pub(super) fn start_turn(&mut self, traffic: &Traffic) {
        self.switch_offset(traffic);
    }

    /// The instruction before `pc` has looked at memory.
    pub(super) fn look(&mut self, pc: u64, traffic: &mut Traffic) {
        self.note_changes(traffic);
        let effort = traffic.counters.total - self.offset;
        if let Some(earlier) = self.before_sleep.take_if(|look| look.pc == pc) {
            traffic.counters.polling += effort - earlier.effort;
        }
        self.latest = Some(Look { pc, effort });
    }

    #[inline]
    pub(super) fn end_turn(&mut self, sleeps: bool, traffic: &mut Traffic) {
        self.note_changes(traffic);
        traffic.trace.changed = std::mem::take(&mut self.changed);
        traffic.counters.sleeps += u64::from(sleeps);
        if sleeps && self.latest.is_some() {
            self.before_sleep = self.latest.take();
        }
        self.switch_offset(traffic);
    }

    /// Only the effort between looks matters, so a wave that has no look keeps no count.
    #[inline]
    fn switch_offset(&mut self, traffic: &Traffic) {
        if self.latest.is_some() || self.before_sleep.is_some() {
            self.offset = traffic.counters.total - self.offset;
        }
    }

    #[inline]
    fn note_changes(&mut self, traffic: &mut Traffic) {
        if std::mem::take(&mut traffic.trace.changed) {
            (self.latest, self.before_sleep, self.changed) = (None, None, true);
        }
    }
}
