//! Operands that are the same in every lane: scalar registers and constants.

use std::ops::Range;

use super::Refusal;
use super::float::{F16, Float};
use super::value::{Type, Value};
use crate::wave::{PRIVATE_APERTURE_HI, SHARED_APERTURE_HI, Wave, sreg};

/// The operand code that stands for the word after the instruction.
pub(super) const LITERAL: u32 = 255;

/// The operand codes that stand for [`INLINE_FLOATS`].
pub(super) const INLINE_FLOAT_CODES: Range<u32> = 240..249;

const INLINE_FLOATS: [f64; 9] = [
    0.5,
    -0.5,
    1.0,
    -1.0,
    2.0,
    -2.0,
    4.0,
    -4.0,
    // The hardware's 1 / 2π, which is rounded down.
    f64::from_bits(0x3fc4_5f30_6dc9_c882),
];

/// A scalar register or a pair of them. A word that is not there is the null register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Sgpr([u8; 2]);

impl Sgpr {
    pub(super) const NULL: Self = Self([sreg::NULL as u8; 2]);

    /// The `count` registers, at most two, that start at `first`.
    pub(super) fn new(first: u32, count: usize) -> Result<Self, Refusal> {
        match count {
            0 => Ok(Self::NULL),
            _ if first as usize == sreg::NULL => Ok(Self::NULL),
            _ if first >= 128 => Err("an operand must be a scalar register"),
            1 => Ok(Self([first as u8, sreg::NULL as u8])),
            2 if first.is_multiple_of(2) => Ok(Self([first as u8, first as u8 + 1])),
            2 => Err("a 64-bit scalar operand must start at an even register"),
            _ => Err("an operand must be a vector register"),
        }
    }

    #[inline(always)]
    fn index(self, word: usize) -> usize {
        usize::from(self.0[word]) % 128
    }

    /// The low (0) or high (1) word.
    #[inline(always)]
    pub(super) fn word(self, wave: &Wave, word: usize) -> u32 {
        wave.sgpr[self.index(word)]
    }

    #[inline(always)]
    pub(super) fn read(self, wave: &Wave) -> u64 {
        u64::from(wave.sgpr[self.index(0)]) | u64::from(wave.sgpr[self.index(1)]) << 32
    }

    #[inline(always)]
    pub(super) fn write(self, wave: &mut Wave, value: u64) {
        wave.sgpr[self.index(0)] = value as u32;
        wave.sgpr[self.index(1)] = (value >> 32) as u32;
        wave.sgpr[sreg::NULL] = 0;
    }

    pub(super) fn overlaps(self, other: Self) -> bool {
        (self.0.iter()).any(|&it| usize::from(it) != sreg::NULL && other.0.contains(&it))
    }

    /// Writes the low (0) or high (1) word.
    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    pub(super) fn write_word(self, wave: &mut Wave, word: usize, value: u32) {
        wave.sgpr[self.index(word)] = value;
        wave.sgpr[sreg::NULL] = 0;
    }

    /// The registers `offset` further on; null if that leaves the general registers.
    pub(super) fn offset(self, offset: u32) -> Self {
        Self(
            self.0
                .map(|index| match offset.saturating_add(index.into()) {
                    moved if (moved as usize) <= sreg::VCC_HI => moved as u8,
                    _ => sreg::NULL as u8,
                }),
        )
    }
}

/// A scalar source. It is the OR of its parts, all but one of them zero, so reading never branches.
#[derive(Clone, Copy, Debug)]
pub(super) struct Uniform {
    constant: [u32; 2],
    pub(super) register: Sgpr,
    scc: bool,
}

impl Uniform {
    pub(super) const ZERO: Self = Self::constant(0);

    pub(super) const fn constant(value: u64) -> Self {
        Self {
            constant: [value as u32, (value >> 32) as u32],
            register: Sgpr::NULL,
            scc: false,
        }
    }

    fn register(register: Sgpr) -> Self {
        Self {
            register,
            ..Self::ZERO
        }
    }

