//! Instructions that C seldom compiles to, assembled by LLVM and checked against the manual's
//! description.

use crate::rig::Rig;
use crate::tools::Build;

const MEMORY_WORDS: usize = 512;

/// Some assembly, and what it leaves in `v10` of a lane.
///
/// It starts with the lane's number in `v1`, four times that in `v2` and [`pattern`] of it in `v3`
/// and `v10`. `s[4:5]` points to global memory; that and LDS hold the patterns of 0, 1 and so on.
/// `s[8:11]` is a raw buffer over its first 100 bytes.
type Case = (&'static str, fn(u32) -> u32);

fn pattern(index: u32) -> u32 {
    (index + 1).wrapping_mul(0x9e37_79b9)
}

fn byte(at: u32) -> u8 {
    pattern(at / 4).to_le_bytes()[at as usize % 4]
}

fn kernel(index: usize, assembly: &str) -> String {
    let assembly = assembly.replace(';', "\\n");
    format!(
        r#"KERNEL case{index}(u32 *out, GLOBAL u32 *memory) {{
          for (u32 i = LOCAL_ID; i < {MEMORY_WORDS}; i += GROUP_SIZE) lds[i] = memory[i];
          barrier();
          u32 result = memory[LOCAL_ID];
          __asm__ volatile(
            "v_lshlrev_b32 v2, 2, v1\n v_mov_b32 v3, v10\n s_mov_b32 m0, 0\n"
            "s_mov_b64 s[8:9], s[4:5]\n s_mov_b32 s10, 100\n s_mov_b32 s11, 0x31004000\n"
            "{assembly}\n s_waitcnt 0"
            : "+{{v10}}"(result) : "{{v1}}"(LOCAL_ID), "{{s[4:5]}}"(memory), "v"(lds)
            : "v2", "v3", "v4", "v5", "v6", "v7", "v11", "v12", "v13", "vcc", "memory",
              "s8", "s9", "s10", "s11", "s12", "s13", "s14", "s15");
          out[LOCAL_ID] = result;
        }}
        "#
    )
}

fn check(cases: &[Case]) {
    let kernels = cases
        .iter()
        .enumerate()
        .map(|(index, case)| kernel(index, case.0));
    let source = format!(
        "SHARED u32 lds[{MEMORY_WORDS}];\n{}",
        kernels.collect::<String>()
    );
    let contents: Vec<_> = (0..MEMORY_WORDS as u32).map(pattern).collect();
    let objects = [Build::WAVE32, Build::WAVE64].map(|build| (build, build.compile(&source)));
    let rigs = Rig::on_each_host();
    for (rig, (build, object)) in
        (rigs.iter()).flat_map(|rig| objects.iter().map(move |it| (rig, it)))
    {
        let image = rig.load(object);
        for (index, (assembly, expected)) in cases.iter().enumerate() {
            let out = rig.private(&vec![0u32; build.lanes as usize]);
            let memory = rig.private(&contents);
            let shape = (build.lanes, build.lanes as u16);
            rig.run(
                &image,
                &format!("case{index}"),
                shape,
                &[out.address(), memory.address()],
            );
            let expected: Vec<_> = (0..build.lanes).map(expected).collect();
            assert_eq!(out.read(), expected, "{assembly}, {build:?}");
        }
    }
}

#[test]
#[rustfmt::skip]
fn loads_and_stores() {
    check(&[
        ("global_load_d16_hi_i8 v10, v1, s[4:5]", |n| pattern(n) & 0xffff | (byte(n) as i8 as u32) << 16),
        ("global_load_d16_u8 v10, v1, s[4:5] offset:3", |n| pattern(n) & !0xffff | u32::from(byte(n + 3))),
        ("global_store_d16_hi_b16 v2, v3, s[4:5]; global_load_u16 v10, v2, s[4:5]", |n| pattern(n) >> 16),
        ("v_add_nc_u32 v2, 16, v2; global_load_b96 v[10:12], v2, s[4:5] offset:-12; s_waitcnt 0; v_mov_b32 v10, v12", |n| pattern(n + 3)),
        ("global_load_addtid_b32 v10, s[4:5] offset:8", |n| pattern(n + 2)),
        ("global_store_addtid_b32 v1, s[4:5] offset:8; global_load_b32 v10, v2, s[4:5] offset:8", |n| n),
        ("s_mov_b32 s12, 16; s_load_b32 s12, s[4:5], s12 offset:-4; s_waitcnt 0; v_mov_b32 v10, s12", |_| pattern(3)),
        ("ds_load_i8_d16 v10, v1", |n| pattern(n) & !0xffff | u32::from(byte(n) as i8 as u16)),
        ("ds_store_b8_d16_hi v1, v3; ds_load_u8 v10, v1", |n| pattern(n) >> 16 & 0xff),
        ("v_subrev_nc_u32 v2, 8, v2; ds_load_b32 v10, v2 offset:12", |n| pattern(n + 1)),
        ("ds_load_2addr_stride64_b32 v[2:3], v2 offset0:1 offset1:3; s_waitcnt 0; v_sub_nc_u32 v10, v2, v3", |n| pattern(n + 64).wrapping_sub(pattern(n + 192))),
        ("ds_load_2addr_b64 v[10:13], v2 offset0:1 offset1:4; s_waitcnt 0; v_xor_b32 v10, v10, v13", |n| pattern(n + 2) ^ pattern(n + 9)),
        ("ds_store_2addr_b32 v2, v3, v1 offset1:100; ds_load_b32 v10, v2 offset:400", |n| n),
        ("s_mov_b32 m0, 8; s_nop 0; ds_load_addtid_b32 v10 offset:4", |n| pattern(n + 3)),
    ]);
}

