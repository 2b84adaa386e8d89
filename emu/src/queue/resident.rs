//! A wave between its turns, and whether it is working or waiting.

use super::launch::GroupStart;
use super::waits::Scene;
use crate::check::WaveCheck;
use crate::exec::{self, Context, Findings, Lds, Polling, Probe, Scratch, Stop, Target, Trip};
use crate::memory::{ArgumentLoads, Bus, Memory, Trace, Viewer};
use crate::scheduler::{Activity, Engine};
use crate::wave::{Row, Wave, WaveSize};

/// A turn lasts 2^n instructions, with n below this, rounded up to the end of a block.
const TURN_BITS: u32 = 13;
/// Long enough for most short kernels to end.
const LONG_FIRST_TURN: u32 = 1 << 9;
/// The turn of a wave that slept: long enough to poll and sleep again.
const POLLING_TURN: u32 = 1 << 11;
/// A wave that sleeps this often without a look at memory or the clock is not waiting but delaying,
/// which no nap should stretch.
const LONGEST_BACKOFF: u32 = 64;
/// A wave is tested for spinning after this many turns that changed no memory, and again each time
/// that the count doubles.
const FIRST_SPIN_TEST: u32 = 16;
/// The most blocks in a loop that is seen to be a spin.
const LONGEST_SPIN: u32 = 64;
/// How many waves of each size are kept for reuse.
const SPARE_WAVES: usize = 256;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum State {
    #[default]
    Running,
    /// Its last turn ended in `s_sleep`.
    Sleeping,
    /// It goes round a loop that only a change in memory can end.
    Spinning,
    AtBarrier,
    Ended,
}

/// What a wave has done since it last changed memory.
#[derive(Default)]
struct Quiet {
    turns: u32,
    turns_since_read: u32,
    watched: bool,
}

pub(super) struct Resident {
    pub(super) wave: Wave,
    /// Its place in the workgroup.
    pub(super) place: u32,
    pub(super) state: State,
    pub(super) arguments: ArgumentLoads,
    pub(super) check: Option<Box<WaveCheck>>,
    /// Its part in the memory model, if that is on.
    pub(super) viewer: Option<Box<Viewer>>,
    quiet: Quiet,
    polling: Polling,
    /// One for each bank.
    scratch: [Scratch; 2],
}

/// What the waves of a workgroup share.
pub(super) struct Surroundings<'a> {
    pub(super) target: Target,
    pub(super) host_atomics: bool,
    pub(super) memory: &'a Memory,
    pub(super) lds: &'a mut Lds,
    pub(super) engine: &'a mut Engine,
}

impl Resident {
    /// Makes it the wave at `place` in a workgroup that is starting.
    #[inline(always)]
    pub(super) fn start(&mut self, group: &GroupStart<'_>, place: u32) {
        (self.place, self.state, self.quiet) = (place, State::Running, Quiet::default());
        self.arguments = group.launch.arguments;
        self.polling.forget();
        for scratch in &mut self.scratch {
            scratch.reset(group.launch.scratch_bytes);
        }
        group.set_registers(&mut self.wave, place);
    }

    #[inline(always)]
    pub(super) fn turn(&mut self, around: &mut Surroundings<'_>) -> Result<Activity, Box<Trip>> {
        around.engine.traffic.trace = Trace::default();
        let test_is_due = self.quiet.turns >= FIRST_SPIN_TEST && self.quiet.turns.is_power_of_two();
        self.state = match self.state {
            State::AtBarrier | State::Ended => return Ok(Activity::Idle),
            // It may be waiting for LDS, or for nothing.
            State::Sleeping if test_is_due && self.quiet.turns_since_read >= FIRST_SPIN_TEST => {
                self.run_lap(around)?
            }
            State::Sleeping => self.run(POLLING_TURN, around)?,
            State::Running if !test_is_due => {
                self.run(1 << around.engine.random.below(TURN_BITS), around)?
            }
            State::Running | State::Spinning => self.run_lap(around)?,
        };
        Ok(self.judge(around.engine.traffic.trace))
    }

    /// The first turn of a wave that is given time to end in it.
    #[inline(always)]
    pub(super) fn long_first_turn(
        &mut self,
        around: &mut Surroundings<'_>,
    ) -> Result<(), Box<Trip>> {
        around.engine.traffic.trace = Trace::default();
        self.state = self.run(LONG_FIRST_TURN, around)?;
        self.judge(around.engine.traffic.trace);
        Ok(())
    }

    /// What the turn that left `trace` amounts to.
    #[inline(always)]
    fn judge(&mut self, trace: Trace) -> Activity {
        if trace.changed {
            self.quiet = Quiet::default();
            return Activity::Busy;
        }
        let quiet = &mut self.quiet;
        quiet.turns = quiet.turns.wrapping_add(1);
        quiet.turns_since_read = match trace.read {
            true => 0,
            false => quiet.turns_since_read.saturating_add(1),
        };
        quiet.watched |= trace.watched;
        match self.state {
            State::Spinning => Activity::Polling,
            State::Sleeping if quiet.turns_since_read < LONGEST_BACKOFF => Activity::Polling,
            State::Running if quiet.watched && quiet.turns_since_read < LONGEST_BACKOFF => {
                Activity::Watching
            }
            _ => Activity::Busy,
        }
    }

