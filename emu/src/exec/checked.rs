//! Shows each instruction to the costly checks.

use super::decode::Inst;
use super::{Context, Target, Trip};
use crate::check::{Charge, Effect};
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
    instructions
        .map(|it| Effect::of(&it, target.size))
        .collect()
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
        let (mut races, mut viewer) = (context.lds.races.as_mut(), context.bus.viewer.as_mut());
        // A load is never a wave's last instruction, so none is left over.
        let from_lds = races.iter_mut().flat_map(|it| it.take_loaded(check.place));
        let from_memory = viewer.iter_mut().flat_map(|it| it.take_loaded());
        from_lds
            .chain(from_memory)
            .for_each(|it| check.marks.mark(it));
        check.marks.step(effect, wave);
        for (lane, charge) in check.marks.due.drain(..) {
            match (charge, &mut races, &mut viewer) {
                (Charge::Lds(it), Some(races), _) => races.press(check.place, lane, it)?,
                (Charge::Memory(it), _, Some(viewer)) => viewer.suspect(it),
                _ => unreachable!("a charge goes back to the check that made it"),
            }
        }
        if let Some(races) = races {
            races.step(check.place, effect, wave)?;
        }
    }
    Ok(())
}