#[test]
#[rustfmt::skip]
fn atomics() {
    check(&[
        ("global_atomic_csub_u32 v4, v2, v3, s[4:5] offset:4 glc; global_load_b32 v10, v2, s[4:5] offset:4", |n| pattern(n + 1).saturating_sub(pattern(n))),
        ("global_atomic_inc_u32 v2, v3, s[4:5] offset:4; global_load_b32 v10, v2, s[4:5] offset:4", |n| if pattern(n + 1) >= pattern(n) { 0 } else { pattern(n + 1) + 1 }),
        ("global_atomic_dec_u32 v2, v3, s[4:5] offset:4; global_load_b32 v10, v2, s[4:5] offset:4", |n| pattern(n).min(pattern(n + 1) - 1)),
        ("global_atomic_and_b32 v10, v2, v1, s[4:5] offset:4 glc", |n| pattern(n + 1)),
        ("v_cvt_f32_u32 v4, v1; global_store_b32 v2, v4, s[4:5]; v_mov_b32 v4, 0.5; global_atomic_add_f32 v2, v4, s[4:5]; global_load_b32 v10, v2, s[4:5]", |n| (n as f32 + 0.5).to_bits()),
        ("v_cvt_f32_u32 v4, v1; v_sub_f32 v4, 2.0, v4; ds_store_b32 v2, v4; v_mov_b32 v4, -4.0; ds_max_f32 v2, v4; ds_load_b32 v10, v2", |n| (2.0 - n as f32).max(-4.0).to_bits()),
        ("v_mov_b32 v4, -1; ds_store_b32 v2, v4; ds_min_f32 v2, v1; ds_min_f32 v2, v4; ds_load_b32 v10, v2", |n| n),
        ("v_bfrev_b32 v4, 1; ds_store_b32 v2, v4; v_mov_b32 v4, 0; ds_cmpstore_f32 v2, v3, v4; ds_load_b32 v10, v2", pattern),
        ("ds_rsub_u32 v2, v1; ds_load_b32 v10, v2", |n| n.wrapping_sub(pattern(n))),
        ("ds_mskor_b32 v2, v2, v1; ds_load_b32 v10, v2", |n| pattern(n) & !(4 * n) | n),
        ("ds_wrap_rtn_b32 v4, v2, v3, v1 offset:4; ds_load_b32 v10, v2 offset:4", |n| pattern(n + 1).checked_sub(pattern(n)).unwrap_or(pattern(n + 1) + n)),
        ("ds_storexchg_2addr_rtn_b32 v[3:4], v2, v1, v3 offset0:64 offset1:128; ds_load_b32 v10, v2 offset:512; s_waitcnt 0; v_xor3_b32 v10, v10, v3, v4", |n| pattern(n) ^ pattern(n + 64) ^ pattern(n + 128)),
        ("v_add_nc_u32 v2, v2, v2; v_mov_b32 v4, v1; ds_condxchg32_rtn_b64 v[6:7], v2, v[3:4]; ds_load_b32 v10, v2", |n| pattern(n).checked_sub(1 << 31).unwrap_or(pattern(2 * n))),
        ("s_mov_b64 s[12:13], exec; s_mov_b64 exec, 0x1f0; ds_append v4 offset:8; s_mov_b64 exec, s[12:13]; ds_consume v10 offset:8", |_| pattern(2) + 5),
    ]);
}

