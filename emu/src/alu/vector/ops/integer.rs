//! Integer and bit operations.

use super::{Form, Op, ops};
use crate::alu::field;
use crate::alu::value::{first_from_bottom, first_from_top};

pub(super) static OPS: &[Op] = ops! {
    top Vop1(1) v_mov_b32(a: u32) -> u32 = a, .with_signs();
    top Vop2(1) v_cndmask_b32(a: u32, b: u32, pick_b: bool) -> u32 = if pick_b { b } else { a }, .with_signs();

    top Vop2(37) v_add_nc_u32(a: u32, b: u32) -> u32 = a.wrapping_add(b), clamped a.saturating_add(b);
    top Vop2(38) v_sub_nc_u32(a: u32, b: u32) -> u32 = a.wrapping_sub(b), clamped a.saturating_sub(b);
    hot Vop2(39) v_subrev_nc_u32(a: u32, b: u32) -> u32 = b.wrapping_sub(a), clamped b.saturating_sub(a);
    cold Vop3(806) v_add_nc_i32(a: i32, b: i32) -> i32 = a.wrapping_add(b), clamped a.saturating_add(b);
    cold Vop3(805) v_sub_nc_i32(a: i32, b: i32) -> i32 = a.wrapping_sub(b), clamped a.saturating_sub(b);
    top Vop3(597) v_add3_u32(a: u32, b: u32, c: u32) -> u32 = a.wrapping_add(b).wrapping_add(c);
    top Vop3(768) v_add_co_u32(a: u32, b: u32) -> (u32, bool) = add(a, b, false),
        clamped saturate(add(a, b, false), u32::MAX);
    hot Vop3(769) v_sub_co_u32(a: u32, b: u32) -> (u32, bool) = sub(a, b, false),
        clamped saturate(sub(a, b, false), 0);
    hot Vop3(770) v_subrev_co_u32(a: u32, b: u32) -> (u32, bool) = sub(b, a, false),
        clamped saturate(sub(b, a, false), 0);
    hot Vop2(32) v_add_co_ci_u32(a: u32, b: u32, carry: bool) -> (u32, bool) = add(a, b, carry),
        clamped saturate(add(a, b, carry), u32::MAX),
        .flagless(kernel!(top (a: u32, b: u32, carry: bool) -> u32 = add(a, b, carry).0));
    hot Vop2(33) v_sub_co_ci_u32(a: u32, b: u32, borrow: bool) -> (u32, bool) = sub(a, b, borrow),
        clamped saturate(sub(a, b, borrow), 0);
    hot Vop2(34) v_subrev_co_ci_u32(a: u32, b: u32, borrow: bool) -> (u32, bool) = sub(b, a, borrow),
        clamped saturate(sub(b, a, borrow), 0);

    top Vop3(812) v_mul_lo_u32(a: u32, b: u32) -> u32 = a.wrapping_mul(b), .without_dpp();
    hot Vop3(813) v_mul_hi_u32(a: u32, b: u32) -> u32 = ((u64::from(a) * u64::from(b)) >> 32) as u32,
        .without_dpp();
    hot Vop3(814) v_mul_hi_i32(a: i32, b: i32) -> i32 = (mad(a, b, 0) >> 32) as i32, .without_dpp();
    hot Vop2(9) v_mul_i32_i24(a: i32, b: i32) -> i32 = i24(a).wrapping_mul(i24(b)),
        clamped to_i32(mad(i24(a), i24(b), 0));
    hot Vop2(11) v_mul_u32_u24(a: i32, b: i32) -> u32 = u24(a).wrapping_mul(u24(b)) as u32,
        clamped to_u32(mad(u24(a), u24(b), 0));
    cold Vop2(10) v_mul_hi_i32_i24(a: i32, b: i32) -> i32 = (mad(i24(a), i24(b), 0) >> 32) as i32;
    cold Vop2(12) v_mul_hi_u32_u24(a: i32, b: i32) -> u32 = (mad(u24(a), u24(b), 0) >> 32) as u32;
    hot Vop3(522) v_mad_i32_i24(a: i32, b: i32, c: i32) -> i32 = i24(a).wrapping_mul(i24(b)).wrapping_add(c),
        clamped to_i32(mad(i24(a), i24(b), c));
    hot Vop3(523) v_mad_u32_u24(a: i32, b: i32, c: u32) -> u32 =
        c.wrapping_add_signed(u24(a).wrapping_mul(u24(b))), clamped to_u32(mad(u24(a), u24(b), c));
    cold Vop3(601) v_mad_u32_u16(a: u16, b: u16, c: u32) -> u32 = mad(a, b, c) as u32, clamped to_u32(mad(a, b, c));
    cold Vop3(602) v_mad_i32_i16(a: i16, b: i16, c: i32) -> i32 = mad(a, b, c) as i32, clamped to_i32(mad(a, b, c));
    hot Vop3(766) v_mad_u64_u32(a: u32, b: u32, c: u64) -> (u64, bool) = mad_u64(a, b, c),
        clamped saturate(mad_u64(a, b, c), u64::MAX),
        .flagless(kernel!(top (a: u32, b: u32, c: u64) -> u64 = mad_u64(a, b, c).0));
    hot Vop3(767) v_mad_i64_i32(a: i32, b: i32, c: i64) -> (i64, bool) = mad_i64(a, b, c),
        clamped (mad(a, b, 0).saturating_add(c), mad_i64(a, b, c).1);

    hot Vop2(17) v_min_i32(a: i32, b: i32) -> i32 = a.min(b);
    hot Vop2(18) v_max_i32(a: i32, b: i32) -> i32 = a.max(b);
    hot Vop2(19) v_min_u32(a: u32, b: u32) -> u32 = a.min(b);
    hot Vop2(20) v_max_u32(a: u32, b: u32) -> u32 = a.max(b);
    hot Vop3(538) v_min3_i32(a: i32, b: i32, c: i32) -> i32 = a.min(b).min(c);
    hot Vop3(539) v_min3_u32(a: u32, b: u32, c: u32) -> u32 = a.min(b).min(c);
    hot Vop3(541) v_max3_i32(a: i32, b: i32, c: i32) -> i32 = a.max(b).max(c);
    hot Vop3(542) v_max3_u32(a: u32, b: u32, c: u32) -> u32 = a.max(b).max(c);
    hot Vop3(544) v_med3_i32(a: i32, b: i32, c: i32) -> i32 = median(a, b, c);
    cold Vop3(545) v_med3_u32(a: u32, b: u32, c: u32) -> u32 = median(a, b, c);
    cold Vop3(610) v_maxmin_u32(a: u32, b: u32, c: u32) -> u32 = a.max(b).min(c);
    cold Vop3(611) v_minmax_u32(a: u32, b: u32, c: u32) -> u32 = a.min(b).max(c);
    cold Vop3(612) v_maxmin_i32(a: i32, b: i32, c: i32) -> i32 = a.max(b).min(c);
    cold Vop3(613) v_minmax_i32(a: i32, b: i32, c: i32) -> i32 = a.min(b).max(c);

    hot Vop1(55) v_not_b32(a: u32) -> u32 = !a;
    top Vop2(27) v_and_b32(a: u32, b: u32) -> u32 = a & b;
    top Vop2(28) v_or_b32(a: u32, b: u32) -> u32 = a | b;
    top Vop2(29) v_xor_b32(a: u32, b: u32) -> u32 = a ^ b;
    hot Vop2(30) v_xnor_b32(a: u32, b: u32) -> u32 = !(a ^ b);
    hot Vop3(576) v_xor3_b32(a: u32, b: u32, c: u32) -> u32 = a ^ b ^ c;
    hot Vop3(600) v_or3_b32(a: u32, b: u32, c: u32) -> u32 = a | b | c;
    hot Vop3(599) v_and_or_b32(a: u32, b: u32, c: u32) -> u32 = a & b | c;
    hot Vop3(581) v_xad_u32(a: u32, b: u32, c: u32) -> u32 = (a ^ b).wrapping_add(c);
    hot Vop3(530) v_bfi_b32(mask: u32, a: u32, b: u32) -> u32 = mask & a | !mask & b;

    top Vop2(24) v_lshlrev_b32(by: u32, a: u32) -> u32 = a.wrapping_shl(by);
    top Vop2(25) v_lshrrev_b32(by: u32, a: u32) -> u32 = a.wrapping_shr(by);
    top Vop2(26) v_ashrrev_i32(by: u32, a: i32) -> i32 = a.wrapping_shr(by);
    top Vop3(828) v_lshlrev_b64(by: u32, a: u64) -> u64 = shift_left(a, by % 64), .form(Form::WideShift);
    hot Vop3(829) v_lshrrev_b64(by: u32, a: u64) -> u64 = a.wrapping_shr(by), .form(Form::WideShift);
    hot Vop3(830) v_ashrrev_i64(by: u32, a: i64) -> i64 = a.wrapping_shr(by), .form(Form::WideShift);
    top Vop3(582) v_lshl_add_u32(a: u32, by: u32, c: u32) -> u32 = a.wrapping_shl(by).wrapping_add(c);
    hot Vop3(583) v_add_lshl_u32(a: u32, b: u32, by: u32) -> u32 = a.wrapping_add(b).wrapping_shl(by);
    top Vop3(598) v_lshl_or_b32(a: u32, by: u32, c: u32) -> u32 = a.wrapping_shl(by) | c;
    hot Vop3(534) v_alignbit_b32(high: u32, low: u32, by: u16) -> u32 = funnel(high, low, by.into());
    cold Vop3(535) v_alignbyte_b32(high: u32, low: u32, by: u16) -> u32 = funnel(high, low, u32::from(by) * 8);
    hot Vop3(528) v_bfe_u32(a: u32, offset: u32, width: u32) -> u32 = field(a, offset % 32, width % 32);
    hot Vop3(529) v_bfe_i32(a: i32, offset: u32, width: u32) -> i32 = signed_field(a, offset % 32, width % 32);
    cold Vop3(797) v_bfm_b32(width: u32, offset: u32) -> u32 = field(u32::MAX, 0, width % 32).wrapping_shl(offset);
    hot Vop3(580) v_perm_b32(high: u32, low: u32, picks: u32) -> u32 = permute_bytes(high, low, picks);

    cold Vop1(56) v_bfrev_b32(a: u32) -> u32 = a.reverse_bits();
    hot Vop1(57) v_clz_i32_u32(a: u32) -> u32 = first_from_top(a);
    cold Vop1(58) v_ctz_i32_b32(a: u32) -> u32 = first_from_bottom(a.into());
    cold Vop1(59) v_cls_i32(a: i32) -> u32 = first_from_top((a ^ a >> 31) as u32);
    hot Vop3(798) v_bcnt_u32_b32(a: u32, b: u32) -> u32 = a.count_ones().wrapping_add(b);
    hot Vop3(799) v_mbcnt_lo_u32_b32(a: u32, b: u32, lane: Lane) -> u32 =
        (a & lane.lower_lanes(0)).count_ones().wrapping_add(b);
    hot Vop3(800) v_mbcnt_hi_u32_b32(a: u32, b: u32, lane: Lane) -> u32 =
        (a & lane.lower_lanes(1)).count_ones().wrapping_add(b);

    hot Vop1(28) v_mov_b16(a: u16) -> u16 = a, .with_signs();
    hot Vop3(605) v_cndmask_b16(a: u16, b: u16, pick_b: bool) -> u16 = if pick_b { b } else { a }, .with_signs();
    hot Vop3(771) v_add_nc_u16(a: u16, b: u16) -> u16 = a.wrapping_add(b), clamped a.saturating_add(b);
    hot Vop3(772) v_sub_nc_u16(a: u16, b: u16) -> u16 = a.wrapping_sub(b), clamped a.saturating_sub(b);
    cold Vop3(781) v_add_nc_i16(a: i16, b: i16) -> i16 = a.wrapping_add(b), clamped a.saturating_add(b);
    cold Vop3(782) v_sub_nc_i16(a: i16, b: i16) -> i16 = a.wrapping_sub(b), clamped a.saturating_sub(b);
    hot Vop3(773) v_mul_lo_u16(a: u16, b: u16) -> u16 = a.wrapping_mul(b);
    hot Vop3(577) v_mad_u16(a: u16, b: u16, c: u16) -> u16 = a.wrapping_mul(b).wrapping_add(c),
        clamped a.saturating_mul(b).saturating_add(c);
    cold Vop3(595) v_mad_i16(a: i16, b: i16, c: i16) -> i16 = mad(a, b, c) as i16,
        clamped mad(a, b, c).clamp(i16::MIN.into(), i16::MAX.into()) as i16;
    cold Vop3(777) v_max_u16(a: u16, b: u16) -> u16 = a.max(b);
    cold Vop3(778) v_max_i16(a: i16, b: i16) -> i16 = a.max(b);
    cold Vop3(779) v_min_u16(a: u16, b: u16) -> u16 = a.min(b);
    cold Vop3(780) v_min_i16(a: i16, b: i16) -> i16 = a.min(b);
    cold Vop3(586) v_min3_i16(a: i16, b: i16, c: i16) -> i16 = a.min(b).min(c);
    cold Vop3(587) v_min3_u16(a: u16, b: u16, c: u16) -> u16 = a.min(b).min(c);
    cold Vop3(589) v_max3_i16(a: i16, b: i16, c: i16) -> i16 = a.max(b).max(c);
    cold Vop3(590) v_max3_u16(a: u16, b: u16, c: u16) -> u16 = a.max(b).max(c);
    cold Vop3(592) v_med3_i16(a: i16, b: i16, c: i16) -> i16 = median(a, b, c);
    cold Vop3(593) v_med3_u16(a: u16, b: u16, c: u16) -> u16 = median(a, b, c);
    cold Vop1(105) v_not_b16(a: u16) -> u16 = !a;
    hot Vop3(866) v_and_b16(a: u16, b: u16) -> u16 = a & b;
    hot Vop3(867) v_or_b16(a: u16, b: u16) -> u16 = a | b;
    hot Vop3(868) v_xor_b16(a: u16, b: u16) -> u16 = a ^ b;
    hot Vop3(824) v_lshlrev_b16(by: u16, a: u16) -> u16 = a << (by % 16);
    hot Vop3(825) v_lshrrev_b16(by: u16, a: u16) -> u16 = a >> (by % 16);
    cold Vop3(826) v_ashrrev_i16(by: u16, a: i16) -> i16 = a >> (by % 16);
};

