//! Whether the work-items of a workgroup meet at the same barriers.
//!
//! The hardware only counts waves, and those that have ended drop out. So returning early is
//! allowed, and what shows a missed barrier is a work-item that turns up at another.

use crate::exec::Trip;
use crate::{Cause, Checks};

/// A wave at a barrier.
#[derive(Clone, Copy)]
pub(crate) struct Arrival {
    pub(crate) place: u32,
    /// The address of its `s_barrier`.
    pub(crate) pc: u64,
    pub(crate) lanes: u64,
}

#[derive(Clone, Copy)]
struct Attendance {
    /// The lanes that have been at every barrier.
    lanes: u64,
    /// The barrier from which lanes were last absent.
    absent_from: Option<u64>,
}

pub(crate) struct Barriers {
    checks: Checks,
    /// By each wave's place.
    waves: Vec<Attendance>,
}

impl Barriers {
    /// For waves that start with these lanes.
    pub(crate) fn new(checks: Checks, lanes: impl Iterator<Item = u64>) -> Self {
        let attendance = |lanes| Attendance {
            lanes,
            absent_from: None,
        };
        let waves = lanes.map(attendance).collect();
        Self { checks, waves }
    }

    /// Every wave that has not ended has arrived. A fault comes with the place of its wave.
    pub(crate) fn open(&mut self, arrivals: &mut [Arrival]) -> Result<(), (u32, Box<Trip>)> {
        arrivals.sort_unstable_by_key(|it| it.place);
        let Some(&first) = arrivals.first() else {
            return Ok(());
        };
        let fault = |at: Arrival, lanes: u64, cause: Cause| {
            let lane = (lanes != 0).then(|| lanes.trailing_zeros());
            Err((at.place, Trip::at(at.pc, lane, cause)))
        };
        let is_strict = self.checks == Checks::Strict;
        for &arrival in &*arrivals {
            if arrival.pc != first.pc {
                let (wave, barrier) = (first.place, first.pc);
                return fault(arrival, 0, Cause::DifferentBarriers { wave, barrier });
            }
            let record = &mut self.waves[arrival.place as usize];
            let (returning, absent) =
                (arrival.lanes & !record.lanes, record.lanes & !arrival.lanes);
            if let Some(barrier) = record.absent_from.filter(|_| returning != 0) {
                return fault(arrival, returning, Cause::SkippedBarrier { barrier });
            }
            if absent != 0 && is_strict {
                let wave = arrival.place;
                return fault(arrival, absent, Cause::AbsentFromBarrier { wave });
            }
            if absent != 0 {
                (record.lanes, record.absent_from) = (arrival.lanes, Some(arrival.pc));
            }
        }
        let has_ended = |&place: &u32| arrivals.iter().all(|it| it.place != place);
        match (0..self.waves.len() as u32).find(has_ended) {
            Some(wave) if is_strict => fault(first, 0, Cause::AbsentFromBarrier { wave }),
            _ => Ok(()),
        }
    }
}