/// Each case stores `v4`, works on it with `v5` and `v6`, and loads the result.
#[test]
#[rustfmt::skip]
fn float_atomics_on_nans_and_denormals() {
    macro_rules! lds {
        ($mode:literal, $name:literal, $old:literal, $data:literal $(, $expected:literal)? => $new:literal) => {
            (concat!(
                "s_denorm_mode ", $mode, "; v_mov_b32 v4, ", $old, "; v_mov_b32 v5, ", $data, ";",
                $("v_mov_b32 v6, ", $expected, ";",)?
                "ds_store_b32 v2, v4;", $name, "; ds_load_b32 v10, v2"
            ), |_| $new)
        };
    }
    check(&[
        lds!(15, "ds_add_f32 v2, v5", 1, 2 => 3),
        lds!(14, "ds_add_f32 v2, v5", 0x80_0000, 2 => 0x80_0000),
        lds!(14, "ds_add_f32 v2, v5", 0x80_0001, 0x8080_0000 => 1),
        lds!(13, "ds_add_f32 v2, v5", 0x80_0000, 2 => 0x80_0002),
        lds!(13, "ds_add_f32 v2, v5", 1, 2 => 0),
        lds!(3, "ds_add_f32 v2, v5", 1, 2 => 3),
        lds!(15, "ds_add_f32 v2, v5", 0x7f80_0001, 0x7fc0_0002 => 0x7fc0_0001),
        lds!(15, "ds_add_f32 v2, v5", 0x7f80_0000, 0xff80_0000 => 0xffc0_0000),
        lds!(15, "ds_max_f32 v2, v5", 0x7f80_0001, 5 => 0x7fc0_0001),
        lds!(15, "ds_min_f32 v2, v5", 5, 0x7f80_0001 => 0x7fc0_0001),
        lds!(15, "ds_min_f32 v2, v5", 0, 0x8000_0000 => 0x8000_0000),
        lds!(12, "ds_min_f32 v2, v5", 0x3f80_0000, 5 => 5),
        lds!(15, "ds_cmpstore_f32 v2, v5, v6", 1, 0x3f80_0000, 2 => 1),
        lds!(12, "ds_cmpstore_f32 v2, v5, v6", 1, 0x3f80_0000, 2 => 0x3f80_0000),
        lds!(12, "ds_cmpstore_f32 v2, v5, v6", 0, 7, 0 => 0),
        ("v_mov_b32 v4, 0x7f800001; global_atomic_max_f32 v2, v4, s[4:5]; global_load_b32 v10, v2, s[4:5]; s_waitcnt 0; v_and_b32 v10, 0x7fc00000, v10", |_| 0x7fc0_0000),
    ]);
}

#[test]
#[rustfmt::skip]
fn permutes_stay_within_32_lanes() {
    check(&[
        ("ds_bpermute_b32 v10, v2, v3 offset:20", |n| pattern(n & 32 | (n + 5) & 31)),
        ("ds_permute_b32 v10, v2, v3 offset:20", |n| pattern(n & 32 | (n + 27) & 31)),
        ("v_and_b32 v2, 0x78, v2; ds_permute_b32 v10, v2, v3", |n| if n % 2 == 0 { pattern(n + 1) } else { 0 }),
        ("s_mov_b64 s[12:13], exec; s_mov_b64 exec, 3; ds_bpermute_b32 v10, v2, v3 offset:4; s_mov_b64 exec, s[12:13]", |n| match n { 0 => pattern(1), 1 => 0, _ => pattern(n) }),
        ("ds_swizzle_b32 v10, v3 offset:swizzle(QUAD_PERM,2,0,3,3)", |n| pattern(n & !3 | [2, 0, 3, 3][n as usize % 4])),
        ("ds_swizzle_b32 v10, v3 offset:swizzle(REVERSE,8)", |n| pattern(n ^ 7)),
        ("ds_swizzle_b32 v10, v3 offset:swizzle(BROADCAST,16,5)", |n| pattern(n & !15 | 5)),
        ("ds_swizzle_b32 v10, v3 offset:swizzle(ROTATE,0,3)", |n| pattern(n & 32 | (n + 3) & 31)),
        ("ds_swizzle_b32 v10, v3 offset:swizzle(ROTATE,1,3)", |n| pattern(n & 32 | (n + 29) & 31)),
        ("ds_swizzle_b32 v10, v3 offset:swizzle(FFT,0)", |n| pattern(n & 32 | n.reverse_bits() >> 27)),
    ]);
}

