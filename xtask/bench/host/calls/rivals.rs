//! Building the rivals in cuda/, and handing jobs to them.

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::{env, fs};

use super::job::{Contender, DEADLINE, Job, Outcome};
use crate::Result;

macro_rules! sources {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../../cuda/", $name)))),*] };
}

/// In the program, so that it runs where there is no checkout.
const SOURCES: &[(&str, &str)] = &sources!(
    "rivals.cu",
    "common.cuh",
    "floor.cuh",
    "llvm_port.cuh",
    "llvm_rpc.cuh",
    "per_lane.cuh",
    "printing.cuh"
);

const LLVM_HEADERS: [&str; 2] = ["rpc.h", "rpc_util.h"];

/// The folder with LLVM's headers: the one that `AQLRT_LLVM_RPC` names, or one beside the program.
pub fn llvm_headers() -> Result<PathBuf> {
    let folder = match env::var_os("AQLRT_LLVM_RPC") {
        Some(folder) => folder.into(),
        None => env::current_exe()?.with_file_name("llvm-rpc"),
    };
    if !LLVM_HEADERS.iter().all(|name| folder.join(name).exists()) {
        let folder = folder.display();
        return Err(
            format!("{folder} lacks LLVM's headers; `cargo xtask bench calls` gets them").into(),
        );
    }
    Ok(folder)
}

pub fn find_nvcc() -> Result {
    let found = Command::new("nvcc").arg("--version").output();
    found.map_err(|cause| format!("cannot run `nvcc`: {cause}; put it on the PATH"))?;
    Ok(())
}

/// The rivals' program. One process serves job after job, since starting CUDA is slow.
pub struct Rivals {
    program: PathBuf,
    process: Option<Child>,
}

impl Rivals {
    /// Builds it in `folder`, for the machine's GPU.
    pub fn build(folder: &Path, with_llvm: bool) -> Result<Self> {
        for (name, text) in SOURCES {
            fs::write(folder.join(name), text)?;
        }
        let mut nvcc = Command::new("nvcc");
        nvcc.current_dir(folder);
        nvcc.args("-O3 -std=c++17 -arch=native -Xcompiler=-Wno-attributes".split(' '));
        if with_llvm {
            copy_llvm_headers(folder)?;
            nvcc.args(["-DWITH_LLVM_RPC", "--expt-relaxed-constexpr"]);
        }
        let output = nvcc.args(["rivals.cu", "-o", "rivals"]).output()?;
        if !output.status.success() {
            let said = String::from_utf8_lossy(&output.stderr);
            return Err(format!("nvcc could not build the rivals:\n{said}").into());
        }
        let program = folder.join("rivals");
        Ok(Self {
            program,
            process: None,
        })
    }

    /// What the kernel prints goes to `file`.
    pub fn run(&mut self, contender: Contender, job: &Job, file: &Path) -> Result<Outcome> {
        let mut process = match self.process.take() {
            Some(process) => process,
            None => (Command::new(&self.program).stdin(Stdio::piped()))
                .stdout(Stdio::piped())
                .spawn()?,
        };
        let Job {
            lanes,
            calls,
            stride,
            words,
            ports,
            ..
        } = job;
        let request = format!(
            "{} {} {} {lanes} {} {calls} {stride} {words} {ports} {}\n",
            DEADLINE.as_secs(),
            contender.key(),
            job.work.key(),
            job.workgroup(),
            file.display()
        );
        let Some(outcome) = exchange(&mut process, &request) else {
            // Waiting closes its input, which ends it if nothing else has.
            let status = process.wait()?;
            return Err(
                format!("no answer to {job:?} in {DEADLINE:?}; it ended with {status}").into(),
            );
        };
        self.process = Some(process);
        Ok(outcome)
    }
}

impl Drop for Rivals {
    fn drop(&mut self) {
        let _ = self.process.as_mut().map(Child::wait);
    }
}

/// The process keeps its own deadline, so the read ends.
fn exchange(process: &mut Child, request: &str) -> Option<Outcome> {
    process.stdin.as_mut()?.write_all(request.as_bytes()).ok()?;
    let mut reply = String::new();
    BufReader::new(process.stdout.as_mut()?)
        .read_line(&mut reply)
        .ok()?;
    let mut words = reply.split_whitespace();
    Some(Outcome {
        seconds: words.next()?.parse().ok()?,
        wrong: words.next()?.parse().ok()?,
        stamps: words.map(|word| word.parse().ok()).collect::<Option<_>>()?,
    })
}

/// Also makes an empty file for each other part of LLVM that they include: see cuda/llvm_port.cuh.
fn copy_llvm_headers(to: &Path) -> Result {
    let from = llvm_headers()?;
    for name in LLVM_HEADERS {
        let text = fs::read_to_string(from.join(name))?;
        let included = (text.lines())
            .filter_map(|line| line.strip_prefix("#include \"src/")?.split('"').next());
        for path in included.map(|name| to.join("src").join(name)) {
            fs::create_dir_all(path.parent().unwrap_or(to))?;
            fs::write(path, "")?;
        }
        fs::write(to.join(name), text)?;
    }
    Ok(())
}
