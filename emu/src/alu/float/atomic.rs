//! What float atomics make of a word (RDNA 3 manual, chapter 13). They always round to nearest.

use super::Float;
use super::functions::{checked, max, min};
use crate::alu::mode::Mode;
use crate::alu::value::Type;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FloatAtomic {
    CompareSwap,
    Min,
    Max,
    Add,
}

/// Which denormals count as zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Flush {
    Nothing,
    Input,
    Output,
    Both,
}

impl Flush {
    /// What a value of MODE asks for floats of 4 or 8 `bytes`.
    pub(crate) fn in_mode(mode: u32, bytes: u8) -> Self {
        let ty = if bytes == 4 { Type::F32 } else { Type::F64 };
        match (Mode(mode).flushes_input(ty), Mode(mode).flushes_output(ty)) {
            (false, false) => Self::Nothing,
            (true, false) => Self::Input,
            (false, true) => Self::Output,
            (true, true) => Self::Both,
        }
    }

    fn input<F: Float>(self, value: F) -> F {
        match self {
            Self::Input | Self::Both => value.flushed(),
            Self::Nothing | Self::Output => value,
        }
    }

    fn output<F: Float>(self, value: F) -> F {
        match self {
            Self::Output | Self::Both => value.flushed(),
            Self::Nothing | Self::Input => value,
        }
    }
}

impl FloatAtomic {
    /// The new word, from the old one, the data, and what a swap compares with.
    pub(crate) fn apply(self, bytes: usize, flush: Flush, words: [u64; 3]) -> u64 {
        match bytes {
            4 => self.update::<f32>(flush, words),
            _ => self.update::<f64>(flush, words),
        }
    }

    fn update<F: Float>(self, flush: Flush, words: [u64; 3]) -> u64 {
        let [old, data, expected] = words.map(|word| flush.input(F::from_raw(word)));
        // Flushing bears on which source is picked, but not on its bits.
        let unflushed = |picked: F| match picked.raw() {
            bits if bits == old.raw() => words[0],
            bits if bits == data.raw() => words[1],
            quieted => quieted,
        };
        match self {
            Self::CompareSwap => (if old == expected { data } else { old }).raw(),
            Self::Min => unflushed(min(old, data, true)),
            Self::Max => unflushed(max(old, data, true)),
            Self::Add if old.is_nan() => old.quiet().raw(),
            Self::Add => {
                let sum = checked(data, |data| F::narrow(old.wide() + data.wide()));
                flush.output(sum).raw()
            }
        }
    }
}
