//! The operands of the SMEM, FLAT, MUBUF and MTBUF formats.

use crate::disassembly::syntax::{Statement, integer, scalar, vgprs};
use crate::exec::texel::Format;
use crate::exec::transfer::{self, Kind, LOAD, STORE};
use crate::exec::{field, signed};
use crate::wave::sreg;

const NULL: u32 = sreg::NULL as u32;
/// The bits of buffer and image instructions that control the caches.
pub(super) const CACHE_POLICY: [(&str, u32); 3] = [("glc", 14), ("slc", 12), ("dlc", 13)];

pub(super) fn scalar_load(text: &mut Statement, name: &str, word: u32, second: u32) -> Option<()> {
    let data = field(word, 6, 7);
    match name {
        _ if name.ends_with("_inv") => return Some(()),
        _ if name.contains("probe") => text.operand(integer(data)),
        _ => text.operand(scalar(data, 1 << field(word, 18, 3))?),
    }
    let base_registers = if name.contains("buffer") { 4 } else { 2 };
    text.operand(scalar(2 * field(word, 0, 6), base_registers)?);
    let (register, offset) = (field(second, 25, 7), signed(second, 21));
    let sign = if offset < 0 { "-" } else { "" };
    let hex = format!("{sign}{:#x}", offset.unsigned_abs());
    if register == NULL && offset != 0 {
        text.operand(hex);
    } else {
        text.operand(scalar(register, 1)?);
        text.flag(&format!("offset:{hex}"), offset != 0);
    }
    text.flags(word, &[("glc", 14), ("dlc", 13)]);
    Some(())
}

/// How many registers the result and the data take.
fn register_counts(kind: Kind, bytes: u8, word: u32) -> (u32, u32) {
    let words = u32::from(bytes.div_ceil(4));
    match kind {
        Kind::Load(_) | Kind::LoadSigned(_) => (words, 0),
        Kind::Store(_) => (0, words),
        Kind::Atomic(atomic) => (
            words * field(word, 14, 1),
            words << u32::from(atomic.has_second_operand()),
        ),
    }
}

pub(super) fn flat(text: &mut Statement, word: u32, second: u32) -> Option<()> {
    let (is_flat, is_scratch) = (field(word, 16, 2) == 0, field(word, 16, 2) == 1);
    let [address, data, _, dest] = second.to_le_bytes().map(u32::from);
    let base = Some(field(second, 16, 7)).filter(|&base| !is_flat && base != NULL);
    let (kind, bytes, has_address) = match field(word, 18, 7) {
        40 => (LOAD, 4, false),
        41 => (STORE, 4, false),
        opcode => transfer::operation(opcode).map(|(_, kind, bytes)| (kind, bytes, true))?,
    };
    let (results, operands) = register_counts(kind, bytes, word);
    if results > 0 {
        text.operand(vgprs(dest, results)?);
    }
    if is_scratch && field(second, 23, 1) == 0 {
        text.operand("off");
    } else if has_address {
        text.operand(vgprs(
            address,
            if is_scratch || base.is_some() { 1 } else { 2 },
        )?);
    }
    if operands > 0 {
        text.operand(vgprs(data, operands)?);
    }
    match base {
        Some(base) => text.operand(scalar(base, if is_scratch { 1 } else { 2 })?),
        None if is_flat => {}
        None => text.operand("off"),
    }
    text.number(
        "offset",
        if is_flat {
            field(word, 0, 13) as i32
        } else {
            signed(word, 13)
        },
    );
    text.flags(word, &[("glc", 14), ("slc", 15), ("dlc", 13)]);
    Some(())
}

pub(super) fn buffer(text: &mut Statement, name: &str, word: u32, second: u32) -> Option<()> {
    if name.ends_with("_inv") {
        return Some(());
    }
    let count = match name.split_once("format_") {
        Some((_, channels)) if name.contains("d16") => channels.len().div_ceil(2) as u32,
        Some((_, channels)) => channels.len() as u32,
        None => {
            let (_, kind, bytes) = transfer::operation(field(word, 18, 8))?;
            let (results, operands) = register_counts(kind, bytes, word);
            results.max(operands)
        }
    };
    let [address, data, _, scalar_offset] = second.to_le_bytes().map(u32::from);
    text.operand(vgprs(data, count + field(second, 21, 1))?);
    text.operand(match field(second, 22, 2).count_ones() {
        0 => "off".into(),
        count => vgprs(address, count)?,
    });
    text.operand(scalar(4 * field(second, 16, 5), 4)?);
    text.operand(scalar(scalar_offset, 1)?);
    if name.starts_with("tbuffer") {
        texel_format(text, field(word, 19, 7));
    }
    text.flags(second, &[("idxen", 23), ("offen", 22)]);
    text.number("offset", field(word, 0, 12));
    text.flags(word, &CACHE_POLICY);
    text.flags(second, &[("tfe", 21)]);
    Some(())
}

/// The `format` modifier of a typed buffer instruction.
fn texel_format(text: &mut Statement, code: u32) {
    match (code, Format::new(code)) {
        (0, _) => text.modifier("format:[BUF_FMT_INVALID]"),
        // The assembler's default.
        (1, _) => {}
        (_, Some(format)) => text.modifier(format_args!("format:[{format}]")),
        (_, None) => text.number("format", code),
    }
}
