//! The text of the scalar formats.

use super::Code::{self, Sopk};
use super::{CALL, GETREG, REFUSED, RFE, SETREG, SETREG_IMMEDIATE, VERSION, hwreg, ops};
use crate::alu::field;
use crate::alu::text::ExtraWord;
use crate::alu::value::Type;
use crate::disassembly::syntax::{Statement, integer, scalar};

pub(in crate::alu) fn print([word, literal, _]: [u32; 3]) -> Option<Statement> {
    let code = Code::of(word)?;
    let (dest, immediate) = (field(word, 16, 7), word as u16);
    let Some(op) = ops::OPS.iter().find(|op| op.code == code) else {
        let mut text = Statement::new(REFUSED.iter().find(|row| row.0 == code)?.1, 1);
        match code {
            RFE => text.operand(scalar(field(word, 0, 8), 2)?),
            Sopk(22 | 23) => {
                text.operand(scalar(dest, 1)?);
                text.jump(immediate);
            }
            _ => return None,
        }
        return Some(text);
    };
    let (mut text, mut extra) = (Statement::new(op.name, 1), ExtraWord::new(literal));
    let results = op.signature.result.registers() as u32;
    match code {
        VERSION => text.operand(version(immediate)),
        SETREG | SETREG_IMMEDIATE => {
            text.operand(hwreg::text(immediate));
            text.operand(match code {
                SETREG => scalar(dest, 1)?,
                _ => integer(extra.take()),
            });
        }
        Sopk(_) => {
            text.operand(scalar(dest, results.max(1))?);
            match code {
                GETREG => text.operand(hwreg::text(immediate)),
                CALL => text.jump(immediate),
                _ => text.operand(format_args!("{immediate:#x}")),
            }
        }
        _ => {
            if results > 0 {
                text.operand(scalar(dest, results)?);
            }
            for (ty, at) in op.signature.sources.into_iter().zip([0, 8]) {
                if ty != Type::None {
                    text.operand(extra.source(field(word, at, 8), ty)?);
                }
            }
        }
    }
    Some(text.with_words(1 + usize::from(extra.is_used)))
}

/// The operand of `s_version`: a generation, and flags.
fn version(immediate: u16) -> String {
    let mut text = match immediate & 0x1fff {
        0 => "UC_VERSION_GFX7".into(),
        4 => "UC_VERSION_GFX10".into(),
        6 => "UC_VERSION_GFX11".into(),
        9 => "UC_VERSION_GFX12".into(),
        other @ ..0x100 => other.to_string(),
        _ => return format!("{immediate:#x}"),
    };
    for (name, bit) in [("W64", 13), ("W32", 14), ("MDP", 15)] {
        if immediate >> bit & 1 != 0 {
            if text.contains('|') {
                text = format!("({text})");
            }
            text += &format!("|UC_VERSION_{name}_BIT");
        }
    }
    text
}
