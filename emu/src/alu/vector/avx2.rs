//! The body of the [`inlined`](super::inlined) drivers. It takes eight lanes at a time out of a host
//! register and puts them back, which LLVM turns into vector code with nothing on the stack.

use std::arch::x86_64::{
    __m256i, _mm256_and_si256, _mm256_cmpeq_epi32, _mm256_movemask_ps, _mm256_set1_epi32,
};

use bytemuck::cast;

use super::Step;
use super::execute::context;
use super::kernel::{Context, LANE_BITS, Lane, LaneFn, row_counts};
use crate::alu::mode::Mode;
use crate::alu::value::Outcome;
use crate::wave::{ROW_LANES, Row, Wave, sreg};

const PART_LANES: usize = 8;
/// As many lanes of a row as a host register holds.
type Part = [u32; PART_LANES];

/// # Safety
/// The host has AVX2 and FMA, and `step` is bound to the operation `F`.
#[target_feature(enable = "avx2,fma")]
pub(super) unsafe fn run<F: LaneFn, const SCALAR: bool, const BANKS: usize>(
    step: &Step,
    wave: &mut Wave,
) {
    let is_full = wave.sgpr[sreg::EXEC_LO] & wave.sgpr[sreg::EXEC_LO + BANKS - 1] == u32::MAX;
    let is_native = !F::SIGNATURE.has_floats() || Mode(wave.mode).is_native(step.mode_bits);
    if !is_full || !is_native || wave.banks.len() != BANKS {
        // SAFETY: `Simd` chose a build that this host can run.
        return unsafe { (step.shortcut.otherwise)(step, wave) };
    }
    // The flags of the first bank may overwrite it.
    let words = F::SIGNATURE.sources[0].registers();
    let scalar = SCALAR.then_some(step.shortcut.scalar.read_unless_scc(wave, words));
    for bank in 0..BANKS {
        let context = context(step, wave, bank);
        let (route, registers) = (&step.route, wave.banks[bank].as_mut_ptr());
        let sources = [
            route.rows(0, registers),
            route.rows(1, registers),
            route.rows(2, registers),
        ];
        let dest = registers.wrapping_add(step.dest.vgpr.into());
        let mut flags = 0;
        for part in 0..ROW_LANES / PART_LANES {
            // SAFETY: a step's registers lie within the bank, and each operand has the rows of its
            // type.
            flags |= unsafe { run_part::<F>(scalar, sources, dest, context, part) };
        }
        if F::SIGNATURE.has_flag
            && let Some(dest) = step.scalar_dest
        {
            dest.write_word(wave, bank, flags);
        }
    }
}

/// Computes one part of a row, and returns its lanes' flags in their places. A `scalar` stands for
/// the first source.
///
/// # Safety
/// As for [`RowFn`](super::kernel::RowFn), and `part` lies within a row.
#[inline(always)]
unsafe fn run_part<F: LaneFn>(
    scalar: Option<u64>,
    [a, b, c]: [*const Row; 3],
    dest: *mut Row,
    context: Context,
    part: usize,
) -> u32 {
    let [in_a, in_b, in_c, in_dest] = const { row_counts(F::SIGNATURE) };
    let in_a = if scalar.is_some() { 0 } else { in_a };
    let bits = cast(LANE_BITS.as_chunks::<PART_LANES>().0[part]);
    // SAFETY: the caller vouches for the rows and for AVX2.
    let (a, b, c, given): (_, _, _, Part) = unsafe {
        let flags = _mm256_and_si256(_mm256_set1_epi32(context.flags.cast_signed()), bits);
        let given = cast(_mm256_cmpeq_epi32(flags, bits));
        (
            load(a, in_a, part),
            load(b, in_b, part),
            load(c, in_c, part),
            given,
        )
    };
    let [mut low, mut high, mut raised] = [Part::default(); 3];
    // A loop would be vectorised too late to keep its arrays in registers.
    macro_rules! for_lanes {
        ($($at:literal)*) => {$(
            let sources = [scalar.unwrap_or(join(&a, $at)), join(&b, $at), join(&c, $at)];
            let lane = Lane::new(sources, PART_LANES * part + $at, given[$at] != 0, context);
            let (value, flag) = F::apply(lane).split();
            (low[$at], high[$at]) = (value as u32, (value >> 32) as u32);
            raised[$at] = u32::from(flag).wrapping_neg();
        )*};
    }
    for_lanes!(0 1 2 3 4 5 6 7);
    // SAFETY: the caller vouches for `in_dest` rows, which are aligned, and for AVX2.
    unsafe {
        if in_dest > 0 {
            dest.cast::<__m256i>().add(part).write(cast(low));
        }
        if in_dest > 1 {
            dest.add(1).cast::<__m256i>().add(part).write(cast(high));
        }
        _mm256_movemask_ps(cast(raised)).cast_unsigned() << (PART_LANES * part)
    }
}

/// The low and the high words of a part of a source of `count` rows.
///
/// # Safety
/// `rows` points at that many, and `part` lies within a row.
#[inline(always)]
unsafe fn load(rows: *const Row, count: usize, part: usize) -> [Part; 2] {
    let mut words = [Part::default(); 2];
    // SAFETY: the caller vouches for the rows, which are aligned.
    unsafe {
        if count > 0 {
            words[0] = cast(rows.cast::<__m256i>().add(part).read());
        }
        if count == 2 {
            words[1] = cast(rows.add(1).cast::<__m256i>().add(part).read());
        }
    }
    words
}

#[inline(always)]
fn join([low, high]: &[Part; 2], lane: usize) -> u64 {
    u64::from(low[lane]) | u64::from(high[lane]) << 32
}
