//! `cargo xtask bench`.

use std::ffi::OsString;
use std::process::Command;
use std::time::{Duration, Instant};

use aqlrt_build::tools;

use crate::process::{Result, cargo, output, run};
use crate::{llvm, llvm_rpc, rocm};

/// How long a run of all the benchmarks may take.
const BUDGET: Duration = Duration::from_secs(20 * 60);

/// In the order in which they run: the slowest last, since those give way when time is short.
const BENCHMARKS: &[Benchmark] = &[
    Benchmark {
        name: "calls",
        program: Program::Shared,
        needs: &[Need::NvidiaGpu],
        part_needs: &[Need::Nvcc, Need::LlvmRpc],
        minutes: 3,
    },
    Benchmark {
        name: "billion",
        program: Program::Shared,
        needs: &[Need::NvidiaGpu],
        part_needs: &[],
        minutes: 3,
    },
    Benchmark {
        name: "bandwidth",
        program: Program::Shared,
        needs: &[Need::Llvm],
        part_needs: &[Need::NvidiaGpu, Need::Nvcc],
        minutes: 1,
    },
    Benchmark {
        name: "codegen",
        program: Program::Shared,
        needs: &[Need::Llvm],
        part_needs: &[],
        minutes: 4,
    },
    Benchmark {
        name: "compile",
        program: Program::Shared,
        needs: &[Need::Llvm, Need::Rocm],
        part_needs: &[],
        minutes: 1,
    },
    Benchmark {
        name: "counters",
        program: Program::Shared,
        needs: &[Need::Llvm],
        part_needs: &[],
        minutes: 1,
    },
    Benchmark {
        name: "launch",
        program: Program::Shared,
        needs: &[],
        part_needs: &[Need::NvidiaGpu],
        minutes: 2,
    },
    Benchmark {
        name: "load",
        program: Program::Shared,
        needs: &[Need::Llvm],
        part_needs: &[],
        minutes: 1,
    },
    Benchmark {
        name: "run",
        program: Program::Shared,
        needs: &[Need::Llvm, Need::Cli],
        part_needs: &[],
        minutes: 2,
    },
    Benchmark {
        name: "dispatch",
        program: Program::Shared,
        needs: &[Need::Llvm],
        part_needs: &[],
        minutes: 3,
    },
    Benchmark {
        name: "emulator",
        program: Program::CargoBench("--package aqlrt-emu --bench speed"),
        needs: &[Need::Llvm],
        part_needs: &[],
        minutes: 2,
    },
    Benchmark {
        name: "soak",
        program: Program::CargoBench("--package aqlrt-tests --bench soak"),
        needs: &[],
        part_needs: &[],
        minutes: 2,
    },
    Benchmark {
        name: "install",
        program: Program::CargoBench("--package xtask --bench install --profile dev"),
        needs: &[Need::Rocm],
        part_needs: &[],
        minutes: 8,
    },
    Benchmark {
        name: "fences",
        program: Program::CargoBench("--package xtask --bench fences --profile dev"),
        needs: &[Need::Llvm],
        part_needs: &[],
        minutes: 10,
    },
];

struct Benchmark {
    name: &'static str,
    program: Program,
    /// What it cannot run without.
    needs: &'static [Need],
    /// What only a part of it needs. The program itself skips that part.
    part_needs: &'static [Need],
    /// About how long it takes on two cores, with its build.
    minutes: u64,
}

