//! `cargo xtask test`.

use std::env;
use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use crate::process::{Result, Workspace, cargo, run};

/// The same for every run, so that nothing is built twice.
const TEST: &str = "test --workspace --all-features --no-fail-fast";

/// The tests that run on every back end, and again in check mode.
const END_TO_END: &str = "--test suite --test examples";

/// What cannot run without AMD's libraries.
const NEED_ROCM: &str = "\
    - the end-to-end suite and the examples on the rocr back end
    - the tests in tests/rocr and host/cli
    - the test of installing from git
    - the tests of compiling C, OpenCL C, HIP and LLVM IR
    - the comparison with AMD's headers";

/// Runs the tests with `path` as their `PATH`.
pub fn all(path: &OsString, rocm: Result<impl AsRef<Path>>) -> Result<()> {
    let workspace = Workspace::read()?;
    let prepare = |command: &mut Command, backend| {
        command.env("PATH", path).env("AQLRT_BACKEND", backend);
        command.envs(rocm.iter().map(|prefix| ("ROCM_PATH", prefix.as_ref())));
    };

    // This includes the documentation's tests.
    let mut on_emulator = cargo(TEST);
    if rocm.is_err() {
        on_emulator.args(["--exclude", "aqlrt-cli", "--", "--skip", "rocr::headers"]);
        on_emulator.args(["--skip", "with_rocm::"]);
    }
    prepare(&mut on_emulator, "emu");
    run(&mut on_emulator)?;
    let mut checked = cargo(&format!("{TEST} {END_TO_END}"));
    if rocm.is_ok() {
        checked.args(["--test", "emulate", "--test", "run"]);
    }
    prepare(&mut checked, "emu");
    in_check_mode(&mut checked);
    if rocm.is_err() {
        checked.args(["--skip", "with_rocm::"]);
    }
    run(&mut checked)?;
    run(&mut workspace.loom("test"))?;

    if let Err(cause) = &rocm {
        let report = format!("{cause}.\nThese tests did not run:\n    {NEED_ROCM}");
        return match env::var_os("CI").filter(|value| !value.is_empty()) {
            Some(_) => Err(report.into()),
            None => {
                eprintln!("warning: {report}");
                Ok(())
            }
        };
    }
    let aqlrt = workspace.target_dir().join("debug/aqlrt");
    let runner = format!("target.'cfg(unix)'.runner = [{aqlrt:?}, 'emulate', '--']");
    let on_rocr = || {
        let mut command = cargo(&format!("{TEST} {END_TO_END} --test rocr"));
        prepare(command.args(["--config", &runner]), "rocr");
        command
    };
    run(&mut on_rocr())?;
    run(in_check_mode(&mut on_rocr()))
}

/// The tests of misuse only compile.
fn in_check_mode(command: &mut Command) -> &mut Command {
    eprintln!("With AQLRT_EMU_CHECK=1:");
    command.env("AQLRT_EMU_CHECK", "1");
    command.args(["--", "--skip", "misuse"])
}