    #[inline(always)]
    fn run(&mut self, budget: u32, around: &mut Surroundings<'_>) -> Result<State, Box<Trip>> {
        let engine = &mut *around.engine;
        engine.traffic.arguments = self.arguments;
        let mut context = Context {
            bus: Bus {
                memory: around.memory,
                gpu: around.target.gpu,
                host_atomics: around.host_atomics,
                traffic: &mut engine.traffic,
                viewer: self.viewer.as_deref_mut(),
            },
            lds: around.lds,
            scratch: &mut self.scratch,
            polling: &mut self.polling,
            check: self.check.as_deref_mut(),
            clock: engine.clock,
            interrupts: &mut engine.interrupts,
        };
        let (wave, target, code) = (&mut self.wave, around.target, &mut engine.code);
        let stop = match engine.samplers.iter_mut().find(|it| it.gpu == target.gpu) {
            None => exec::run(wave, target, code, &mut context, budget),
            Some(sampler) => exec::run_sampled(wave, target, code, &mut context, budget, sampler),
        };
        self.arguments = engine.traffic.arguments;
        if let Some(viewer) = &mut self.viewer {
            exec::end_modelled_turn(viewer, &stop, engine.traffic.trace, around.memory)?;
        }
        Ok(match stop? {
            Stop::Preempted => State::Running,
            Stop::Sleep => State::Sleeping,
            Stop::Barrier => State::AtBarrier,
            Stop::End => State::Ended,
        })
    }

    /// Runs until the wave is back where it was. If it is also as it was, it spins.
    #[cold]
    fn run_lap(&mut self, around: &mut Surroundings<'_>) -> Result<State, Box<Trip>> {
        let (start, target) = (self.wave.pc, around.target);
        let scalars = |wave: &Wave| (wave.sgpr, wave.scc, wave.mode);
        let scalars_before = scalars(&self.wave);
        let rows_before: Vec<_> = self.rows(target).copied().collect();
        for _ in 0..LONGEST_SPIN {
            let state = self.run(1, around)?;
            let trace = around.engine.traffic.trace;
            let goes_on = state == State::Running || state == State::Sleeping && !trace.read;
            if !goes_on || trace.changed {
                return Ok(state);
            }
            if self.wave.pc == start {
                let spins =
                    scalars(&self.wave) == scalars_before && self.rows(target).eq(&rows_before);
                return Ok(if spins { State::Spinning } else { state });
            }
        }
        Ok(State::Running)
    }

    /// Whether only another wave of its workgroup can make it go on.
    pub(super) fn is_shut_in(&self) -> bool {
        self.state == State::AtBarrier
            || self.state == State::Spinning && self.quiet.turns_since_read > 0
    }

    pub(super) fn probe(&self, lds: &Lds, scene: Scene<'_>) -> Findings {
        let probe = Probe {
            wave: self.wave.clone(),
            scratch: self.scratch.clone(),
            lds: lds.copy(),
            target: scene.target,
            memory: scene.memory,
            clock: scene.clock,
        };
        probe.run(self.quiet.turns >= FIRST_SPIN_TEST)
    }

    /// Its vector registers and its scratch.
    fn rows(&self, target: Target) -> impl Iterator<Item = &Row> {
        let registers = (self.wave.banks.iter()).map(move |bank| &bank[..target.vgprs as usize]);
        registers
            .chain(self.scratch.iter().map(Scratch::rows))
            .flatten()
    }
}

/// Waves' storage, kept between workgroups because it is large.
#[derive(Default)]
pub(crate) struct RegisterPool {
    #[allow(clippy::vec_box, reason = "waves move between lists, and are shuffled")]
    spare: [Vec<Box<Resident>>; 2],
}

impl RegisterPool {
    /// A wave that is yet to be [started](Resident::start).
    pub(super) fn take(&mut self, size: WaveSize) -> Box<Resident> {
        let spare = &mut self.spare[usize::from(size == WaveSize::Wave64)];
        spare.pop().unwrap_or_else(|| {
            Box::new(Resident {
                wave: Wave::new(size),
                place: 0,
                state: State::default(),
                arguments: ArgumentLoads::default(),
                check: None,
                viewer: None,
                quiet: Quiet::default(),
                polling: Polling::default(),
                scratch: Default::default(),
            })
        })
    }

    pub(super) fn give(&mut self, mut resident: Box<Resident>) {
        let spare = &mut self.spare[resident.wave.banks.len() - 1];
        if spare.len() < SPARE_WAVES {
            resident.scratch.iter_mut().for_each(Scratch::trim);
            spare.push(resident);
        }
    }
}
