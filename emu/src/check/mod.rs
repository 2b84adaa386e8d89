//! The checks that look at more than one access: `docs/checker.md` gives their rules.

mod barriers;
mod effect;
mod flow;
mod guesses;
mod loaded;
mod loads;
mod marks;
mod quarantine;
mod races;
mod registers;
mod stall;

pub(crate) use barriers::{Arrival, Barriers};
pub(crate) use effect::Effect;
pub(crate) use loaded::{Charge, Destination, Loaded};
pub(crate) use loads::Loads;
pub use loads::WaitCounts;
pub(crate) use marks::Marks;
pub(crate) use quarantine::Quarantine;
pub use races::Race;
pub(crate) use races::{Races, Touch};
pub(crate) use stall::StallWatch;
pub use stall::{StallAlarm, Waits};

/// What is kept about one wave while the checks are on.
pub(crate) struct WaveCheck {
    /// Its place in the workgroup.
    pub(crate) place: u32,
    pub(crate) loads: Loads,
    pub(crate) marks: Marks,
}

impl WaveCheck {
    pub(crate) fn new(place: u32) -> Box<Self> {
        Box::new(Self {
            place,
            loads: Loads::default(),
            marks: Marks::default(),
        })
    }
}
