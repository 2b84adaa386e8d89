//! The `aqlrt` program. It exits with 0 on success, 1 if the work failed, and 2 for wrong usage.

mod completions;
mod emulate;
mod failure;
mod info;
mod inspect;
mod interruption;
mod new;
mod number;
mod progress;
mod replay;
mod run;
mod stdout;
mod terminal;
mod usage;

use std::error::Error;
use std::process::ExitCode;

use clap::Parser;

/// The status for wrong usage, which is also clap's.
const WRONG_USAGE: u8 = 2;

const EXAMPLES: &str = "\
Examples:
  aqlrt new demo                     A project to start from
  aqlrt info                         Which GPUs there are
  aqlrt inspect target/debug/demo    What kernels a program holds
  aqlrt emulate -- ./hip_program     Run it without a GPU
  aqlrt run --help                   More on one command";

/// Tools for AMD GPUs, real and emulated.
#[derive(Parser)]
#[command(name = "aqlrt", version, after_help = EXAMPLES)]
enum Command {
    /// Make a project with a kernel, a host call, a child launch and a test
    New(new::Arguments),
    /// Describe the GPUs, their memory and their links, or say why there is none
    Info(info::Arguments),
    /// Describe the kernels in a file, and list their instructions
    Inspect(inspect::Arguments),
    /// Run one kernel over the contents of files
    Run(run::Arguments),
    /// Run a captured launch again, and compare the results
    Replay(replay::Arguments),
    /// Run an HSA or HIP program on emulated gfx1100 GPUs
    Emulate(emulate::Arguments),
    /// Print a script that completes these commands in a shell
    Completions(completions::Arguments),
}

fn main() -> ExitCode {
    match usage::parse() {
        Ok(command) => run(command).unwrap_or_else(|error| {
            failure::complain(error);
            ExitCode::FAILURE
        }),
        Err(status) => status,
    }
}

fn run(command: Command) -> Result<ExitCode, Box<dyn Error>> {
    match command {
        Command::New(arguments) => Ok(failure::status(new::run(&arguments))),
        Command::Info(arguments) => Ok(failure::status(info::run(arguments))),
        Command::Inspect(arguments) => Ok(inspect::run(arguments)?),
        Command::Run(arguments) => Ok(failure::status(run::run(&arguments))),
        Command::Replay(arguments) => Ok(failure::status(replay::run(&arguments))),
        Command::Emulate(arguments) => Ok(emulate::run(arguments)?),
        Command::Completions(arguments) => Ok(failure::status(completions::run(arguments))),
    }
}
