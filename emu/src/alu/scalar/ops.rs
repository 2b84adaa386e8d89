//! What each scalar operation does. A `bool` in the result goes to SCC.

use std::mem::replace;

use super::Code::{Sop1, Sop2, Sopc, Sopk};
use super::{CALL, GETREG, MOVRELS_32, MOVRELS_64, SETPC, SETREG, SETREG_IMMEDIATE, VERSION};
use super::{Op, Step, hwreg};
use crate::alu::field;
use crate::alu::value::{Signature, Value, first_from_bottom, first_from_top};
use crate::wave::Wave;
use crate::wave::sreg::{EXEC_HI, EXEC_LO, M0};

macro_rules! ops {
    (|$step:ident, $wave:ident| $(
        $code:expr => $name:ident($($arg:ident: $ty:ty),*) -> $result:ty = $body:expr
        $(, jumps: $jumps:literal)?;
    )*) => {
        &[$(Op {
            code: $code,
            name: stringify!($name),
            signature: Signature::new::<$result>(&[$(<$ty>::TYPE),*]),
            jumps: false $(| $jumps)?,
            run: |$step, $wave| {
                let [$($arg,)* ..] = &$step.sources;
                $(let $arg: $ty = $arg.read($wave);)*
                let outcome: $result = $body;
                $step.finish($wave, outcome);
            },
        }),*]
    };
}

