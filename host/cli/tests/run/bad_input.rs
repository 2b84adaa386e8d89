//! Each failure has its status and its cause, and leaves every file as it was.

use crate::desk::{Desk, FOUR, ONE, On, compile, on_both};

/// Outputs that [`with_old_outputs`] makes.
const KEPT: &str = "--trace trace --capture saved";

fn with_old_outputs(desk: &Desk) -> &Desk {
    let line = format!("run c.co scale {FOUR} in:in out:old:16 u32:9 {KEPT}");
    desk.aqlrt(&line).clean();
    desk
}

#[test]
fn a_rust_kernel_prints_to_stdout_and_fails_on_stderr() {
    on_both(|desk| {
        let line = |limit| format!("run rust.co announce {ONE} u32:{limit} inout:in:old u64:4");
        assert_eq!(desk.aqlrt(&line(9)).clean(), "the first is 1\n");
        let words = ["`announce`", "panicked", "past the limit"];
        let failed = with_old_outputs(desk).refuses(&format!("{} {KEPT}", line(2)), 1, &words);
        assert_eq!(failed.stdout, "the first is 1\n");
        assert_eq!(failed.stderr.lines().count(), 1, "{}", failed.stderr);
    });
}

#[test]
fn a_fault_names_the_kernel() {
    on_both(|desk| {
        let line = format!("run c.co overrun {ONE} out:old:4 {KEPT}");
        desk.refuses(&line, 1, &["`overrun`"]);
        let failed = with_old_outputs(desk).refuses(&line, 1, &["`overrun`"]);
        assert!(!failed.stderr.contains("nobody"), "{}", failed.stderr);
    });
}

#[test]
fn a_kernel_that_never_ends_times_out() {
    on_both(|desk| {
        let line = format!("run c.co endless {ONE} out:old:8 --timeout 0.2 {KEPT}");
        with_old_outputs(desk).refuses(&line, 1, &["`endless` timed out after 0.2 s"]);
    });
}

#[test]
fn on_the_emulator_a_timeout_says_what_the_kernel_waits_for() {
    let line = format!("run c.co endless {ONE} out:new:8 --timeout 1");
    let words = ["keeps reading 0x0", "offset 4 from the allocation `buffer`"];
    Desk::new(On::Emu).refuses(&line, 1, &words);
}

#[test]
fn a_host_function_is_refused_by_name() {
    let (desk, line) = (
        Desk::new(On::Emu),
        format!("run rust.co held {ONE} in:in u64:4"),
    );
    desk.refuses(&line, 1, &["turnstile", "serves no host functions"]);
    desk.refuses(&format!("{line} {KEPT}"), 1, &["turnstile"]);
}

#[test]
fn a_bad_file_is_a_failure_of_the_work() {
    let desk = Desk::new(On::Emu);
    with_old_outputs(&desk);
    desk.write("empty", "");
    desk.write("cut", &desk.read("c.co")[..999]);
    desk.write("unlinked", compile("plain.c", "-mcpu=gfx1100 -c"));
    desk.write("other", compile("plain.c", "-mcpu=gfx942"));
    desk.write("ptx", ".version 7.0\n.target sm_70\n.address_size 64\n");
    for (file, words) in [
        ("missing", &["missing", "No such file"][..]),
        ("empty", &["empty"]),
        ("cut", &["cut short"]),
        ("unlinked", &["link"]),
        ("other", &["gfx942", "gfx1100"]),
        ("ptx", &["PTX"]),
        ("/bin/sh", &["host"]),
    ] {
        let line = format!("run {file} increment {ONE} out:old:4 {KEPT}");
        desk.refuses(&line, 1, words);
    }
    for (buffer, words) in [
        ("in:missing", "cannot read `missing`"),
        ("inout:saved:old", "cannot read `saved`"),
        ("out:old:0x4000000000000000", "no room"),
    ] {
        let line = format!("run c.co increment {ONE} {buffer} {KEPT}");
        desk.refuses(&line, 1, &[words]);
    }
}

#[test]
fn a_wrong_kernel_argument_or_shape_is_wrong_usage() {
    let desk = Desk::new(On::Emu);
    let refuses =
        |rest: &str, words: &[&str]| desk.refuses(&format!("run c.co {rest} {KEPT}"), 2, words);
    with_old_outputs(&desk);
    refuses(&format!("incremnet {ONE} out:old:4"), &["`increment`"]);
    let listed = "(a buffer, a buffer, a value of 4 bytes)";
    for (arguments, words) in [
        ("in:in out:old:4", &["3 arguments, not 2", listed][..]),
        ("in:in out:old:4 u32:1 u32:1", &["not 4", listed]),
        ("in:in out:old:4 u64:1", &["4 bytes, not 8", listed]),
        ("u64:4096 out:old:4 u32:1", &["a buffer, not a value"]),
        ("lds:8 out:old:4 u32:1", &["a buffer, not LDS"]),
        ("in:in out:old:4 u32:-1", &["0 to 4294967295"]),
        ("in:in out:old:4 f32:1e39", &["out of range"]),
        ("in:in out:old:4 5", &["TYPE:VALUE"]),
        ("in:in out:old:4 int:5", &["TYPE:VALUE"]),
        ("in:in out:old u32:1", &["out:PATH:BYTES"]),
        ("in:in out:old:-4 u32:1", &["out:PATH:BYTES"]),
        ("in: out:old:4 u32:1", &["a path is missing"]),
        ("in:in inout:old u32:1", &["inout:IN_PATH:OUT_PATH"]),
    ] {
        refuses(&format!("scale {ONE} {arguments}"), words);
    }
    for (shape, words) in [
        ("--grid 1", &["--workgroup"]),
        ("--grid 0 --workgroup 1", &["give 1 to"]),
        ("--grid 4294967296 --workgroup 1", &["give 1 to"]),
        ("--grid 1,1,1,1 --workgroup 1", &["three axes"]),
        ("--grid 1, --workgroup 1", &["whole number"]),
        ("--grid 4096 --workgroup 2048", &["at most 1024"]),
        ("--grid 1 --workgroup 1 --lds 1000000", &["LDS"]),
        ("--grid 1 --workgroup 1 --stack 1000000", &["122880"]),
        ("--grid 1 --workgroup 1 --timeout nan", &["above 0"]),
    ] {
        refuses(&format!("increment {shape} out:old:4"), words);
    }
}
