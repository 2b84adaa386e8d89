//! Builds the programs in `c/`, and runs them with a deadline.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};
use std::{env, thread};

const DEADLINE: Duration = Duration::from_secs(60);

pub fn rocm(directory: &str) -> PathBuf {
    let prefix = env::var_os("ROCM_PATH")
        .expect("ROCM_PATH must name a prefix with ROCr and HIP; `cargo xtask test` sets it");
    Path::new(&prefix).join(directory)
}

/// `NAME-22` if it is installed, else `NAME`.
pub fn tool(name: &str) -> Command {
    let versioned = format!("{name}-22");
    let path = env::var_os("PATH").unwrap_or_default();
    match env::split_paths(&path).any(|directory| directory.join(&versioned).exists()) {
        true => Command::new(versioned),
        false => Command::new(name),
    }
}

/// Compiles `c/SOURCE` into `output`, once in each run of the tests.
pub fn build(source: &str, output: &str, flags: impl FnOnce(&mut Command)) -> PathBuf {
    static BUILT: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());
    let directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join("emulate");
    let output = directory.join(output);
    let mut built = BUILT.lock().unwrap_or_else(PoisonError::into_inner);
    if !built.contains(&output) {
        fs::create_dir_all(directory).unwrap();
        let sources = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/emulate/c");
        let mut clang = tool("clang");
        clang.arg(sources.join(source)).arg("-o").arg(&output);
        flags(&mut clang);
        run(&mut clang).success();
        built.insert(output.clone());
    }
    output
}

fn link(clang: &mut Command, library: &str) {
    clang.arg("-L").arg(rocm("lib")).arg(format!("-l{library}"));
    clang
        .args(["-Xlinker", "-rpath", "-Xlinker"])
        .arg(rocm("lib"));
}

/// `aqlrt emulate`, with none of its settings inherited.
pub fn emulate() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_aqlrt"));
    for name in ["AQLRT_EMU_GPUS", "AQLRT_EMU_TOPOLOGY", "LD_PRELOAD"] {
        command.env_remove(name);
    }
    command.arg("emulate");
    command
}

pub fn emulating(words: impl IntoIterator<Item: AsRef<OsStr>>) -> Command {
    let mut command = emulate();
    command.arg("--").args(words);
    command
}

/// A program on ROCr.
pub fn program(name: &str) -> PathBuf {
    build(&format!("{name}.c"), name, |clang| {
        clang.args(["-std=gnu23", "-pthread", "-idirafter"]);
        link(clang.arg(rocm("include")), "hsa-runtime64");
    })
}

/// The code object of the programs on ROCr, for waves of `lanes` lanes.
pub fn kernels(lanes: u32) -> PathBuf {
    build("kernels.c", &format!("wave{lanes}.so"), |clang| {
        clang.args(["--target=amdgcn-amd-amdhsa", "-mcpu=gfx1100", "-O2"]);
        clang.args((lanes == 64).then_some("-mwavefrontsize64"));
        // The HSA headers know the byte order only of CPUs.
        clang.args(["-nogpulib", "-ffreestanding", "-DLITTLEENDIAN_CPU"]);
        clang.arg("-idirafter").arg(rocm("include"));
    })
}

/// A gfx1100 code object from OpenCL or HIP, with AMD's device libraries.
pub fn with_device_libraries(source: &str, flags: &[&str]) -> PathBuf {
    let libraries = ["amdgcn/bitcode", "lib/amdgcn/bitcode"].map(rocm);
    let libraries = (libraries.iter().find(|it| it.exists()))
        .expect("ROCM_PATH must have AMD's device libraries; `cargo xtask test` sets it");
    build(source, &format!("{source}{}.so", flags.concat()), |clang| {
        if source.ends_with(".hip") {
            clang.args(["--offload-arch=gfx1100", "--offload-device-only"]);
            clang.args(["--no-gpu-bundle-output", "-nogpuinc"]);
        } else {
            clang.args([
                "--target=amdgcn-amd-amdhsa",
                "-mcpu=gfx1100",
                "-cl-std=CL2.0",
            ]);
            // printf becomes a call to the library only after the optimiser has run.
            clang.args(["-Xclang", "-mlink-builtin-bitcode-postopt"]);
        }
        clang.arg(format!("--rocm-device-lib-path={}", libraries.display()));
        clang.args(flags);
    })
}

/// The command that runs one scenario of a program on ROCr.
pub fn scenario(name: &str, scenario: &str) -> Command {
    let mut command = emulating([program(name)]);
    command.arg(scenario).env("KERNELS", kernels(32));
    command
}

pub fn hip_program() -> Command {
    emulating([build("program.hip", "hip", |clang| {
        clang.args(["--offload-arch=gfx1100", "-O2", "-nogpulib", "-nogpuinc"]);
        link(clang.arg("-no-hip-rt"), "amdhip64");
    })])
}

#[derive(Debug)]
pub struct Outcome {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    #[track_caller]
    pub fn success(self) -> Self {
        assert!(self.status.success(), "{}\n{}", self.status, self.stderr);
        self
    }

    /// Returns the output of a run that succeeded and had no complaint.
    #[track_caller]
    pub fn clean(self) -> String {
        assert_eq!(self.stderr, "");
        self.success().stdout
    }

    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        assert!(self.stderr.contains(words), "no {words:?} in {self:#?}");
        self
    }

    #[track_caller]
    pub fn exits_with(self, code: i32) -> Self {
        assert_eq!(self.status.code(), Some(code), "{self:#?}");
        self
    }
}

/// Whether `is_done` came true before the deadline.
pub fn eventually(mut is_done: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    while !is_done() {
        if start.elapsed() > DEADLINE {
            return false;
        }
        thread::sleep(Duration::from_millis(5));
    }
    true
}

pub struct Running {
    pub child: Child,
    streams: [File; 2],
}

impl Running {
    pub fn start(command: &mut Command) -> Self {
        let streams = [(); 2].map(|()| tempfile::tempfile().unwrap());
        command.stdout(streams[0].try_clone().unwrap());
        command.stderr(streams[1].try_clone().unwrap());
        let child = (command.spawn()).unwrap_or_else(|error| {
            panic!("cannot run {command:?}: {error}; run `cargo xtask setup`")
        });
        Self { child, streams }
    }

    pub fn has_printed(&self) -> bool {
        self.streams[0].metadata().unwrap().len() > 0
    }

    pub fn finish(mut self) -> Outcome {
        let in_time = eventually(|| self.child.try_wait().unwrap().is_some());
        self.child.kill().unwrap();
        let status = self.child.wait().unwrap();
        let [stdout, stderr] = self.streams.map(|mut stream| {
            let mut text = String::new();
            stream.rewind().unwrap();
            stream.read_to_string(&mut text).unwrap();
            text
        });
        assert!(in_time, "still running after {DEADLINE:?}\n{stderr}");
        Outcome {
            status,
            stdout,
            stderr,
        }
    }
}

pub fn run(command: &mut Command) -> Outcome {
    Running::start(command).finish()
}
