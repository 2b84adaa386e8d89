//! `aqlrt inspect`: describes the GPU code in a file, without a GPU.

mod json;
mod report;
mod table;
mod text;

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use aqlrt::code::{File, Plain};

use report::Report;

const EXAMPLES: &str = "\
Examples:
  aqlrt inspect target/debug/demo
  aqlrt inspect libkernels.so --json
  aqlrt inspect kernels.hsaco --disassemble | less";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Arguments {
    /// A code object, an offload bundle, or a program or library with HIP kernels
    file: PathBuf,
    /// Print one JSON object, for programs to read
    #[arg(long)]
    json: bool,
    /// List the instructions of the gfx1100 code too
    #[arg(long)]
    disassemble: bool,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    /// It names the file.
    #[error(transparent)]
    Read(#[from] aqlrt::Error),
    #[error("{}: {}", Plain(.0.display()), Plain(.1))]
    Code(PathBuf, report::Error),
    #[error("cannot write to standard output: {0}")]
    Output(io::Error),
}

pub(crate) fn run(arguments: Arguments) -> Result<ExitCode, Error> {
    let file = File::read(&arguments.file)?;
    // All is read before anything is printed, so that a bad file gives no part of a report.
    let mut room = Vec::new();
    let report = Report::new(&file, arguments.disassemble.then_some(&mut room))
        .map_err(|cause| Error::Code(arguments.file, cause))?;
    let mut out = BufWriter::new(io::stdout().lock());
    let written = match arguments.json {
        true => json::write(&report, &mut out),
        false => text::write(&report, &mut out),
    };
    match written.and_then(|()| out.flush()) {
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => Err(Error::Output(cause)),
        _ => Ok(ExitCode::SUCCESS),
    }
}
