//! The end of a wave's turn under the memory model.

use super::{Stop, Trip};
use crate::memory::{Memory, Trace, TurnEnd, Viewer};

/// Fails if the wave has raced. That goes before any other fault, which the race may have caused.
#[cold]
pub(crate) fn end_modelled_turn(
    viewer: &mut Viewer,
    stop: &Result<Stop, Box<Trip>>,
    trace: Trace,
    memory: &Memory,
) -> Result<(), Box<Trip>> {
    if trace.watched {
        viewer.note_look(memory);
    }
    let end = match stop {
        Ok(Stop::Preempted) if trace.watched => TurnEnd::Watching,
        Ok(Stop::Preempted) => TurnEnd::Working,
        Ok(Stop::Barrier) => TurnEnd::AtBarrier,
        Ok(Stop::Sleep | Stop::End) | Err(_) => TurnEnd::Resting,
    };
    (viewer.end_turn(end, memory)).map_err(|it| Trip::at(it.pc, it.lane, it.cause(memory)))
}
