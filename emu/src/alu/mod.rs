//! Scalar and vector arithmetic: every instruction that touches only a wave's registers.
//!
//! Results follow AMD's RDNA 3 instruction set manual. Where the manual promises only an accuracy
//! (reciprocals, roots, `exp`, `log`, `sin`, `cos`, float dot products and WMMA), they are at
//! least that accurate, but need not match hardware bit for bit. When several inputs of an
//! addition or a multiplication are NaNs, the host chooses whose payload survives. It also
//! chooses the NaN of an invalid one, which on x86-64 is the same as on the GPU.

mod float;
pub(crate) mod half;
mod mode;
mod operand;
mod scalar;
#[cfg(test)]
pub(crate) mod tests;
mod text;
mod value;
mod vector;

use std::fmt;

use crate::wave::{Wave, WaveSize};
pub(crate) use float::atomic::{FloatAtomic, Flush};
pub(crate) use operand::inline_constant;
pub(crate) use text::print;
pub(crate) use vector::Simd;
use vector::Step;

/// Why some words are not an instruction that can run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum DecodeError {
    /// No gfx1100 arithmetic instruction has this encoding.
    Unknown { word: u32 },
    /// The instruction exists, but the emulator does not run it, or not with these operands.
    Refused {
        mnemonic: &'static str,
        reason: &'static str,
    },
}

impl fmt::Display for DecodeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unknown { word } => write!(f, "{word:#010x} is not a gfx1100 instruction"),
            Self::Refused { mnemonic, reason } => write!(f, "cannot run {mnemonic}: {reason}"),
        }
    }
}

impl std::error::Error for DecodeError {}

/// Why an instruction is refused; the decoder adds its name.
type Refusal = &'static str;

/// A decoded instruction.
#[derive(Clone, Debug)]
pub(crate) struct Inst {
    body: Body,
    mnemonic: &'static str,
    bytes: u8,
    highest_vgpr: Option<u8>,
}

/// It has a tag of its own, which is quicker to test than one packed into its fields.
#[derive(Clone, Debug)]
#[repr(u8)]
enum Body {
    Vector(Box<vector::Step>),
    Scalar(scalar::Step),
    Pair(Box<vector::Pair>),
    /// Several instructions, under the name of the last.
    Sequence(Vec<Step>),
}

impl Body {
    /// The vector steps that it comes to, one after another.
    fn steps(&self) -> Option<&[Step]> {
        match self {
            Self::Vector(step) => Some(std::slice::from_ref(step)),
            Self::Scalar(_) => None,
            Self::Pair(pair) => pair.in_order(),
            Self::Sequence(steps) => Some(steps),
        }
    }
}

/// Decodes the instruction that starts at `words[0]`; words past its end are ignored.
pub(crate) fn decode(words: [u32; 3], size: WaveSize, simd: Simd) -> Result<Inst, DecodeError> {
    match words[0] >> 30 {
        0b10 => scalar::decode(words),
        _ => vector::decode(words, size, simd),
    }
}

impl Inst {
    /// Length of the encoding: 4, 8 or 12.
    pub(crate) fn bytes(&self) -> u32 {
        self.bytes.into()
    }

    /// Runs the instruction on a wave of the size it was decoded for. `wave.pc` already points
    /// past it.
    #[inline]
    pub(crate) fn execute(&self, wave: &mut Wave) {
        match &self.body {
            Body::Scalar(step) => step.execute(wave),
            Body::Vector(step) => step.execute(wave),
            Body::Pair(pair) => pair.execute(wave),
            Body::Sequence(steps) => steps.iter().for_each(|step| step.execute(wave)),
        }
    }

    /// The same with `next` for the address past it. Only a scalar instruction has to leave that in
    /// `wave.pc`.
    #[inline(always)]
    pub(crate) fn execute_at(&self, next: u64, wave: &mut Wave) {
        match &self.body {
            Body::Vector(step) => step.execute(wave),
            Body::Sequence(steps) => steps.iter().for_each(|step| step.execute(wave)),
            _ => {
                wave.pc = next;
                self.execute(wave);
            }
        }
    }

    /// Makes it do the work of the `next` instruction too, if both are for vectors. Returns whether
    /// they were.
    pub(crate) fn absorb(&mut self, next: &Self, size: WaveSize) -> bool {
        let (Some(own), Some(added)) = (self.body.steps(), next.body.steps()) else {
            return false;
        };
        let halves = (self.mnemonic, next.mnemonic) == ("v_add_co_u32", "v_add_co_ci_u32");
        let sum = match (own, added) {
            ([.., low], [high]) if halves => vector::long_add::join(low, high, size),
            _ => None,
        };
        let mut steps = match &mut self.body {
            Body::Sequence(steps) => std::mem::take(steps),
            body => body.steps().unwrap_or_default().to_vec(),
        };
        steps.truncate(steps.len() - usize::from(sum.is_some()));
        steps.extend(sum.map_or_else(|| added.to_vec(), |sum| vec![sum]));
        *self = Self {
            body: Body::Sequence(steps),
            ..*next
        };
        true
    }

    /// Whether the instruction may write `wave.pc`.
    pub(crate) fn jumps(&self) -> bool {
        matches!(&self.body, Body::Scalar(step) if step.jumps)
    }

    /// LLVM's name for the operation, without an encoding suffix such as `_e32`. A dual-issue
    /// instruction goes by its first half.
    pub(crate) fn mnemonic(&self) -> &'static str {
        self.mnemonic
    }

    /// The highest vector register that the encoding names, before any offset from M0.
    pub(crate) fn highest_vgpr(&self) -> Option<u8> {
        self.highest_vgpr
    }
}

/// The `width` bits of `word` that start at bit `first`.
const fn field(word: u32, first: u32, width: u32) -> u32 {
    (word >> first) & ((1 << width) - 1)
}

const fn bit(word: u32, index: u32) -> bool {
    field(word, index, 1) == 1
}
