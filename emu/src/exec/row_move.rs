//! The commonest access, apart so that it pays for no other: all lanes of a wave move neighbouring
//! words of the allocation that the instruction last used.

use std::arch::x86_64::{
    __m256i, _mm256_add_epi32, _mm256_and_si256, _mm256_cmpeq_epi32, _mm256_movemask_epi8,
    _mm256_set1_epi32,
};

use bytemuck::cast_ref;

use super::sgpr_pair;
use super::transfer::MULTIPLES;
use crate::alu::Simd;
use crate::memory::{Bus, Grain, Hint, Span};
use crate::wave::{Bank, Row, Wave, WaveSize, sreg};
use crate::{Access, Operation};

const ROW_BYTES: usize = size_of::<Row>();

/// Unsafe to call only because it is built for AVX2.
type Mover = unsafe fn(&RowMove, &mut Wave, &mut Bus<'_>, &Hint) -> bool;

/// A load or a store of one word for each lane.
pub(super) struct RowMove {
    mover: Mover,
    base: u8,
    address: u8,
    data: u8,
    offset: i16,
}

impl RowMove {
    /// `address` holds offsets from the scalar pair `base`, or else starts a pair of pointers. There
    /// is none for a host without AVX2.
    pub(super) fn new(
        (base, address, offset): (Option<u8>, u8, i16),
        (operation, data): (Operation, u8),
        size: WaveSize,
        simd: Simd,
    ) -> Option<Self> {
        macro_rules! mover {
            ($banks:literal) => {
                match (base.is_some(), operation == Operation::Store) {
                    (false, false) => move_rows::<$banks, false, false>,
                    (false, true) => move_rows::<$banks, false, true>,
                    (true, false) => move_rows::<$banks, true, false>,
                    (true, true) => move_rows::<$banks, true, true>,
                }
            };
        }
        simd.has_avx2().then_some(Self {
            mover: match size {
                WaveSize::Wave32 => mover!(1),
                WaveSize::Wave64 => mover!(2),
            },
            base: base.unwrap_or_default(),
            address,
            data,
            offset,
        })
    }

    /// Returns whether the access was of this kind. If not, nothing has happened.
    #[inline(always)]
    pub(super) fn attempt(&self, wave: &mut Wave, bus: &mut Bus<'_>, hint: &Hint) -> bool {
        // SAFETY: `new` saw that the host has AVX2.
        unsafe { (self.mover)(self, wave, bus, hint) }
    }

    /// What the first lane adds to the base, if each later one adds 4 more.
    #[inline]
    #[target_feature(enable = "avx2")]
    fn start_of_run<const HAS_BASE: bool>(&self, bank: &Bank) -> Option<u64> {
        let low = &bank[usize::from(self.address)];
        let high = &bank[usize::from(self.address.wrapping_add(1))];
        let parts = cast_ref::<Row, [__m256i; 4]>;
        let (first_low, first_high) = (low.0[0], if HAS_BASE { 0 } else { high.0[0] });
        let mut fits = _mm256_set1_epi32(-1);
        for (part, &steps) in parts(&MULTIPLES[4]).iter().enumerate() {
            let expected = _mm256_add_epi32(_mm256_set1_epi32(first_low.cast_signed()), steps);
            fits = _mm256_and_si256(fits, _mm256_cmpeq_epi32(parts(low)[part], expected));
            if !HAS_BASE {
                let expected = _mm256_set1_epi32(first_high.cast_signed());
                fits = _mm256_and_si256(fits, _mm256_cmpeq_epi32(parts(high)[part], expected));
            }
        }
        let wraps = first_low > u32::MAX - ROW_BYTES as u32;
        (_mm256_movemask_epi8(fits) == -1 && !wraps)
            .then_some(u64::from(first_low) | u64::from(first_high) << 32)
    }
}

/// # Safety
/// The host has AVX2.
#[target_feature(enable = "avx2")]
unsafe fn move_rows<const BANKS: usize, const HAS_BASE: bool, const STORES: bool>(
    operands: &RowMove,
    wave: &mut Wave,
    bus: &mut Bus<'_>,
    hint: &Hint,
) -> bool {
    let base = match HAS_BASE {
        true => sgpr_pair(wave, operands.base.into()),
        false => 0,
    };
    let is_full = wave.sgpr[sreg::EXEC_LO] & wave.sgpr[sreg::EXEC_LO + BANKS - 1] == u32::MAX;
    let (true, Some(banks)) = (is_full, wave.banks.first_chunk_mut::<BANKS>()) else {
        return false;
    };
    let Some(start) = operands.start_of_run::<HAS_BASE>(&banks[0]) else {
        return false;
    };
    let next = start.wrapping_add(ROW_BYTES as u64);
    if BANKS == 2 && operands.start_of_run::<HAS_BASE>(&banks[BANKS - 1]) != Some(next) {
        return false;
    }
    let operation = match STORES {
        true => Operation::Store,
        false => Operation::Load,
    };
    let address = (base.wrapping_add(start)).wrapping_add_signed(operands.offset.into());
    let first = Access::new(operation, address, ROW_BYTES);
    let Some(span) = bus.reach_as_hinted(first, BANKS as u64, hint) else {
        return false;
    };
    bus.traffic.trace.changed |= STORES;
    span.prefetch_ahead();
    match span.grain() {
        Grain::Coarse => copy::<BANKS, STORES>(banks, operands.data, span),
        Grain::Fine => copy_by_words::<BANKS, STORES>(banks, operands.data, span),
    }
    true
}

#[inline(always)]
fn copy<const BANKS: usize, const STORES: bool>(banks: &mut [Bank; BANKS], data: u8, span: Span) {
    for (index, bank) in banks.iter_mut().enumerate() {
        let span = span.part(index * ROW_BYTES, ROW_BYTES);
        let row = &mut bank[usize::from(data)];
        match STORES {
            true => span.write(bytemuck::bytes_of(row), 4),
            false => span.read(bytemuck::bytes_of_mut(row), 4),
        }
    }
}

/// Apart, as it needs many host registers.
#[inline(never)]
fn copy_by_words<const BANKS: usize, const STORES: bool>(
    banks: &mut [Bank; BANKS],
    data: u8,
    span: Span,
) {
    copy::<BANKS, STORES>(banks, data, span);
}
