//! Groups of lanes that act together.

use core::num::NonZero;

use super::backend;

/// Some lanes of one wave, this one among them.
///
/// Every lane of the group must make the same calls on it, in the same order. Each operation names
/// the group's mask and never asks again which lanes are active: NVIDIA lanes drift apart after any
/// branch, and on AMD the compiler may run code for more lanes than the source suggests.
#[derive(Clone, Copy)]
pub(crate) struct Lanes {
    mask: u64,
}

impl Lanes {
    /// The lanes that reach this call together.
    #[inline(always)]
    pub(crate) fn active() -> Self {
        Self {
            mask: backend::active_mask(),
        }
    }

    /// The lanes that have not ended, all of which make this call.
    #[inline(always)]
    pub(crate) fn whole_wave() -> Self {
        Self {
            mask: backend::ballot(u64::MAX, true),
        }
    }

    #[inline(always)]
    pub(crate) fn mask(self) -> u64 {
        self.mask
    }

    #[inline(always)]
    pub(crate) fn count(self) -> u32 {
        self.mask.count_ones()
    }

    /// How many of the group are below this lane.
    #[inline(always)]
    pub(crate) fn rank(self) -> u32 {
        backend::count_below(self.mask)
    }

    /// Whether this is the group's lowest lane.
    #[inline(always)]
    pub(crate) fn is_leader(self) -> bool {
        self.rank() == 0
    }

    /// The mask of the group's lanes that pass `true`.
    #[inline(always)]
    pub(crate) fn ballot(self, vote: bool) -> u64 {
        backend::ballot(self.mask, vote) & self.mask
    }

    /// The leader's `value`.
    #[inline(always)]
    pub(crate) fn first_u32(self, value: u32) -> u32 {
        self.read_u32(value, lowest(self.mask))
    }

    /// The leader's `value`.
    #[inline(always)]
    pub(crate) fn first_u64(self, value: u64) -> u64 {
        self.read_u64(value, lowest(self.mask))
    }

    /// The `value` of `lane`, which is one of the group and the same for all of it.
    #[inline(always)]
    pub(crate) fn read_u32(self, value: u32, lane: u32) -> u32 {
        backend::read_lane(self.mask, value, lane)
    }

    /// The `value` of `lane`, which is one of the group and the same for all of it.
    #[inline(always)]
    pub(crate) fn read_u64(self, value: u64, lane: u32) -> u64 {
        let low = self.read_u32(value as u32, lane);
        let high = self.read_u32((value >> 32) as u32, lane);
        u64::from(high) << 32 | u64::from(low)
    }

    /// Waits for the group, and orders each lane's earlier accesses before all their later ones.
    #[inline(always)]
    pub(crate) fn sync(self) {
        backend::sync_lanes(self.mask);
    }

    /// Gives the lanes that pass `true` a group of their own. The whole group calls this.
    #[inline(always)]
    pub(crate) fn filter(self, member: bool) -> Option<Self> {
        let mask = self.ballot(member);
        member.then_some(Self { mask })
    }

    /// As [`filter`](Self::filter), and the mask of the others.
    #[inline(always)]
    pub(crate) fn split(self, member: bool) -> (Option<Self>, u64) {
        let mask = self.ballot(member);
        let is_member = mask >> backend::lane_id() & 1 != 0;
        (is_member.then_some(Self { mask }), self.mask & !mask)
    }

    /// Splits the group by `key`, and runs `work` for one part after another, with the part's key.
    ///
    /// Each lane runs `work` exactly once. All lanes stay in the loop to its end: were each to
    /// leave after its turn, `work` would be the loop's exit, where all parts run it together.
    #[inline(always)]
    pub(crate) fn for_each_distinct(self, key: u64, mut work: impl FnMut(Self, u64)) {
        let mut waiting = self.mask;
        loop {
            let turn = self.read_u64(key, lowest(waiting));
            // If the compiler knows that all have one key, this is 0 and the loop folds away.
            let others = self.ballot(key != turn);
            // Testing the mask, not the key, stops the compiler from putting each lane's own `key`
            // in place of `turn`, which it knows to be the same across the wave.
            if others >> backend::lane_id() & 1 == 0 {
                let mask = self.mask & !others;
                work(Self { mask }, turn);
            }
            waiting &= others;
            if waiting == 0 {
                return;
            }
        }
    }

    /// Runs `work` for the lowest `most` lanes, then for the next, and so on. `most` is not 0, and
    /// is the same for the whole group. As above, all lanes stay in the loop to its end.
    #[inline(always)]
    pub(crate) fn for_each_chunk(self, most: u32, mut work: impl FnMut(Chunk)) {
        let (mut rank, mut left) = (self.rank(), self.count());
        loop {
            let count = left.min(most);
            if let Some(lanes) = self.filter(rank < count) {
                work(Chunk { lanes, rank, count });
            }
            // The ranks of lanes that have had their turn wrap, and stay out of range.
            (rank, left) = (rank.wrapping_sub(count), left.wrapping_sub(count));
            if left == 0 {
                return;
            }
        }
    }
}

/// A group that need not work out its rank and count from its mask.
#[derive(Clone, Copy)]
pub(crate) struct Chunk {
    pub(crate) lanes: Lanes,
    pub(crate) rank: u32,
    pub(crate) count: u32,
}

/// The lowest lane of a mask that has one.
#[inline(always)]
fn lowest(mask: u64) -> u32 {
    // SAFETY: a group holds the lane that asks, and `for_each_distinct` tests what it has left.
    unsafe {
        match backend::wave_size() {
            32 => NonZero::new_unchecked(mask as u32).trailing_zeros(),
            _ => NonZero::new_unchecked(mask).trailing_zeros(),
        }
    }
}
