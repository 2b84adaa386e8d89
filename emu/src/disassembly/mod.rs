//! gfx1100 code as text, in the syntax of LLVM's assembler.
//!
//! Names and operand types come from the tables that the machine runs by. What it refuses to run
//! is still printed, and bits that an instruction ignores are not.

mod listing;
pub(crate) mod syntax;

use std::fmt;

use crate::wave::WaveSize;
use crate::{alu, exec};
pub use listing::{Function, Listing};

/// One instruction, or up to a word of bytes that start none.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Instruction<'c> {
    address: u64,
    encoding: &'c [u8],
    text: Option<String>,
    target: Option<u64>,
}

impl<'c> Instruction<'c> {
    /// The most bytes that one takes.
    pub const LONGEST: usize = 12;

    /// Reads the start of `code`, which lies at `address`. Gives `None` only if `code` is empty.
    pub fn read(code: &'c [u8], address: u64, size: WaveSize) -> Option<Self> {
        let code = &code[..code.len().min(Self::LONGEST)];
        let mut words = [0; 3];
        for (word, bytes) in words.iter_mut().zip(code.as_chunks().0) {
            *word = u32::from_le_bytes(*bytes);
        }
        let statement = (exec::print(words).or_else(|| alu::print(words, size)))
            .filter(|statement| statement.bytes() <= code.len());
        let bytes = (statement.as_ref()).map_or(code.len().min(4), |it| it.bytes());
        (bytes > 0).then(|| Self {
            address,
            encoding: &code[..bytes],
            target: statement.as_ref().and_then(|it| it.target(address)),
            text: statement.map(String::from),
        })
    }

    /// Where it starts.
    pub fn address(&self) -> u64 {
        self.address
    }

    /// Its bytes, of which there is at least one.
    pub fn encoding(&self) -> &'c [u8] {
        self.encoding
    }

    /// Whether the bytes are no instruction, and so are shown as `.long` or `.byte`.
    pub fn is_data(&self) -> bool {
        self.text.is_none()
    }

    /// Where a branch or a relative call goes.
    pub fn target(&self) -> Option<u64> {
        self.target
    }
}

impl fmt::Display for Instruction<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.text, self.encoding.first_chunk()) {
            (Some(text), _) => f.write_str(text),
            (None, Some(&word)) => write!(f, ".long {:#010x}", u32::from_le_bytes(word)),
            (None, None) => {
                let bytes = self.encoding.iter().map(|byte| format!("{byte:#04x}"));
                write!(f, ".byte {}", bytes.collect::<Vec<_>>().join(", "))
            }
        }
    }
}

/// The instructions that make up `code`, which lies at `address`.
pub fn instructions(
    mut code: &[u8],
    mut address: u64,
    size: WaveSize,
) -> impl Iterator<Item = Instruction<'_>> {
    std::iter::from_fn(move || {
        let instruction = Instruction::read(code, address, size)?;
        code = &code[instruction.encoding.len()..];
        address = address.wrapping_add(instruction.encoding.len() as u64);
        Some(instruction)
    })
}
