//! Runs one benchmark, which checks its answers and prints Markdown tables.

mod allocator;
mod bandwidth;
mod billion;
mod calls;
mod codegen;
mod compile;
mod counters;
mod dispatch;
mod emulated;
mod launch;
mod llvm;
mod load;
mod process;
mod program;
mod report;

use std::process::ExitCode;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// A benchmark's name, and what runs it with the arguments after the name.
type Benchmark = (&'static str, fn(&[String]) -> Result);

const BENCHMARKS: &[Benchmark] = &[
    ("bandwidth", bandwidth::run),
    ("billion", billion::run),
    ("calls", calls::run),
    ("codegen", codegen::run),
    ("compile", compile::run),
    ("counters", counters::run),
    ("dispatch", dispatch::run),
    ("launch", launch::run),
    ("load", load::run),
    ("run", program::run),
];

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let named = |(name, _): &&Benchmark| arguments.first().is_some_and(|it| it == name);
    let Some((_, run)) = BENCHMARKS.iter().find(named) else {
        let names: Vec<_> = BENCHMARKS.iter().map(|(name, _)| *name).collect();
        eprintln!("Usage: aqlrt-bench {}", names.join(" | "));
        return ExitCode::from(2);
    };
    if let Err(error) = run(&arguments[1..]) {
        eprintln!("error: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
