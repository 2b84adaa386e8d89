//! Which of its kernel's last arguments a wave has loaded. The hidden ones are among them.

use crate::Access;

const WORD_BYTES: u64 = 8;
const WATCHED_BYTES: u64 = u64::BITS as u64 * WORD_BYTES;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct ArgumentLoads {
    segment: u64,
    /// The first watched address.
    start: u64,
    /// A bit for each word from there on.
    loaded: u64,
}

impl ArgumentLoads {
    /// No loads yet from the `bytes` of arguments at `segment`.
    pub(crate) fn new(segment: u64, bytes: u32) -> Self {
        let skipped = u64::from(bytes).saturating_sub(WATCHED_BYTES);
        Self {
            segment,
            start: segment.wrapping_add(skipped.next_multiple_of(WORD_BYTES)),
            loaded: 0,
        }
    }

    #[inline(always)]
    pub(super) fn note(&mut self, load: Access) {
        let offset = load.address.wrapping_sub(self.start);
        if offset < WATCHED_BYTES {
            let last = (offset + u64::from(load.bytes) - 1).min(WATCHED_BYTES - 1);
            self.loaded |= (2u64 << (last / WORD_BYTES)).wrapping_sub(1 << (offset / WORD_BYTES));
        }
    }

    /// The address of the argument at `offset`, if it was loaded.
    pub(crate) fn address_if_loaded(self, offset: u64) -> Option<u64> {
        let address = self.segment.wrapping_add(offset);
        let offset = address.wrapping_sub(self.start);
        (offset < WATCHED_BYTES && self.loaded >> (offset / WORD_BYTES) & 1 != 0).then_some(address)
    }
}
