//! The checks on a workgroup as a whole.

use super::dispatch::Workgroup;
use super::launch::Launch;
use super::processor::Failure;
use super::report;
use super::waits::{Scene, Survey};
use crate::check::{Arrival, Barriers, Races, WaveCheck};
use crate::exec::Trip;
use crate::memory::Memory;
use crate::{Cause, Checks};

/// The length of `s_barrier`.
pub(super) const BARRIER_BYTES: u64 = 4;

impl Workgroup {
    /// Turns the costly checks on for waves that have just started, and are still in order.
    #[cold]
    pub(super) fn start_checks(&mut self, checks: Checks, launch: &Launch) {
        for resident in &mut self.waves {
            resident.check = Some(WaveCheck::new(resident.place));
        }
        let lanes = self.waves.iter().map(|it| it.wave.exec());
        self.barriers = Some(Barriers::new(checks, lanes));
        let can_race = launch.lds_bytes > 0 && self.waves.len() > 1;
        self.lds.races = can_race.then(|| Races::new(checks, launch.is_in_cu_mode));
    }

    /// Every wave has just had a turn, in which it only waited.
    #[cold]
    pub(super) fn check_deadlock(
        &mut self,
        launch: &Launch,
        scene: Scene<'_>,
    ) -> Result<(), Box<Failure>> {
        let is_shut_in = self.waves.iter().all(|it| it.is_shut_in());
        self.waits_for_clock &= is_shut_in;
        if !is_shut_in || self.waits_for_clock {
            return Ok(());
        }
        let survey = Survey::of(std::slice::from_ref(self), scene);
        let Some((resident, pc, lane)) = survey.first().filter(|_| survey.is_timeless) else {
            self.waits_for_clock = !survey.is_timeless;
            return Ok(());
        };
        let waves = survey.sentences().join("; ").into();
        let trip = Trip::at(pc, lane, Cause::Deadlock { waves });
        Err(report::failure(
            *trip,
            resident,
            self.id,
            launch,
            scene.memory,
        ))
    }

    /// Every wave that is left has reached a barrier.
    #[cold]
    pub(super) fn check_barrier(
        &mut self,
        launch: &Launch,
        memory: &Memory,
    ) -> Result<(), Box<Failure>> {
        if let Some(races) = &mut self.lds.races {
            races.pass_barrier();
            let checks = self.waves.iter_mut().filter_map(|it| it.check.as_mut());
            checks.for_each(|it| it.marks.pass_barrier());
        }
        let Some(barriers) = &mut self.barriers else {
            return Ok(());
        };
        let mut arrivals = Vec::from_iter(self.waves.iter().map(|it| Arrival {
            place: it.place,
            pc: it.wave.pc - BARRIER_BYTES,
            lanes: it.wave.exec(),
        }));
        barriers.open(&mut arrivals).map_err(|(place, trip)| {
            let resident = self.waves.iter().find(|it| it.place == place);
            let resident = resident.expect("only a wave that arrived is blamed");
            report::failure(*trip, resident, self.id, launch, memory)
        })
    }
}
