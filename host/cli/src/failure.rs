//! Why a command failed, and the status that says whose fault that was.

use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;
use std::thread;
use std::time::Duration;

use aqlrt::ErrorKind;
use aqlrt::code::Plain;
use clap::builder::Styles;

use crate::terminal;

/// How long a runtime gets to shut down after a failed launch.
const SHUTDOWN_PATIENCE: Duration = Duration::from_secs(2);

#[derive(Debug)]
pub(crate) enum Failure {
    Work(String),
    Usage(String),
    /// Of the work, and already on stderr.
    Reported,
}

impl Failure {
    pub(crate) fn work(cause: impl Display) -> Self {
        Self::Work(cause.to_string())
    }

    /// Reports a launch whose kernel may still run. Not every GPU can stop one, so the process ends
    /// soon even if its runtime cannot.
    pub(crate) fn of_launch(cause: impl Display) -> Self {
        Self::work(cause).report();
        let _ = thread::Builder::new().spawn(|| {
            thread::sleep(SHUTDOWN_PATIENCE);
            // SAFETY: it takes a number, and skips the exit handlers, which could wait for the GPU.
            unsafe { libc::_exit(1) }
        });
        Self::Reported
    }

    fn report(self) -> ExitCode {
        if let Self::Work(message) | Self::Usage(message) = &self {
            complain(message);
        }
        match self {
            Self::Usage(_) => crate::WRONG_USAGE.into(),
            Self::Work(_) | Self::Reported => ExitCode::FAILURE,
        }
    }
}

impl From<aqlrt::Error> for Failure {
    fn from(error: aqlrt::Error) -> Self {
        match error.kind() {
            ErrorKind::InvalidInput => Self::Usage(error.to_string()),
            _ => Self::work(error),
        }
    }
}

/// Unlike `eprintln!`, it leaves the exit status alone if stderr is a closed pipe or a full disk.
pub(crate) fn complain(cause: impl Display) {
    let styles = match terminal::has_colour(&io::stderr()) {
        true => Styles::styled(),
        false => Styles::plain(),
    };
    let style = styles.get_error();
    let _ = writeln!(io::stderr(), "{style}error:{style:#} {cause}");
}

/// Reports a failure, if `outcome` is one.
pub(crate) fn status(outcome: Result<(), Failure>) -> ExitCode {
    outcome.map_or_else(Failure::report, |()| ExitCode::SUCCESS)
}

/// The words for a kernel that outlasted `--timeout`, and what `cause` says after its first line.
pub(crate) fn timed_out(kernel: &str, timeout: Duration, cause: &aqlrt::Error) -> String {
    let (kernel, seconds) = (Plain(kernel), timeout.as_secs_f64());
    let cause = cause.to_string();
    let waits = cause.find('\n').map_or("", |at| &cause[at..]);
    format!(
        "kernel `{kernel}` timed out after {seconds} s; raise --timeout if it is only slow{waits}"
    )
}
