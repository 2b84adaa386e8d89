//! The reader of captures trusts nothing, and goes on reading version 1.

use std::os::unix::fs::symlink;
use std::time::{Duration, Instant};
use std::{env, fs};

use aqlrt::capture::Capture;
use aqlrt::{Backend, ErrorKind, Runtime};
use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};
use serde_json::{Value, json};

use crate::desk::{Desk, FOUR, On};

/// Never change this: captures like it exist. `CODE` stands for what depends on the compiler.
const VERSION_1: &str = r#"{
  "format": "aqlrt-capture",
  "version": 1,
  "code": CODE,
  "kernel": "reverse",
  "grid": [2, 1, 1],
  "workgroup": [2, 1, 1],
  "lds": 16,
  "stack": 256,
  "wave_size": 32,
  "arguments": [
    { "pointer": { "buffer": 0, "offset": 1 } },
    { "lds": 8 },
    { "value": "0100000000000000" }
  ],
  "buffers": [
    {
      "alignment": 256,
      "skew": 3,
      "before": { "file": "buffer0.before", "bytes": 9, "crc32": 3421780262 },
      "after": { "file": "buffer0.after", "bytes": 9, "crc32": 615186969 }
    }
  ],
  "variables": [
    {
      "symbol": "spare",
      "before": { "file": "variable0.before", "bytes": 4, "crc32": 2615402659 },
      "after": { "file": "variable0.before", "bytes": 4, "crc32": 2615402659 }
    }
  ],
  "outcome": "succeeded"
}"#;

const MANIFEST: &str = "old/capture.json";

/// A desk with that capture in `old`, and its manifest.
fn version_1() -> (Desk, String) {
    let desk = Desk::new(On::Emu);
    let line = format!("run cl.co count {FOUR} in:in u32:4 u32:1 --capture new");
    desk.aqlrt(&line).clean();
    let new: Value = serde_json::from_slice(&desk.read("new/capture.json")).unwrap();
    let manifest = VERSION_1.replace("CODE", &new["code"].to_string());
    fs::create_dir(desk.path("old")).unwrap();
    desk.write(MANIFEST, &manifest);
    desk.write("old/code", desk.read("cl.co"));
    desk.write("old/buffer0.before", "123456789");
    desk.write("old/buffer0.after", "167892345");
    desk.write("old/variable0.before", "1234");
    (desk, manifest)
}

#[test]
fn version_1_replays_even_as_an_editor_on_windows_saves_it() {
    let (desk, manifest) = version_1();
    let report = desk.aqlrt("replay old").clean();
    let lines = "all 9 bytes match\nvariable `spare`: all 4 bytes match\n";
    assert!(report.ends_with(lines), "{report}");
    desk.write(
        MANIFEST,
        format!("\u{feff}{}", manifest.replace('\n', "\r\n")),
    );
    assert_eq!(desk.aqlrt("replay old").clean(), report);
}

#[test]
fn a_wrong_manifest_is_refused_with_its_cause() {
    let (desk, manifest) = version_1();
    for (right, wrong, words) in [
        ("\"version\": 1", "\"version\": 2, \"new\": 0", "version 2"),
        ("\"version\": 1", "\"version\": 0", "version 0"),
        ("\"version\": 1,", "", "missing field `version`"),
        ("aqlrt-capture", "other", "another format"),
        ("\"succeeded\"\n}", "\"succ", "EOF"),
        ("\"lds\": 16", "\"lds\": 16, \"lds\": 8", "duplicate field"),
        ("\"lds\": 16", "\"\\u001b[2J\": 16", "field `\\u{1b}[2J`"),
        ("buffer0.after", "../in", "cannot name a file"),
        ("buffer0.after", "/etc/hostname", "cannot name a file"),
        ("buffer0.after", "code", "two uses"),
        ("\"bytes\": 9", "\"bytes\": 999999999999999", "the most is"),
        ("\"offset\": 1", "\"offset\": 10", "points outside"),
        ("\"buffer\": 0", "\"buffer\": 1", "points outside"),
        ("\"skew\": 3", "\"skew\": 256", "`skew`"),
        ("[2, 1, 1]", "[0, 1, 1]", "at least 1"),
        ("succeeded", "faulted", "`after`"),
        ("0100000000000000", "010", "pairs of hexadecimal"),
        ("0100000000000000", "01", "takes 8 bytes"),
        ("reverse", "reverze", "`reverse`"),
        ("spare", "other", "no variable `other`"),
    ] {
        assert!(manifest.contains(right), "{right}");
        desk.write(MANIFEST, manifest.replace(right, wrong));
        desk.refuses("replay old", 1, &[words]);
    }
    desk.write(MANIFEST, manifest + &" ".repeat(16 << 20));
    desk.refuses("replay old", 1, &["the most is 16777216"]);
}

