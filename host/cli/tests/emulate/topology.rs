//! `--gpus`, `AQLRT_EMU_GPUS` and `AQLRT_EMU_TOPOLOGY`, as ROCr sees them.

use crate::rig::{emulate, emulating, program, run, scenario};

const USUAL: &str = "cpu0/1 fine visible atomics xgmi";

#[test]
fn each_word_changes_what_it_names_and_kernels_still_run() {
    let (near, far) = ("cpu0/2 visible atomics pcie", "cpu1/2 visible atomics pcie");
    for (words, gpus) in [
        ("", [USUAL; 3]),
        ("pcie", ["cpu0/1 visible atomics pcie"; 3]),
        ("no-peers", ["cpu0/1 fine visible atomics"; 3]),
        ("no-atomics=1", [USUAL, "cpu0/1 fine visible xgmi", USUAL]),
        ("small-bar", ["cpu0/1 fine atomics xgmi"; 3]),
        ("pcie,small-bar", ["cpu0/1 atomics"; 3]),
        ("pcie, numa=2", [near, far, near]),
    ] {
        let settings = [("AQLRT_EMU_TOPOLOGY", words), ("AQLRT_EMU_GPUS", "3")];
        let lines = run(scenario("topology", "describe").envs(settings)).clean();
        assert_eq!(lines.lines().collect::<Vec<_>>(), gpus, "with `{words}`");
        run(scenario("queues", "dispatch").envs(settings)).clean();
        run(scenario("memory", "fill_and_copy_pageable").envs(settings)).clean();
    }
}

#[test]
fn peers_over_pcie_ring_and_copy() {
    for (name, case) in [("queues", "peer_doorbell"), ("memory", "copy_chain")] {
        run(scenario(name, case).env("AQLRT_EMU_TOPOLOGY", "pcie,numa=2")).clean();
    }
}

#[test]
fn without_links_a_peers_doorbell_is_out_of_reach() {
    let directory = tempfile::tempdir().unwrap();
    let mut command = scenario("queues", "peer_doorbell");
    command.env("AQLRT_EMU_TOPOLOGY", "no-peers");
    run(command.current_dir(&directory)).says("`doorbells of GPU 1`");
}

#[test]
fn the_option_outranks_the_variable() {
    for gpus in [1, 64] {
        let mut command = emulate();
        command.env("AQLRT_EMU_GPUS", "3");
        command.args(["--gpus", &gpus.to_string(), "--"]);
        let lines = run(command.arg(program("topology")).arg("identify")).clean();
        let expected =
            |gpu| format!("gfx1100, aqlrt emulated gfx1100, GPU-61716c72740000{gpu:02x}\n");
        assert_eq!(lines, (0..gpus).map(expected).collect::<String>());
    }
}

#[test]
fn each_descendant_has_its_own_machine_and_settings() {
    let script = "$0 describe && AQLRT_EMU_GPUS=1 $0 describe";
    let lines = run(emulating(["sh", "-c", script]).arg(program("topology"))).clean();
    assert_eq!(
        lines,
        format!("{USUAL}\n{USUAL}\ncpu0/1 fine visible atomics\n")
    );
}

#[test]
fn bad_settings_are_refused_by_name() {
    for (name, value, remedy) in [
        ("AQLRT_EMU_TOPOLOGY", "pcie,fast", "`fast`; the words"),
        ("AQLRT_EMU_TOPOLOGY", "numa=3", "numa=2"),
        ("AQLRT_EMU_TOPOLOGY", "no-atomics=2", "from 0 to 1"),
        ("AQLRT_EMU_GPUS", "0", "from 1 to 64"),
        ("AQLRT_EMU_SEED", "-1", "whole number"),
        ("AQLRT_EMU_STRICT", "yes", "0 or 1"),
        ("AQLRT_EMU_STALL", "0.5", "whole seconds"),
    ] {
        let outcome = run(emulating(["echo", "ran"]).env(name, value));
        assert_eq!(outcome.exits_with(2).says(name).says(remedy).stdout, "");
        // Set below `aqlrt`, they make `hsa_init` fail.
        let mut inner = emulating(["env", &format!("{name}={value}")]);
        let outcome = run(inner.arg(program("topology")).arg("describe"));
        outcome.exits_with(1).says(remedy).says("from hsa_init()");
    }
}
