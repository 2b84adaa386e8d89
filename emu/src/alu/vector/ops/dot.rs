//! Sums over the elements of a register: dot products and absolute differences.

use super::integer::{signed_field, to_i32, to_u32};
use super::{Op, ops};
use crate::alu::float::{Bf16, F16, Float};
use crate::alu::{bit, field};

pub(super) static OPS: &[Op] = ops! {
    // Whatever MODE says, only half precision has denormals here.
    cold Vop3p(19) v_dot2_f32_f16(a: [F16; 2], b: [F16; 2], c: f32) -> f32 = dot2(a, b, c.flushed()).flushed(),
        .without_output_modifiers(), .keeping_denormals();
    cold Vop3p(26) v_dot2_f32_bf16(a: [Bf16; 2], b: [Bf16; 2], c: f32) -> f32 = dot2_flushing(a, b, c),
        .without_output_modifiers(), .repeating_constants();
    cold Vop3(614) v_dot2_f16_f16(a: [F16; 2], b: [F16; 2], c: F16) -> F16 = dot2(a, b, c),
        .without_output_modifiers(), .repeating_constants();
    cold Vop3(615) v_dot2_bf16_bf16(a: [Bf16; 2], b: [Bf16; 2], c: Bf16) -> Bf16 = dot2_flushing(a, b, c),
        .without_output_modifiers(), .repeating_constants();
    cold Vop3p(22) v_dot4_i32_iu8(a: u32, b: u32, c: i32, lane: Lane) -> i32 =
        dot(a, b, c.into(), 8, lane.context.variant) as i32,
        clamped to_i32(dot(a, b, c.into(), 8, lane.context.variant)), .without_dpp();
    cold Vop3p(24) v_dot8_i32_iu4(a: u32, b: u32, c: i32, lane: Lane) -> i32 =
        dot(a, b, c.into(), 4, lane.context.variant) as i32,
        clamped to_i32(dot(a, b, c.into(), 4, lane.context.variant)), .without_dpp();
    cold Vop3p(23) v_dot4_u32_u8(a: u32, b: u32, c: u32) -> u32 = dot(a, b, c.into(), 8, 0) as u32,
        clamped to_u32(dot(a, b, c.into(), 8, 0)), .without_dpp();
    cold Vop3p(25) v_dot8_u32_u4(a: u32, b: u32, c: u32) -> u32 = dot(a, b, c.into(), 4, 0) as u32,
        clamped to_u32(dot(a, b, c.into(), 4, 0)), .without_dpp();

    cold Vop3(546) v_sad_u8(a: u32, b: u32, c: u32) -> u32 = c.wrapping_add(sad(a, b, 8)),
        clamped c.saturating_add(sad(a, b, 8));
    cold Vop3(547) v_sad_hi_u8(a: u32, b: u32, c: u32) -> u32 = c.wrapping_add(sad(a, b, 8) << 16),
        clamped c.saturating_add(sad(a, b, 8) << 16);
    cold Vop3(548) v_sad_u16(a: u32, b: u32, c: u32) -> u32 = c.wrapping_add(sad(a, b, 16)),
        clamped c.saturating_add(sad(a, b, 16));
    cold Vop3(549) v_sad_u32(a: u32, b: u32, c: u32) -> u32 = c.wrapping_add(a.abs_diff(b)),
        clamped c.saturating_add(a.abs_diff(b));
    cold Vop3(569) v_msad_u8(a: u32, b: u32, c: u32) -> u32 = c.wrapping_add(masked_sad(a, b)),
        clamped c.saturating_add(masked_sad(a, b));
    cold Vop3(570) v_qsad_pk_u16_u8(a: u64, b: u32, c: u64) -> u64 =
        sliding(a, c, |a, c| c.wrapping_add(sad(a, b, 8) as u16)),
        clamped sliding(a, c, |a, c| c.saturating_add(sad(a, b, 8) as u16));
    cold Vop3(571) v_mqsad_pk_u16_u8(a: u64, b: u32, c: u64) -> u64 =
        sliding(a, c, |a, c| c.wrapping_add(masked_sad(a, b) as u16)),
        clamped sliding(a, c, |a, c| c.saturating_add(masked_sad(a, b) as u16));
    cold Vop3(533) v_lerp_u8(a: u32, b: u32, round_up: u32) -> u32 = [0, 8, 16, 24]
        .iter()
        .map(|&at| ((field(a, at, 8) + field(b, at, 8) + field(round_up, at, 1)) / 2) << at)
        .sum();
};

fn dot2<E: Float, S: Float>(a: [E; 2], b: [E; 2], sum: S) -> S {
    S::narrow(sum.wide() + a[0].wide() * b[0].wide() + a[1].wide() * b[1].wide())
}

fn dot2_flushing<S: Float>(a: [Bf16; 2], b: [Bf16; 2], sum: S) -> S {
    dot2(a.map(Bf16::flushed), b.map(Bf16::flushed), sum.flushed()).flushed()
}

/// Adds the products of `width`-bit elements to `sum`. Bits 0 and 1 of `signed` are for `a` and `b`.
pub(super) fn dot(a: u32, b: u32, sum: i64, width: u32, signed: u8) -> i64 {
    let element = |word: u32, operand, at| match bit(signed.into(), operand) {
        true => i64::from(signed_field(word.cast_signed(), at, width)),
        false => i64::from(field(word, at, width)),
    };
    (0..32 / width).fold(sum, |sum, n| {
        sum + element(a, 0, n * width) * element(b, 1, n * width)
    })
}

fn sad(a: u32, b: u32, width: u32) -> u32 {
    (0..32 / width)
        .map(|n| field(a, n * width, width).abs_diff(field(b, n * width, width)))
        .sum()
}

/// Leaves out the bytes that are zero in `reference`.
pub(super) fn masked_sad(a: u32, reference: u32) -> u32 {
    let counted = reference
        .to_le_bytes()
        .map(|byte| if byte == 0 { 0 } else { 0xff });
    sad(a & u32::from_le_bytes(counted), reference, 8)
}

/// Updates each of four sums from four bytes of `bytes`, moving on by one byte for each.
fn sliding(bytes: u64, sums: u64, update: impl Fn(u32, u16) -> u16) -> u64 {
    (0..4)
        .map(|n| {
            u64::from(update((bytes >> (8 * n)) as u32, (sums >> (16 * n)) as u16)) << (16 * n)
        })
        .sum()
}