#[test]
fn a_file_that_is_missing_cut_changed_or_elsewhere_is_named() {
    let (desk, _) = version_1();
    desk.refuses("replay none", 1, &["`none`", "No such file"]);
    desk.refuses("replay .", 1, &["has no `capture.json`"]);
    desk.refuses("replay old/capture.json", 1, &["not a folder"]);
    let file = "old/buffer0.before";
    desk.write(file, "12345678");
    desk.refuses("replay old", 1, &["`buffer0.before` has 8 bytes, not 9"]);
    desk.write(file, "12345678x");
    desk.refuses("replay old", 1, &["`buffer0.before`", "checksum"]);
    fs::remove_file(desk.path(file)).unwrap();
    desk.refuses("replay old", 1, &["has no `buffer0.before`"]);
    desk.write("outside", "123456789");
    symlink("../outside", desk.path(file)).unwrap();
    desk.refuses("replay old", 1, &["`buffer0.before` is a link"]);
}

/// Replaces, drops or repeats something within `value`.
fn mutate(value: &mut Value, rng: &mut TestRng) {
    let goes_on = rng.random_ratio(9, 10);
    match value {
        Value::Object(map) if !map.is_empty() && rng.random_ratio(49, 50) => {
            let key = map.keys().nth(rng.random_range(0..map.len())).cloned();
            match goes_on {
                true => mutate(&mut map[&key.unwrap()], rng),
                false => drop(map.remove(&key.unwrap())),
            }
        }
        Value::Array(items) if !items.is_empty() && rng.random_ratio(19, 20) => {
            let at = rng.random_range(0..items.len());
            match (goes_on, rng.random()) {
                (true, _) => mutate(&mut items[at], rng),
                (false, true) => drop(items.remove(at)),
                (false, false) => items.push(items[at].clone()),
            }
        }
        Value::Number(_) if goes_on => {
            let bits = if rng.random() { 10 } else { 64 };
            let power = 1u64 << rng.random_range(0..bits);
            *value = json!(power.wrapping_add_signed(rng.random_range(-1..2)));
        }
        _ => {
            let others = json!([null, -1, 1.5, "", "code", "count", "..", "faulted", "ff", [], {},
                "reverse.kd", {"lds": 4}, {"value": "0000000000000000"}, "\u{1b}[2J"]);
            *value = others[rng.random_range(0..others.as_array().unwrap().len())].clone();
        }
    }
}

/// `AQLRT_FUZZ_SECONDS` makes it go on for that long.
#[test]
fn a_mutated_capture_is_refused_or_replayed() {
    let (desk, manifest) = version_1();
    let seconds = env::var("AQLRT_FUZZ_SECONDS").map_or(0, |it| it.parse().unwrap());
    let end = Instant::now() + Duration::from_secs(seconds);
    let mut rng = TestRng::deterministic_rng(RngAlgorithm::XorShift);
    let emulator = || Runtime::builder().backend(Backend::Emu).build().unwrap();
    let (mut rt, mut cases, mut replayed) = (emulator(), 0, 0);
    while cases < 2000 || Instant::now() < end {
        cases += 1;
        let mut value: Value = serde_json::from_str(&manifest).unwrap();
        (0..rng.random_range(1..3)).for_each(|_| mutate(&mut value, &mut rng));
        let mut text = value.to_string().into_bytes();
        let at = rng.random_range(0..text.len());
        match rng.random_range(0..10) {
            0 => text.truncate(at),
            1 => text[at] = rng.random(),
            _ => {}
        }
        desk.write(MANIFEST, &text);
        let failure = match Capture::open(desk.path("old")) {
            Err(failure) => Some(failure).inspect(|it| assert_eq!(it.kind(), ErrorKind::Load)),
            Ok(capture) => {
                let timeout = Some(Duration::from_millis(100));
                // SAFETY: the emulator checks every access.
                unsafe { capture.replay(&rt.gpu(0).unwrap(), timeout) }.err()
            }
        };
        match failure {
            None => replayed += 1,
            Some(failure) if failure.kind() == ErrorKind::Timeout => rt = emulator(),
            Some(failure) => assert!(!failure.to_string().contains('\x1b'), "{failure:?}"),
        }
    }
    eprintln!("{replayed} of {cases} were replayed");
    assert!(0 < replayed && replayed < cases / 2);
}