// Carries come from comparisons, which vectorise where the host's carry flag does not.
#[inline(always)]
fn add(a: u32, b: u32, carry: bool) -> (u32, bool) {
    let sum = a.wrapping_add(b).wrapping_add(carry.into());
    (sum, (sum < a) | carry & (sum == a))
}

#[inline(always)]
fn sub(a: u32, b: u32, borrow: bool) -> (u32, bool) {
    (
        a.wrapping_sub(b).wrapping_sub(borrow.into()),
        (a < b) | borrow & (a == b),
    )
}

#[inline(always)]
fn mad_u64(a: u32, b: u32, c: u64) -> (u64, bool) {
    let sum = (u64::from(a) * u64::from(b)).wrapping_add(c);
    (sum, sum < c)
}

/// The flag is bit 64 of the sum, which is its true sign.
#[inline(always)]
fn mad_i64(a: i32, b: i32, c: i64) -> (i64, bool) {
    let product = mad(a, b, 0);
    (product.wrapping_add(c), c < -product)
}

fn saturate<T>((value, overflowed): (T, bool), limit: T) -> (T, bool) {
    (if overflowed { limit } else { value }, overflowed)
}

#[inline(always)]
fn mad<T: Into<i64>>(a: T, b: T, c: impl Into<i64>) -> i64 {
    a.into() * b.into() + c.into()
}

