//! A turn that stops around each sample, so that [`run`] need know nothing of sampling.

use super::cache::{MAX_BLOCK_LENGTH, fetch};
use super::{CodeCache, Context, Stop, Target, Trip, run};
use crate::alu::Simd;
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
        let (mut next, before) = (wave.pc, counted(context));
        let stop = run(wave, target, code, context, stretch)?;
        let spent = (counted(context) - before) as u32;
        // From memory, because a block leaves out the instructions that do nothing.
        let addresses = std::iter::from_fn(|| {
            let inst = fetch(next, target, Simd::PORTABLE, &mut context.bus).ok()?;
            Some(std::mem::replace(&mut next, inst.next))
        });
        sampler.count(spent, addresses);
        budget = budget.saturating_sub(spent);
        if stop != Stop::Preempted || budget == 0 {
            return Ok(stop);
        }
    }
}
