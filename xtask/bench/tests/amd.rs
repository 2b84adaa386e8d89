//! The benchmarks of AMD code still run, and still get right answers. No time is judged.

use std::process::Command;

fn report(arguments: &[&str]) -> String {
    let output = Command::new(env!("CARGO_BIN_EXE_aqlrt-bench"))
        .args(arguments)
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn twins_in_rust_and_c_agree_with_the_cpu() {
    let report = report(&["codegen"]);
    assert_eq!(report.matches("| `enqueue_each` |").count(), 2, "{report}");
}

#[test]
fn a_call_interrupts_no_thread_that_is_awake() {
    let report = report(&["counters"]);
    // The C always interrupts, which shows that the counter counts.
    assert!(
        report.contains("| Interrupts | 0 (0 to 0) | 0 (0 to 0) | 1.00 (1.00 to 1.00) |"),
        "{report}"
    );
}

#[test]
fn a_chain_never_spills_and_a_wave_reserves_and_rings_once() {
    let report = report(&["dispatch", "5000"]);
    for row in [
        "| Spills in a chain | 0 (none: met) |",
        "| aqlrt, a wave | 1 (1: met) | 1 (1: met) |",
        "| aqlrt, a wave's lanes apart | 32 (32: met) | 32 (32: met) |",
    ] {
        assert!(report.contains(row), "no `{row}` in {report}");
    }
}

#[test]
fn no_example_spills_registers_on_either_target() {
    let report = report(&["bandwidth", "spills"]);
    assert_eq!(report.matches("| 0 (none: met) |").count(), 8, "{report}");
}

#[test]
fn the_memory_that_loading_takes_is_linear_in_the_kernels() {
    let report = report(&["load"]);
    let is_met = |row: &&str| row.contains("peak heap") && row.ends_with(": met) |");
    assert_eq!(report.lines().filter(is_met).count(), 4, "{report}");
}
