//! Gives the host's threads time to see stores that have landed out of order.

use std::time::{Duration, Instant};

const PAUSE: Duration = Duration::from_micros(500);
/// Each pause must be earned by this much time,
const COST: Duration = Duration::from_millis(4);
/// of which this much can be saved up.
const SAVINGS: Duration = Duration::from_millis(100);

/// The whole machine pauses, so the seed still decides the order of its work.
#[derive(Default)]
pub(crate) struct HostPause {
    /// When the pauses so far will have been earned.
    paid_at: Option<Instant>,
}

impl HostPause {
    pub(crate) fn offer(&mut self) {
        let now = Instant::now();
        let paid_at = self.paid_at.map_or(now, |it| it.max(now));
        if paid_at - now < SAVINGS {
            self.paid_at = Some(paid_at + COST);
            std::thread::sleep(PAUSE);
        }
    }
}
