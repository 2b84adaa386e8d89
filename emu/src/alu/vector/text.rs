//! The text of the vector formats.

use super::bind::VGPR;
use super::encoding::{DPP8, DPP8_FETCH_INACTIVE, DPP16, Encoding, VCC, dual_dests};
use super::ops::{Code, Form, Op};
use crate::alu::operand::LITERAL;
use crate::alu::text::ExtraWord;
use crate::alu::value::Type;
use crate::alu::{bit, field};
use crate::disassembly::syntax::{Statement, list, scalar, vgprs};
use crate::wave::WaveSize;

pub(in crate::alu) fn print(words: [u32; 3], size: WaveSize) -> Option<Statement> {
    let [word, second, _] = words;
    let length = if bit(word, 31) { 2 } else { 1 };
    let mut printer = Printer {
        size,
        extra: ExtraWord::new(words[length]),
    };
    let text = match Encoding::of(word)? {
        Encoding::Short(op) => printer.short(&op, word),
        Encoding::Dual(x, y) => printer.dual([&x, &y], [word, second]),
        Encoding::Vop3p(op) => printer.vop3p(&op, [word, second]),
        Encoding::Vop3(op) => printer.vop3(&op, [word, second]),
    };
    Some(text?.with_words(length + usize::from(printer.extra.is_used)))
}

/// One step's operands. In the masks, bits 0 to 2 are for the sources and bit 3 for the result.
#[derive(Default)]
struct Operands {
    dest: u32,
    /// `None` if the text leaves the lane masks out.
    flags_dest: Option<u32>,
    sources: [u32; 3],
    /// `None` if the text names whole registers.
    high_halves: Option<u32>,
    abs: u32,
    neg: u32,
}

impl Operands {
    fn short(dest: u32, word: u32) -> Self {
        Self {
            dest,
            sources: [field(word, 0, 9), VGPR + field(word, 9, 8), VCC],
            ..Self::default()
        }
    }

    fn long([word, second]: [u32; 2]) -> Self {
        Self {
            dest: field(word, 0, 8),
            sources: [0, 9, 18].map(|at| field(second, at, 9)),
            ..Self::default()
        }
    }
}

/// The code that announced DPP, and its word.
#[derive(Clone, Copy)]
struct Dpp(u32, u32);

struct Printer {
    size: WaveSize,
    extra: ExtraWord,
}

impl Printer {
    /// VOP1, VOP2 and VOPC.
    fn short(&mut self, op: &Op, word: u32) -> Option<Statement> {
        const HIGH: u32 = 0x80;
        let mut operands = Operands::short(field(word, 17, 8), word);
        operands.flags_dest = Some(VCC);
        let dpp = self.take_dpp(op, &mut operands);
        if let Some(Dpp(DPP16, word)) = dpp {
            operands.neg = field(word, 20, 1) | field(word, 22, 1) << 1;
            operands.abs = field(word, 21, 1) | field(word, 23, 1) << 1;
        }
        if op.form != Form::Packed {
            let mut high = 0;
            for index in 0..2 {
                if op.signature.sources[index].is_half() && operands.sources[index] >= VGPR + HIGH {
                    operands.sources[index] -= HIGH;
                    high |= 1 << index;
                }
            }
            if op.signature.result.is_half() && operands.dest >= HIGH {
                operands.dest -= HIGH;
                high |= 1 << 3;
            }
            operands.high_halves = Some(high);
        }
        let suffix = match dpp {
            Some(_) if matches!(op.code, Code::Vopc(_)) => "",
            Some(_) => "_dpp",
            None if op.has_long_form && source_count(op) > 0 => "_e32",
            None => "",
        };
        let mut text = Statement::new([op.name, suffix].concat(), 1);
        self.operands(&mut text, op, &operands)?;
        finish(text, dpp)
    }

    fn dual(&mut self, [x, y]: [&Op; 2], [word, second]: [u32; 2]) -> Option<Statement> {
        let [dest_x, dest_y] = dual_dests(second);
        let mut text = Statement::new(x.name, 2);
        self.operands(&mut text, x, &Operands::short(dest_x, word))?;
        text.pair_with(y.name);
        self.operands(&mut text, y, &Operands::short(dest_y, second))?;
        Some(text)
    }

