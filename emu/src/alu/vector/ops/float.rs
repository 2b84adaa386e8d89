//! Float arithmetic.

use super::Code::Vop3;
use super::{Form, Op, ops};
use crate::alu::float::divide::{fix_up, scale, unscale};
use crate::alu::float::functions::{
    checked, cos_turns, flushing, fract, frexp, ldexp, max, median, min, sin_turns,
    two_over_pi_segment, widely,
};
use crate::alu::float::{Exact, F16, Float};
use crate::alu::value::{Signature, Type};

pub(super) static OPS: &[Op] = ops! {
    top Vop2(3) v_add_f32(a: f32, b: f32) -> f32 = a + b, .rounds(sum);
    top Vop2(4) v_sub_f32(a: f32, b: f32) -> f32 = a - b, .rounds(difference);
    hot Vop2(5) v_subrev_f32(a: f32, b: f32) -> f32 = b - a, .rounds(reverse_difference);
    top Vop2(8) v_mul_f32(a: f32, b: f32) -> f32 = a * b, .rounds(product);
    top Vop3(531) v_fma_f32(a: f32, b: f32, c: f32) -> f32 = a.mul_add(b, c), .rounds(fused);
    cold Vop2(7) v_mul_dx9_zero_f32(a: f32, b: f32) -> f32 = if a == 0.0 || b == 0.0 { 0.0 } else { a * b },
        .rounds(|[a, b, _]| if a == 0.0 || b == 0.0 { Exact::of(0.0) } else { Exact::product(a, b) });
    cold Vop3(521) v_fma_dx9_zero_f32(a: f32, b: f32, c: f32) -> f32 =
        if a == 0.0 || b == 0.0 { c } else { a.mul_add(b, c) },
        .rounds(|[a, b, c]| if a == 0.0 || b == 0.0 { Exact::of(c) } else { fused([a, b, c]) });
    hot Vop2(15) v_min_f32(a: f32, b: f32, l: Lane) -> f32 = min(a, b, l.ieee());
    hot Vop2(16) v_max_f32(a: f32, b: f32, l: Lane) -> f32 = max(a, b, l.ieee());
    hot Vop3(537) v_min3_f32(a: f32, b: f32, c: f32, l: Lane) -> f32 = min(min(a, b, l.ieee()), c, l.ieee());
    hot Vop3(540) v_max3_f32(a: f32, b: f32, c: f32, l: Lane) -> f32 = max(max(a, b, l.ieee()), c, l.ieee());
    cold Vop3(606) v_maxmin_f32(a: f32, b: f32, c: f32, l: Lane) -> f32 = min(max(a, b, l.ieee()), c, l.ieee());
    cold Vop3(607) v_minmax_f32(a: f32, b: f32, c: f32, l: Lane) -> f32 = max(min(a, b, l.ieee()), c, l.ieee());
    cold Vop3(543) v_med3_f32(a: f32, b: f32, c: f32, l: Lane) -> f32 = median(a, b, c, l.ieee());
    hot Vop1(33) v_trunc_f32(a: f32) -> f32 = checked(a, f32::trunc);
    hot Vop1(34) v_ceil_f32(a: f32) -> f32 = checked(a, f32::ceil);
    hot Vop1(35) v_rndne_f32(a: f32) -> f32 = checked(a, f32::round_ties_even);
    hot Vop1(36) v_floor_f32(a: f32) -> f32 = checked(a, f32::floor);
    cold Vop1(32) v_fract_f32(a: f32) -> f32 = fract(a);
    hot Vop1(42) v_rcp_f32(a: f32) -> f32 = flushing(a, f32::recip);
    hot Vop1(51) v_sqrt_f32(a: f32) -> f32 = flushing(a, f32::sqrt);
    hot Vop1(46) v_rsq_f32(a: f32) -> f32 = flushing(a, |a| rsqrt(a.into()) as f32);
    cold Vop1(37) v_exp_f32(a: f32) -> f32 = flushing(a, |a| widely(a, f64::exp2));
    cold Vop1(39) v_log_f32(a: f32) -> f32 = flushing(a, |a| widely(a, f64::log2));
    cold Vop1(53) v_sin_f32(a: f32) -> f32 = widely(a, sin_turns);
    cold Vop1(54) v_cos_f32(a: f32) -> f32 = widely(a, cos_turns);
    cold Vop1(63) v_frexp_exp_i32_f32(a: f32) -> i32 = frexp(a).1;
    cold Vop1(64) v_frexp_mant_f32(a: f32) -> f32 = frexp(a).0;
    hot Vop3(796) v_ldexp_f32(a: f32, by: i32) -> f32 = ldexp(a, by.clamp(-300, 300)), .rounds(scaled);
    hot Vop3(764) v_div_scale_f32(a: f32, below: f32, above: f32) -> (f32, bool) = scale(a, below, above);
    hot Vop3(567) v_div_fmas_f32(a: f32, b: f32, c: f32, was_scaled: bool) -> f32 =
        if was_scaled { unscale(a, b, c) } else { a.mul_add(b, c) }, .keeping_denormals();
    hot Vop3(551) v_div_fixup_f32(a: f32, below: f32, above: f32) -> f32 = fix_up(a, below, above);

    hot Vop3(807) v_add_f64(a: f64, b: f64) -> f64 = a + b, .rounds(sum);
    hot Vop3(808) v_mul_f64(a: f64, b: f64) -> f64 = a * b, .rounds(product);
    hot Vop3(532) v_fma_f64(a: f64, b: f64, c: f64) -> f64 = a.mul_add(b, c), .rounds(fused);
    hot Vop3(809) v_min_f64(a: f64, b: f64, l: Lane) -> f64 = min(a, b, l.ieee());
    hot Vop3(810) v_max_f64(a: f64, b: f64, l: Lane) -> f64 = max(a, b, l.ieee());
    cold Vop1(23) v_trunc_f64(a: f64) -> f64 = checked(a, f64::trunc);
    cold Vop1(24) v_ceil_f64(a: f64) -> f64 = checked(a, f64::ceil);
    cold Vop1(25) v_rndne_f64(a: f64) -> f64 = checked(a, f64::round_ties_even);
    cold Vop1(26) v_floor_f64(a: f64) -> f64 = checked(a, f64::floor);
    cold Vop1(62) v_fract_f64(a: f64) -> f64 = fract(a);
    hot Vop1(47) v_rcp_f64(a: f64) -> f64 = a.recip();
    cold Vop1(52) v_sqrt_f64(a: f64) -> f64 = checked(a, f64::sqrt);
    hot Vop1(49) v_rsq_f64(a: f64) -> f64 = checked(a, rsqrt);
    cold Vop1(60) v_frexp_exp_i32_f64(a: f64) -> i32 = frexp(a).1;
    cold Vop1(61) v_frexp_mant_f64(a: f64) -> f64 = frexp(a).0;
    cold Vop3(811) v_ldexp_f64(a: f64, by: i32) -> f64 = ldexp(a, by), .rounds(scaled);
    cold Vop3(815) v_trig_preop_f64(a: f64, segment: u32) -> f64 = two_over_pi_segment(a, segment);
    hot Vop3(765) v_div_scale_f64(a: f64, below: f64, above: f64) -> (f64, bool) = scale(a, below, above);
    hot Vop3(568) v_div_fmas_f64(a: f64, b: f64, c: f64, was_scaled: bool) -> f64 =
        if was_scaled { unscale(a, b, c) } else { a.mul_add(b, c) }, .keeping_denormals();
    hot Vop3(552) v_div_fixup_f64(a: f64, below: f64, above: f64) -> f64 = fix_up(a, below, above);

    hot Vop2(50) v_add_f16(a: F16, b: F16) -> F16 = F16::narrow(a.wide() + b.wide()), .rounds(sum);
    cold Vop2(51) v_sub_f16(a: F16, b: F16) -> F16 = F16::narrow(a.wide() - b.wide()), .rounds(difference);
    cold Vop2(52) v_subrev_f16(a: F16, b: F16) -> F16 = F16::narrow(b.wide() - a.wide()),
        .rounds(reverse_difference);
    hot Vop2(53) v_mul_f16(a: F16, b: F16) -> F16 = F16::narrow(a.wide() * b.wide()), .rounds(product);
    hot Vop3(584) v_fma_f16(a: F16, b: F16, c: F16) -> F16 = F16::narrow(a.wide() * b.wide() + c.wide()),
        .rounds(fused);
    cold Vop3p(33) v_fma_mixlo_f16(a: f32, b: f32, c: f32) -> F16 = F16::narrow(a.mul_add(b, c).into()),
        .form(Form::Mixed { high: false }), .rounds(fused);
    cold Vop2(58) v_min_f16(a: F16, b: F16, l: Lane) -> F16 = min(a, b, l.ieee());
    cold Vop2(57) v_max_f16(a: F16, b: F16, l: Lane) -> F16 = max(a, b, l.ieee());
    cold Vop3(585) v_min3_f16(a: F16, b: F16, c: F16, l: Lane) -> F16 = min(min(a, b, l.ieee()), c, l.ieee());
    cold Vop3(588) v_max3_f16(a: F16, b: F16, c: F16, l: Lane) -> F16 = max(max(a, b, l.ieee()), c, l.ieee());
    cold Vop3(608) v_maxmin_f16(a: F16, b: F16, c: F16, l: Lane) -> F16 = min(max(a, b, l.ieee()), c, l.ieee());
    cold Vop3(609) v_minmax_f16(a: F16, b: F16, c: F16, l: Lane) -> F16 = max(min(a, b, l.ieee()), c, l.ieee());
    cold Vop3(591) v_med3_f16(a: F16, b: F16, c: F16, l: Lane) -> F16 = median(a, b, c, l.ieee());
    cold Vop1(93) v_trunc_f16(a: F16) -> F16 = widely(a, f64::trunc);
    cold Vop1(92) v_ceil_f16(a: F16) -> F16 = widely(a, f64::ceil);
    cold Vop1(94) v_rndne_f16(a: F16) -> F16 = widely(a, f64::round_ties_even);
    cold Vop1(91) v_floor_f16(a: F16) -> F16 = widely(a, f64::floor);
    cold Vop1(95) v_fract_f16(a: F16) -> F16 = fract(a);
    cold Vop1(84) v_rcp_f16(a: F16) -> F16 = widely(a, f64::recip);
    cold Vop1(85) v_sqrt_f16(a: F16) -> F16 = widely(a, f64::sqrt);
    cold Vop1(86) v_rsq_f16(a: F16) -> F16 = widely(a, rsqrt);
    cold Vop1(88) v_exp_f16(a: F16) -> F16 = widely(a, f64::exp2);
    cold Vop1(87) v_log_f16(a: F16) -> F16 = widely(a, f64::log2);
    cold Vop1(96) v_sin_f16(a: F16) -> F16 = widely(a, sin_turns);
    cold Vop1(97) v_cos_f16(a: F16) -> F16 = widely(a, cos_turns);
    cold Vop1(90) v_frexp_exp_i16_f16(a: F16) -> i16 = frexp(a).1 as i16;
    cold Vop1(89) v_frexp_mant_f16(a: F16) -> F16 = frexp(a).0;
    cold Vop2(59) v_ldexp_f16(a: F16, by: i16) -> F16 = ldexp(a, by.into()),
        .rounds(|[a, by, _]| Exact::of(a).scaled((by as u16).cast_signed().into()));
    cold Vop3(596) v_div_fixup_f16(a: F16, below: F16, above: F16) -> F16 = fix_up(a, below, above);
};

