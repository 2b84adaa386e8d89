//! `aqlrt run --profile` on the emulator.

use std::sync::LazyLock;

use crate::desk::{Desk, FOUR, ONE, On, compile};
use crate::rig;

pub const SOURCE: &str = include_str!("kernels/hot.c");
pub const CHURN: &str = "run hot.co churn --grid 4 --workgroup 4 inout:in:out u32:20000 --profile";

pub static HOT: LazyLock<Vec<u8>> = LazyLock::new(|| compile("hot.c", "-mcpu=gfx1100 -g"));

/// The number of the line that ends in the comment `mark`.
pub fn line_marked(source: &str, mark: &str) -> u32 {
    let is_marked = |line: &str| line.ends_with(&format!("// {mark}"));
    source.lines().position(is_marked).unwrap() as u32 + 1
}

pub fn desk(on: On) -> Desk {
    let desk = Desk::new(on);
    desk.write("hot.co", &*HOT);
    desk
}

/// The words of each row of the first table with the column `heading`.
pub fn table<'t>(profile: &'t str, heading: &str) -> Vec<Vec<&'t str>> {
    let rows = profile.lines().skip_while(|it| !it.ends_with(heading));
    let rows = rows.skip(1).take_while(|it| !it.is_empty());
    rows.map(|it| it.split_whitespace().collect()).collect()
}

#[track_caller]
fn assert_hottest(profile: &str, place: &str) {
    let top = &table(profile, "Line")[0];
    let share: f64 = top[1].trim_end_matches('%').parse().unwrap();
    assert!(top[2..].join(" ").ends_with(place), "{profile}");
    assert!(share > 50.0, "{profile}");
}

#[test]
fn one_hot_loop_is_pointed_at_and_the_results_stay() {
    let desk = desk(On::Emu);
    desk.aqlrt(&CHURN.replace("--profile", "")).clean();
    let expected = desk.read("out");
    for flags in ["-g", "-gdwarf-4", "-gline-tables-only -mwavefrontsize64"] {
        desk.write(
            "hot.co",
            compile("hot.c", &format!("-mcpu=gfx1100 {flags}")),
        );
        desk.write("out", []);
        let profile = desk.aqlrt(CHURN).clean();
        let start = " samples, one every 1024 instructions; 0 lost\n\nKernel churn: ";
        assert!(profile.contains(start), "{profile}");
        assert_hottest(&profile, &format!("/hot.c:{}", line_marked(SOURCE, "hot")));
        assert_eq!(desk.read("out"), expected);
    }
}

#[test]
#[cfg_attr(not(debug_assertions), ignore = "release builds have no line tables")]
fn a_rust_kernels_hot_loop_is_pointed_at() {
    let line = format!("run rust.co churn {FOUR} u32:20000 in:in u64:4 --profile --interval 100");
    let profile = desk(On::Emu).aqlrt(&line).clean();
    let source = include_str!("../../../../tests/capture/src/lib.rs");
    let place = format!("/tests/capture/src/lib.rs:{}", line_marked(source, "hot"));
    assert_hottest(&profile, &place);
}

#[test]
#[cfg_attr(not(debug_assertions), ignore = "release builds have no line tables")]
fn a_rust_kernels_fault_has_its_line() {
    let source = include_str!("../../../../tests/capture/src/lib.rs");
    let line = source.lines().position(|it| it.contains("write_volatile"));
    let place = format!("/tests/capture/src/lib.rs:{}:", line.unwrap() + 1);
    desk(On::Emu).refuses(&format!("run rust.co store {ONE} null"), 1, &[&place]);
}

#[test]
fn it_follows_what_the_kernel_printed() {
    let line = format!("run rust.co announce {ONE} u32:9 in:in u64:4 --profile --interval 1");
    let text = desk(On::Emu).aqlrt(&line).clean();
    assert!(text.starts_with("the first is 1\n"), "{text}");
    assert!(text.contains("\nKernel announce: "), "{text}");
}

#[test]
fn instructions_are_those_that_llvm_lists() {
    let desk = desk(On::Emu);
    let mut objdump = rig::tool("llvm-objdump");
    let listing = rig::run(objdump.arg("-d").arg(desk.path("hot.co"))).clean();
    let profile = desk.aqlrt(CHURN).clean();
    let rows = table(&profile, "Instruction");
    assert!(rows.len() >= 10, "{profile}");
    for row in &rows[..10] {
        let address = u64::from_str_radix(&row[2][2..], 16).unwrap();
        let comment = format!("// {address:012X}:");
        let theirs = listing.lines().find_map(|it| it.split_once(&comment));
        let ours = row[3..].iter().filter(|it| !it.starts_with("hot.c:"));
        assert!(
            theirs.unwrap().0.split_whitespace().eq(ours.copied()),
            "{row:?}"
        );
    }
}

#[test]
fn a_kernel_that_times_out_shows_where_it_is_stuck() {
    let line = format!("run hot.co stuck {ONE} in:in --timeout 1 --profile --interval 1");
    let outcome = desk(On::Emu).refuses(&line, 1, &["timed out"]);
    let place = format!("/hot.c:{}", line_marked(SOURCE, "stuck"));
    assert!(outcome.stdout.contains(&place), "{outcome:?}");
}

#[test]
fn missing_lines_and_missing_samples_come_with_remedies() {
    let desk = desk(On::Emu);
    desk.write("hot.co", compile("hot.c", "-mcpu=gfx1100"));
    let profile = desk.aqlrt(CHURN).clean();
    assert!(
        profile.contains("`-g`") && profile.contains("v_"),
        "{profile}"
    );
    let line = format!("run hot.co churn {ONE} in:in u32:0 --profile --interval 0x40000000");
    let profile = desk.aqlrt(&line).clean();
    assert!(profile.starts_with("0 samples"), "{profile}");
    assert!(profile.contains("shorten the interval"), "{profile}");
}

#[test]
fn names_from_the_file_are_plain_text() {
    let line = format!("run hot.co evil\x1b[2J {ONE} in:in --profile --interval 1");
    let profile = desk(On::Emu).aqlrt(&line).clean();
    assert!(profile.contains(r"Kernel evil\u{1b}[2J: "), "{profile}");
    assert!(profile.contains(r"/src/\u{1b}[2J\u{a}.c:1"), "{profile}");
    assert!(!profile.contains('\x1b'), "{profile:?}");
}

#[test]
fn it_keeps_out_of_a_buffer_on_standard_output() {
    let line = format!("run hot.co churn {ONE} out:/dev/stdout:4 u32:9 --profile --interval 1");
    let outcome = desk(On::Emu).aqlrt(&line).success().says("Kernel churn");
    assert_eq!(outcome.stdout, "\0\0\0\0");
}

#[test]
fn a_wrong_interval_is_wrong_usage() {
    let desk = desk(On::Emu);
    let offered = "ask for 1 to 1073741824 instructions";
    for (interval, words) in [
        ("0", "out of range"),
        ("5ms", "not a whole number"),
        ("us", "not a whole number"),
        ("500us", offered),
        ("64cycles", offered),
        ("1073741825", offered),
    ] {
        desk.refuses(&format!("{CHURN} --interval {interval}"), 2, &[words]);
    }
    desk.refuses(
        &CHURN.replace("--profile", "--interval 9"),
        2,
        &["--profile"],
    );
}