pub(super) static OPS: &[Op] = ops! { |step, wave|
    Sop1(0) => s_mov_b32(a: u32) -> u32 = a;
    Sop1(1) => s_mov_b64(a: u64) -> u64 = a;
    Sop1(2) => s_cmov_b32(a: u32) -> u32 = if wave.scc { a } else { old(step, wave) };
    Sop1(3) => s_cmov_b64(a: u64) -> u64 = if wave.scc { a } else { old(step, wave) };
    Sop1(4) => s_brev_b32(a: u32) -> u32 = a.reverse_bits();
    Sop1(5) => s_brev_b64(a: u64) -> u64 = a.reverse_bits();
    Sop1(8) => s_ctz_i32_b32(a: u32) -> u32 = first_from_bottom(a.into());
    Sop1(9) => s_ctz_i32_b64(a: u64) -> u32 = first_from_bottom(a);
    Sop1(10) => s_clz_i32_u32(a: u32) -> u32 = first_from_top(a);
    Sop1(11) => s_clz_i32_u64(a: u64) -> u32 = first_from_bottom(a.reverse_bits());
    Sop1(12) => s_cls_i32(a: i32) -> u32 = first_from_top((a ^ a >> 31) as u32);
    Sop1(13) => s_cls_i32_i64(a: i64) -> u32 = first_from_bottom((a ^ a >> 63).reverse_bits().raw());
    Sop1(14) => s_sext_i32_i8(a: u32) -> i32 = (a as i8).into();
    Sop1(15) => s_sext_i32_i16(a: u32) -> i32 = (a as i16).into();
    Sop1(16) => s_bitset0_b32(a: u32) -> u32 = old::<u32>(step, wave) & !(1 << (a & 31));
    Sop1(17) => s_bitset0_b64(a: u32) -> u64 = old::<u64>(step, wave) & !(1 << (a & 63));
    Sop1(18) => s_bitset1_b32(a: u32) -> u32 = old::<u32>(step, wave) | 1 << (a & 31);
    Sop1(19) => s_bitset1_b64(a: u32) -> u64 = old::<u64>(step, wave) | 1 << (a & 63);
    Sop1(20) => s_bitreplicate_b64_b32(a: u32) -> u64 = regroup(a.into(), 1, 2);
    Sop1(21) => s_abs_i32(a: i32) -> (i32, bool) = tested(a.wrapping_abs());
    Sop1(22) => s_bcnt0_i32_b32(a: u32) -> (u32, bool) = tested(a.count_zeros());
    Sop1(23) => s_bcnt0_i32_b64(a: u64) -> (u32, bool) = tested(a.count_zeros());
    Sop1(24) => s_bcnt1_i32_b32(a: u32) -> (u32, bool) = tested(a.count_ones());
    Sop1(25) => s_bcnt1_i32_b64(a: u64) -> (u32, bool) = tested(a.count_ones());
    Sop1(26) => s_quadmask_b32(a: u32) -> (u32, bool) = tested(regroup(a.into(), 4, 1) as u32);
    Sop1(27) => s_quadmask_b64(a: u64) -> (u64, bool) = tested(regroup(a, 4, 1));
    Sop1(28) => s_wqm_b32(a: u32) -> (u32, bool) = tested(regroup(a.into(), 4, 4) as u32);
    Sop1(29) => s_wqm_b64(a: u64) -> (u64, bool) = tested(regroup(a, 4, 4));
    Sop1(30) => s_not_b32(a: u32) -> (u32, bool) = tested(!a);
    Sop1(31) => s_not_b64(a: u64) -> (u64, bool) = tested(!a);

    Sop1(32) => s_and_saveexec_b32(a: u32) -> (u32, bool) = save_exec(wave, |e: u32| a & e);
    Sop1(33) => s_and_saveexec_b64(a: u64) -> (u64, bool) = save_exec(wave, |e: u64| a & e);
    Sop1(34) => s_or_saveexec_b32(a: u32) -> (u32, bool) = save_exec(wave, |e: u32| a | e);
    Sop1(35) => s_or_saveexec_b64(a: u64) -> (u64, bool) = save_exec(wave, |e: u64| a | e);
    Sop1(36) => s_xor_saveexec_b32(a: u32) -> (u32, bool) = save_exec(wave, |e: u32| a ^ e);
    Sop1(37) => s_xor_saveexec_b64(a: u64) -> (u64, bool) = save_exec(wave, |e: u64| a ^ e);
    Sop1(38) => s_nand_saveexec_b32(a: u32) -> (u32, bool) = save_exec(wave, |e: u32| !(a & e));
    Sop1(39) => s_nand_saveexec_b64(a: u64) -> (u64, bool) = save_exec(wave, |e: u64| !(a & e));
    Sop1(40) => s_nor_saveexec_b32(a: u32) -> (u32, bool) = save_exec(wave, |e: u32| !(a | e));
    Sop1(41) => s_nor_saveexec_b64(a: u64) -> (u64, bool) = save_exec(wave, |e: u64| !(a | e));
    Sop1(42) => s_xnor_saveexec_b32(a: u32) -> (u32, bool) = save_exec(wave, |e: u32| !(a ^ e));
    Sop1(43) => s_xnor_saveexec_b64(a: u64) -> (u64, bool) = save_exec(wave, |e: u64| !(a ^ e));
    Sop1(44) => s_and_not0_saveexec_b32(a: u32) -> (u32, bool) = save_exec(wave, |e: u32| !a & e);
    Sop1(45) => s_and_not0_saveexec_b64(a: u64) -> (u64, bool) = save_exec(wave, |e: u64| !a & e);
    Sop1(46) => s_or_not0_saveexec_b32(a: u32) -> (u32, bool) = save_exec(wave, |e: u32| !a | e);
    Sop1(47) => s_or_not0_saveexec_b64(a: u64) -> (u64, bool) = save_exec(wave, |e: u64| !a | e);
    Sop1(48) => s_and_not1_saveexec_b32(a: u32) -> (u32, bool) = save_exec(wave, |e: u32| a & !e);
    Sop1(49) => s_and_not1_saveexec_b64(a: u64) -> (u64, bool) = save_exec(wave, |e: u64| a & !e);
    Sop1(50) => s_or_not1_saveexec_b32(a: u32) -> (u32, bool) = save_exec(wave, |e: u32| a | !e);
    Sop1(51) => s_or_not1_saveexec_b64(a: u64) -> (u64, bool) = save_exec(wave, |e: u64| a | !e);
    Sop1(52) => s_and_not0_wrexec_b32(a: u32) -> (u32, bool) = write_exec(wave, |e: u32| !a & e);
    Sop1(53) => s_and_not0_wrexec_b64(a: u64) -> (u64, bool) = write_exec(wave, |e: u64| !a & e);
    Sop1(54) => s_and_not1_wrexec_b32(a: u32) -> (u32, bool) = write_exec(wave, |e: u32| a & !e);
    Sop1(55) => s_and_not1_wrexec_b64(a: u64) -> (u64, bool) = write_exec(wave, |e: u64| a & !e);

    MOVRELS_32 => s_movrels_b32(_a: u32) -> u32 = relative_source(step, wave, wave.sgpr[M0]);
    MOVRELS_64 => s_movrels_b64(_a: u64) -> u64 = relative_source(step, wave, wave.sgpr[M0]);
    Sop1(66) => s_movreld_b32(a: u32) -> u32 = relative_dest(step, wave, wave.sgpr[M0], a);
    Sop1(67) => s_movreld_b64(a: u64) -> u64 = relative_dest(step, wave, wave.sgpr[M0], a);
    Sop1(68) => s_movrelsd_2_b32(_a: u32) -> u32 = relative_both(step, wave);
    Sop1(71) => s_getpc_b64() -> u64 = wave.pc;
    SETPC => s_setpc_b64(a: u64) -> () = wave.pc = a, jumps: true;
    Sop1(73) => s_swappc_b64(a: u64) -> u64 = replace(&mut wave.pc, a), jumps: true;

    Sop2(0) => s_add_u32(a: u32, b: u32) -> (u32, bool) = a.overflowing_add(b);
    Sop2(1) => s_sub_u32(a: u32, b: u32) -> (u32, bool) = a.overflowing_sub(b);
    Sop2(2) => s_add_i32(a: i32, b: i32) -> (i32, bool) = a.overflowing_add(b);
    Sop2(3) => s_sub_i32(a: i32, b: i32) -> (i32, bool) = a.overflowing_sub(b);
    Sop2(4) => s_addc_u32(a: u32, b: u32) -> (u32, bool) = a.carrying_add(b, wave.scc);
    Sop2(5) => s_subb_u32(a: u32, b: u32) -> (u32, bool) = a.borrowing_sub(b, wave.scc);
    Sop2(6) => s_absdiff_i32(a: i32, b: i32) -> (i32, bool) = tested(a.wrapping_sub(b).wrapping_abs());
    Sop2(8) => s_lshl_b32(a: u32, b: u32) -> (u32, bool) = tested(a.wrapping_shl(b));
    Sop2(9) => s_lshl_b64(a: u64, b: u32) -> (u64, bool) = tested(a.wrapping_shl(b));
    Sop2(10) => s_lshr_b32(a: u32, b: u32) -> (u32, bool) = tested(a.wrapping_shr(b));
    Sop2(11) => s_lshr_b64(a: u64, b: u32) -> (u64, bool) = tested(a.wrapping_shr(b));
    Sop2(12) => s_ashr_i32(a: i32, b: u32) -> (i32, bool) = tested(a.wrapping_shr(b));
    Sop2(13) => s_ashr_i64(a: i64, b: u32) -> (i64, bool) = tested(a.wrapping_shr(b));
    Sop2(14) => s_lshl1_add_u32(a: u32, b: u32) -> (u32, bool) = shift_add(a, 1, b);
    Sop2(15) => s_lshl2_add_u32(a: u32, b: u32) -> (u32, bool) = shift_add(a, 2, b);
    Sop2(16) => s_lshl3_add_u32(a: u32, b: u32) -> (u32, bool) = shift_add(a, 3, b);
    Sop2(17) => s_lshl4_add_u32(a: u32, b: u32) -> (u32, bool) = shift_add(a, 4, b);
    Sop2(18) => s_min_i32(a: i32, b: i32) -> (i32, bool) = (a.min(b), a < b);
    Sop2(19) => s_min_u32(a: u32, b: u32) -> (u32, bool) = (a.min(b), a < b);
    Sop2(20) => s_max_i32(a: i32, b: i32) -> (i32, bool) = (a.max(b), a >= b);
    Sop2(21) => s_max_u32(a: u32, b: u32) -> (u32, bool) = (a.max(b), a >= b);
    Sop2(22) => s_and_b32(a: u32, b: u32) -> (u32, bool) = tested(a & b);
    Sop2(23) => s_and_b64(a: u64, b: u64) -> (u64, bool) = tested(a & b);
    Sop2(24) => s_or_b32(a: u32, b: u32) -> (u32, bool) = tested(a | b);
    Sop2(25) => s_or_b64(a: u64, b: u64) -> (u64, bool) = tested(a | b);
    Sop2(26) => s_xor_b32(a: u32, b: u32) -> (u32, bool) = tested(a ^ b);
    Sop2(27) => s_xor_b64(a: u64, b: u64) -> (u64, bool) = tested(a ^ b);
    Sop2(28) => s_nand_b32(a: u32, b: u32) -> (u32, bool) = tested(!(a & b));
    Sop2(29) => s_nand_b64(a: u64, b: u64) -> (u64, bool) = tested(!(a & b));
    Sop2(30) => s_nor_b32(a: u32, b: u32) -> (u32, bool) = tested(!(a | b));
    Sop2(31) => s_nor_b64(a: u64, b: u64) -> (u64, bool) = tested(!(a | b));
    Sop2(32) => s_xnor_b32(a: u32, b: u32) -> (u32, bool) = tested(!(a ^ b));
    Sop2(33) => s_xnor_b64(a: u64, b: u64) -> (u64, bool) = tested(!(a ^ b));
    Sop2(34) => s_and_not1_b32(a: u32, b: u32) -> (u32, bool) = tested(a & !b);
    Sop2(35) => s_and_not1_b64(a: u64, b: u64) -> (u64, bool) = tested(a & !b);
    Sop2(36) => s_or_not1_b32(a: u32, b: u32) -> (u32, bool) = tested(a | !b);
    Sop2(37) => s_or_not1_b64(a: u64, b: u64) -> (u64, bool) = tested(a | !b);
    Sop2(38) => s_bfe_u32(a: u32, b: u32) -> (u32, bool) = tested(extract(a, b));
    Sop2(39) => s_bfe_i32(a: i32, b: u32) -> (i32, bool) = tested(extract(a, b));
    Sop2(40) => s_bfe_u64(a: u64, b: u32) -> (u64, bool) = tested(extract(a, b));
    Sop2(41) => s_bfe_i64(a: i64, b: u32) -> (i64, bool) = tested(extract(a, b));
    Sop2(42) => s_bfm_b32(a: u32, b: u32) -> u32 = ((1 << (a & 31)) - 1) << (b & 31);
    Sop2(43) => s_bfm_b64(a: u32, b: u32) -> u64 = ((1 << (a & 63)) - 1) << (b & 63);
    Sop2(44) => s_mul_i32(a: i32, b: i32) -> i32 = a.wrapping_mul(b);
    Sop2(45) => s_mul_hi_u32(a: u32, b: u32) -> u32 = a.carrying_mul(b, 0).1;
    Sop2(46) => s_mul_hi_i32(a: i32, b: i32) -> i32 = ((i64::from(a) * i64::from(b)) >> 32) as i32;
    Sop2(48) => s_cselect_b32(a: u32, b: u32) -> u32 = if wave.scc { a } else { b };
    Sop2(49) => s_cselect_b64(a: u64, b: u64) -> u64 = if wave.scc { a } else { b };
    Sop2(50) => s_pack_ll_b32_b16(a: [u16; 2], b: [u16; 2]) -> [u16; 2] = [a[0], b[0]];
    Sop2(51) => s_pack_lh_b32_b16(a: [u16; 2], b: [u16; 2]) -> [u16; 2] = [a[0], b[1]];
    Sop2(52) => s_pack_hh_b32_b16(a: [u16; 2], b: [u16; 2]) -> [u16; 2] = [a[1], b[1]];
    Sop2(53) => s_pack_hl_b32_b16(a: [u16; 2], b: [u16; 2]) -> [u16; 2] = [a[1], b[0]];

    // The immediate comes first; `d` is the register in the destination field.
    Sopk(0) => s_movk_i32(k: i16) -> i32 = k.into();
    VERSION => s_version(_k: u16) -> () = ();
    Sopk(2) => s_cmovk_i32(k: i16, d: i32) -> i32 = if wave.scc { k.into() } else { d };
    Sopk(3) => s_cmpk_eq_i32(k: i16, d: i32) -> bool = d == i32::from(k);
    Sopk(4) => s_cmpk_lg_i32(k: i16, d: i32) -> bool = d != i32::from(k);
    Sopk(5) => s_cmpk_gt_i32(k: i16, d: i32) -> bool = d > i32::from(k);
    Sopk(6) => s_cmpk_ge_i32(k: i16, d: i32) -> bool = d >= i32::from(k);
    Sopk(7) => s_cmpk_lt_i32(k: i16, d: i32) -> bool = d < i32::from(k);
    Sopk(8) => s_cmpk_le_i32(k: i16, d: i32) -> bool = d <= i32::from(k);
    Sopk(9) => s_cmpk_eq_u32(k: u16, d: u32) -> bool = d == u32::from(k);
    Sopk(10) => s_cmpk_lg_u32(k: u16, d: u32) -> bool = d != u32::from(k);
    Sopk(11) => s_cmpk_gt_u32(k: u16, d: u32) -> bool = d > u32::from(k);
    Sopk(12) => s_cmpk_ge_u32(k: u16, d: u32) -> bool = d >= u32::from(k);
    Sopk(13) => s_cmpk_lt_u32(k: u16, d: u32) -> bool = d < u32::from(k);
    Sopk(14) => s_cmpk_le_u32(k: u16, d: u32) -> bool = d <= u32::from(k);
    Sopk(15) => s_addk_i32(k: i16, d: i32) -> (i32, bool) = d.overflowing_add(k.into());
    Sopk(16) => s_mulk_i32(k: i16, d: i32) -> i32 = d.wrapping_mul(k.into());
    GETREG => s_getreg_b32(k: u16) -> u32 = hwreg::get(wave, k);
    SETREG => s_setreg_b32(k: u16, d: u32) -> () = hwreg::set(wave, k, d);
    SETREG_IMMEDIATE => s_setreg_imm32_b32(k: u16, d: u32) -> () = hwreg::set(wave, k, d);
    CALL => s_call_b64(k: i16) -> u64 = call(wave, k), jumps: true;

    Sopc(0) => s_cmp_eq_i32(a: i32, b: i32) -> bool = a == b;
    Sopc(1) => s_cmp_lg_i32(a: i32, b: i32) -> bool = a != b;
    Sopc(2) => s_cmp_gt_i32(a: i32, b: i32) -> bool = a > b;
    Sopc(3) => s_cmp_ge_i32(a: i32, b: i32) -> bool = a >= b;
    Sopc(4) => s_cmp_lt_i32(a: i32, b: i32) -> bool = a < b;
    Sopc(5) => s_cmp_le_i32(a: i32, b: i32) -> bool = a <= b;
    Sopc(6) => s_cmp_eq_u32(a: u32, b: u32) -> bool = a == b;
    Sopc(7) => s_cmp_lg_u32(a: u32, b: u32) -> bool = a != b;
    Sopc(8) => s_cmp_gt_u32(a: u32, b: u32) -> bool = a > b;
    Sopc(9) => s_cmp_ge_u32(a: u32, b: u32) -> bool = a >= b;
    Sopc(10) => s_cmp_lt_u32(a: u32, b: u32) -> bool = a < b;
    Sopc(11) => s_cmp_le_u32(a: u32, b: u32) -> bool = a <= b;
    Sopc(12) => s_bitcmp0_b32(a: u32, b: u32) -> bool = a.wrapping_shr(b) & 1 == 0;
    Sopc(13) => s_bitcmp1_b32(a: u32, b: u32) -> bool = a.wrapping_shr(b) & 1 == 1;
    Sopc(14) => s_bitcmp0_b64(a: u64, b: u32) -> bool = a.wrapping_shr(b) & 1 == 0;
    Sopc(15) => s_bitcmp1_b64(a: u64, b: u32) -> bool = a.wrapping_shr(b) & 1 == 1;
    Sopc(16) => s_cmp_eq_u64(a: u64, b: u64) -> bool = a == b;
    Sopc(17) => s_cmp_lg_u64(a: u64, b: u64) -> bool = a != b;
};

