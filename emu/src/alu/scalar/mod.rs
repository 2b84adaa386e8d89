//! The scalar formats: SOP1, SOP2, SOPK and SOPC.

mod hwreg;
mod ops;
mod text;

use super::operand::{LITERAL, Sgpr, Uniform};
use super::value::{Outcome, Signature, Type};
use super::{Body, DecodeError, Inst, Refusal, field};
use crate::wave::Wave;
use Code::{Sop1, Sop2, Sopc, Sopk};
pub(super) use text::print;

/// A format, and an opcode within it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Code {
    Sop1(u32),
    Sop2(u32),
    Sopk(u32),
    Sopc(u32),
}

impl Code {
    fn of(word: u32) -> Option<Self> {
        Some(match field(word, 23, 7) {
            0x7f => return None,
            0x7e => Sopc(field(word, 16, 7)),
            0x7d => Sop1(field(word, 8, 8)),
            opcode @ 0x60.. => Sopk(opcode - 0x60),
            opcode => Sop2(opcode),
        })
    }
}

/// One row of the table of operations.
#[derive(Clone, Copy)]
struct Op {
    code: Code,
    name: &'static str,
    signature: Signature,
    run: fn(&Step, &mut Wave),
    jumps: bool,
}

/// A scalar operation bound to its operands.
#[derive(Clone, Debug)]
pub(super) struct Step {
    run: fn(&Step, &mut Wave),
    sources: [Uniform; 2],
    dest: Sgpr,
    pub(super) jumps: bool,
}

impl Step {
    #[inline(always)]
    pub(super) fn execute(&self, wave: &mut Wave) {
        (self.run)(self, wave);
    }

    #[inline(always)]
    fn finish<R: Outcome>(&self, wave: &mut Wave, outcome: R) {
        let (value, scc) = outcome.split();
        if R::VALUE != Type::None {
            self.dest.write(wave, value);
        }
        if R::HAS_FLAG {
            wave.scc = scc;
        }
    }
}

const TRAP_HANDLER: Refusal = "the emulator has no trap handler to return from";
const SUBVECTOR: Refusal = "gfx1100 has no subvector execution";
const NOT_ARITHMETIC: Refusal = "it is not an arithmetic instruction";

const REFUSED: [(Code, &str, Refusal); 9] = [
    (RFE, "s_rfe_b64", TRAP_HANDLER),
    (Sop1(76), "s_sendmsg_rtn_b32", NOT_ARITHMETIC),
    (Sop1(77), "s_sendmsg_rtn_b64", NOT_ARITHMETIC),
    (Sopk(22), "s_subvector_loop_begin", SUBVECTOR),
    (Sopk(23), "s_subvector_loop_end", SUBVECTOR),
    (Sopk(24), "s_waitcnt_vscnt", NOT_ARITHMETIC),
    (Sopk(25), "s_waitcnt_vmcnt", NOT_ARITHMETIC),
    (Sopk(26), "s_waitcnt_expcnt", NOT_ARITHMETIC),
    (Sopk(27), "s_waitcnt_lgkmcnt", NOT_ARITHMETIC),
];

const MOVRELS_32: Code = Sop1(64);
const MOVRELS_64: Code = Sop1(65);
const SETPC: Code = Sop1(72);
const RFE: Code = Sop1(74);
const VERSION: Code = Sopk(1);
const GETREG: Code = Sopk(17);
const SETREG: Code = Sopk(18);
const SETREG_IMMEDIATE: Code = Sopk(19);
const CALL: Code = Sopk(20);

pub(super) fn decode([word, literal, _]: [u32; 3]) -> Result<Inst, DecodeError> {
    let code = Code::of(word).ok_or(DecodeError::Unknown { word })?;
    let Some(op) = ops::OPS.iter().find(|op| op.code == code) else {
        return Err(match REFUSED.iter().find(|row| row.0 == code) {
            Some(&(_, mnemonic, reason)) => DecodeError::Refused { mnemonic, reason },
            None => DecodeError::Unknown { word },
        });
    };
    let mnemonic = op.name;
    bind(op, word, literal).map_err(|reason| DecodeError::Refused { mnemonic, reason })
}

fn bind(op: &Op, word: u32, literal: u32) -> Result<Inst, Refusal> {
    let mut bytes = 4;
    let mut source = |code, ty| {
        if ty == Type::None {
            return Ok(Uniform::ZERO);
        }
        if code == LITERAL {
            bytes = 8;
        }
        Uniform::decode(code, ty, literal)
    };
    let [first, second, ..] = op.signature.sources;
    let dest = field(word, 16, 7);
    let immediate = Uniform::constant(field(word, 0, 16).into());
    let sources = match op.code {
        SETREG_IMMEDIATE => [immediate, source(LITERAL, second)?],
        Sopk(_) => [immediate, source(dest, second)?],
        _ => [
            source(field(word, 0, 8), first)?,
            source(field(word, 8, 8), second)?,
        ],
    };
    match op.code {
        GETREG => hwreg::check_readable(word as u16)?,
        SETREG | SETREG_IMMEDIATE => hwreg::check_writable(word as u16)?,
        MOVRELS_32 | MOVRELS_64 | SETPC if field(word, 0, 8) >= 128 => {
            return Err("its source must be a scalar register");
        }
        _ => {}
    }
    let dest = Sgpr::new(dest, op.signature.result.registers())?;
    let step = Step {
        run: op.run,
        sources,
        dest,
        jumps: op.jumps,
    };
    Ok(Inst {
        body: Body::Scalar(step),
        mnemonic: op.name,
        bytes,
        highest_vgpr: None,
    })
}
