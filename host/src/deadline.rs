//! How long waits last.

use std::time::{Duration, Instant};

/// When a wait gives up.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Deadline(Option<Instant>);

impl Deadline {
    pub(crate) const NEVER: Self = Self(None);

    /// The longest that a waiter blocks before it looks for faults, failures and shutdown.
    pub(crate) const SLICE: Duration = Duration::from_millis(20);

    pub(crate) fn after(timeout: Duration) -> Self {
        Self(Instant::now().checked_add(timeout))
    }

    pub(crate) fn left(self) -> Duration {
        let left = |end: Instant| end.saturating_duration_since(Instant::now());
        self.0.map_or(Duration::MAX, left)
    }

    pub(crate) fn has_passed(self) -> bool {
        self.left().is_zero()
    }

    /// How long the next block may last.
    pub(crate) fn slice(self) -> Duration {
        self.left().min(Self::SLICE)
    }
}