/// Sets SCC if the result is not zero.
fn tested<T: Value>(result: T) -> (T, bool) {
    (result, result.raw() != 0)
}

/// What the destination holds.
fn old<T: Value>(step: &Step, wave: &Wave) -> T {
    T::from_raw(step.dest.read(wave))
}

/// Turns each group of `from` bits into `to` bits, all set if any was.
fn regroup(bits: u64, from: u32, to: u32) -> u64 {
    (0..64 / from.max(to))
        .filter(|group| bits >> (group * from) & ((1 << from) - 1) != 0)
        .fold(0, |result, group| result | ((1 << to) - 1) << (group * to))
}

fn shift_add(a: u32, shift: u32, b: u32) -> (u32, bool) {
    let sum = (u64::from(a) << shift) + u64::from(b);
    (sum as u32, sum >> 32 != 0)
}

/// The bit field whose offset and width `place` holds, extended as `T`'s signedness says.
fn extract<T: Value + Into<i128>>(value: T, place: u32) -> T {
    let offset = place % (8 * size_of::<T>() as u32);
    let unused = 128 - field(place, 16, 7);
    let top = (value.into() >> offset).unbounded_shl(unused);
    let signed = T::from_raw(u64::MAX).into() < 0;
    T::from_raw(match signed {
        true => top.unbounded_shr(unused) as u64,
        false => top.cast_unsigned().unbounded_shr(unused) as u64,
    })
}

