//! The text of the arithmetic formats' sources.

use super::operand::{INLINE_FLOAT_CODES, LITERAL, Uniform, inline_half};
use super::value::Type;
use super::{scalar, vector};
use crate::disassembly::syntax::{self, Statement};
use crate::wave::WaveSize;

/// The text of the arithmetic instruction that starts at `words[0]`.
pub(crate) fn print(words: [u32; 3], size: WaveSize) -> Option<Statement> {
    match words[0] >> 30 {
        0b10 => scalar::print(words),
        _ => vector::print(words, size),
    }
}

/// The word after an encoding, which is part of the instruction once something uses it.
pub(super) struct ExtraWord {
    word: u32,
    pub(super) is_used: bool,
}

impl ExtraWord {
    pub(super) fn new(word: u32) -> Self {
        Self {
            word,
            is_used: false,
        }
    }

    pub(super) fn take(&mut self) -> u32 {
        self.is_used = true;
        self.word
    }

    /// The scalar source with this code.
    pub(super) fn source(&mut self, code: u32, ty: Type) -> Option<String> {
        match code {
            LITERAL => Some(literal(self.take(), ty)),
            _ if ty == Type::B16 && INLINE_FLOAT_CODES.contains(&code) => {
                Some(format!("{:#x}", inline_half(code)))
            }
            _ => syntax::scalar(code, ty.registers() as u32),
        }
    }
}

/// One that an inline constant could stand for is marked, or the assembler would use that.
fn literal(word: u32, ty: Type) -> String {
    let word = if ty.is_half() { word & 0xffff } else { word };
    let mask = u64::MAX
        >> if ty.is_half() {
            48
        } else {
            64 - 32 * ty.registers().min(2)
        };
    let value = |code| {
        let [low, high] = Uniform::decode(code, ty, word).ok()?.as_constant()?;
        Some((u64::from(high) << 32 | u64::from(low)) & mask)
    };
    let literal = value(LITERAL);
    match (128..=208)
        .chain(INLINE_FLOAT_CODES)
        .any(|code| value(code) == literal)
    {
        true => format!("lit({word:#x})"),
        false => format!("{word:#x}"),
    }
}
