//! A host written in C, with nothing of aqlrt's but the code object, runs Rust kernels.

use std::process::Command;
use std::{env, fs};

use aqlrt::Kernel;
use aqlrt_tests::interop::ask_host;

use crate::llvm_support::{llvm_tool, output_of};

/// Builds and runs the host, and returns the numbers that it prints.
fn run_host(scenario: &str) -> Vec<u64> {
    let rocm = env::var("ROCM_PATH").expect("ROCM_PATH is unset; `cargo xtask test` sets it");
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("kernels.bundle"), ask_host::code()).unwrap();
    fs::write(folder.path().join("host.c"), include_str!("../c/host.c")).unwrap();
    let run = |command: &mut Command| output_of(command.current_dir(&folder));

    run(llvm_tool("clang-offload-bundler")
        .args(["--unbundle", "--type=o", "--input=kernels.bundle"])
        .args([
            "--targets=hipv4-amdgcn-amd-amdhsa--gfx1100",
            "--output=kernels.so",
        ]));
    run(Command::new("cc")
        .args([
            "-Wall",
            "-Werror",
            "host.c",
            "-o",
            "host",
            "-lhsa-runtime64",
        ])
        .args([
            "-isystem",
            &format!("{rocm}/include"),
            &format!("-L{rocm}/lib"),
        ])
        .arg(format!("-Wl,-rpath,{rocm}/lib,--allow-shlib-undefined")));
    // It sets an alarm for its deadline.
    let printed = run(Command::new(folder.path().join("host")).args(["kernels.so", scenario]));
    let printed = String::from_utf8(printed).unwrap();
    printed.lines().map(|line| line.parse().unwrap()).collect()
}

#[test]
fn it_sleeps_until_a_rust_kernel_interrupts_it_and_serves_its_packets() {
    let after_three_rounds = (0..70).map(|item| 1_001_001 * item);
    assert_eq!(run_host("serve"), Vec::from_iter(after_three_rounds));
}

#[test]
fn it_runs_a_rust_kernel_that_launches_into_a_peers_ring() {
    assert_eq!(run_host("peer"), Vec::from_iter((0..150).map(|it| 3 * it)));
}
