//! Says where a wave is, and what it did wrong.

use super::launch::Launch;
use super::port::Port;
use super::processor::Failure;
use super::resident::Resident;
use crate::disassembly::Instruction;
use crate::exec::{Target, Trip};
use crate::limits::MAX_WAVE_SCRATCH_BYTES;
use crate::memory::Memory;
use crate::{Cause, Site};

#[cold]
pub(super) fn failure(
    trip: Trip,
    resident: &Resident,
    workgroup: [u32; 3],
    launch: &Launch,
    memory: &Memory,
) -> Box<Failure> {
    let locate = |wave, pc| site(workgroup, wave, pc, launch.target, memory);
    let mut site = locate(resident.place, trip.pc);
    site.lane = trip.lane;
    site.instruction = site.instruction.or(trip.instruction.map(String::from));
    let other = trip.cause.other();
    Box::new(Failure {
        cause: match trip.cause {
            // No stack reaches further than this, so there the index is to blame.
            Cause::ScratchOutOfBounds { access, size }
                if launch.stack_is_dynamic && access.address < MAX_WAVE_SCRATCH_BYTES.into() =>
            {
                Cause::StackOverflow { access, size }
            }
            cause => cause,
        },
        site: Some(site),
        other: other.map(|(_, wave, pc)| locate(wave.unwrap_or(resident.place), pc)),
        arguments: resident.arguments,
    })
}

pub(super) fn site(
    workgroup: [u32; 3],
    wave: u32,
    pc: u64,
    target: Target,
    memory: &Memory,
) -> Site {
    Site {
        workgroup,
        wave,
        lane: None,
        pc,
        instruction: disassemble(pc, target, memory),
        source: memory.source(pc),
    }
}

/// The text of the instruction at `pc`, if there is one.
fn disassemble(pc: u64, Target { gpu, size, .. }: Target, memory: &Memory) -> Option<String> {
    let words = (0..Instruction::LONGEST as u64).step_by(4);
    let words = words.map_while(|at| Port { memory, gpu }.load(pc.checked_add(at)?).ok());
    let code: Vec<u8> = words.flat_map(|word: [u8; 4]| word).collect();
    let instruction = Instruction::read(&code, pc, size)?;
    (pc.is_multiple_of(4) && !instruction.is_data()).then(|| instruction.to_string())
}
