//! What some lanes of a wave compute together.

use core::marker::PhantomData;

use bytemuck::Pod;

use crate::atomic::Number;
use crate::{arch, words};

/// Some lanes of a wave, this one among them: all, from [`lanes`](super::lanes), or a part of those.
///
/// Each of them must make the same calls on it, in the same order, so split it with
/// [`filter`](Self::filter) before a branch. Otherwise results are unspecified, and on NVIDIA GPUs a
/// call may never return.
///
/// ```
/// use aqlrt_device::wave;
///
/// /// The sum of the wave's positive values, in the lanes that have one.
/// fn positive_sum(value: f32) -> Option<f32> {
///     wave::lanes().filter(value > 0.0).map(|positive| positive.sum(value))
/// }
/// ```
#[derive(Clone, Copy)]
pub struct Lanes {
    group: arch::Lanes,
    /// It holds this lane, so no other may have it.
    own: PhantomData<*mut ()>,
}

impl Lanes {
    #[inline(always)]
    pub(crate) fn new(group: arch::Lanes) -> Self {
        let own = PhantomData;
        Self { group, own }
    }

    /// A bit for each of them, by its [`lane`](super::lane).
    #[inline(always)]
    pub fn mask(self) -> u64 {
        self.group.mask()
    }

    /// How many they are.
    #[inline(always)]
    pub fn count(self) -> u32 {
        self.group.count()
    }

    /// How many of them are below this lane.
    #[inline(always)]
    pub fn rank(self) -> u32 {
        self.group.rank()
    }

    /// The mask of those that pass `true`.
    #[inline(always)]
    pub fn ballot(self, vote: bool) -> u64 {
        self.group.ballot(vote)
    }

    /// Those that pass `true`, in each of those.
    #[inline(always)]
    pub fn filter(self, member: bool) -> Option<Self> {
        self.group.filter(member).map(Self::new)
    }

    /// Waits for them all. Afterwards each sees what the others wrote before.
    #[inline(always)]
    pub fn barrier(self) {
        self.group.sync();
    }

    /// The `value` of `lane`, which each may choose for itself; its own if that is not one of them.
    #[inline(always)]
    pub fn shuffle<T: Pod>(self, value: T, lane: u32) -> T {
        let is_member = lane < super::size() && self.mask() >> lane & 1 != 0;
        self.fetch(value, if is_member { lane } else { super::lane() })
    }

    /// The `value` of the lowest of them.
    #[inline(always)]
    pub fn broadcast<T: Pod>(self, value: T) -> T {
        self.read(value, self.mask().trailing_zeros())
    }

    /// All their values, in the order of their lanes, joined by `combine`, which is associative.
    #[inline(always)]
    pub fn reduce<T: Pod>(self, value: T, combine: impl Fn(T, T) -> T) -> T {
        self.read(self.scan(value, combine), highest(self.mask()))
    }

    /// The sum of their values. Integers wrap.
    #[inline(always)]
    pub fn sum<T: Number>(self, value: T) -> T {
        self.reduce(value, T::plus)
    }

    /// As [`reduce`](Self::reduce), over this lane and those below it.
    #[inline(always)]
    pub fn scan<T: Pod>(self, value: T, combine: impl Fn(T, T) -> T) -> T {
        if self.has_no_gaps() {
            self.scan_by_shifts(value, combine)
        } else {
            self.scan_by_links(value, combine)
        }
    }

    /// As [`reduce`](Self::reduce), over those below this lane; `None` in the lowest.
    #[inline(always)]
    pub fn exclusive_scan<T: Pod>(self, value: T, combine: impl Fn(T, T) -> T) -> Option<T> {
        self.previous(self.scan(value, combine))
    }

    /// Splits them by `key`, and has one part after another run `work`, with the part and its key.
    #[inline(always)]
    pub fn for_each_key(self, key: u64, mut work: impl FnMut(Self, u64)) {
        // All stay in the loop to its end: as its exit, `work` would be run by all parts together.
        let mut waiting = self.mask();
        while waiting != 0 {
            let turn = self.read(key, waiting.trailing_zeros());
            let (part, others) = self.group.split(key == turn);
            if let Some(part) = part {
                work(Self::new(part), turn);
            }
            // The lowest goes in any case, so that a member which never came cannot keep this going.
            waiting &= others & waiting.wrapping_sub(1);
        }
    }

    /// The `value` of the next of them below this lane.
    #[inline(always)]
    pub(crate) fn previous<T: Pod>(self, value: T) -> Option<T> {
        let below = self.below();
        let theirs = self.fetch(value, below.unwrap_or(super::lane()));
        below.map(|_| theirs)
    }

    #[inline(always)]
    fn below(self) -> Option<u32> {
        let lower = self.mask() & !(u64::MAX << super::lane());
        (lower != 0).then(|| highest(lower))
    }

    /// Whether they are the wave's first lanes, as in any whole or partial wave. No other group that
    /// runs beside such a one is, so it can use what needs one choice for the whole wave.
    #[inline(always)]
    fn has_no_gaps(self) -> bool {
        self.mask() & self.mask().wrapping_add(1) == 0
    }

    /// The `value` of `lane`, which is one of them.
    #[inline(always)]
    fn fetch<T: Pod>(self, value: T, lane: u32) -> T {
        words::map(value, |_, word| arch::shuffle(self.mask(), word, lane))
    }

    /// The same, where they all name one lane.
    #[inline(always)]
    fn read<T: Pod>(self, value: T, lane: u32) -> T {
        if self.has_no_gaps() {
            words::map(value, |_, word| self.group.read_u32(word, lane))
        } else {
            self.fetch(value, lane)
        }
    }

    /// Each step doubles the run of lanes that a value covers.
    #[inline(always)]
    fn scan_by_shifts<T: Pod>(self, mut value: T, combine: impl Fn(T, T) -> T) -> T {
        macro_rules! steps {
            ($($step:literal)*) => {$(
                if 1 << $step < super::size() {
                    let lower = words::map(value, |_, word| arch::scan_source::<$step>(self.mask(), word));
                    if arch::has_scan_source($step) {
                        value = combine(lower, value);
                    }
                }
            )*};
        }
        steps!(0 1 2 3 4 5);
        value
    }

    /// Each lane links to the one before the run that its value covers, and follows that one's link.
    #[inline(always)]
    fn scan_by_links<T: Pod>(self, mut value: T, combine: impl Fn(T, T) -> T) -> T {
        const NONE: u32 = u32::MAX;
        let mut link = self.below().unwrap_or(NONE);
        let mut covered = 1;
        while covered < self.count() {
            let from = if link == NONE { super::lane() } else { link };
            let (lower, further) = (self.fetch(value, from), self.fetch(link, from));
            if link != NONE {
                (value, link) = (combine(lower, value), further);
            }
            covered *= 2;
        }
        value
    }
}

/// The highest lane of a mask that has one.
#[inline(always)]
fn highest(mask: u64) -> u32 {
    match super::size() {
        32 => (mask as u32 | 1).ilog2(),
        _ => (mask | 1).ilog2(),
    }
}
