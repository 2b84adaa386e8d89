//! `aqlrt info`: describes the machine that `Runtime::new` finds.

mod json;
mod text;

use std::env;

use aqlrt::info::System;
use aqlrt::{Backend, Runtime};

use crate::failure::Failure;
use crate::stdout;

const EXAMPLES: &str = "\
Examples:
  aqlrt info
  aqlrt info --json > machine.json
  aqlrt emulate --gpus 4 -- aqlrt info";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Arguments {
    /// Print one JSON object, for programs to read
    #[arg(long)]
    json: bool,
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

pub(crate) fn run(Arguments { json }: Arguments) -> Result<(), Failure> {
    let report = Report::gather()?;
    stdout::print(match json {
        true => format!("{:#}\n", json::report(&report)),
        false => text::report(&report),
    })
}
