//! The command line of the examples that launch from kernels.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::fmt::Debug;
use std::ops::RangeInclusive;
use std::process::ExitCode;
use std::str::FromStr;

pub type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Ends with 2 if `parse` refuses the arguments or leaves some over, and with 1 if `run` fails.
pub fn main<T>(
    usage: &str,
    parse: impl FnOnce(&mut Arguments) -> Result<T>,
    run: impl FnOnce(T) -> Result,
) -> ExitCode {
    let name = env!("CARGO_BIN_NAME");
    let mut arguments = Arguments(std::env::args_os().skip(1).collect());
    if arguments.0.iter().any(|it| it == "--help" || it == "-h") {
        println!("{usage}");
        return ExitCode::SUCCESS;
    }
    let parsed = parse(&mut arguments).and_then(|parsed| match arguments.word() {
        None => Ok(parsed),
        Some(extra) => Err(format!("`{}` is one argument too many", extra.display()).into()),
    });
    match parsed.map(run) {
        Ok(Ok(())) => ExitCode::SUCCESS,
        Ok(Err(error)) => {
            eprintln!("{name}: {error}");
            ExitCode::FAILURE
        }
        Err(error) => {
            eprintln!("{name}: {error}\n{usage}");
            ExitCode::from(2)
        }
    }
}

/// The arguments that have not been taken yet.
pub struct Arguments(VecDeque<OsString>);

impl Arguments {
    pub fn word(&mut self) -> Option<OsString> {
        self.0.pop_front()
    }

    /// Takes the next argument, if there is one. It must lie in `range`.
    pub fn number<T>(&mut self, name: &str, range: RangeInclusive<T>) -> Result<Option<T>>
    where
        T: FromStr + PartialOrd + Debug,
    {
        let Some(word) = self.word() else {
            return Ok(None);
        };
        let (word, least, most) = (word.to_string_lossy(), range.start(), range.end());
        match word.parse() {
            Ok(number) if range.contains(&number) => Ok(Some(number)),
            _ => Err(format!("{name} must be from {least:?} to {most:?}, not `{word}`").into()),
        }
    }
}

pub fn print_counts(report: &aqlrt::Report) {
    let (launches, spilled) = (report.launches(), report.spilled());
    println!("Kernels made {launches} launches, of which {spilled} spilled.");
}

/// Fails unless the GPU's result is the CPU's.
pub fn check<T: PartialEq + Debug>(what: &str, gpu: &[T], cpu: &[T]) -> Result {
    let Some(at) = (0..gpu.len().max(cpu.len())).find(|&at| gpu.get(at) != cpu.get(at)) else {
        return Ok(());
    };
    let (gpu, cpu) = (gpu.get(at), cpu.get(at));
    Err(format!("element {at} of {what} is {gpu:?} on the GPU, but {cpu:?} on the CPU").into())
}
