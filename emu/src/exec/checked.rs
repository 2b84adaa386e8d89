//! Shows each instruction to the costly checks.

use super::decode::Inst;
use super::{Context, Target, Trip};
use crate::check::Effect;
use crate::memory::Memory;
use crate::wave::Wave;
use crate::{Access, Operation};

/// The effects of the instructions from `start` to `end`. They come from memory, because a block
/// leaves out those that do nothing.
#[cold]
pub(super) fn effects(start: u64, end: u64, target: Target, memory: &Memory) -> Box<[Effect]> {
    let mut code = vec![0; (end - start) as usize];
    for (address, word) in (start..).step_by(4).zip(code.chunks_mut(4)) {
        // Decoding has just fetched it.
        if let Ok(span) = memory.reach(target.gpu, Access::new(Operation::Fetch, address, 4)) {
            span.read(word, 4);
        }
    }
    let instructions = crate::disassembly::instructions(&code, start, target.size);
    instructions.map(|it| Effect::of(&it)).collect()
}

/// Checks and removes the first of `effects`, up to that of `inst`, which is about to run.
pub(super) fn catch_up(
    inst: &Inst,
    effects: &mut &[Effect],
    wave: &Wave,
    context: &mut Context<'_>,
) -> Result<(), Box<Trip>> {
    let Some(check) = &mut context.check else {
        return Ok(());
    };
    while let Some((effect, rest)) = effects.split_first()
        && effect.address < inst.next
    {
        *effects = rest;
        check.loads.step(effect, wave)?;
        if let Some(races) = &mut context.lds.races {
            races.step(check.place, effect, wave)?;
        }
    }
    Ok(())
}
