//! What the tests share.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use aqlrt::raw::{DispatchBuilder, Module};
use aqlrt::{Gpu, Grid, Runtime, WaveSize};
use aqlrt_build::{ForeignKernels, OptLevel};
use tempfile::TempDir;

pub const PATIENCE: Duration = Duration::from_secs(120);

/// Stores `VALUE`.
pub const STORE: &str = "kernel void store(global int *out) { *out = VALUE; }\n";

/// A compilation whose cache is the tests' own.
pub fn kernels() -> ForeignKernels {
    ForeignKernels::new().cache_dir(Path::new(env!("CARGO_TARGET_TMPDIR")).join("foreign cache"))
}

pub fn source(name: &str) -> PathBuf {
    Path::new(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/tests/foreign/sources"
    ))
    .join(name)
}

pub fn rocm() -> PathBuf {
    let prefix = std::env::var_os("ROCM_PATH");
    prefix
        .expect("set ROCM_PATH, or run `cargo xtask test`")
        .into()
}

/// The path of `NAME-22`, or else of `NAME`.
pub fn llvm_tool(name: &str) -> PathBuf {
    let path = std::env::var_os("PATH").unwrap();
    let find = |name: String| {
        std::env::split_paths(&path)
            .map(|it| it.join(&name))
            .find(|it| it.exists())
    };
    let found = find(format!("{name}-22")).or_else(|| find(name.to_owned()));
    found.unwrap_or_else(|| panic!("{name} is missing; run `cargo xtask setup`"))
}

/// Asserts that `command` succeeds, and returns its stdout.
pub fn output_of(command: &mut Command) -> Vec<u8> {
    let output = command.output().unwrap();
    let said = [&output.stdout[..], &output.stderr].map(String::from_utf8_lossy);
    assert!(output.status.success(), "{command:?}:\n{}", said.concat());
    output.stdout
}

/// A command that runs one ignored test of this program.
pub fn child_test(name: &str) -> Command {
    let mut command = Command::new(llvm_tool("timeout"));
    command.arg(PATIENCE.as_secs().to_string());
    command.arg(std::env::current_exe().unwrap());
    command.args(["--ignored", "--nocapture", name]);
    command
}

/// A directory with an awkward name.
pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(TempDir::with_prefix("ядра #1 $核 ").unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        path
    }

    /// A shell script. `cp` makes it: were this process to have it open, a child that another test
    /// has just forked would too, and it could not be run.
    pub fn script(&self, name: &str, body: &str) -> PathBuf {
        let text = self.write(&format!("{name}.text"), format!("#!/bin/sh\n{body}\n"));
        let path = self.path(name);
        output_of(Command::new("cp").arg(text).arg(&path));
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        path
    }
}

/// Runs `test` at both wave sizes and two levels, with a compilation for the first GPU.
pub fn in_each_setting(test: impl Fn(&Runtime, ForeignKernels, usize)) {
    for (size, lanes) in [(WaveSize::Wave32, 32), (WaveSize::Wave64, 64)] {
        let rt = Runtime::builder().wave_size(size).build().unwrap();
        let target = rt.gpu(0).unwrap().target();
        for level in [OptLevel::O0, OptLevel::O2] {
            eprintln!("for {target} at {level:?}");
            test(&rt, kernels().targets([&target]).opt_level(level), lanes);
        }
    }
}

/// Compiles, which must give no warning, and loads.
pub fn load(gpu: &Gpu, kernels: &ForeignKernels) -> Module {
    let compiled = kernels.compile().unwrap();
    assert_eq!(compiled.warnings(), "");
    Module::load(gpu, compiled.bytes()).unwrap()
}

/// Runs one of the tests' kernels, each of which keeps within the buffers that its test gives it.
pub fn run(gpu: &Gpu, dispatch: DispatchBuilder<'_>) {
    // SAFETY: as above.
    let launch = unsafe { dispatch.launch(&gpu.queue().unwrap()) };
    launch.unwrap().wait_timeout(PATIENCE).unwrap();
}

/// What the kernel `store` of this code stores.
pub fn stored_by(code: &[u8]) -> i32 {
    let gpu = Runtime::new().unwrap().gpu(0).unwrap();
    let kernel = Module::load(&gpu, code).unwrap().kernel("store").unwrap();
    let mut out = gpu.buffer(&[-1]).unwrap();
    run(
        &gpu,
        kernel.prepare(Grid::linear(1, 1)).buffer_mut(&mut out),
    );
    out.read().unwrap()[0]
}

#[track_caller]
pub fn assert_says(text: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert!(text.contains(phrase), "`{phrase}` is missing from:\n{text}");
    }
}

/// Asserts that the compilation fails with all of `phrases`, and returns its text.
#[track_caller]
pub fn assert_fails(kernels: ForeignKernels, phrases: &[&str]) -> String {
    let text = kernels.compile().unwrap_err().to_string();
    assert_says(&text, phrases);
    text
}
