//! A running kernel: its resident workgroups, and their waves' turns.

use super::launch::Launch;
use super::port::Port;
use super::processor::Failure;
use super::resident::{Resident, State, Surroundings};
use crate::disassembly::Instruction;
use crate::exec::{Lds, Target};
use crate::memory::Memory;
use crate::scheduler::{Activity, Engine};
use crate::{Config, Site};

/// A dispatch waits for fewer rounds than this, so that later packets can overtake it.
const START_DELAY: u32 = 3;

#[derive(Default)]
struct Workgroup {
    id: [u32; 3],
    lds: Lds,
    /// The waves that have not ended.
    #[allow(clippy::vec_box, reason = "waves move between lists, and are shuffled")]
    waves: Vec<Box<Resident>>,
}

pub(super) struct Dispatch {
    launch: Launch,
    has_barrier_bit: bool,
    host_atomics: bool,
    /// The first workgroup that has not started.
    next: Option<[u32; 3]>,
    /// Places for resident workgroups; one without waves is free.
    groups: Vec<Workgroup>,
    delay: u32,
}

impl Dispatch {
    pub(super) fn new(
        launch: Launch,
        has_barrier_bit: bool,
        config: &Config,
        engine: &mut Engine,
    ) -> Self {
        let count = (launch.workgroups().into_iter())
            .fold(1, |count: usize, axis| count.saturating_mul(axis as usize));
        let resident = count.min(config.resident_workgroups.max(1));
        Self {
            has_barrier_bit,
            host_atomics: !config.without_host_atomics.contains(launch.target.gpu),
            launch,
            next: (count != 0).then_some([0; 3]),
            groups: (0..resident).map(|_| Workgroup::default()).collect(),
            delay: engine.random.below(START_DELAY),
        }
    }

    pub(super) fn is_done(&self) -> bool {
        self.next.is_none() && self.groups.iter().all(|group| group.waves.is_empty())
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
                group.start(id, &self.launch, engine);
                self.next = successor(id, self.launch.workgroups());
            }
            activity = activity.max(group.turn(&self.launch, self.host_atomics, memory, engine)?);
        }
        if let Some(earlier) = earlier {
            let counters = &mut engine.traffic.counters;
            counters.behind_barriers += counters.work() - earlier;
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

/// The text of the instruction at `pc`, if there is one.
#[cold]
fn disassemble(pc: u64, Target { gpu, size, .. }: Target, memory: &Memory) -> Option<String> {
    let words = (0..Instruction::LONGEST as u64).step_by(4);
    let words = words.map_while(|at| Port { memory, gpu }.load(pc.checked_add(at)?).ok());
    let code: Vec<u8> = words.flat_map(|word: [u8; 4]| word).collect();
    let instruction = Instruction::read(&code, pc, size)?;
    (pc.is_multiple_of(4) && !instruction.is_data()).then(|| instruction.to_string())
}

impl Workgroup {
    fn start(&mut self, id: [u32; 3], launch: &Launch, engine: &mut Engine) {
        self.id = id;
        self.lds.reset(launch.lds_bytes);
        let extent = launch.extent(id);
        let waves = extent
            .iter()
            .product::<u32>()
            .div_ceil(launch.target.lanes());
        for place in 0..waves {
            let mut resident =
                (engine.registers).take(launch.target.size, place, launch.scratch_bytes);
            launch.start(&mut resident.wave, id, extent, place);
            resident.arguments = launch.arguments;
            self.waves.push(resident);
        }
        engine.traffic.counters.waves += u64::from(waves);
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
            activity = activity.max(resident.turn(&mut around).map_err(|trip| {
                Failure {
                    site: Some(Site {
                        workgroup: self.id,
                        wave: resident.place,
                        lane: trip.lane,
                        pc: trip.pc,
                        source: memory.source(trip.pc),
                        instruction: (disassemble(trip.pc, launch.target, memory))
                            .or(trip.instruction.map(String::from)),
                    }),
                    cause: trip.cause,
                    arguments: resident.arguments,
                }
            })?);
        }

        for ended in self.waves.extract_if(.., |it| it.state == State::Ended) {
            engine.registers.give(ended);
        }
        // As on the hardware, a barrier does not wait for waves that have ended.
        if self.waves.iter().all(|it| it.state == State::AtBarrier) {
            (self.waves.iter_mut()).for_each(|it| it.state = State::Running);
        }
        Ok(activity)
    }
}
