//! Finds what a wave waits for, by running a copy of it that cannot write to memory.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use super::cache::fetch;
use super::decode::{Inst, Op};
use super::{Context, Lds, Polling, Scratch, Stop, Target, Trip, execute};
use crate::alu::Simd;
use crate::machine::Clock;
use crate::memory::{Bus, Memory, Traffic};
use crate::wave::Wave;
use crate::{Access, Cause, Operation};

/// Enough for a few laps of a loop that backs off.
const MOST_INSTRUCTIONS: u32 = 1 << 13;
/// An instruction polls if it reads the same address this many times.
const LAPS: u32 = 3;
const MOST_POLLED: usize = 4;

/// What the first active lane of an instruction reads.
#[derive(Clone, Copy)]
pub(crate) struct Read {
    pub(crate) pc: u64,
    pub(crate) lane: Option<u32>,
    pub(crate) access: Access,
    pub(crate) is_in_lds: bool,
}

#[derive(Default)]
pub(crate) struct Findings {
    /// What it reads again and again, by address of the instruction.
    pub(crate) polled: Vec<Read>,
    /// It can read a clock without a message.
    pub(crate) reads_hardware_register: bool,
}

/// Copies of all that a wave can change without other workgroups seeing it.
pub(crate) struct Probe<'m> {
    pub(crate) wave: Wave,
    pub(crate) scratch: [Scratch; 2],
    pub(crate) lds: Lds,
    pub(crate) target: Target,
    pub(crate) memory: &'m Memory,
    pub(crate) clock: Clock,
}

impl Probe<'_> {
    /// An atomic on memory cannot be tried out. It is taken for the wait of a wave that `is_quiet`,
    /// having changed no memory of late.
    pub(crate) fn run(mut self, is_quiet: bool) -> Findings {
        let mut findings = Findings::default();
        let mut code = HashMap::new();
        let mut reads: HashMap<(u64, u64), (Read, u32)> = HashMap::new();
        let (mut least_laps, mut has_come_round) = (LAPS - 1, false);
        for _ in 0..MOST_INSTRUCTIONS {
            let pc = self.wave.pc;
            let inst = match code.entry(pc) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(place) => match self.fetch(pc) {
                    Some(inst) => place.insert(inst),
                    None => break,
                },
            };
            findings.reads_hardware_register |= inst.mnemonic == "s_getreg_b32";
            self.wave.pc = inst.next;
            // With no memory and no LDS, an access fails, and so tells where it goes.
            let (lane, access, is_in_lds) = match self.execute(inst, false, false) {
                Ok(Some(Stop::Barrier | Stop::End)) => break,
                Ok(_) => continue,
                Err(trip) => match trip.cause {
                    Cause::OutOfBounds(access) => (trip.lane, access, false),
                    Cause::LdsOutOfBounds { access, .. } => (trip.lane, access, true),
                    _ => break,
                },
            };
            if access.operation != Operation::Store {
                if !is_in_lds {
                    // The copy has no caches, so what is in them must reach memory.
                    self.memory.expose(access);
                }
                let read = Read {
                    pc,
                    lane,
                    access,
                    is_in_lds,
                };
                let (_, laps) = reads.entry((pc, access.address)).or_insert((read, 0));
                *laps += 1;
                match *laps {
                    // It gets somewhere, so what it reads again is only an input.
                    1 if has_come_round => return findings,
                    1 => {}
                    LAPS => break,
                    _ => has_come_round = true,
                }
            }
            let outcome = match access.operation {
                Operation::Load => self.execute(inst, true, true),
                _ if is_in_lds => self.execute(inst, false, true),
                Operation::Store => continue,
                _ => {
                    least_laps = if is_quiet { 1 } else { u32::MAX };
                    break;
                }
            };
            if outcome.is_err() {
                break;
            }
        }
        let polled = reads.into_values().filter(|&(_, laps)| laps >= least_laps);
        findings.polled.extend(polled.map(|(read, _)| read));
        findings
            .polled
            .sort_unstable_by_key(|read| (read.pc, read.access.address));
        findings.polled.truncate(MOST_POLLED);
        findings
    }

    fn fetch(&self, pc: u64) -> Option<Inst> {
        let mut bus = Bus {
            memory: self.memory,
            gpu: self.target.gpu,
            host_atomics: true,
            traffic: &mut Traffic::default(),
            viewer: None,
        };
        fetch(pc, self.target, Simd::best(), &mut bus).ok()
    }

    fn execute(
        &mut self,
        inst: &Inst,
        has_memory: bool,
        has_lds: bool,
    ) -> Result<Option<Stop>, Box<Trip>> {
        if let Op::Alu(alu) = &inst.op {
            alu.execute(&mut self.wave);
            return Ok(None);
        }
        let (no_memory, mut no_lds) = (Memory::default(), Lds::default());
        let mut context = Context {
            bus: Bus {
                memory: if has_memory { self.memory } else { &no_memory },
                gpu: self.target.gpu,
                host_atomics: true,
                traffic: &mut Traffic::default(),
                viewer: None,
            },
            lds: if has_lds { &mut self.lds } else { &mut no_lds },
            scratch: &mut self.scratch,
            polling: &mut Polling::default(),
            check: None,
            clock: self.clock,
            interrupts: &mut Vec::new(),
        };
        execute(inst, &mut self.wave, &mut context)
    }
}