    fn vop3(&mut self, op: &Op, [word, second]: [u32; 2]) -> Option<Statement> {
        let mut operands = Operands::long([word, second]);
        let mut op_sel = 0;
        if op.signature.has_flag && op.signature.result != Type::None {
            operands.flags_dest = Some(field(word, 8, 7));
        } else {
            operands.flags_dest = Some(operands.dest);
            operands.abs = field(word, 8, 3);
            op_sel = field(word, 11, 4);
        }
        operands.neg = field(second, 29, 3);
        operands.high_halves = Some(op_sel);
        let dpp = self.take_dpp(op, &mut operands);
        let count = source_count(op);
        let suffix = match dpp {
            Some(_) => "_e64_dpp",
            None if matches!(op.code, Code::Vop3(_)) || count == 0 => "",
            None => "_e64",
        };
        let mut text = Statement::new([op.name, suffix].concat(), 2);
        self.operands(&mut text, op, &operands)?;
        if op.form == Form::Permutes {
            bit_list(&mut text, "op_sel", op_sel, 2, 0);
        } else if op.signature.sources[2] != Type::Flag {
            let selected = field(op_sel, 0, count) | op_sel >> 3 << count;
            let has_dest =
                op.signature.result != Type::None || dpp.is_none() && op.form != Form::WritesExec;
            bit_list(
                &mut text,
                "op_sel",
                selected,
                count + u32::from(has_dest),
                0,
            );
        }
        text.flag("clamp", bit(word, 15));
        let omod = field(second, 27, 2) as usize;
        text.flag(["", "mul:2", "mul:4", "div:2"][omod], omod != 0);
        finish(text, dpp)
    }

    fn vop3p(&mut self, op: &Op, [word, second]: [u32; 2]) -> Option<Statement> {
        let mut operands = Operands::long([word, second]);
        let (neg_low, neg_high) = (field(second, 29, 3), field(word, 8, 3));
        let is_mixed = matches!(op.form, Form::Mixed { .. });
        if is_mixed {
            (operands.neg, operands.abs) = (neg_low, neg_high);
        }
        let dpp = self.take_dpp(op, &mut operands);
        let mut text = Statement::new([op.name, dpp.map_or("", |_| "_e64_dpp")].concat(), 2);
        self.operands(&mut text, op, &operands)?;
        let count = source_count(op);
        let select_high = field(second, 27, 2) | field(word, 14, 1) << 2;
        let usual = if is_mixed { 0 } else { 0b111 };
        bit_list(&mut text, "op_sel", field(word, 11, 3), count, 0);
        bit_list(&mut text, "op_sel_hi", select_high, count, usual);
        if !is_mixed {
            bit_list(&mut text, "neg_lo", neg_low, count, 0);
            bit_list(&mut text, "neg_hi", neg_high, count, 0);
        }
        text.flag("clamp", bit(word, 15));
        finish(text, dpp)
    }

    /// If the first source announces DPP, takes the real one from the extra word.
    fn take_dpp(&mut self, op: &Op, operands: &mut Operands) -> Option<Dpp> {
        let code = operands.sources[0];
        (matches!(code, DPP8 | DPP8_FETCH_INACTIVE | DPP16) && source_count(op) > 0).then(|| {
            let word = self.extra.take();
            operands.sources[0] = VGPR + field(word, 0, 8);
            Dpp(code, word)
        })
    }

