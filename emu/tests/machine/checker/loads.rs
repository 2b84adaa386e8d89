//! Registers that are used before their loads were waited for.

use aqlrt_emu::disassembly::Listing;
use aqlrt_emu::{Cause, Checks, WaveSize};
use object::{Object, ObjectSection};

use super::{assert_says, catches, passes, rig};
use crate::tools::Build;

/// Loads, the least wait that covers them, a wait that does not, a use, and the register at fault.
/// `v[2:3]` and `s[20:21]` point to memory, `v[8:9]` to LDS and `v[10:11]` to both, and `v1` is 0.
#[rustfmt::skip]
const CASES: &[[&str; 5]] = &[
    ["global_load_b32 v4, v[2:3], off", "vmcnt(0)", "lgkmcnt(0)", "v_add_f32 v5, -|v4|, v1", "v4"],
    ["global_load_b128 v[4:7], v[2:3], off", "vmcnt(0)", "vmcnt(1)", "v_mov_b32 v7, 0", "v7"],
    ["global_load_b32 v4, v[2:3], off\nscratch_load_b32 v5, off, off", "vmcnt(1)", "vmcnt(2)", "global_store_b32 v[2:3], v4, off", "v4"],
    // Stores have a counter of their own.
    ["global_load_b32 v4, v[2:3], off\nglobal_store_b32 v[2:3], v1, off", "vmcnt(0)", "vmcnt(1)", "v_readlane_b32 s22, v4, 0", "v4"],
    ["global_atomic_add_u32 v4, v[2:3], v1, off glc\nglobal_atomic_add_u32 v[2:3], v1, off", "vmcnt(0)", "vmcnt(1)", "v_fmac_f32 v4, v1, v1", "v4"],
    ["buffer_load_b64 v[4:5], off, s[24:27], 0", "vmcnt(0)", "lgkmcnt(0)", "v_lshlrev_b64 v[6:7], 1, v[5:6]", "v5"],
    ["global_load_b32 v4, v[2:3], off", "vmcnt(0)", "lgkmcnt(0)", "buffer_atomic_add_u32 v4, off, s[24:27], 0 glc", "v4"],
    // A flat load is covered by the counter of the memory that it reads.
    ["flat_load_b32 v4, v[2:3]", "vmcnt(0)", "lgkmcnt(0)", "v_not_b32 v5, v4", "v4"],
    ["flat_load_b32 v4, v[8:9]", "lgkmcnt(0)", "vmcnt(0)", "flat_load_b32 v4, v[2:3]", "v4"],
    ["flat_load_b32 v4, v[10:11]", "vmcnt(0) lgkmcnt(0)", "expcnt(0)", "flat_store_b32 v[8:9], v4", "v4"],
    ["ds_load_b32 v4, v1\nflat_store_b32 v[8:9], v1", "lgkmcnt(1)", "vmcnt(0)", "v_not_b32 v5, v4", "v4"],
    ["ds_load_b32 v4, v1\nds_load_b32 v5, v1", "lgkmcnt(1)", "vmcnt(0)", "v_not_b32 v6, v4", "v4"],
    ["ds_bpermute_b32 v4, v1, v1", "lgkmcnt(0)", "lgkmcnt(1)", "global_load_b32 v4, v[2:3], off", "v4"],
    ["global_load_b32 v4, v[2:3], off", "vmcnt(0)", "lgkmcnt(0)", "ds_swizzle_b32 v4, v1", "v4"],
    // A scalar load may finish first, and so bring the counter down.
    ["ds_add_rtn_u32 v4, v1, v1\ns_load_b32 s22, s[20:21]", "lgkmcnt(0)", "lgkmcnt(1)", "v_not_b32 v5, v4", "v4"],
    ["s_load_b32 s22, s[20:21]\ns_load_b32 s23, s[20:21]", "lgkmcnt(0)", "lgkmcnt(1)", "s_add_u32 s28, s22, 1", "s22"],
    ["s_load_b64 s[22:23], s[20:21]", "lgkmcnt(0)", "vmcnt(0)", "s_load_b32 s23, s[20:21]", "s23"],
    ["s_load_b32 vcc_lo, s[20:21]", "lgkmcnt(0)", "vmcnt(0)", "s_cbranch_vccz 0", "vcc_lo"],
    ["s_sendmsg_rtn_b64 s[22:23], sendmsg(MSG_RTN_GET_REALTIME)", "lgkmcnt(0)", "vmcnt(0)", "v_mov_b32 v4, s23", "s23"],
    ["global_load_d16_hi_b16 v4, v[2:3], off", "vmcnt(0)", "lgkmcnt(0)", "global_store_d16_hi_b16 v[2:3], v4, off", "v4"],
];

