//! `aqlrt inspect`, against LLVM's tools.

mod bad_input;
mod disassembly;
mod kernels;
#[allow(dead_code, reason = "the tests of `aqlrt emulate` use the rest")]
#[path = "../emulate/rig.rs"]
mod rig;

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use rig::{build, run, tool};

/// No back end could start with this setting, and none is needed.
fn inspect(file: impl AsRef<Path>) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_aqlrt"));
    command.env("AQLRT_BACKEND", "none");
    command.arg("inspect").arg(file.as_ref());
    command
}

fn json(command: &mut Command) -> Value {
    serde_json::from_str(&run(command.arg("--json")).clean()).unwrap()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

/// `described.cl`, built for `target` with more flags.
fn described(target: &str, flags: &[&str]) -> PathBuf {
    let name = format!("described-{target}{}.so", flags.concat());
    build("described.cl", &name, |clang| {
        clang.args(["--target=amdgcn-amd-amdhsa", "-nogpulib", "-cl-std=CL2.0"]);
        clang.arg(format!("-mcpu={target}")).args(flags);
    })
}

/// `described.cl` for each of `targets`, in one bundle in `directory`.
fn bundle(directory: &Path, targets: &[&str], flags: &[&str]) -> PathBuf {
    let path = directory.join(format!("bundle{}", flags.concat()));
    let mut bundler = tool("clang-offload-bundler");
    bundler.args(["--type=o", "--input=/dev/null"]).args(flags);
    let mut names = String::from("--targets=host-x86_64-unknown-linux-gnu");
    for target in targets {
        names += &format!(",hipv4-amdgcn-amd-amdhsa--{target}");
        bundler.arg("--input").arg(described(target, &[]));
    }
    run(bundler.arg(names).arg("--output").arg(&path)).success();
    path
}
