//! Runs a wave: control flow, memory, and through [`alu`](crate::alu) its arithmetic.
//!
//! Encodings and meanings are those of AMD's RDNA 3 instruction set manual. Unless the memory model is
//! on, every access takes effect at once, so waits and cache controls have nothing to do.

mod atomic;
mod buffer;
mod cache;
mod checked;
mod control;
#[cfg(test)]
mod coverage;
mod decode;
mod ds;
mod flat;
mod formatted;
mod graphics;
mod lds;
mod modelled;
mod permute;
mod polling;
mod probe;
#[cfg(target_arch = "x86_64")]
mod row_move;
mod sampled;
mod scalar_load;
mod scratch;
#[cfg(test)]
mod tests;
mod texel;
mod text;
mod transfer;

pub(crate) use cache::CodeCache;
pub(crate) use lds::Lds;
pub(crate) use modelled::end_modelled_turn;
pub(crate) use polling::Polling;
pub(crate) use probe::{Findings, Probe, Read};
pub(crate) use sampled::run_sampled;
pub(crate) use scratch::Scratch;
pub(crate) use text::print;

use crate::check::WaveCheck;
use crate::machine::Clock;
use crate::memory::Bus;
use crate::wave::{Wave, WaveSize};
use crate::{Cause, EventId, GpuId};
use control::Control;
use decode::{Inst, Op};

/// All that decides what some code means, besides its words.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Target {
    pub(crate) gpu: GpuId,
    pub(crate) size: WaveSize,
    /// How many vector registers the kernel descriptor asks for.
    pub(crate) vgprs: u32,
}

impl Target {
    pub(crate) fn lanes(self) -> u32 {
        match self.size {
            WaveSize::Wave32 => 32,
            WaveSize::Wave64 => 64,
        }
    }
}

/// What a wave can reach outside its registers.
pub(crate) struct Context<'a> {
    pub(crate) bus: Bus<'a>,
    pub(crate) lds: &'a mut Lds,
    /// One for each bank.
    pub(crate) scratch: &'a mut [Scratch; 2],
    pub(crate) polling: &'a mut Polling,
    /// Only while the costly checks are on.
    pub(crate) check: Option<&'a mut WaveCheck>,
    pub(crate) clock: Clock,
    pub(crate) interrupts: &'a mut Vec<EventId>,
}

/// Why a wave's turn ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stop {
    Preempted,
    Sleep,
    Barrier,
    End,
}

/// A fault of one wave.
#[derive(Debug)]
pub(crate) struct Trip {
    pub(crate) cause: Cause,
    pub(crate) lane: Option<u32>,
    pub(crate) pc: u64,
    pub(crate) instruction: Option<&'static str>,
}

impl Trip {
    #[cold]
    fn in_lane(lane: usize, cause: Cause) -> Box<Self> {
        let mut trip = Box::<Self>::from(cause);
        trip.lane = Some(lane as u32);
        trip
    }

    /// One that a check finds, and lays to the instruction at `pc`.
    #[cold]
    pub(crate) fn at(pc: u64, lane: Option<u32>, cause: Cause) -> Box<Self> {
        let mut trip = Box::<Self>::from(cause);
        (trip.pc, trip.lane) = (pc, lane);
        trip
    }
}

impl From<Cause> for Box<Trip> {
    /// Whoever runs the instruction fills in its place and name.
    #[cold]
    fn from(cause: Cause) -> Self {
        Box::new(Trip {
            cause,
            lane: None,
            pc: 0,
            instruction: None,
        })
    }
}

/// Runs whole blocks, at least one, until the wave stops or has run `budget` instructions.
pub(crate) fn run(
    wave: &mut Wave,
    target: Target,
    code: &mut CodeCache,
    context: &mut Context<'_>,
    budget: u32,
) -> Result<Stop, Box<Trip>> {
    match context.check {
        None => run_blocks::<false>(wave, target, code, context, budget),
        Some(_) => run_blocks::<true>(wave, target, code, context, budget),
    }
}