/// Updates EXEC, and gives its old value and whether a lane is left.
fn save_exec<T: Value>(wave: &mut Wave, update: impl Fn(T) -> T) -> (T, bool) {
    let old = T::from_raw(u64::from(wave.sgpr[EXEC_LO]) | u64::from(wave.sgpr[EXEC_HI]) << 32);
    let new = update(old).raw();
    wave.sgpr[EXEC_LO] = new as u32;
    if T::TYPE.registers() == 2 {
        wave.sgpr[EXEC_HI] = (new >> 32) as u32;
    }
    (old, new != 0)
}

/// Updates EXEC, and gives its new value.
fn write_exec<T: Value>(wave: &mut Wave, update: impl Fn(T) -> T) -> (T, bool) {
    tested(update(save_exec(wave, &update).0))
}

fn relative_source<T: Value>(step: &Step, wave: &Wave, offset: u32) -> T {
    T::from_raw(step.sources[0].register.offset(offset).read(wave))
}

/// Writes `value` past the destination, and gives what the destination itself must then hold.
fn relative_dest<T: Value>(step: &Step, wave: &mut Wave, offset: u32, value: T) -> T {
    step.dest.offset(offset).write(wave, value.raw());
    old(step, wave)
}

fn relative_both(step: &Step, wave: &mut Wave) -> u32 {
    let offsets = wave.sgpr[M0];
    let value = relative_source(step, wave, field(offsets, 0, 10));
    relative_dest(step, wave, field(offsets, 16, 10), value)
}

fn call(wave: &mut Wave, words: i16) -> u64 {
    let target = wave.pc.wrapping_add_signed(i64::from(words) * 4);
    replace(&mut wave.pc, target)
}
