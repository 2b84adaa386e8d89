//! Looking for addresses in data, since they would mean nothing in a replay.

use std::ops::Range;

use aqlrt_abi::Address;

/// A word this near to an allocation looks like an address.
const NEAR: u64 = 1 << 40;

/// Where the buffers of a runtime and the image of a module lie, in order.
pub(super) struct Addresses(Vec<Range<u64>>);

impl Addresses {
    pub(super) fn new(ranges: impl IntoIterator<Item = Range<Address>>) -> Self {
        let ranges = ranges.into_iter().map(|it| it.start.0..it.end.0);
        let mut ranges = Vec::from_iter(ranges.filter(|it| !it.is_empty()));
        ranges.sort_unstable_by_key(|it| it.start);
        Self(ranges)
    }

    /// The offset of an address in `bytes`, which start `skew` bytes past an aligned word.
    ///
    /// Among millions of 32-bit indices, some pair spells an address within a large buffer by chance.
    /// Many more then miss narrowly, which tells them from pointers. The very start of a buffer is
    /// never hit by chance.
    pub(super) fn find_in(&self, bytes: &[u8], skew: usize) -> Option<usize> {
        let lowest = self.0.first()?.start.saturating_sub(NEAR).max(1 << 32);
        let highest = self.0.last()?.end.saturating_add(NEAR);
        let first_word = skew.next_multiple_of(8) - skew;
        let (mut first_hit, mut hits_over_misses) = (None, 0i64);
        for (index, word) in bytes.get(first_word..)?.as_chunks().0.iter().enumerate() {
            let word = u64::from_le_bytes(*word);
            if word < lowest || word > highest {
                continue;
            }
            let at = first_word + 8 * index;
            match self.0[..self.0.partition_point(|it| it.start <= word)].last() {
                Some(range) if word == range.start => return Some(at),
                Some(range) if word <= range.end => {
                    first_hit.get_or_insert(at);
                    hits_over_misses += 1;
                }
                _ => hits_over_misses -= 1,
            }
        }
        first_hit.filter(|_| hits_over_misses >= 0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const START: u64 = 0x7f11_fff0_0000;

    fn find(words: &[u64], skew: usize) -> Option<usize> {
        let addresses = Addresses::new([Address(START)..Address(START + (4 << 20))]);
        addresses.find_in(&bytemuck::cast_slice(words)[skew..], skew)
    }

    #[test]
    fn pointers_are_found_in_aligned_words() {
        assert_eq!(find(&[0, 7, START + 40, u64::MAX], 0), Some(16));
        assert_eq!(find(&[START, START + 40], 4), Some(4));
        assert_eq!(find(&[START - 8, START - 16, START], 0), Some(16));
        assert_eq!(find(&[START - 8, START + (5 << 20), 0], 0), None);
    }

    #[test]
    fn indices_that_spell_an_address_are_not_one() {
        let indices = Vec::from_iter((1..1 << 16).step_by(2).map(|it| it | (it + 1) << 32));
        let spelt = 0x7f12_0000_7f11;
        assert!(indices.contains(&spelt));
        assert_eq!(find(&[spelt], 0), Some(0));
        assert_eq!(find(&indices, 0), None);
    }
}
