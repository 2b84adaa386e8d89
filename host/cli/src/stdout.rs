//! Standard output, whose reader may leave at any time.

use std::io::{self, ErrorKind, Write};

use crate::failure::Failure;

/// A closed pipe is no failure: its reader has had all that it wants.
pub(crate) fn print(text: impl AsRef<[u8]>) -> Result<(), Failure> {
    let mut stdout = io::stdout().lock();
    match (stdout.write_all(text.as_ref())).and_then(|()| stdout.flush()) {
        Err(cause) if cause.kind() != ErrorKind::BrokenPipe => Err(Failure::Work(format!(
            "cannot write to standard output: {cause}"
        ))),
        _ => Ok(()),
    }
}
