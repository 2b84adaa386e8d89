//! Keeps the addresses of freed allocations from being used again for a while, so that a stale
//! pointer faults instead of landing in a newer allocation.

use std::collections::VecDeque;

use crate::limits::{QUARANTINED_ALLOCATIONS, QUARANTINED_BYTES};
use crate::memory::Backing;

#[derive(Default)]
pub(crate) struct Quarantine {
    /// Oldest first.
    held: VecDeque<Backing>,
    bytes: u64,
}

impl Quarantine {
    /// Takes memory that is no longer mapped. The latest stays, however large it is.
    pub(crate) fn admit(&mut self, freed: Backing) {
        self.bytes += freed.size() as u64;
        while (self.held.len() >= QUARANTINED_ALLOCATIONS || self.bytes > QUARANTINED_BYTES)
            && let Some(oldest) = self.held.pop_front()
        {
            self.bytes -= oldest.size() as u64;
        }
        self.held.push_back(freed);
    }
}
