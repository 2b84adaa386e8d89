//! The benchmarks of host calls and launches, at the emulator's small counts. They keep their own deadlines.

use std::fs;
use std::process::Command;

/// Whether the program succeeded, and what it wrote to both streams.
fn bench(arguments: &[&str]) -> (bool, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_aqlrt-bench"));
    let output = command
        .env("AQLRT_BACKEND", "emu")
        .args(arguments)
        .output()
        .unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    (output.status.success(), text)
}

#[test]
fn every_measure_gets_right_answers_and_is_drawn() {
    let plot = tempfile::NamedTempFile::new().unwrap();
    let path = plot.path().to_str().unwrap();
    let (succeeded, text) = bench(&["calls", "--repeats", "1", "--plot", path]);
    assert!(succeeded && text.contains("Left out LLVM RPC"), "{text}");
    let svg = fs::read_to_string(path).unwrap();
    assert_eq!(svg.matches("<rect class=\"quick\"").count(), 8, "{svg}");
    assert!(!svg.contains("NaN") && !text.contains("NaN"), "{text}");
}

#[test]
fn only_what_is_named_runs() {
    let (succeeded, text) = bench(&["calls", "--measures", "rate", "--contenders", "quick"]);
    assert!(succeeded && text.contains("| Calls, 256 lanes"), "{text}");
    assert!(
        !text.contains("Round trip") && !text.contains("workers"),
        "{text}"
    );
}

#[test]
fn bad_arguments_are_refused() {
    for (arguments, cause) in [
        (&["calls", "--measures", "speed"][..], "usage: calls"),
        (&["calls", "--repeats", "0"], "usage: calls"),
        (&["calls", "--plot"], "usage: calls"),
        (&["calls", "--contenders", "llvm"], "needs an NVIDIA GPU"),
        (&["billion", "many"], "usage: billion"),
    ] {
        let (succeeded, text) = bench(arguments);
        assert!(!succeeded && text.contains(cause), "{arguments:?}: {text}");
    }
}

#[test]
fn a_short_soak_loses_no_call() {
    let (succeeded, text) = bench(&["billion", "20000"]);
    assert!(succeeded && text.contains("served once"), "{text}");
}

#[test]
fn timed_launches_all_run() {
    let (succeeded, text) = bench(&["launch", "times"]);
    assert!(succeeded && text.contains("the emulator's times"), "{text}");
}