#[test]
#[rustfmt::skip]
fn buffers_check_their_range() {
    check(&[
        ("buffer_load_b32 v10, v2, s[8:11], 0 offen offset:4", |n| if n < 24 { pattern(n + 1) } else { 0 }),
        ("buffer_load_b64 v[2:3], v2, s[8:11], 0 offen; s_waitcnt 0; v_xor_b32 v10, v2, v3", |n| match n { ..24 => pattern(n) ^ pattern(n + 1), 24 => pattern(n), _ => 0 }),
        ("buffer_load_i8 v10, v1, s[8:11], 3 offen", |n| byte(n + 3) as i8 as u32),
        ("buffer_store_b32 v1, v2, s[8:11], 0 offen; global_load_b32 v10, v2, s[4:5]", |n| if n < 25 { n } else { pattern(n) }),
        ("v_mov_b32 v10, v1; v_mov_b32 v11, v3; buffer_atomic_cmpswap_b32 v[10:11], v2, s[8:11], 0 offen glc; global_load_b32 v4, v2, s[4:5]; s_waitcnt 0; v_add_nc_u32 v10, v10, v4", |n| pattern(n) + if n < 25 { n } else { 0 }),
        ("s_or_b32 s9, s9, 12 << 16; s_mov_b32 s10, 40; s_mov_b32 s11, 0x1004000; v_mov_b32 v2, 8; buffer_load_b32 v10, v[1:2], s[8:11], 0 idxen offen", |n| if n < 40 { pattern(3 * n + 2) } else { 0 }),
        ("s_or_b32 s9, s9, 0x40080000; s_mov_b32 s11, 0x11804000; buffer_load_b32 v10, off, s[8:11], 0 offset:4", |n| pattern(n / 8 * 16 + 8 + n % 8)),
        ("s_mov_b32 s11, 0; buffer_load_b32 v10, v2, s[8:11], 0 offen", |_| 0),
        ("v_mov_b32 v11, 0; buffer_load_b32 v[10:11], v2, s[8:11], 0 offen tfe; s_waitcnt 0; v_add_nc_u32 v10, v10, v11", |n| if n < 25 { pattern(n) } else { 0 }),
        ("s_sub_u32 s8, s8, 1.0; s_subb_u32 s9, s9, 0; s_mov_b32 s10, -1; buffer_load_b32 v10, v2, s[8:11], 1.0 offen", pattern),
        ("buffer_load_format_x v10, v2, s[8:11], 0 offen", |_| 0),
        ("v_add_nc_u32 v2, v2, v2; tbuffer_load_format_x v10, v2, s[8:11], 0 format:[BUF_FMT_32_32_UINT] offen", |n| if n < 12 { pattern(2 * n) } else { 0 }),
        ("tbuffer_store_format_x v1, v1, s[8:11], 0 format:[BUF_FMT_8_UINT] offen; global_load_u8 v10, v1, s[4:5]", |n| n),
        ("s_mov_b32 s11, 0x3102e00f; buffer_load_format_xy v[10:11], v2, s[8:11], 0 offen; s_waitcnt 0; v_add_nc_u32 v10, v10, v11", |n| 1 + if n < 25 { pattern(n) >> 24 } else { 0 }),
        ("s_buffer_load_b64 s[12:13], s[8:11], 96; s_waitcnt 0; v_add_nc_u32 v10, s12, s13", |_| pattern(24)),
    ]);
}

#[test]
#[rustfmt::skip]
fn control() {
    check(&[
        ("s_call_b64 s[12:13], 1f; v_add_nc_u32 v10, 1, v10; s_branch 2f; 1: v_mov_b32 v10, v1; s_setpc_b64 s[12:13]; 2:", |n| n + 1),
        ("s_mov_b64 vcc, 0; s_cbranch_vccnz 1f; v_mov_b32 v10, 7; s_cbranch_vccz 1f; .long -1; 1:", |_| 7),
        ("s_round_mode 6; s_denorm_mode 9; s_getreg_b32 s12, hwreg(HW_REG_MODE, 0, 8); v_mov_b32 v10, s12", |_| 0x96),
        ("s_getreg_b32 s12, hwreg(HW_REG_TRAPSTS); s_setreg_imm32_b32 hwreg(HW_REG_TRAPSTS, 1, 4), 0x1b; s_getreg_b32 s13, hwreg(HW_REG_TRAPSTS); v_lshl_or_b32 v10, s12, 8, s13", |_| 0x16),
        ("s_waitcnt 0; s_getreg_b32 s12, hwreg(HW_REG_IB_STS); v_mov_b32 v10, s12", |_| 0),
        ("s_trap 3; s_icache_inv; s_dcache_inv; buffer_gl1_inv; s_sleep 1; v_mov_b32 v10, v1", |n| n),
    ]);
}
