//! A turn that stops around each sample, so that [`run`] need know nothing of sampling.

use super::cache::MAX_BLOCK_LENGTH;
use super::{CodeCache, Context, Stop, Target, Trip, run};
use crate::sampling::Sampler;
use crate::wave::Wave;

/// Runs the same blocks as [`run`] would.
#[cold]
pub(crate) fn run_sampled(
    wave: &mut Wave,
    target: Target,
    code: &mut CodeCache,
    context: &mut Context<'_>,
    mut budget: u32,
    sampler: &mut Sampler,
) -> Result<Stop, Box<Trip>> {
    let counted = |context: &Context<'_>| context.bus.traffic.counters.total.instructions;
    loop {
        // A stretch either ends before the next sample, or is one block, which has no branch in it.
        let stretch = budget.min(sampler.gap().saturating_sub(MAX_BLOCK_LENGTH));
        let (start, before) = (wave.pc, counted(context));
        let stop = run(wave, target, code, context, stretch)?;
        let spent = (counted(context) - before) as u32;
        let first = code.block(start, target, &mut context.bus)?;
        sampler.count(spent, first.addresses.iter().copied());
        budget = budget.saturating_sub(spent);
        if stop != Stop::Preempted || budget == 0 {
            return Ok(stop);
        }
    }
}
