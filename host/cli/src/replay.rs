//! `aqlrt replay`: runs a captured launch again, and says where the results differ.

use std::env;
use std::path::PathBuf;
use std::time::Duration;

use aqlrt::ErrorKind;
use aqlrt::capture::{Capture, Comparison, Outcome};
use aqlrt::code::Plain;

use crate::failure::{Failure, timed_out};
use crate::{number, progress, stdout};

const EXAMPLES: &str = "\
Examples:
  aqlrt replay saved
  aqlrt replay saved --timeout 10
  AQLRT_BACKEND=emu AQLRT_EMU_CHECK=1 aqlrt replay saved";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Arguments {
    /// A folder from `aqlrt run --capture`, or from the library
    #[arg(value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    folder: PathBuf,
    /// Fail if the kernel takes longer
    #[arg(long, value_name = "SECONDS", value_parser = number::seconds)]
    timeout: Option<Duration>,
}

pub(crate) fn run(Arguments { folder, timeout }: &Arguments) -> Result<(), Failure> {
    let capture = progress::during("loading", || Capture::open(folder)).map_err(Failure::work)?;
    let (kernel, outcome) = (Plain(capture.kernel()), capture.outcome());
    let mut builder = progress::runtime_builder();
    let is_chosen = env::var("AQLRT_WAVE_SIZE").is_ok_and(|size| !size.trim().is_empty());
    if let Some(size) = capture.wave_size().filter(|_| !is_chosen) {
        builder = builder.wave_size(size);
    }
    let runtime = builder.build()?;
    let gpu = runtime.gpu(0)?;

    // SAFETY: the capture is the user's program, and answers for what it does to this process.
    let replay = || unsafe { capture.replay(&gpu, *timeout) };
    let comparisons = progress::during("running", replay).map_err(|cause| {
        let cause = match timeout.filter(|_| cause.kind() == ErrorKind::Timeout) {
            Some(timeout) => timed_out(capture.kernel(), timeout, &cause),
            None => cause.to_string(),
        };
        Failure::of_launch(format!("{cause} (the captured launch {outcome})"))
    })?;
    let backend = runtime.backend();
    let mut report = format!("replayed `{kernel}` on {gpu}, with the {backend} back end\n");
    report.extend(comparisons.iter().map(line));
    stdout::print(report)?;
    if outcome != Outcome::Succeeded {
        return Err(Failure::Work(format!(
            "the replay differs: it succeeded, but the captured launch {outcome}"
        )));
    }
    match comparisons.iter().find(|it| it.difference.is_some()) {
        Some(first) => Err(Failure::Work(format!(
            "the replay differs from the capture, first in {}",
            first.name
        ))),
        None => Ok(()),
    }
}

fn line(comparison: &Comparison) -> String {
    let Comparison { name, bytes, .. } = comparison;
    match comparison.difference {
        None => format!("{name}: all {bytes} bytes match\n"),
        Some(it) => format!(
            "{name}: first differs at byte {}: captured {:#04x}, replayed {:#04x} ({} of {bytes} \
             bytes differ)\n",
            it.offset, it.captured, it.replayed, it.count
        ),
    }
}
