//! Sharing out slices among tracks. A viewer drops or misdraws those that overlap on one.

use std::collections::BTreeSet;
use std::ops::Range;

/// This many are filled from the top, so that a little overlap looks tidy.
const TIDY: usize = 16;

#[derive(Default)]
pub(super) struct Lanes {
    /// When each lane's last slice ends.
    ends: Vec<u64>,
    by_end: BTreeSet<(u64, usize)>,
}

impl Lanes {
    /// A lane with nothing in or after `span`: one that there is, or else the next.
    pub(super) fn place(&mut self, span: Range<u64>) -> usize {
        let tidy = (self.ends.iter().take(TIDY)).position(|end| *end <= span.start);
        let earliest = self.by_end.first().filter(|(end, _)| *end <= span.start);
        let lane = tidy.or(earliest.map(|(_, lane)| *lane)).unwrap_or_else(|| {
            self.ends.push(0);
            self.ends.len() - 1
        });
        self.by_end.remove(&(self.ends[lane], lane));
        self.ends[lane] = span.end.max(span.start + 1);
        self.by_end.insert((self.ends[lane], lane));
        lane
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::Lanes;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), cases: 64, ..Default::default() })]

        #[test]
        fn slices_in_any_order_never_share_a_lane_and_a_time(spans in vec((0..300u64, 0..200u64), 0..100)) {
            let (mut lanes, mut placed) = (Lanes::default(), Vec::new());
            for (start, len) in spans {
                let (lane, end) = (lanes.place(start..start + len), start + len.max(1));
                prop_assert!(placed.iter().all(|&(it, from, to)| it != lane || to <= start || end <= from));
                placed.push((lane, start, end));
            }
        }

        #[test]
        fn slices_in_order_take_no_more_lanes_than_overlap(mut spans in vec((0..300u64, 1..200u64), 1..100)) {
            spans.sort_unstable();
            let mut lanes = Lanes::default();
            let used = spans.iter().map(|&(start, len)| lanes.place(start..start + len) + 1).max();
            let depth = |now| spans.iter().filter(|&&(start, len)| (start..start + len).contains(&now)).count();
            prop_assert_eq!(used, (0..300).map(depth).max());
        }
    }
}