/// Cube maps and fixed-function lighting.
pub(super) static REFUSED: &[Op] = &[
    for_graphics(524, "v_cubeid_f32"),
    for_graphics(525, "v_cubesc_f32"),
    for_graphics(526, "v_cubetc_f32"),
    for_graphics(527, "v_cubema_f32"),
    for_graphics(536, "v_mullit_f32"),
];

const fn for_graphics(opcode: u32, name: &'static str) -> Op {
    Op {
        signature: Signature::new::<f32>(&[Type::F32; 3]),
        ..Op::idle(Vop3(opcode), name).form(Form::Refused("it exists only for graphics"))
    }
}

#[inline(always)]
fn rsqrt(value: f64) -> f64 {
    value.sqrt().recip()
}

fn sum([a, b, _]: [f64; 3]) -> Exact {
    Exact::of(a).plus(b)
}

fn difference([a, b, _]: [f64; 3]) -> Exact {
    Exact::of(a).plus(-b)
}

fn reverse_difference([a, b, _]: [f64; 3]) -> Exact {
    Exact::of(b).plus(-a)
}

fn product([a, b, _]: [f64; 3]) -> Exact {
    Exact::product(a, b)
}

fn fused([a, b, c]: [f64; 3]) -> Exact {
    Exact::product(a, b).plus(c)
}

fn scaled([a, by, _]: [f64; 3]) -> Exact {
    Exact::of(a).scaled((by as u32).cast_signed())
}
