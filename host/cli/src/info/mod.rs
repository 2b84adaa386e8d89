//! `aqlrt info`: describes the machine that `Runtime::new` finds.

mod json;
mod text;

use std::env;
use std::io::{self, Write};
use std::process::ExitCode;

use aqlrt::info::System;
use aqlrt::{Backend, ErrorKind, Runtime};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Print one JSON object, for programs to read
    #[arg(long)]
    json: bool,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error(transparent)]
    Runtime(#[from] aqlrt::Error),
    #[error("cannot write to standard output: {0}")]
    Output(io::Error),
}

struct Report {
    system: System,
    /// Why the emulator stands in for an AMD GPU, if it does so unasked.
    fallback_reason: Option<String>,
}

impl Report {
    fn gather() -> aqlrt::Result<Self> {
        let system = Runtime::new()?.info()?;
        let is_named = env::var("AQLRT_BACKEND").is_ok_and(|name| !name.trim().is_empty());
        let is_fallback = system.backend == Backend::Emu && !is_named;
        Ok(Self {
            system,
            fallback_reason: is_fallback.then(why_not_rocr),
        })
    }
}

/// ROCr, asked for by name, says what it lacks.
fn why_not_rocr() -> String {
    match Runtime::builder().backend(Backend::Rocr).build() {
        Err(cause) => cause.to_string(),
        Ok(_) => "there is no /dev/kfd, yet ROCr starts; set AQLRT_BACKEND=rocr to use it".into(),
    }
}

pub(crate) fn run(Arguments { json }: Arguments) -> Result<ExitCode, Error> {
    let report = match Report::gather() {
        Err(setting) if setting.kind() == ErrorKind::InvalidInput => {
            crate::failure::complain(setting);
            return Ok(crate::WRONG_USAGE.into());
        }
        report => report?,
    };
    let output = if json {
        format!("{:#}\n", json::report(&report))
    } else {
        text::report(&report)
    };
    match io::stdout().write_all(output.as_bytes()) {
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => Err(Error::Output(cause)),
        _ => Ok(ExitCode::SUCCESS),
    }
}
