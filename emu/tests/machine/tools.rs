//! Builds the tests' kernels with clang.

use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Output, Stdio};

/// `NAME-22` if it is installed, else `NAME`.
pub fn tool(name: &str) -> Command {
    let versioned = format!("{name}-22");
    let exists = |directory: std::path::PathBuf| directory.join(&versioned).exists();
    match std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).any(exists) {
        true => Command::new(versioned),
        false => Command::new(name),
    }
}

/// Feeds `input` to a tool.
pub fn pipe_unchecked(command: &mut Command, input: &str) -> Output {
    let mut child = (command.stdin(Stdio::piped()))
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap_or_else(|error| panic!("cannot run {command:?}: {error}; run `cargo xtask setup`"));
    let mut stdin = child.stdin.take().unwrap();
    std::thread::scope(|scope| {
        scope.spawn(move || stdin.write_all(input.as_bytes()));
        child.wait_with_output().unwrap()
    })
}

/// The same for a tool that must succeed.
fn pipe(command: &mut Command, input: &str) {
    let output = pipe_unchecked(command, input);
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.success(),
        "{command:?} ended with {}:\n{errors}",
        output.status
    );
}

/// How a kernel is compiled.
#[derive(Clone, Copy, Debug)]
pub struct Build {
    pub lanes: u32,
    pub optimisation: &'static str,
}

impl Build {
    pub const WAVE32: Self = Self::new(32, "-O2");
    pub const WAVE64: Self = Self::new(64, "-O2");
    pub const ALL: [Self; 4] = [
        Self::WAVE32,
        Self::WAVE64,
        Self::new(32, "-O0"),
        Self::new(64, "-O0"),
    ];

    const fn new(lanes: u32, optimisation: &'static str) -> Self {
        Self {
            lanes,
            optimisation,
        }
    }

    /// A gfx1100 code object from C, which `kernels/prelude.h` precedes.
    pub fn compile(self, source: &str) -> Vec<u8> {
        self.compile_with(source, &[])
    }

    /// The same with more of clang's flags.
    pub fn compile_with(self, source: &str, flags: &[&str]) -> Vec<u8> {
        let directory = tempfile::tempdir().unwrap();
        let [object, linked] = ["kernel.o", "kernel.so"].map(|name| directory.path().join(name));
        let mut clang = clang(&object);
        clang.args([
            "--target=amdgcn-amd-amdhsa",
            "-mcpu=gfx1100",
            "-nogpulib",
            "-c",
        ]);
        // With this pass LLVM 22 drops the mask of `(a & 0xffffff) * b + c` in 64 bits
        // (llvm/llvm-project#198729).
        clang.args(["-mllvm", "-amdgpu-codegenprepare-mul24=false"]);
        clang.args((self.lanes == 64).then_some("-mwavefrontsize64"));
        pipe(clang.arg(self.optimisation).args(flags), source);
        pipe(
            tool("ld.lld")
                .arg("-shared")
                .arg(object)
                .arg("-o")
                .arg(&linked),
            "",
        );
        std::fs::read(linked).unwrap()
    }
}

/// The same C as scalar code in a library of this process.
pub fn compile_for_host(source: &str) -> libloading::Library {
    let directory = tempfile::tempdir().unwrap();
    let library = directory.path().join("kernel.so");
    pipe(
        clang(&library).args([
            "-O2",
            "-fno-vectorize",
            "-fno-slp-vectorize",
            "-shared",
            "-fPIC",
        ]),
        source,
    );
    // SAFETY: the tests' C has no initialisers.
    unsafe { libloading::Library::new(library) }.unwrap()
}

fn clang(output: &Path) -> Command {
    let prelude = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/tests/machine/kernels/prelude.h"
    );
    let mut clang = tool("clang");
    clang.args([
        "-std=gnu23",
        "-ffreestanding",
        "-ffp-contract=off",
        "-include",
        prelude,
    ]);
    clang.args(["-x", "c", "-", "-o"]).arg(output);
    // LLVM 22 never finishes some random programs.
    let seconds = libc::rlimit {
        rlim_cur: 60,
        rlim_max: 60,
    };
    // SAFETY: `setrlimit` may be called between a fork and an exec, and `seconds` is valid.
    unsafe {
        clang.pre_exec(move || {
            libc::setrlimit(libc::RLIMIT_CPU, &seconds);
            Ok(())
        })
    };
    clang
}

/// A number from the environment, for tests that can be made to run longer.
#[allow(dead_code, reason = "not every test binary has one")]
pub fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| {
        text.parse()
            .unwrap_or_else(|_| panic!("{name} must be a number, not `{text}`"))
    })
}
