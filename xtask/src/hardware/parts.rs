//! The programs that a run builds, and the jobs in each.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::Value;

use super::machine::Machine;
use crate::process::{Result, cargo, output};

/// A test gives up by itself after two minutes of waiting.
const TEST_DEADLINE: Duration = Duration::from_secs(5 * 60);
const BENCHMARK_DEADLINE: Duration = Duration::from_secs(15 * 60);

/// The benchmarks that can time an AMD GPU.
const BENCHMARKS: [&str; 4] = ["launch times", "launch counts", "calls", "billion"];

const PARTS: &[Part] = &[
    tests("examples", "aqlrt-examples --test examples"),
    tests("tests", "aqlrt-tests --features hip --test suite"),
    tests("rocr", "aqlrt-tests --features hip --test rocr"),
    tests("capture", "aqlrt-tests-capture --test suite"),
    tests("groups", "aqlrt-tests-groups --test suite"),
    tests("loading", "aqlrt-tests-loading --test suite"),
    tests("maths", "aqlrt-tests-maths --test suite"),
    tests("params", "aqlrt-tests-params --test suite"),
    tests("streams", "aqlrt-tests-streams --test suite"),
    tests("trace", "aqlrt-tests-trace --test suite"),
    Part {
        name: "bench",
        program: Program::Benchmarks,
    },
];

/// One program. Its jobs' names start with its own.
pub struct Part {
    pub name: &'static str,
    program: Program,
}

#[derive(Clone, Copy, PartialEq)]
enum Program {
    /// A package, and the options that pick one of its test programs.
    Tests(&'static str),
    Benchmarks,
}

/// A test or a benchmark. Each has a process of its own, since a fault can cost a process its GPUs.
pub struct Job {
    pub name: String,
    pub command: Command,
    pub deadline: Duration,
    pub is_benchmark: bool,
}

const fn tests(name: &'static str, package: &'static str) -> Part {
    let program = Program::Tests(package);
    Part { name, program }
}

/// The parts that `filters` name, or all of them if there is none.
pub fn chosen(filters: &[&str]) -> Result<Vec<&'static Part>> {
    let names = |filter: &str, part: &Part| filter.split("::").next() == Some(part.name);
    if let Some(filter) = (filters.iter()).find(|it| !PARTS.iter().any(|part| names(it, part))) {
        let parts = Vec::from_iter(PARTS.iter().map(|part| part.name)).join(", ");
        return Err(format!("the filter `{filter}` starts with none of {parts}").into());
    }
    let is_named = |part: &&Part| filters.is_empty() || filters.iter().any(|it| names(it, part));
    Ok(PARTS.iter().filter(is_named).collect())
}

impl Part {
    pub fn build(&self, machine: &Machine) -> Result<Vec<Job>> {
        let (arguments, kind) = match self.program {
            Program::Tests(package) => (format!("test --no-run --package {package}"), "test"),
            Program::Benchmarks => ("build --release --package aqlrt-bench".into(), "bin"),
        };
        let (program, folder) = compile(machine, &arguments, kind)?;
        let command = |arguments: &[&str]| {
            let mut command = Command::new(&program);
            machine.aim(command.args(arguments).current_dir(&folder));
            command
        };
        let is_benchmark = self.program == Program::Benchmarks;
        let job = |name: &str, arguments: &[&str], deadline| Job {
            name: format!("{}::{}", self.name, name.replace(' ', "::")),
            command: command(arguments),
            deadline,
            is_benchmark,
        };
        if is_benchmark {
            let job = |name: &str| job(name, &Vec::from_iter(name.split(' ')), BENCHMARK_DEADLINE);
            return Ok(BENCHMARKS.map(job).into());
        }
        let list = output(&mut command(&["--list", "--format=terse"]));
        let list = list.ok_or_else(|| format!("{} did not list its tests", program.display()))?;
        let names = list.lines().filter_map(|line| line.strip_suffix(": test"));
        Ok(Vec::from_iter(names.map(|name| {
            job(name, &[name, "--exact", "--nocapture"], TEST_DEADLINE)
        })))
    }
}

/// Gives the program of this `kind` that Cargo builds, and its package's folder.
fn compile(machine: &Machine, arguments: &str, kind: &str) -> Result<(PathBuf, PathBuf)> {
    eprintln!(
        "$ AQLRT_TARGETS={} cargo {arguments}\nThis can take minutes.",
        machine.targets()
    );
    let mut command = cargo(&format!(
        "{arguments} --message-format=json-render-diagnostics"
    ));
    let built = machine.aim(&mut command).stdin(Stdio::null()).output()?;
    if !built.status.success() {
        let complaint = String::from_utf8_lossy(&built.stderr);
        return Err(format!("`cargo {arguments}` failed:\n{complaint}").into());
    }
    let program = |line: &str| {
        let message: Value = serde_json::from_str(line).ok()?;
        let folder = Path::new(message["manifest_path"].as_str()?).parent()?;
        let program = message["executable"].as_str()?;
        (message["target"]["kind"][0] == kind).then(|| (program.into(), folder.into()))
    };
    let found = String::from_utf8_lossy(&built.stdout)
        .lines()
        .find_map(program);
    Ok(found.ok_or_else(|| format!("`cargo {arguments}` made no program"))?)
}
