//! Conversions. Floats become integers as in Rust: toward zero, saturating, and 0 for a NaN.

use super::{Op, ops};
use crate::alu::field;
use crate::alu::float::{Exact, F16, Float, Rounding};

pub(super) static OPS: &[Op] = ops! {
    top Vop1(5) v_cvt_f32_i32(a: i32) -> f32 = a as f32,
        .rounds(|[a, ..]| Exact::of((a as u32).cast_signed().into()));
    top Vop1(6) v_cvt_f32_u32(a: u32) -> f32 = a as f32, .rounds(same);
    hot Vop1(4) v_cvt_f64_i32(a: i32) -> f64 = a.into();
    hot Vop1(22) v_cvt_f64_u32(a: u32) -> f64 = a.into();
    cold Vop1(81) v_cvt_f16_i16(a: i16) -> F16 = F16::narrow(a.into()),
        .rounds(|[a, ..]| Exact::of((a as u16).cast_signed().into()));
    cold Vop1(80) v_cvt_f16_u16(a: u16) -> F16 = F16::narrow(a.into()), .rounds(same);
    hot Vop1(17) v_cvt_f32_ubyte0(a: u32) -> f32 = field(a, 0, 8) as f32;
    cold Vop1(18) v_cvt_f32_ubyte1(a: u32) -> f32 = field(a, 8, 8) as f32;
    cold Vop1(19) v_cvt_f32_ubyte2(a: u32) -> f32 = field(a, 16, 8) as f32;
    cold Vop1(20) v_cvt_f32_ubyte3(a: u32) -> f32 = field(a, 24, 8) as f32;
    cold Vop1(14) v_cvt_off_f32_i4(a: i32) -> f32 = (a << 28 >> 28) as f32 / 16.0;

    hot Vop1(8) v_cvt_i32_f32(a: f32) -> i32 = f32_to_i32(a);
    hot Vop1(7) v_cvt_u32_f32(a: f32) -> u32 = f32_to_u32(a);
    hot Vop1(3) v_cvt_i32_f64(a: f64) -> i32 = a as i32;
    hot Vop1(21) v_cvt_u32_f64(a: f64) -> u32 = a as u32;
    cold Vop1(83) v_cvt_i16_f16(a: F16) -> i16 = a.wide() as i16;
    cold Vop1(82) v_cvt_u16_f16(a: F16) -> u16 = a.wide() as u16;
    cold Vop1(12) v_cvt_nearest_i32_f32(a: f32) -> i32 = (a.wide() + 0.5).floor() as i32;
    cold Vop1(13) v_cvt_floor_i32_f32(a: f32) -> i32 = a.floor() as i32;
    cold Vop1(99) v_cvt_norm_i16_f16(a: F16) -> i16 = snorm(a);
    cold Vop1(100) v_cvt_norm_u16_f16(a: F16) -> u16 = unorm(a);

    hot Vop1(15) v_cvt_f32_f64(a: f64) -> f32 = a as f32, .rounds(same);
    hot Vop1(16) v_cvt_f64_f32(a: f32) -> f64 = a.into();
    hot Vop1(10) v_cvt_f16_f32(a: f32) -> F16 = F16::narrow(a.into()), .rounds(same);
    hot Vop1(11) v_cvt_f32_f16(a: F16) -> f32 = a.wide() as f32;
    cold Vop1(106) v_cvt_i32_i16(a: i16) -> i32 = a.into();
    cold Vop1(107) v_cvt_u32_u16(a: u16) -> u32 = a.into();

    hot Vop3(785) v_pack_b32_f16(a: F16, b: F16) -> [F16; 2] = [a, b];
    cold Vop2(47) v_cvt_pk_rtz_f16_f32(a: f32, b: f32) -> [F16; 2] =
        [a, b].map(|x| Exact::of(x.into()).to(Rounding::TowardZero));
    cold Vop3(774) v_cvt_pk_i16_f32(a: f32, b: f32) -> [i16; 2] = [a as i16, b as i16];
    cold Vop3(775) v_cvt_pk_u16_f32(a: f32, b: f32) -> [u16; 2] = [a as u16, b as u16];
    cold Vop3(786) v_cvt_pk_norm_i16_f16(a: F16, b: F16) -> [i16; 2] = [snorm(a), snorm(b)];
    cold Vop3(787) v_cvt_pk_norm_u16_f16(a: F16, b: F16) -> [u16; 2] = [unorm(a), unorm(b)];
    cold Vop3(801) v_cvt_pk_norm_i16_f32(a: f32, b: f32) -> [i16; 2] = [snorm(a), snorm(b)];
    cold Vop3(802) v_cvt_pk_norm_u16_f32(a: f32, b: f32) -> [u16; 2] = [unorm(a), unorm(b)];
    cold Vop3(803) v_cvt_pk_u16_u32(a: u32, b: u32) -> [u16; 2] = [a, b].map(|x| x.min(0xffff) as u16);
    cold Vop3(804) v_cvt_pk_i16_i32(a: i32, b: i32) -> [i16; 2] = [a, b].map(|x| x.clamp(-0x8000, 0x7fff) as i16);
    cold Vop1(98) v_sat_pk_u8_i16(a: [i16; 2]) -> u16 = u16::from_le_bytes(a.map(|x| x.clamp(0, 0xff) as u8));
    cold Vop3(550) v_cvt_pk_u8_f32(a: f32, at: u32, others: u32) -> u32 =
        with_byte(others, at, a.round_ties_even() as u8);
};

fn same([value, ..]: [f64; 3]) -> Exact {
    Exact::of(value)
}

/// `value as i32`, in a form that vectorises.
#[inline(always)]
fn f32_to_i32(value: f32) -> i32 {
    let fits = value.abs() < 2_147_483_648.0;
    // SAFETY: the number is within the range of `i32`.
    let near = unsafe { (if fits { value } else { 0.0 }).to_int_unchecked() };
    let far = if value > 0.0 { i32::MAX } else { i32::MIN };
    if fits | value.is_nan() { near } else { far }
}

/// `value as u32`, in a form that vectorises.
#[inline(always)]
fn f32_to_u32(value: f32) -> u32 {
    let too_large = value >= 4_294_967_296.0;
    let fits = (value > 0.0) & !too_large;
    // SAFETY: the number is within the range of `u32`.
    let near = unsafe { (if fits { value } else { 0.0 }).to_int_unchecked() };
    if too_large { u32::MAX } else { near }
}

fn snorm(value: impl Float) -> i16 {
    (value.wide().clamp(-1.0, 1.0) * f64::from(i16::MAX)).round_ties_even() as i16
}

fn unorm(value: impl Float) -> u16 {
    (value.wide() * f64::from(u16::MAX)).round_ties_even() as u16
}

fn with_byte(word: u32, at: u32, byte: u8) -> u32 {
    let mut bytes = word.to_le_bytes();
    bytes[at as usize % 4] = byte;
    u32::from_le_bytes(bytes)
}
