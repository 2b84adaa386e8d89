//! `cargo xtask test`.

use std::env;
use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use crate::process::{Result, Workspace, cargo, run};

/// The same for every run, so that nothing is built twice.
const TEST: &str = "test --workspace --all-features --no-fail-fast";

/// What cannot run without AMD's libraries.
const NEED_ROCM: &str = "\
    - the end-to-end suite and the examples on the rocr back end
    - the tests in tests/rocr and host/cli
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
    let mut on_rocr = cargo(TEST);
    on_rocr.args(["--test", "suite", "--test", "rocr", "--test", "examples"]);
    let runner = format!("target.'cfg(unix)'.runner = [{aqlrt:?}, 'emulate', '--']");
    prepare(on_rocr.args(["--config", &runner]), "rocr");
    run(&mut on_rocr)
}
