//! `aqlrt emulate`: runs a program with the emulated driver preloaded.

mod library;
mod program;
mod supervise;

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};
use std::{env, io};

use aqlrt_emu::Checks;
use library::Library;

const UNPOOLED: &str = "HSA_DISABLE_FRAGMENT_ALLOCATOR";

const EXAMPLES: &str = "\
Examples:
  aqlrt emulate -- cargo test
  aqlrt emulate --gpus 4 -- ./hip_program input.txt
  AQLRT_EMU_CHECK=1 aqlrt emulate -- ./hsa_program";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Arguments {
    /// How many GPUs there are [default: AQLRT_EMU_GPUS, or 2]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=64))]
    gpus: Option<u32>,
    /// A dynamically linked program, and its arguments
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("cannot run `{program}`: {reason}")]
    Program {
        program: String,
        reason: program::Unfit,
    },
    #[error("cannot hold the emulated driver in memory: {0}")]
    Store(io::Error),
    #[error("cannot load the emulated driver, which needs /proc and executable memory files: {0}")]
    Load(#[from] libloading::Error),
}

pub(crate) fn run(Arguments { gpus, command }: Arguments) -> Result<ExitCode, Error> {
    let library = Library::new().map_err(Error::Store)?;
    if !library.accepts_settings(gpus)? {
        return Ok(crate::WRONG_USAGE.into());
    }
    let (name, arguments) = command.split_first().expect("clap requires a program");
    let unfit = |reason| Error::Program {
        program: name.display().to_string(),
        reason,
    };
    let mut preloads = env::var_os("LD_PRELOAD").unwrap_or_default();
    // Ours goes last, since a sanitizer's runtime must be first.
    if !preloads.is_empty() {
        preloads.push(":");
    }
    preloads.push(library.path());

    let mut command = Command::new(program::find(name).map_err(unfit)?);
    (command.arg0(name).args(arguments))
        .env("LD_PRELOAD", preloads)
        .envs(gpus.map(|gpus| ("AQLRT_EMU_GPUS", gpus.to_string())));
    // Otherwise ROCr keeps small allocations, and their freeing, from the driver.
    let is_checked = Checks::from_environment().is_ok_and(Checks::are_costly);
    if is_checked && env::var_os(UNPOOLED).is_none() {
        command.env(UNPOOLED, "1");
    }
    let status = supervise::run(command).map_err(|error| unfit(error.into()))?;
    Ok(supervise::pass_on(status))
}
