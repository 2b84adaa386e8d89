//! The operands of the DS format.

use crate::disassembly::syntax::{Statement, list, vgprs};
use crate::exec::ds::{Form, operation};
use crate::exec::field;
use crate::exec::transfer::Kind;

pub(super) fn print(text: &mut Statement, name: &str, word: u32, second: u32) -> Option<()> {
    let (opcode, offset) = (field(word, 18, 8), field(word, 0, 16));
    let [address, data, more, dest] = second.to_le_bytes().map(u32::from);
    let described = operation(opcode);
    let counts = match (name, described) {
        (_, Some((_, form, kind, bytes))) => register_counts(form, kind, bytes, opcode & 32 != 0),
        ("ds_nop", _) => return Some(()),
        ("ds_gws_init" | "ds_gws_sema_br" | "ds_gws_barrier", _) => [0, 1, 0, 0],
        ("ds_ordered_count", _) => [1, 1, 0, 0],
        ("ds_add_gs_reg_rtn" | "ds_sub_gs_reg_rtn", _) => [2, 0, 1, 0],
        ("ds_bvh_stack_rtn_b32", _) => [1, 1, 1, 4],
        _ => [0; 4],
    };
    for (first, count) in [dest, address, data, more].into_iter().zip(counts) {
        if count > 0 {
            text.operand(vgprs(first, count)?);
        }
    }
    match described {
        Some((_, Form::Two(_), ..)) => {
            text.number("offset0", field(offset, 0, 8));
            text.number("offset1", field(offset, 8, 8));
        }
        Some((_, Form::Swizzle, ..)) if offset != 0 => {
            text.modifier(format_args!("offset:{}", swizzle(offset)));
        }
        _ => text.number("offset", offset),
    }
    text.flags(word, &[("gds", 17)]);
    Some(())
}

/// How many registers the result, the address and the two data operands take.
fn register_counts(form: Form, kind: Kind, bytes: u8, returns: bool) -> [u32; 4] {
    let words = u32::from(bytes.div_ceil(4));
    let accesses = if matches!(form, Form::Two(_)) { 2 } else { 1 };
    let (address, other_data) = (u32::from(form != Form::ByPosition), words * (accesses - 1));
    match kind {
        _ if form == Form::Counter => [1, 0, 0, 0],
        Kind::Load(_) | Kind::LoadSigned(_) => [words * accesses, address, 0, 0],
        Kind::Store(_) => [0, address, words, other_data],
        Kind::Atomic(atomic) => [
            words * accesses * u32::from(returns),
            address,
            words,
            other_data + words * u32::from(atomic.has_second_operand()),
        ],
    }
}

fn swizzle(pattern: u32) -> String {
    let [and, or, xor] = [0, 5, 10].map(|at| field(pattern, at, 5));
    let group = 32 - and;
    let mode = match pattern {
        0xe000.. => format!("FFT,{and}"),
        0xc000.. => format!("ROTATE,{},{or}", xor & 1),
        0x8100.. => return pattern.to_string(),
        0x8000.. => {
            let lanes = list([0, 2, 4, 6].map(|at| field(pattern, at, 2)), ",");
            format!("QUAD_PERM,{lanes}")
        }
        _ if (and, or) == (31, 0) && xor.is_power_of_two() => format!("SWAP,{xor}"),
        _ if (and, or) == (31, 0) && xor > 0 && (xor + 1).is_power_of_two() => {
            format!("REVERSE,{}", xor + 1)
        }
        _ if group > 1 && group.is_power_of_two() && or < group && xor == 0 => {
            format!("BROADCAST,{group},{or}")
        }
        _ => {
            // What becomes of each bit of a lane's number: 0, 1, preserved or inverted.
            let [from_zero, from_one] = [0, 31].map(|lane| (lane & and | or) ^ xor);
            let fate = |at| (2 * field(from_zero, at, 1) + field(from_one, at, 1)) as usize;
            let letters = (0..5).rev().map(|at| ['0', 'p', 'i', '1'][fate(at)]);
            format!("BITMASK_PERM,\"{}\"", letters.collect::<String>())
        }
    };
    format!("swizzle({mode})")
}