    /// The source with operand code `code`, read as type `ty`.
    pub(super) fn decode(code: u32, ty: Type, literal: u32) -> Result<Self, Refusal> {
        let aperture = |high: u32, low: u32| u64::from(high) << 32 | u64::from(low);
        Ok(Self::constant(match code {
            0..128 => return Sgpr::new(code, ty.registers()).map(Self::register),
            128..=192 => u64::from(code - 128),
            193..=208 => (192 - i64::from(code)).raw(),
            235 => aperture(SHARED_APERTURE_HI, 0),
            236 => aperture(SHARED_APERTURE_HI, u32::MAX),
            237 => aperture(PRIVATE_APERTURE_HI, 0),
            238 => aperture(PRIVATE_APERTURE_HI, u32::MAX),
            _ if INLINE_FLOAT_CODES.contains(&code) => inline_float(
                INLINE_FLOATS[(code - INLINE_FLOAT_CODES.start) as usize],
                ty,
            ),
            253 => {
                return Ok(Self {
                    scc: true,
                    ..Self::ZERO
                });
            }
            LITERAL => match ty {
                Type::F64 => u64::from(literal) << 32,
                Type::I64 => i64::from(literal.cast_signed()).raw(),
                _ => literal.into(),
            },
            256.. => return Err("an operand must be a scalar"),
            _ => return Err("a source operand is reserved, or exists only for graphics"),
        }))
    }

    /// The 64 bits of which this is the low word and `high` the other, unless either is SCC.
    pub(super) fn below(self, high: Self) -> Option<Self> {
        (!self.scc && !high.scc).then_some(Self {
            constant: [self.constant[0], high.constant[0]],
            register: Sgpr([self.register.0[0], high.register.0[0]]),
            scc: false,
        })
    }

    pub(super) fn is_scc(&self) -> bool {
        self.scc
    }

    /// Its first one or two `words`.
    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    pub(super) fn read_unless_scc(&self, wave: &Wave, words: usize) -> u64 {
        let word = |at: usize| u64::from(self.constant[at] | self.register.word(wave, at));
        word(0) | if words == 2 { word(1) << 32 } else { 0 }
    }

    /// The two words, if no register has a say in them.
    pub(super) fn as_constant(&self) -> Option<[u32; 2]> {
        (self.register == Sgpr::NULL && !self.scc).then_some(self.constant)
    }

    /// The low (0) or high (1) word.
    #[inline(always)]
    pub(super) fn word(&self, wave: &Wave, word: usize) -> u32 {
        let scc = u32::from(word == 0 && self.scc & wave.scc);
        self.constant[word] | self.register.word(wave, word) | scc
    }

    #[inline(always)]
    pub(super) fn read<T: Value>(&self, wave: &Wave) -> T {
        T::from_raw(u64::from(self.word(wave, 0)) | u64::from(self.word(wave, 1)) << 32)
    }
}

/// The 32 bits that an operand code stands for, if it needs neither a register nor a literal.
pub(crate) fn inline_constant(code: u32) -> Option<u32> {
    let [low, _] = Uniform::decode(code, Type::B32, 0).ok()?.as_constant()?;
    (code != LITERAL).then_some(low)
}

/// The bits of the `f16` that one of [`INLINE_FLOAT_CODES`] stands for.
pub(super) fn inline_half(code: u32) -> u64 {
    inline_float(
        INLINE_FLOATS[(code - INLINE_FLOAT_CODES.start) as usize],
        Type::F16,
    )
}

/// Integer operands of 16 bits get the low half of the `f32`; pairs get zero in their high half.
fn inline_float(value: f64, ty: Type) -> u64 {
    match ty {
        Type::F16 | Type::F16x2 => F16::narrow(value).raw(),
        Type::Bf16 | Type::Bf16x2 => (value as f32).raw() >> 16,
        _ if ty.registers() == 2 => value.raw(),
        _ => (value as f32).raw(),
    }
}