/// What needs no wait, or has one of another form.
const ALLOWED: &[&str] = &[
    "global_load_b32 v4, v[2:3], off\nscratch_load_b32 v4, off, off",
    "ds_load_b32 v4, v1\nds_load_b32 v4, v1",
    "global_load_d16_hi_b16 v4, v[2:3], off\nglobal_store_b16 v[2:3], v4, off offset:8",
    "ds_load_u16_d16 v4, v1\nglobal_load_d16_hi_b16 v4, v[2:3], off",
    "global_load_b32 v4, v[2:3], off\nv_mov_b32 v2, 0",
    "global_load_b32 v4, v[2:3], off\ns_waitcnt_vmcnt null, 0\nv_not_b32 v4, v4",
    "s_load_b32 s22, s[20:21]\ns_waitcnt_lgkmcnt null, 0\ns_not_b32 s22, s22",
    "ds_load_b32 v4, v1\nds_add_u32 v1, v1\ns_waitcnt lgkmcnt(1)\nv_not_b32 v4, v4",
    "s_mov_b32 exec_lo, 1\nglobal_load_b32 v4, v[2:3], off\ns_not_b32 exec_lo, exec_lo\nv_mov_b32 v4, 0",
    "global_load_b32 v4, v[2:3], off\n.rept 63\nglobal_load_b32 v5, v[2:3], off\n.endr\nv_not_b32 v4, v4",
];

/// A kernel that runs one of two pieces of assembly.
fn kernel(name: &str, wrong: &str, right: &str) -> String {
    let run = |text: &str| {
        let text = text.replace('\n', "\\n");
        format!(
            r#"__asm__ volatile("v_mov_b32 v1, 0\n s_mov_b64 s[20:21], %0\n v_mov_b32 v2, s20\n"
            "v_mov_b32 v3, s21\n s_mov_b64 s[24:25], 0\n s_mov_b64 s[26:27], 0\n {text}"
            :: "s"(out), "{{v[8:9]}}"((u32 *)&lds), "{{v[10:11]}}"(LOCAL_ID % 2 ? out : (u32 *)&lds),
            "v"(&local) : "v1", "v2", "v3", "v4", "v5", "v6", "v7", "s20", "s21",
            "s22", "s23", "s24", "s25", "s26", "s27", "s28", "vcc", "memory");"#
        )
    };
    let (wrong, right) = (run(wrong), run(right));
    format!(
        "KERNEL {name}(u32 *out, u32 is_right) {{
          u32 local;
          lds = 0;
          barrier();
          if (is_right) {right} else {wrong}
        }}\n"
    )
}

fn compile(build: Build, kernels: impl Iterator<Item = String>) -> Vec<u8> {
    build.compile(&format!("SHARED u32 lds;\n{}", String::from_iter(kernels)))
}

