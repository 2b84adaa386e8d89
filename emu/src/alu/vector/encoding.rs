//! The fields of VOP1, VOP2, VOPC, VOP3, VOP3SD, VOP3P and VOPD.

use super::bind::{Binder, Fields, SourceField, VGPR};
use super::dpp::Dpp;
use super::modifiers::{InputModifiers, OutputModifiers};
use super::ops::{self, Code, Form, Op};
use super::{Pair, Simd, rules};
use crate::alu::value::Type;
use crate::alu::{Body, DecodeError, Inst, Refusal, bit, field};
use crate::wave::{WaveSize, sreg};

/// Codes of the first source that announce a word of DPP.
pub(super) const DPP8: u32 = 233;
pub(super) const DPP8_FETCH_INACTIVE: u32 = 234;
pub(super) const DPP16: u32 = 250;

pub(super) const VCC: u32 = sreg::VCC_LO as u32;

/// A format, and the operations that its opcodes name.
#[allow(clippy::large_enum_variant, reason = "it is never stored")]
pub(super) enum Encoding {
    /// VOP1, VOP2 or VOPC.
    Short(Op),
    Dual(Op, Op),
    Vop3p(Op),
    Vop3(Op),
}

impl Encoding {
    pub(super) fn of(word: u32) -> Option<Self> {
        Some(match word >> 24 {
            0x00..=0x7f => Self::Short(ops::find(match word >> 25 {
                0x3f => Code::Vop1(field(word, 9, 8)),
                0x3e => Code::Vopc(field(word, 17, 8)),
                opcode => Code::Vop2(opcode),
            })?),
            0xc8..=0xcb => Self::Dual(
                ops::find(Code::Vopd(field(word, 22, 4)))?,
                ops::find(Code::Vopd(field(word, 17, 5)))?,
            ),
            0xcc => Self::Vop3p(ops::find(Code::Vop3p(field(word, 16, 7)))?),
            0xd4..=0xd7 => {
                let op = ops::find(match field(word, 16, 10) {
                    opcode @ 0x000..0x100 => Code::Vopc(opcode),
                    opcode @ 0x100..0x180 => Code::Vop2(opcode - 0x100),
                    opcode @ 0x180..0x200 => Code::Vop1(opcode - 0x180),
                    opcode => Code::Vop3(opcode),
                });
                Self::Vop3(op.filter(|op| op.has_long_form)?)
            }
            _ => return None,
        })
    }
}

pub(in crate::alu) fn decode(
    words: [u32; 3],
    size: WaveSize,
    simd: Simd,
) -> Result<Inst, DecodeError> {
    let [word, second, _] = words;
    let length = if bit(word, 31) { 2 } else { 1 };
    let mut binder = Binder::new(size, simd, words[length]);
    let (mnemonic, body) = match Encoding::of(word).ok_or(DecodeError::Unknown { word })? {
        Encoding::Short(op) => (op.name, short(&mut binder, &op, word)),
        Encoding::Dual(x, _) if size == WaveSize::Wave64 => {
            (x.name, Err("dual issue exists only in wave32"))
        }
        Encoding::Dual(x, y) => (x.name, dual(&mut binder, [&x, &y], [word, second])),
        Encoding::Vop3p(op) => (op.name, vop3p(&mut binder, &op, [word, second])),
        Encoding::Vop3(op) => (op.name, vop3(&mut binder, &op, [word, second])),
    };
    Ok(Inst {
        body: body.map_err(|reason| DecodeError::Refused { mnemonic, reason })?,
        mnemonic,
        bytes: 4 * (length as u8 + u8::from(binder.uses_extra_word)),
        highest_vgpr: binder.highest_vgpr,
    })
}

