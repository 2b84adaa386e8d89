//! A running kernel: its resident workgroups, and their waves' turns.

use std::sync::Arc;

use super::launch::{GroupStart, Launch};
use super::processor::Failure;
use super::report;
use super::resident::{Resident, State, Surroundings};
use super::waits::{Scene, Survey};
use crate::check::Barriers;
use crate::exec::Lds;
use crate::machine::Clock;
use crate::memory::{Group, Kernel, Memory, Viewer};
use crate::scheduler::{Activity, Engine};
use crate::{Checks, Config};

/// A dispatch waits for fewer rounds than this, so that later packets can overtake it.
const START_DELAY: u32 = 3;
/// One that ends with stores in flight waits this many, so that others can see them out of order.
const END_DELAY: u32 = 12;
/// Short first turns expose races in short kernels, and slow them. So many workgroups of a dispatch
/// get them, and one in [`CAREFUL_SHARE`] of the rest; all do while the costly checks are on.
const CAREFUL_WORKGROUPS: u64 = 256;
const CAREFUL_SHARE: u32 = 32;

#[derive(Default)]
pub(super) struct Workgroup {
    pub(super) id: [u32; 3],
    pub(super) lds: Lds,
    /// Only while the costly checks are on.
    pub(super) barriers: Option<Barriers>,
    /// A wave has been found to wait for a clock, and none has done more than wait since.
    pub(super) waits_for_clock: bool,
    /// The waves that have not ended.
    #[allow(clippy::vec_box, reason = "waves move between lists, and are shuffled")]
    pub(super) waves: Vec<Box<Resident>>,
}

pub(super) struct Dispatch {
    launch: Launch,
    has_barrier_bit: bool,
    host_atomics: bool,
    checks: Checks,
    /// The first workgroup that has not started.
    next: Option<[u32; 3]>,
    started: u64,
    workgroups: [u32; 3],
    /// Places for resident workgroups; one without waves is free.
    groups: Vec<Workgroup>,
    delay: u32,
    /// Its part in the memory model, if that is on.
    pub(super) kernel: Option<Arc<Kernel>>,
}

impl Dispatch {
    pub(super) fn new(
        launch: Launch,
        has_barrier_bit: bool,
        config: &Config,
        memory: &Memory,
        engine: &mut Engine,
    ) -> Self {
        let count = (launch.workgroups().into_iter())
            .fold(1, |count: usize, axis| count.saturating_mul(axis as usize));
        let resident = count.min(config.resident_workgroups.max(1));
        let (gpu, inputs) = (launch.target.gpu, launch.inputs.clone());
        Self {
            kernel: (memory.model()).map(|mut it| it.launch(gpu, launch.is_in_cu_mode, inputs)),
            has_barrier_bit,
            host_atomics: !config.without_host_atomics.contains(launch.target.gpu),
            checks: config.checks,
            workgroups: launch.workgroups(),
            started: 0,
            launch,
            next: (count != 0).then_some([0; 3]),
            groups: (0..resident).map(|_| Workgroup::default()).collect(),
            delay: engine.random.below(START_DELAY),
        }
    }

    pub(super) fn is_done(&self) -> bool {
        self.delay == 0
            && self.next.is_none()
            && self.groups.iter().all(|group| group.waves.is_empty())
    }

    /// What its waves wait for, and its workgroups that have not started.
    pub(super) fn waits(&self, memory: &Memory, clock: Clock) -> Vec<String> {
        let scene = Scene {
            target: self.launch.target,
            memory,
            clock,
        };
        let mut sentences = Survey::of(&self.groups, scene).sentences();
        let is_full = self.groups.iter().all(|group| !group.waves.is_empty());
        if let Some(next) = self.next.filter(|_| is_full) {
            let resident = self.groups.len();
            sentences.push(format!(
                "workgroups from {next:?} on cannot start until one of the {resident} that are \
                 resident ends"
            ));
        }
        sentences
    }

    /// Fills the free places, and gives each resident wave one turn.
    pub(super) fn turn(
        &mut self,
        memory: &Memory,
        engine: &mut Engine,
    ) -> Result<Activity, Box<Failure>> {
        if self.delay > 0 {
            self.delay -= 1;
            return Ok(Activity::Busy);
        }
        engine.random.shuffle(&mut self.groups);
        let earlier = self.has_barrier_bit.then(|| engine.traffic.counters.work());
        let mut activity = Activity::Idle;
        for group in &mut self.groups {
            // Starting it just before its turn keeps its registers in the host's cache.
            if let Some(id) = self.next.filter(|_| group.waves.is_empty()) {
                self.next = successor(id, self.workgroups);
                self.started += 1;
                let is_careful = self.started <= CAREFUL_WORKGROUPS
                    || self.checks.are_costly()
                    || engine.random.below(CAREFUL_SHARE) == 0;
                if !is_careful {
                    group.start_briskly(id, &self.launch, self.host_atomics, memory, engine)?;
                    activity = Activity::Busy;
                    continue;
                }
                group.start(id, &self.launch, engine);
                if self.checks.are_costly() {
                    group.start_checks(self.checks, &self.launch);
                }
                if let Some(kernel) = &self.kernel {
                    group.join_model(kernel);
                }
            }
            activity = activity.max(group.turn(&self.launch, self.host_atomics, memory, engine)?);
        }
        if let Some(earlier) = earlier {
            let counters = &mut engine.traffic.counters;
            counters.behind_barriers += counters.work() - earlier;
        }
        if let (Some(kernel), Some(model)) = (&self.kernel, memory.model())
            && self.is_done()
            && model.has_in_flight(kernel.id)
        {
            self.delay = END_DELAY;
        }
        Ok(activity)
    }
}