#[test]
fn each_kind_of_load_needs_its_own_wait() {
    for build in [Build::WAVE32, Build::WAVE64] {
        let kernels = (CASES.iter().enumerate()).map(|(at, [loads, right, wrong, then, _])| {
            let [wrong, right] =
                [wrong, right].map(|it| format!("{loads}\ns_waitcnt {it}\n{then}"));
            kernel(&format!("case{at}"), &wrong, &right)
        });
        let object = compile(build, kernels);
        for (at, [loads, right, _, then, register]) in CASES.iter().enumerate() {
            let [load, then] = [loads, then].map(|it| it.split(' ').next().unwrap());
            let parts = [
                format!("{register} is used before its load was waited for"),
                format!("put `s_waitcnt {right}` first; the load is `{load} "),
                format!("(`{then}"),
            ];
            let parts = parts.each_ref().map(String::as_str);
            catches(&object, &format!("case{at}"), Checks::Full, &parts);
        }
    }
}

#[test]
fn loads_that_finish_in_order_or_elsewhere_need_none() {
    let name = |at| format!("case{at}");
    let kernels = (ALLOWED.iter().enumerate()).map(|(at, text)| kernel(&name(at), "", text));
    let object = compile(Build::WAVE32, kernels);
    (0..ALLOWED.len()).for_each(|at| passes(&object, &name(at), Checks::Full, true));
}

#[test]
fn the_report_has_the_lane_and_both_lines() {
    let source = r#"#line 1 "/k.c"
KERNEL early(u32 *out) {
  u32 value;
  __asm__ volatile("global_load_b32 %0, %1, off" : "=v"(value) : "v"(out));
  if (LOCAL_ID == 37) out[1] = value;
}"#;
    let rig = rig(Checks::Full, 0);
    let image = rig.load(&Build::WAVE64.compile_with(source, &["-g"]));
    let out = rig.private(&[0u32; 2]);
    let launch = rig.launch(&image, "early", (64, 64), &[out.address()]);
    let fault = rig.try_run(&launch).unwrap_err();
    assert_says(&fault, &["/k.c:3:3 (`", "/k.c:4:", "wave 0, lane 37"]);
}

/// LLVM is the reference: in straight code without fences, it waits only where it must.
#[test]
fn no_wait_of_llvms_can_be_left_out() {
    const S_NOP: [u8; 4] = 0xbf80_0000_u32.to_le_bytes();
    let source = "SHARED u32 lds[64];
        KERNEL chase(u32 *out, const u32 *in, const CONSTANT u32 *table) {
          u32 a = in[LOCAL_ID], b = in[LOCAL_ID + 100], c = in[LOCAL_ID + 200];
          lds[LOCAL_ID] = a * 3;
          u32 d = lds[b % 64], e = __builtin_amdgcn_ds_bpermute(c, d);
          out[LOCAL_ID] = in[e % 64] + table[table[0]] + __atomic_fetch_add(out + e, 1, __ATOMIC_RELAXED);
        }";
    let object = Build::WAVE32.compile(source);
    let file = object::File::parse(&object[..]).unwrap();
    let text = file.section_by_name(".text").unwrap();
    let listing = Listing::new(&object, WaveSize::Wave32).unwrap();
    let instructions = listing.functions().iter().flat_map(|it| it.instructions());
    let waits = Vec::from_iter(instructions.filter(|it| it.to_string().starts_with("s_waitcnt ")));
    assert!(waits.len() >= 7, "{waits:?}");

    let run = |object: &[u8]| {
        let rig = rig(Checks::Full, 0);
        let (image, memory) = (rig.load(object), rig.private(&[0u32; 512]));
        let arguments = [1200, 0, 0].map(|offset| memory.address() + offset);
        rig.try_run(&rig.launch(&image, "chase", (32, 32), &arguments))
    };
    run(&object).unwrap();
    for wait in waits {
        let at = (wait.address() - text.address() + text.file_range().unwrap().0) as usize;
        let mut damaged = object.clone();
        damaged[at..at + 4].copy_from_slice(&S_NOP);
        let cause = run(&damaged).err().map(|fault| fault.cause);
        let is_caught = matches!(cause, Some(Cause::LoadNotAwaited { .. }));
        assert!(is_caught, "without {wait:?}: {cause:?}");
    }
}
