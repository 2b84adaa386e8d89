//! The operands of images, interpolation and exports.

use super::memory::CACHE_POLICY;
use crate::disassembly::syntax::{Statement, list, scalar, vgprs};
use crate::exec::field;

/// Each kind of image, and how many coordinates and axes of gradient it has.
const DIMENSIONS: [(&str, u32, u32); 8] = [
    ("1D", 1, 1),
    ("2D", 2, 2),
    ("3D", 3, 3),
    ("CUBE", 3, 2),
    ("1D_ARRAY", 2, 1),
    ("2D_ARRAY", 3, 2),
    ("2D_MSAA", 3, 2),
    ("2D_MSAA_ARRAY", 4, 2),
];

pub(super) fn image(name: &str, [word, second, third]: [u32; 3]) -> Option<Statement> {
    let has = |part| name.split('_').any(|it| it == part);
    let is_scattered = field(word, 0, 1) != 0;
    let is_narrow = field(word, 16, 1) != 0;
    let (dimension, coordinates, axes) = DIMENSIONS[field(word, 2, 3) as usize];
    let (is_ray, gathers) = (has("ray"), name.contains("gather4"));
    let mut text = Statement::new(name, 2 + usize::from(is_scattered));

    let channels = match gathers || has("msaa") {
        true => 4,
        false => field(word, 8, 4).count_ones().max(1),
    };
    let data = channels.div_ceil(1 + field(word, 17, 1)) + field(second, 21, 1);
    text.operand(vgprs(field(second, 8, 8), data)?);

    // The sizes of the parts of the address, each of which may lie in other registers.
    let parts = if is_ray {
        let node = if has("bvh64") { 2 } else { 1 };
        [node, 1, 3, 3, if is_narrow { 0 } else { 3 }]
    } else {
        let count = |parts: &[&'static str]| parts.iter().filter(|it| has(it)).count() as u32;
        let position = match has("resinfo") {
            true => 1,
            false => coordinates + count(&["l", "cl", "mip"]),
        };
        let gradients = 2 * count(&["d"]) * axes.div_ceil(1 + count(&["g16"]));
        let words = count(&["o", "b", "c"]) + gradients + position.div_ceil(1 + field(word, 16, 1));
        [0, 1, 2, 3, 4].map(|at| words.saturating_sub(at).min(if at < 4 { 1 } else { words }))
    };
    if is_scattered {
        let firsts = [second as u8].into_iter().chain(third.to_le_bytes());
        let parts = firsts.zip(parts).filter(|&(_, count)| count > 0);
        let names = parts.map(|(first, count)| vgprs(first.into(), count));
        text.operand(format_args!(
            "[{}]",
            list(names.collect::<Option<Vec<_>>>()?, ", ")
        ));
    } else {
        text.operand(vgprs(field(second, 0, 8), parts.iter().sum())?);
    }

    text.operand(scalar(
        4 * field(second, 16, 5),
        if is_ray { 4 } else { 8 },
    )?);
    if gathers || has("sample") || has("lod") {
        text.operand(scalar(4 * field(second, 26, 5), 4)?);
    }
    if !is_ray {
        let mask = field(word, 8, 4);
        text.flag(&format!("dmask:{mask:#x}"), mask != 0);
        text.modifier(format_args!("dim:SQ_RSRC_IMG_{dimension}"));
        text.flags(word, &[("unorm", 7)]);
        text.flags(word, &CACHE_POLICY);
        text.flags(word, &[("r128", 15)]);
    }
    text.flag("a16", is_narrow);
    text.flags(second, &[("tfe", 21), ("lwe", 22)]);
    text.flags(word, &[("d16", 17)]);
    Some(text)
}

pub(super) fn interpolation(
    text: &mut Statement,
    name: &str,
    word: u32,
    second: u32,
) -> Option<()> {
    // The operands of 16 bits: bits 0 to 2 are the sources, and bit 3 is the result.
    let halves = match name.contains("f16") {
        true if name.contains("p10") => 0b0101,
        true => 0b1001,
        false => 0,
    };
    let half = |index| match (field(halves, index, 1), field(word, 11 + index, 1)) {
        (0, _) => "",
        (_, 0) => ".l",
        _ => ".h",
    };
    text.operand(format_args!("v{}{}", field(word, 0, 8), half(3)));
    for index in 0..3 {
        let sign = ["", "-"][field(second, 29 + index, 1) as usize];
        let register = field(second, 9 * index, 9).checked_sub(256)?;
        text.operand(format_args!("{sign}v{register}{}", half(index)));
    }
    text.flags(word, &[("clamp", 15)]);
    if field(word, 11, 4) != 0 {
        let bits = list((11..15).map(|at| field(word, at, 1)), ",");
        text.modifier(format_args!("op_sel:[{bits}]"));
    }
    text.modifier(format_args!("wait_exp:{}", field(word, 8, 3)));
    Some(())
}

pub(super) fn lds_direct(text: &mut Statement, word: u32) {
    text.operand(format_args!("v{}", field(word, 0, 8)));
    if field(word, 20, 2) == 0 {
        let channel = ['x', 'y', 'z', 'w'][field(word, 8, 2) as usize];
        text.operand(format_args!("attr{}.{channel}", field(word, 10, 6)));
    }
    text.modifier(format_args!("wait_vdst:{}", field(word, 16, 4)));
}

pub(super) fn export(text: &mut Statement, word: u32, second: u32) -> Option<()> {
    text.modifier(match field(word, 4, 6) {
        target @ 0..=7 => format!("mrt{target}"),
        8 => "mrtz".into(),
        target @ 12..=16 => format!("pos{}", target - 12),
        20 => "prim".into(),
        target @ 21..=22 => format!("dual_src_blend{}", target - 21),
        _ => return None,
    });
    for (channel, register) in (0..).zip(second.to_le_bytes()) {
        text.operand(match field(word, channel, 1) {
            0 => "off".into(),
            _ => format!("v{register}"),
        });
    }
    text.flags(word, &[("done", 11), ("row_en", 13)]);
    Some(())
}
