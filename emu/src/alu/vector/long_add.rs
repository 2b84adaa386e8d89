//! gfx1100 adds 64-bit numbers, and so works out every address, with two instructions and a carry
//! between them. One step does the work of both.

use super::kernel::{Kernel, kernel};
use super::{Place, Source, Step, direct, execute};
use crate::alu::operand::Sgpr;
use crate::alu::value::Type;
use crate::wave::{WaveSize, sreg};

/// Its flag is the carry between the halves, which the first instruction leaves in a register.
const LONG_ADD: Kernel = kernel!(top (a: u64, b: u64) -> (u64, bool) = {
    let low = (a as u32).wrapping_add(b as u32);
    let carry = low < a as u32;
    let high = ((a >> 32) as u32).wrapping_add((b >> 32) as u32).wrapping_add(carry.into());
    (u64::from(low) | u64::from(high) << 32, carry)
});

/// One step for a `v_add_co_u32` and the `v_add_co_ci_u32` after it, if they are the halves of one sum.
pub(in crate::alu) fn join(low: &Step, high: &Step, size: WaveSize) -> Option<Step> {
    let carry = low.scalar_dest?;
    let passes_carry = high.flags_in == carry && high.scalar_dest.is_none();
    let fills_pair = low.dest.vgpr.checked_add(1) == Some(high.dest.vgpr);
    let exec = Sgpr::new(sreg::EXEC_LO as u32, 2).ok()?;
    let reads_carry =
        |source: &Source| matches!(source.place, Place::Uniform(it) if it.register.overlaps(carry));
    let depends = high.reads_result_of(low) || high.sources.iter().any(reads_carry);
    let is_plain = |step: &Step| !step.is_clamped && step.dpp.is_none();
    if !(passes_carry && fills_pair && is_plain(low) && is_plain(high))
        || depends
        || carry.overlaps(exec)
    {
        return None;
    }
    let mut sum = low.clone();
    for index in 0..2 {
        sum.sources[index] = pair(&low.sources[index], &high.sources[index])?;
    }
    sum.dest.ty = Type::U64;
    sum.kernel = sum.simd.choose(LONG_ADD.builds);
    sum.driver = execute::general_driver(sum.simd);
    direct::speed_up(&mut sum, LONG_ADD.inlined, size);
    Some(sum)
}

fn pair(low: &Source, high: &Source) -> Option<Source> {
    let place = match (low.place, high.place) {
        _ if low.modifiers.any() || high.modifiers.any() => return None,
        (Place::Vgpr(first), Place::Vgpr(next)) if first.checked_add(1) == Some(next) => low.place,
        (Place::Uniform(low), Place::Uniform(high)) => Place::Uniform(low.below(high)?),
        _ => return None,
    };
    Some(Source {
        place,
        ty: Type::U64,
        ..*low
    })
}
