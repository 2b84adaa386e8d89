//! Kernels of each language get their arguments and their shape.

use std::env;
use std::os::unix::fs::symlink;

use serde_json::Value;

use crate::desk::{Desk, FOUR, ONE, On, compile, on_both};
use crate::rig;

#[test]
fn a_c_kernel_reads_one_file_and_writes_another() {
    on_both(|desk| {
        let run = desk.aqlrt(&format!("run c.co scale {FOUR} in:in out:out:20 u32:3"));
        assert_eq!(run.clean(), "");
        assert_eq!(desk.words("out"), [3, 6, 9, 12, 0]);
        assert_eq!(desk.words("in"), [1, 2, 3, 4]);
    });
}

#[test]
fn every_kind_of_number_arrives() {
    let desk = Desk::new(On::Emu);
    let unsigned = "u8:255 u16:0xBEEF u32:4294967295 u64:0xffffffffffffffff";
    let signed = "i8:-128 i16:-0x10 i32:+7 i64:-9223372036854775808";
    let line = format!("run c.co numbers out:out:80 {unsigned} {ONE} {signed} f32:-inf f64:1e-3");
    desk.aqlrt(&line).clean();
    let found: Vec<i64> = bytemuck::pod_collect_to_vec(&desk.read("out"));
    let integers = [255, 0xbeef, 0xffff_ffff, -1, -128, -16, 7, i64::MIN];
    assert_eq!(found[..8], integers);
    assert_eq!(found[8..], [0xff80_0000, 1e-3f64.to_bits() as i64]);
}

#[test]
fn an_empty_buffer_is_not_a_null_pointer() {
    on_both(|desk| {
        desk.write("empty", "");
        for (pointer, is_null) in [("null", 1), ("in:empty", 0), ("out:none:0", 0)] {
            let line = format!("run c.co is_null {ONE} out:out:4 {pointer} --capture saved");
            desk.aqlrt(&line).clean();
            assert_eq!(desk.words("out"), [is_null]);
            desk.aqlrt("replay saved").clean();
        }
        assert_eq!(desk.read("none"), b"");
    });
}

#[test]
fn an_opencl_kernel_gets_local_memory_a_struct_and_three_axes() {
    on_both(|desk| {
        desk.write("line", [10, 0, 0, 0, 5, 0, 0, 0]);
        let line = format!("run cl.co reverse {FOUR} inout:in:out lds:16 bytes:line");
        desk.aqlrt(&format!("{line} --capture saved")).clean();
        assert_eq!(desk.words("out"), [45, 35, 25, 15]);
        desk.aqlrt("replay saved").clean();

        let shape = "--grid 6,4,2 --workgroup 3,2";
        (desk.aqlrt(&format!("run cl.co count {shape} out:out:192 u32:6 u32:4"))).clean();
        assert_eq!(desk.words("out"), Vec::from_iter(0..48));
    });
}

#[test]
fn a_hip_kernel_gives_the_same_as_plain_elf_as_a_bundle_and_compressed() {
    let forms = [
        (b"\x7fELF", "--no-gpu-bundle-output", "demo::rotate"),
        (b"__CL", "--offload-arch=gfx942", "_ZN4demo6rotateEPjj"),
        (b"CCOB", "--offload-compress", "_ZN4demo6rotateEPjj.kd"),
    ];
    let forms = forms.map(|(magic, flag, name)| (magic, compile("shared.hip", flag), name));
    on_both(|desk| {
        for (index, (magic, code, name)) in forms.iter().enumerate() {
            assert!(code.starts_with(*magic));
            desk.write("form", code);
            let line = format!("run form {name} {FOUR} --lds 16 inout:in:out{index} u32:4");
            desk.aqlrt(&format!("{line} --capture saved")).clean();
            assert_eq!(desk.words(format!("out{index}")), [2, 3, 4, 1]);
            desk.aqlrt("replay saved").clean();
        }
    });
}

#[test]
fn hips_managed_variables_have_their_values_and_are_captured() {
    let code = compile("managed.hip", "-O0");
    on_both(|desk| {
        desk.write("managed", &code);
        let line = format!("run managed add {ONE} out:out:4 u32:2 --capture saved");
        desk.aqlrt(&line).clean();
        assert_eq!(desk.words("out"), [42]);
        let lines = "variable `last.managed`: all 4 bytes match\n\
                     variable `total.managed`: all 4 bytes match\n";
        let report = desk.aqlrt("replay saved").clean();
        assert!(report.ends_with(lines), "{report}");
    });
}

#[test]
fn a_rust_slice_is_a_buffer_and_a_length() {
    on_both(|desk| {
        let line = format!("run rust.co affine {FOUR} u32:10 u32:1 inout:in:in u64:3");
        desk.aqlrt(&line).clean();
        assert_eq!(desk.words("in"), [11, 21, 31, 4]);

        symlink(env::current_exe().unwrap(), desk.path("program")).unwrap();
        desk.aqlrt(&(line.replace("rust.co", "program") + " --capture saved"))
            .clean();
        assert_eq!(desk.words("in"), [111, 211, 311, 4]);
        desk.aqlrt("replay saved").clean();
    });
}

#[test]
fn a_deep_recursion_needs_the_stack_that_it_is_given_even_in_a_replay() {
    on_both(|desk| {
        let line = format!("run c.co recurse {ONE} out:out:4 u32:40");
        desk.refuses(&line, 1, &["`recurse`"]);
        (desk.aqlrt(&format!("{line} --stack 16384 --capture saved"))).clean();
        assert_eq!(desk.words("out"), [820]);
        desk.aqlrt("replay saved").clean();
    });
}

#[test]
fn a_trace_shows_the_kernel() {
    on_both(|desk| {
        let mut command = desk.command(&format!("run c.co increment {FOUR} in:in --trace"));
        desk.write("a trace", "x".repeat(100_000));
        rig::run(command.args(["a trace", "--capture", "saved"])).clean();
        let events: Vec<Value> = serde_json::from_slice(&desk.read("a trace")).unwrap();
        let is_kernel = |it: &&Value| it["name"] == "increment" && it["ph"] == "X";
        assert_eq!(events.iter().filter(is_kernel).count(), 1, "{events:?}");
    });
}
