//! Tells the instruction formats apart.

use super::buffer::{self, Buffer};
use super::control::{self, Control};
use super::ds::{self, Ds};
use super::flat::{self, Flat};
use super::scalar_load::{self, ScalarLoad};
use super::{field, graphics};
use crate::Cause;
use crate::alu::{self, DecodeError, Simd};
use crate::wave::WaveSize;

/// It has a tag of its own, which is quicker to test than one packed into its fields.
#[repr(u8)]
pub(super) enum Op {
    Alu(alu::Inst),
    Control(Control),
    ScalarLoad(ScalarLoad),
    Flat(Flat),
    Buffer(Buffer),
    Ds(Ds),
}

/// LLVM's name for an instruction, and its meaning or the reason that it is refused.
pub(super) type Decoded = (&'static str, Result<Op, &'static str>);

pub(super) struct Inst {
    pub(super) op: Op,
    /// The address that follows it.
    pub(super) next: u64,
    pub(super) mnemonic: &'static str,
    pub(super) bytes: u8,
}

impl Inst {
    pub(super) fn address(&self) -> u64 {
        self.next - u64::from(self.bytes)
    }

    pub(super) fn ends_block(&self) -> bool {
        match &self.op {
            Op::Alu(alu) => alu.jumps(),
            Op::Control(control) => control.ends_block(),
            _ => self.looks(),
        }
    }

    /// Whether it reads past the caches.
    pub(super) fn looks(&self) -> bool {
        matches!(&self.op, Op::Flat(flat) if flat.watches)
    }

    /// Makes it do the work of the `next` one too, if neither can fault. Returns whether it did.
    pub(super) fn absorb(&mut self, next: &Self, size: WaveSize) -> bool {
        let (Op::Alu(first), Op::Alu(second)) = (&mut self.op, &next.op) else {
            return false;
        };
        let absorbed = first.absorb(second, size);
        if absorbed {
            (self.next, self.mnemonic, self.bytes) = (next.next, next.mnemonic, next.bytes);
        }
        absorbed
    }

    pub(super) fn does_nothing(&self) -> bool {
        matches!(self.op, Op::Control(Control::Nothing))
    }

    /// How many vector registers a wave needs to run it.
    pub(super) fn vgprs(&self) -> u32 {
        match &self.op {
            Op::Alu(alu) => alu.highest_vgpr().map_or(0, |last| u32::from(last) + 1),
            Op::Control(_) | Op::ScalarLoad(_) => 0,
            Op::Flat(flat) => flat.vgprs(),
            Op::Buffer(buffer) => buffer.vgprs(),
            Op::Ds(ds) => ds.vgprs(),
        }
    }
}

/// The length and the meaning of an instruction that is not arithmetic. An image instruction may
/// have a word more.
pub(super) fn identify(word: u32, second: u32) -> Option<(u8, Decoded)> {
    let (bytes, decoded) = match field(word, 24, 8) {
        0xd8..=0xdb => (8, ds::decode(word, second)),
        0xdc..=0xdf => (8, flat::decode(word, second)),
        0xe0..=0xe3 => (8, buffer::decode(word, second)),
        0xe8..=0xeb => (8, Some(buffer::decode_typed(word, second))),
        0xf4..=0xf7 => (8, scalar_load::decode(word, second)),
        0xcd | 0xec.. => (8, None),
        _ => (4, control::decode(word)),
    };
    Some((bytes, decoded.or_else(|| graphics::decode(word))?))
}

/// Decodes the instruction at `pc`, which starts at `words[0]`.
pub(super) fn decode(words: [u32; 3], pc: u64, size: WaveSize, simd: Simd) -> Result<Inst, Cause> {
    let (mnemonic, mut op, bytes) = match identify(words[0], words[1]) {
        Some((bytes, (mnemonic, Ok(op)))) => (mnemonic, op, bytes),
        Some((_, (mnemonic, Err(reason)))) => {
            return Err(Cause::RefusedInstruction { mnemonic, reason });
        }
        None => match alu::decode(words, size, simd) {
            Ok(alu) => {
                let bytes = alu.bytes() as u8;
                (alu.mnemonic(), Op::Alu(alu), bytes)
            }
            Err(DecodeError::Unknown { word }) => return Err(Cause::UnknownInstruction { word }),
            Err(DecodeError::Refused { mnemonic, reason }) => {
                return Err(Cause::RefusedInstruction { mnemonic, reason });
            }
        },
    };
    if let Op::Flat(flat) = &mut op {
        flat.fit(size, simd);
    }
    Ok(Inst {
        op,
        next: pc + u64::from(bytes),
        mnemonic,
        bytes,
    })
}
