//! The checker, under ROCr and HIP.

use std::process::Command;

use crate::rig::{build, hip_program, rocm, run, scenario};

fn checked(mut command: Command, seed: u64) -> Command {
    command.env("AQLRT_EMU_STRICT", "1");
    command.env("AQLRT_EMU_SEED", seed.to_string());
    command
}

/// A scenario whose kernels have DWARF, and come from a file whose name needs escaping.
fn with_lines(name: &str) -> Command {
    let kernels = build("kernels.c", "with lines.so", |clang| {
        clang.args(["--target=amdgcn-amd-amdhsa", "-mcpu=gfx1100", "-O2", "-g"]);
        clang.args(["-nogpulib", "-ffreestanding", "-DLITTLEENDIAN_CPU"]);
        clang.arg("-idirafter").arg(rocm("include"));
    });
    let mut command = scenario("checker", name);
    command.env("KERNELS", kernels);
    command
}

#[test]
fn amds_own_kernels_and_queues_raise_no_alarm() {
    for seed in 0..2 {
        for name in ["copy_chain", "fill_and_copy_pageable", "locked"] {
            run(&mut checked(scenario("memory", name), seed)).clean();
        }
        for name in ["scratch", "borrowed_scratch"] {
            run(&mut checked(scenario("queues", name), seed)).clean();
        }
        assert_eq!(run(&mut checked(hip_program(), seed)).clean(), "right\n");
    }
}

#[test]
fn new_buffers_do_not_hide_a_use_after_free() {
    let host = scenario("checker", "stale_host_memory");
    for mut command in [host, checked(scenario("checker", "stale_gpu_memory"), 0)] {
        run(&mut command)
            .success()
            .says("kernel `count_from` on GPU 0 failed: use after free: store of 4 bytes")
            .says("offset 0 from the freed allocation");
    }
}

#[test]
fn reports_have_lines_while_the_code_object_can_be_found() {
    for name in ["trap_from_file", "trap_from_memory"] {
        run(&mut with_lines(name)).success().says("kernels.c:13:");
    }
    let outcome = run(&mut with_lines("trap_from_lost_memory")).success();
    assert!(!outcome.says("trapped").stderr.contains("kernels.c"));
}

#[test]
fn a_program_that_hangs_is_told_why() {
    run(with_lines("hang").env("AQLRT_EMU_STALL", "1"))
        .success()
        .says("may be a deadlock")
        .says("kernel `call_out`")
        .says("keeps reading 0x0")
        .says("kernels.c:18:");
}