/// If the first source announces DPP, reads the pattern and the real source from the extra word.
fn take_dpp(binder: &mut Binder, op: &Op, fields: &mut Fields) -> Result<(), Refusal> {
    let word = binder.extra_word;
    fields.dpp = Some(match fields.sources[0].code {
        _ if op.signature.sources[0] == Type::None => return Ok(()),
        code @ (DPP8 | DPP8_FETCH_INACTIVE) => Dpp::dpp8(word, code == DPP8_FETCH_INACTIVE),
        DPP16 => Dpp::dpp16(word)?,
        _ => return Ok(()),
    });
    fields.sources[0].code = VGPR + field(word, 0, 8);
    binder.uses_extra_word = true;
    Ok(())
}

fn set_signs(modifiers: &mut InputModifiers, ty: Type, abs: bool, neg: bool) {
    modifiers.abs = if abs { ty.sign_bits() } else { 0 };
    modifiers.neg = if neg { ty.sign_bits() } else { 0 };
}

fn single(binder: &mut Binder, op: &Op, fields: Fields) -> Result<Body, Refusal> {
    Ok(Body::Vector(Box::new(binder.bind(op, fields)?)))
}

/// Two sources in their 32-bit layout, and VCC as the third.
fn short_fields(dest: u32, word: u32) -> Fields {
    Fields::new(
        dest,
        [field(word, 0, 9), VGPR + field(word, 9, 8), VCC].map(SourceField::plain),
    )
}

/// VOP1, VOP2 and VOPC. The top bit of a 16-bit operand's register number selects the high half.
fn short(binder: &mut Binder, op: &Op, word: u32) -> Result<Body, Refusal> {
    const HIGH: u32 = 0x80;
    let mut fields = short_fields(field(word, 17, 8), word);
    let packed = op.form == Form::Packed;
    let has_signs = fields.sources[0].code == DPP16;
    take_dpp(binder, op, &mut fields)?;
    for ((source, ty), at) in fields
        .sources
        .iter_mut()
        .zip(op.signature.sources)
        .zip([20, 22])
    {
        if ty.is_half() && !packed && source.code >= VGPR + HIGH {
            source.code -= HIGH;
            source.modifiers.low_from_high = true;
        }
        if has_signs {
            let dpp = binder.extra_word;
            set_signs(&mut source.modifiers, ty, bit(dpp, at + 1), bit(dpp, at));
        }
    }
    if op.signature.result.is_half() && !packed && fields.dest >= HIGH {
        fields.dest -= HIGH;
        fields.dest_high = true;
    }
    if !packed {
        return single(binder, op, fields);
    }
    // `v_pk_fmac_f16`: each half accumulates.
    let mut high = Fields {
        dest_high: true,
        ..fields.clone()
    };
    for source in &mut high.sources {
        source.modifiers.low_from_high = true;
    }
    halves(binder, &op.form(Form::Accumulates), [fields, high])
}

fn halves(binder: &mut Binder, op: &Op, [low, high]: [Fields; 2]) -> Result<Body, Refusal> {
    Ok(Body::Pair(Box::new(Pair::new(
        binder.bind(op, low)?,
        binder.bind(op, high)?,
    ))))
}

/// The destinations in VOPD's second word. The second has the other parity than the first.
pub(super) fn dual_dests(second: u32) -> [u32; 2] {
    let first = field(second, 24, 8);
    [first, field(second, 17, 7) << 1 | !first & 1]
}

/// VOPD.
fn dual(binder: &mut Binder, ops: [&Op; 2], [x, y]: [u32; 2]) -> Result<Body, Refusal> {
    let [dest_x, dest_y] = dual_dests(y);
    let x = binder.bind(ops[0], short_fields(dest_x, x))?;
    let y = binder.bind(ops[1], short_fields(dest_y, y))?;
    rules::check_dual(&x, &y)?;
    Ok(Body::Pair(Box::new(Pair::new(x, y))))
}