    fn operands(&mut self, text: &mut Statement, op: &Op, operands: &Operands) -> Option<()> {
        let mask_registers = if self.size == WaveSize::Wave32 { 1 } else { 2 };
        let size = self.size;
        let vector = |first, index: u32, ty: Type| {
            let name = vgprs(first, op.registers(index as usize, size) as u32)?;
            Some(match operands.high_halves.filter(|_| ty.is_half()) {
                Some(high) => name + if bit(high, index) { ".h" } else { ".l" },
                None => name,
            })
        };
        if op.form == Form::ScalarResult {
            text.operand(scalar(operands.dest, 1)?);
        } else if op.signature.result != Type::None {
            text.operand(vector(
                operands.dest,
                Op::RESULT as u32,
                op.signature.result,
            )?);
        }
        if op.signature.has_flag && op.form != Form::WritesExec {
            text.operand(scalar(operands.flags_dest?, mask_registers)?);
        }
        for index in 0..3 {
            let ty = op.signature.sources[index as usize];
            let code = match (op.form, index) {
                (Form::Accumulates, 2) => continue,
                (Form::Packed, 2) if matches!(op.code, Code::Vop2(_)) => continue,
                (Form::LiteralFactor, 1) | (Form::LiteralAddend, 2) => {
                    text.operand(format_args!("{:#x}", self.extra.take()));
                    continue;
                }
                (Form::LiteralFactor, 2) => operands.sources[1],
                _ => operands.sources[index as usize],
            };
            let name = match (ty, code.checked_sub(VGPR)) {
                (Type::None, _) => continue,
                (Type::Flag, _) if operands.flags_dest.is_none() => continue,
                (Type::Flag, _) => scalar(code, mask_registers)?,
                (_, Some(first)) => {
                    let field = if op.form == Form::LiteralFactor {
                        index.min(1)
                    } else {
                        index
                    };
                    vector(first, field, ty)?
                }
                (_, None) => self.extra.source(code, scalar_type(op, ty))?,
            };
            let is_constant = matches!(code, 128..=208 | 240..=248 | LITERAL);
            let has = |signs| bit(signs, index) && (ty.is_float() || op.takes_signs);
            text.operand(match (has(operands.neg), has(operands.abs)) {
                (false, false) => name,
                (false, true) => format!("|{name}|"),
                (true, true) => format!("-|{name}|"),
                (true, false) if is_constant => format!("neg({name})"),
                (true, false) => format!("-{name}"),
            });
        }
        Some(())
    }
}

/// How many sources hold a value for each lane.
fn source_count(op: &Op) -> u32 {
    let sources = op.signature.sources.iter();
    sources.filter(|ty| ty.registers() > 0).count() as u32
}

/// The type as which a constant is written.
fn scalar_type(op: &Op, ty: Type) -> Type {
    match (op.form, ty) {
        // LLVM writes a float's exponent or classes as it does the float.
        (_, Type::B16) if op.signature.sources[0] == Type::F16 => Type::F16,
        // The signature gives one half of each source.
        (Form::Packed, Type::F16) => Type::F16x2,
        (Form::Packed, _) => Type::B32,
        _ => ty,
    }
}

/// A modifier with the first `count` of `bits`, unless they are the `usual` ones.
fn bit_list(text: &mut Statement, name: &str, bits: u32, count: u32, usual: u32) {
    if field(bits ^ usual, 0, count) != 0 {
        let bits = list((0..count).map(|at| field(bits, at, 1)), ",");
        text.modifier(format_args!("{name}:[{bits}]"));
    }
}

/// Adds the pattern of DPP, if there is one.
fn finish(mut text: Statement, dpp: Option<Dpp>) -> Option<Statement> {
    let Some(Dpp(code, word)) = dpp else {
        return Some(text);
    };
    let lanes = |count, width| list((0..count).map(|at| field(word, 8 + at * width, width)), ",");
    if code != DPP16 {
        text.modifier(format_args!("dpp8:[{}]", lanes(8, 3)));
        text.flag("fi:1", code == DPP8_FETCH_INACTIVE);
        return Some(text);
    }
    let amount = field(word, 8, 4);
    text.modifier(match field(word, 8, 9) {
        0x000..=0x0ff => format!("quad_perm:[{}]", lanes(4, 2)),
        0x101..=0x10f => format!("row_shl:{amount}"),
        0x111..=0x11f => format!("row_shr:{amount}"),
        0x121..=0x12f => format!("row_ror:{amount}"),
        0x140 => "row_mirror".into(),
        0x141 => "row_half_mirror".into(),
        0x150..=0x15f => format!("row_share:{amount}"),
        0x160..=0x16f => format!("row_xmask:{amount}"),
        _ => return None,
    });
    let (rows, banks) = (field(word, 28, 4), field(word, 24, 4));
    text.modifier(format_args!("row_mask:{rows:#x} bank_mask:{banks:#x}"));
    text.flags(word, &[("bound_ctrl:1", 19), ("fi:1", 18)]);
    Some(text)
}
