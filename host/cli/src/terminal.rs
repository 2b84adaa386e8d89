//! What a stream may be sent besides plain text.

use std::env;
use std::io::IsTerminal;

/// Whether `stream` is a terminal that takes escape sequences.
pub(crate) fn is_capable(stream: &impl IsTerminal) -> bool {
    stream.is_terminal() && env::var_os("TERM").is_none_or(|name| name != "dumb")
}

pub(crate) fn has_colour(stream: &impl IsTerminal) -> bool {
    is_capable(stream) && env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}
