//! What `--profile` takes, and where it prints.

use std::io::{self, ErrorKind, Write};

use aqlrt::profile::{Interval, Profile};

use super::destination::{Destination, Kind};
use crate::failure::Failure;
use crate::number;

/// `N`, `Nus` or `Ncycles`.
pub(super) fn interval(text: &str) -> Result<Interval, String> {
    let count = |digits| {
        let count = number::integer(digits, 1, u64::MAX.into());
        count.map(|it| it as u64)
    };
    match (text.strip_suffix("us"), text.strip_suffix("cycles")) {
        (Some(digits), _) => count(digits).map(Interval::Microseconds),
        (_, Some(digits)) => count(digits).map(Interval::Cycles),
        _ => count(text).map(Interval::Instructions),
    }
}

#[derive(Clone, Copy)]
pub(super) enum Stream {
    Output,
    Error,
}

impl Stream {
    /// Standard output, unless the profile would be mixed there with a buffer's bytes.
    pub(super) fn beside(destinations: &[Destination]) -> Self {
        match (destinations.iter()).any(|it| matches!(it.kind, Kind::StandardOutput)) {
            true => Self::Error,
            false => Self::Output,
        }
    }

    pub(super) fn print(self, profile: &Profile) -> Result<(), Failure> {
        let text = format!("{profile}\n");
        let written = match self {
            Self::Output => io::stdout().write_all(text.as_bytes()),
            Self::Error => io::stderr().write_all(text.as_bytes()),
        };
        match written {
            Err(cause) if cause.kind() != ErrorKind::BrokenPipe => {
                Err(Failure::Work(format!("cannot print the profile: {cause}")))
            }
            _ => Ok(()),
        }
    }
}