pub(super) fn to_i32(value: i64) -> i32 {
    value.clamp(i32::MIN.into(), i32::MAX.into()) as i32
}

pub(super) fn to_u32(value: i64) -> u32 {
    value.clamp(0, u32::MAX.into()) as u32
}

#[inline(always)]
fn i24(value: i32) -> i32 {
    value << 8 >> 8
}

#[inline(always)]
fn u24(value: i32) -> i32 {
    value & 0xff_ffff
}

#[inline(always)]
fn median<T: Ord + Copy>(a: T, b: T, c: T) -> T {
    a.min(b).max(a.max(b).min(c))
}

/// It works on the halves, which is how rows hold them.
#[inline(always)]
fn shift_left(value: u64, by: u32) -> u64 {
    let (low, high) = (value as u32, (value >> 32) as u32);
    let carried =
        low.unbounded_shr(32u32.wrapping_sub(by)) | low.unbounded_shl(by.wrapping_sub(32));
    u64::from(low.unbounded_shl(by)) | u64::from(high.unbounded_shl(by) | carried) << 32
}

/// The low word of `high:low >> by % 32`.
#[inline(always)]
fn funnel(high: u32, low: u32, by: u32) -> u32 {
    low.wrapping_shr(by) | (high << 1).wrapping_shl(!by)
}

#[inline(always)]
pub(super) fn signed_field(value: i32, offset: u32, width: u32) -> i32 {
    let unused = 32 - width;
    if width == 0 {
        0
    } else {
        (value >> offset).wrapping_shl(unused).wrapping_shr(unused)
    }
}

/// Each byte of `picks` chooses a byte of `high:low`, the sign of one of its halves, 0 or 0xff.
#[inline(always)]
fn permute_bytes(high: u32, low: u32, picks: u32) -> u32 {
    let mut result = 0;
    for at in [0, 8, 16, 24] {
        let pick = field(picks, at, 8);
        let byte = field(if pick & 4 != 0 { high } else { low }, pick % 4 * 8, 8);
        let sign = field(
            if pick & 2 != 0 { high } else { low },
            pick % 2 * 16 + 15,
            1,
        );
        let fill = if pick < 12 {
            sign
        } else {
            u32::from(pick > 12)
        };
        result |= (if pick < 8 { byte } else { fill * 0xff }) << at;
    }
    result
}
