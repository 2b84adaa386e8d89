//! What a platform gives of PC sampling.

use std::collections::HashMap;

use crate::Result;
use crate::profile::Interval;

/// A GPU that is being sampled. Dropping it stops that.
pub(crate) trait Sampling: Send + Sync {
    fn interval(&self) -> Interval;

    /// Stops, and gives all that was sampled.
    fn stop(self: Box<Self>) -> Result<Counts>;
}

/// Samples are counted as they come, so a long run takes no more memory than a short one.
#[derive(Default)]
pub(crate) struct Counts {
    /// By the instruction's address on its GPU.
    pub(crate) at: HashMap<u64, u64>,
    pub(crate) lost: u64,
}

impl Counts {
    pub(crate) fn add(&mut self, pc: u64) {
        *self.at.entry(pc).or_default() += 1;
    }
}