#[inline(never)]
fn run_blocks<const CHECKED: bool>(
    wave: &mut Wave,
    target: Target,
    code: &mut CodeCache,
    context: &mut Context<'_>,
    budget: u32,
) -> Result<Stop, Box<Trip>> {
    code.refresh(context.bus.memory);
    context.polling.start_turn(context.bus.traffic);
    let (mut spent, mut counted) = (0, 0);
    let stop = loop {
        let block = code.block(wave.pc, target, &mut context.bus)?;
        spent += block.addresses.len() as u32;
        let mut effects = match CHECKED {
            true => block.effects(context.bus.memory),
            false => &[],
        };
        for inst in &block.body {
            if CHECKED {
                checked::catch_up(inst, &mut effects, wave, context)?;
            }
            if CHECKED || !attempt(inst, wave, &mut context.bus) {
                // Only the last instruction of a block can stop a wave.
                wave.pc = inst.next;
                execute_rest(inst, wave, context)?;
            }
        }
        if CHECKED {
            checked::catch_up(&block.last, &mut effects, wave, context)?;
        }
        if let Some(stop) = execute(&block.last, wave, context)? {
            break stop;
        }
        if block.ends_in_look {
            context.bus.traffic.counters.total.instructions += u64::from(spent - counted);
            counted = spent;
            context.polling.look(wave.pc, context.bus.traffic);
        }
        if spent >= budget {
            break Stop::Preempted;
        }
    };
    context.bus.traffic.counters.total.instructions += u64::from(spent - counted);
    (context.polling).end_turn(stop == Stop::Sleep, context.bus.traffic);
    Ok(stop)
}

/// The short ways of the commonest instructions, which neither fault nor need the PC. Returns whether
/// one was open.
#[inline(always)]
fn attempt(inst: &Inst, wave: &mut Wave, bus: &mut Bus<'_>) -> bool {
    match &inst.op {
        Op::Alu(alu) => {
            alu.execute_at(inst.next, wave);
            true
        }
        Op::Flat(flat) => flat.attempt(wave, bus),
        Op::ScalarLoad(load) => load.attempt(wave, bus),
        _ => false,
    }
}

#[inline(always)]
fn execute(
    inst: &Inst,
    wave: &mut Wave,
    context: &mut Context<'_>,
) -> Result<Option<Stop>, Box<Trip>> {
    wave.pc = inst.next;
    // Most blocks end in one of these, which then need no jump table.
    match &inst.op {
        Op::Control(Control::Branch(condition, distance)) => {
            condition.branch(*distance, wave);
            Ok(None)
        }
        Op::Control(Control::Stop(stop)) => Ok(Some(*stop)),
        _ => execute_rest(inst, wave, context),
    }
}

#[inline(never)]
fn execute_rest(
    inst: &Inst,
    wave: &mut Wave,
    context: &mut Context<'_>,
) -> Result<Option<Stop>, Box<Trip>> {
    let outcome = match &inst.op {
        Op::Alu(alu) => {
            alu.execute(wave);
            Ok(None)
        }
        Op::Control(control) => control.execute(wave, context),
        Op::ScalarLoad(load) => load.execute(wave, &mut context.bus).map(|()| None),
        Op::Flat(flat) => flat.execute(wave, context).map(|()| None),
        Op::Buffer(buffer) => buffer.execute(wave, &mut context.bus).map(|()| None),
        Op::Ds(ds) => ds.execute(wave, context).map(|()| None),
    };
    outcome.map_err(|mut trip| {
        trip.pc = inst.address();
        trip.instruction = Some(inst.mnemonic);
        trip
    })
}

/// The `width` bits of `word` that start at bit `first`.
pub(crate) const fn field(word: u32, first: u32, width: u32) -> u32 {
    (word >> first) & ((1 << width) - 1)
}

/// The low `width` bits of `word`, as a signed number.
const fn signed(word: u32, width: u32) -> i32 {
    (word << (32 - width)).cast_signed() >> (32 - width)
}

/// The scalar registers `first` and `first + 1`.
#[inline(always)]
fn sgpr_pair(wave: &Wave, first: usize) -> u64 {
    u64::from(wave.sgpr[first % 128]) | u64::from(wave.sgpr[(first + 1) % 128]) << 32
}