fn successor(mut id: [u32; 3], counts: [u32; 3]) -> Option<[u32; 3]> {
    for axis in 0..3 {
        id[axis] += 1;
        if id[axis] < counts[axis] {
            return Some(id);
        }
        id[axis] = 0;
    }
    None
}

impl Workgroup {
    #[inline(always)]
    fn open<'a>(
        &mut self,
        id: [u32; 3],
        launch: &'a Launch,
        engine: &mut Engine,
    ) -> GroupStart<'a> {
        let start = launch.start(id);
        self.id = id;
        self.lds.reset(launch.lds_bytes);
        engine.traffic.counters.waves += u64::from(start.waves);
        start
    }

    fn start(&mut self, id: [u32; 3], launch: &Launch, engine: &mut Engine) {
        let start = self.open(id, launch, engine);
        for place in 0..start.waves {
            let mut resident = engine.registers.take(launch.target.size);
            resident.start(&start, place);
            self.waves.push(resident);
        }
    }

    /// Gives each wave a long turn as it starts. One that ends in it leaves its storage to the next.
    #[inline(never)]
    fn start_briskly(
        &mut self,
        id: [u32; 3],
        launch: &Launch,
        host_atomics: bool,
        memory: &Memory,
        engine: &mut Engine,
    ) -> Result<(), Box<Failure>> {
        let start = self.open(id, launch, engine);
        let first = engine.random.below(start.waves);
        let mut resident = engine.registers.take(launch.target.size);
        let mut around = Surroundings {
            target: launch.target,
            host_atomics,
            memory,
            lds: &mut self.lds,
            engine,
        };
        for place in (first..start.waves).chain(0..first) {
            resident.start(&start, place);
            let turn = resident.long_first_turn(&mut around);
            turn.map_err(|trip| report::failure(*trip, &resident, id, launch, memory))?;
            if resident.state != State::Ended {
                self.waves.push(resident);
                resident = around.engine.registers.take(launch.target.size);
            }
        }
        engine.registers.give(resident);
        self.open_barrier(launch, memory)
    }

    #[cold]
    fn join_model(&mut self, kernel: &Arc<Kernel>) {
        let group = Group::new(kernel, self.id);
        for resident in &mut self.waves {
            resident.viewer = Some(Viewer::new(&group, resident.place));
        }
    }

    fn turn(
        &mut self,
        launch: &Launch,
        host_atomics: bool,
        memory: &Memory,
        engine: &mut Engine,
    ) -> Result<Activity, Box<Failure>> {
        let mut activity = Activity::Idle;
        engine.random.shuffle(&mut self.waves);
        let mut around = Surroundings {
            target: launch.target,
            host_atomics,
            memory,
            lds: &mut self.lds,
            engine,
        };
        for resident in &mut self.waves {
            let turn = resident.turn(&mut around);
            let failure = |trip: Box<_>| report::failure(*trip, resident, self.id, launch, memory);
            activity = activity.max(turn.map_err(failure)?);
        }

        for ended in self.waves.extract_if(.., |it| it.state == State::Ended) {
            engine.registers.give(ended);
        }
        if activity == Activity::Polling {
            let scene = Scene {
                target: launch.target,
                memory,
                clock: engine.clock,
            };
            self.check_deadlock(launch, scene)?;
        } else {
            self.waits_for_clock = false;
        }
        self.open_barrier(launch, memory)?;
        Ok(activity)
    }

    /// Lets the waves go on if all are at a barrier. As on the hardware, it does not wait for those
    /// that have ended.
    #[inline]
    fn open_barrier(&mut self, launch: &Launch, memory: &Memory) -> Result<(), Box<Failure>> {
        if self.waves.iter().all(|it| it.state == State::AtBarrier) {
            if self.barriers.is_some() {
                self.check_barrier(launch, memory)?;
            }
            (self.waves.iter_mut()).for_each(|it| it.state = State::Running);
        }
        Ok(())
    }
}