/// What VOP3 and VOP3P share.
fn long_fields(binder: &mut Binder, op: &Op, [word, second]: [u32; 2]) -> Result<Fields, Refusal> {
    let sources = [0, 9, 18].map(|at| SourceField::plain(field(second, at, 9)));
    let mut fields = Fields::new(field(word, 0, 8), sources);
    fields.output = OutputModifiers {
        omod: 0,
        clamp: bit(word, 15),
    };
    take_dpp(binder, op, &mut fields)?;
    Ok(fields)
}

/// VOP3, and VOP3SD, which has a scalar destination in place of ABS and OP_SEL.
fn vop3(binder: &mut Binder, op: &Op, [word, second]: [u32; 2]) -> Result<Body, Refusal> {
    let mut fields = long_fields(binder, op, [word, second])?;
    let both_results = op.signature.has_flag && op.signature.result != Type::None;
    let (abs, op_sel) = if both_results {
        (0, 0)
    } else {
        (field(word, 8, 3), field(word, 11, 4))
    };
    fields.flags_dest = if both_results {
        field(word, 8, 7)
    } else {
        fields.dest
    };
    fields.output.omod = field(second, 27, 2) as u8;
    fields.dest_high = bit(op_sel, 3) && op.signature.result.is_half();
    for ((source, ty), index) in fields.sources.iter_mut().zip(op.signature.sources).zip(0..) {
        source.modifiers.low_from_high = ty.is_half() && bit(op_sel, index);
        set_signs(
            &mut source.modifiers,
            ty,
            bit(abs, index),
            bit(second, 29 + index),
        );
    }
    if op.form == Form::Permutes {
        fields.variant = op_sel as u8 & 3;
    }
    single(binder, op, fields)
}

/// The four bits of VOP3P that belong to one source: OP_SEL and NEG for each half.
#[derive(Clone, Copy)]
struct HalfBits {
    select: [bool; 2],
    neg: [bool; 2],
}

fn vop3p(binder: &mut Binder, op: &Op, [word, second]: [u32; 2]) -> Result<Body, Refusal> {
    let mut fields = long_fields(binder, op, [word, second])?;
    let select_high = field(second, 27, 2) | field(word, 14, 1) << 2;
    let bits = [0, 1, 2].map(|index| HalfBits {
        select: [bit(word, 11 + index), bit(select_high, index)],
        neg: [bit(second, 29 + index), bit(word, 8 + index)],
    });
    if op.form == Form::Packed {
        let both = [0, 1].map(|half| {
            let mut fields = Fields {
                dest_high: half == 1,
                ..fields.clone()
            };
            for (source, bits) in fields.sources.iter_mut().zip(bits) {
                source.modifiers.low_from_high = bits.select[half];
                set_signs(&mut source.modifiers, Type::F16, false, bits.neg[half]);
            }
            fields
        });
        return halves(binder, op, both);
    }
    let is_matrix = matches!(op.form, Form::Matrix { .. });
    for (index, (source, HalfBits { select, neg })) in
        fields.sources.iter_mut().zip(bits).enumerate()
    {
        let (modifiers, ty) = (&mut source.modifiers, op.signature.sources[index]);
        if ty.is_pair() {
            modifiers.low_from_high = !is_matrix && select[0];
            modifiers.high_from_low = !is_matrix && !select[1];
            modifiers.neg = u32::from(neg[0]) << 15 | u32::from(neg[1]) << 31;
        } else if ty == Type::B32 {
            // For integer factors, NEG says that the elements are signed.
            fields.variant |= u8::from(neg[0] && index < 2) << index;
        } else {
            // A lone float has no high half, and its NEG_HI means ABS.
            modifiers.widen = matches!(op.form, Form::Mixed { .. }) && select[1];
            let ty = if modifiers.widen { Type::F16 } else { ty };
            modifiers.low_from_high = ty.is_half() && select[0];
            set_signs(modifiers, ty, neg[1], neg[0]);
        }
    }
    fields.dest_high = op.form == Form::Mixed { high: true } || is_matrix && bits[2].select[0];
    single(binder, op, fields)
}