enum Program {
    /// The crate in xtask/bench, given the benchmark's name. It has its `cuda` feature if the
    /// benchmark can use an NVIDIA GPU and there is one.
    Shared,
    /// `cargo bench` with these arguments.
    CargoBench(&'static str),
}

#[derive(Clone, Copy, PartialEq)]
enum Need {
    /// The `aqlrt` program, beside the benchmarks'.
    Cli,
    Llvm,
    LlvmRpc,
    NvidiaGpu,
    Nvcc,
    Rocm,
}

impl Need {
    /// Lets `command` use this, or says what the machine lacks.
    fn supply(self, command: &mut Command) -> Result<()> {
        let says = |program, argument, word| {
            output(Command::new(program).arg(argument)).is_some_and(|text| text.contains(word))
        };
        match self {
            Self::Cli => return run(&mut cargo("build --release --package aqlrt-cli")),
            Self::Llvm => command.env("PATH", llvm::ensure()?),
            Self::LlvmRpc => command.env("AQLRT_LLVM_RPC", llvm_rpc::ensure()?),
            Self::Rocm => command.env("ROCM_PATH", rocm::ensure()?),
            Self::NvidiaGpu if says("nvidia-smi", "-L", "GPU 0") => {
                command.args(["--features", "cuda"])
            }
            Self::NvidiaGpu => return Err("`nvidia-smi -L` lists no NVIDIA GPU".into()),
            Self::Nvcc if says("nvcc", "--version", "release") => command,
            Self::Nvcc => return Err("there is no `nvcc` on the PATH".into()),
        };
        Ok(())
    }
}

impl Benchmark {
    /// The command that runs it, and why any part of it will not run.
    fn prepare(&self, arguments: &[OsString]) -> Result<(Command, Vec<String>)> {
        let mut command = match self.program {
            Program::Shared => cargo("run --release --package aqlrt-bench"),
            Program::CargoBench(target) => cargo(&format!("bench {target}")),
        };
        for need in self.needs {
            need.supply(&mut command)?;
        }
        let lacking = (self.part_needs.iter())
            .filter_map(|need| need.supply(&mut command).err())
            .map(|cause| format!("a part of {}: {cause}", self.name))
            .collect();
        command.arg("--");
        if let Program::Shared = self.program {
            command.arg(self.name);
        }
        command.args(arguments);
        Ok((command, lacking))
    }
}

/// The benchmarks' names, for the usage.
pub fn names() -> String {
    Vec::from_iter(BENCHMARKS.iter().map(|benchmark| benchmark.name)).join(", ")
}

/// Runs the benchmark called `name`. It is an error if the machine cannot.
pub fn one(name: &str, arguments: &[OsString]) -> Result<()> {
    let Some(benchmark) = BENCHMARKS.iter().find(|benchmark| benchmark.name == name) else {
        return Err(format!("there is no benchmark `{name}`; choose from {}", names()).into());
    };
    let (mut command, left_out) =
        (benchmark.prepare(arguments)).map_err(|cause| format!("{name} cannot run: {cause}"))?;
    tools::ensure_rust_src()?;
    run(&mut command)?;
    list_left_out(&left_out);
    Ok(())
}

/// Runs every benchmark that the machine can within the budget, even after one has failed.
pub fn all() -> Result<()> {
    let start = Instant::now();
    tools::ensure_rust_src()?;
    let (mut left_out, mut failed) = (Vec::new(), Vec::new());
    for benchmark in BENCHMARKS {
        let Benchmark { name, minutes, .. } = *benchmark;
        match benchmark.prepare(&[]) {
            Err(cause) => left_out.push(format!("{name}: {cause}")),
            Ok(_) if start.elapsed() + Duration::from_secs(minutes * 60) > BUDGET => left_out.push(
                format!("{name}: too little time was left; run `cargo xtask bench {name}`"),
            ),
            Ok((mut command, parts)) => {
                println!("\n## {name}\n");
                left_out.extend(parts);
                if let Err(cause) = run(&mut command) {
                    eprintln!("error: {cause}");
                    failed.push(name);
                }
            }
        }
    }
    println!("\nThe benchmarks took {:.0?}.", start.elapsed());
    list_left_out(&left_out);
    match failed[..] {
        [] => Ok(()),
        _ => Err(format!("these benchmarks failed: {}", failed.join(", ")).into()),
    }
}

fn list_left_out(reasons: &[String]) {
    for reason in reasons {
        println!("Left out {reason}");
    }
}
