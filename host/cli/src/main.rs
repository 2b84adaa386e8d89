//! The `aqlrt` program. It exits with 0 on success, 1 if the work failed, and 2 for wrong usage.

mod emulate;
mod failure;
mod info;
mod inspect;
mod new;
mod number;
mod replay;
mod run;

use std::error::Error;
use std::io::{self, Write};
use std::process::ExitCode;

use aqlrt::code::Plain;
use clap::Parser;

/// The status for wrong usage, which is also clap's.
const WRONG_USAGE: u8 = 2;

/// Tools for AMD GPUs, real and emulated.
#[derive(Parser)]
#[command(name = "aqlrt", version)]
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
}

fn main() -> ExitCode {
    match Command::try_parse() {
        Ok(command) => run(command).unwrap_or_else(|error| {
            failure::complain(error);
            ExitCode::FAILURE
        }),
        Err(usage) if usage.use_stderr() => refuse(&usage),
        Err(help) => help.exit(),
    }
}

/// clap quotes a wrong argument as it is, and that may be the name of a file that a shell found.
fn refuse(usage: &clap::Error) -> ExitCode {
    for line in usage.to_string().split_terminator('\n') {
        let _ = writeln!(io::stderr(), "{}", Plain(line));
    }
    WRONG_USAGE.into()
}

fn run(command: Command) -> Result<ExitCode, Box<dyn Error>> {
    match command {
        Command::New(arguments) => Ok(failure::status(new::run(&arguments))),
        Command::Info(arguments) => Ok(info::run(arguments)?),
        Command::Inspect(arguments) => Ok(inspect::run(arguments)?),
        Command::Run(arguments) => Ok(failure::status(run::run(&arguments))),
        Command::Replay(arguments) => Ok(failure::status(replay::run(&arguments))),
        Command::Emulate(arguments) => Ok(emulate::run(arguments)?),
    }
}
