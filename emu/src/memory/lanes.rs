//! Accesses by many lanes at once.

use std::marker::PhantomData;

use super::{Grain, Span};
use crate::wave::{ROW_LANES, Row};

/// An address for each lane of a row.
pub(crate) type Addresses = [u64; ROW_LANES];

/// Some lanes of a row. Iterating gives their numbers, lowest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Lanes(pub(crate) u32);

impl Lanes {
    pub(crate) const NONE: Self = Self(0);
    pub(crate) const ALL: Self = Self(u32::MAX);

    /// The first lane; 0 if there is none.
    #[inline(always)]
    pub(crate) fn lowest(self) -> usize {
        self.0.trailing_zeros() as usize % ROW_LANES
    }

    #[inline(always)]
    pub(crate) fn without(self, others: Self) -> Self {
        Self(self.0 & !others.0)
    }

    /// Those that pass `test`, which is put to every lane so that it vectorises.
    #[inline(always)]
    pub(crate) fn such_that(self, mut test: impl FnMut(usize) -> bool) -> Self {
        let mut passed = 0;
        for lane in 0..ROW_LANES {
            passed |= u32::from(test(lane)) << lane;
        }
        Self(self.0 & passed)
    }

    /// Copies these lanes.
    #[inline(always)]
    pub(crate) fn merge(self, dest: &mut Row, source: &Row) {
        for lane in 0..ROW_LANES {
            let taken = if self.0 & 1 << lane != 0 { u32::MAX } else { 0 };
            dest.0[lane] = dest.0[lane] & !taken | source.0[lane] & taken;
        }
    }
}

impl Iterator for Lanes {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        let lane = (self.0 != 0).then(|| self.lowest())?;
        self.0 &= self.0 - 1;
        Some(lane)
    }
}

/// A place in some memory for each of some lanes, all equally wide and known to exist.
pub(crate) trait Cells {
    fn read<const N: usize>(&mut self, lane: usize) -> [u8; N];

    fn write<const N: usize>(&mut self, lane: usize, bytes: [u8; N]);

    /// Changes an aligned cell of 4 or 8 bytes, and returns what it held.
    fn update(&mut self, lane: usize, change: impl Fn(u64) -> u64 + Send + 'static) -> u64;
}

/// The lanes whose accesses lie within one range of memory.
pub(crate) struct Selection<'a> {
    /// What address 0 would be on the host.
    origin: *mut u8,
    grain: Grain,
    addresses: &'a Addresses,
    lanes: Lanes,
    bytes: usize,
    mapped: PhantomData<&'a mut [u8]>,
}

impl<'a> Selection<'a> {
    /// Those of `lanes` whose `bytes` lie in `range`, which has the address `start`.
    #[inline(always)]
    pub(super) fn new(
        range: Span<'a>,
        start: u64,
        addresses: &'a Addresses,
        lanes: Lanes,
        bytes: usize,
    ) -> Self {
        let places = (range.bytes + 1).saturating_sub(bytes) as u64;
        let fits = |lane: usize| addresses[lane].wrapping_sub(start) < places;
        Self {
            origin: range.start.wrapping_sub(start as usize),
            grain: range.grain,
            addresses,
            lanes: lanes.such_that(fits),
            bytes,
            mapped: PhantomData,
        }
    }

    /// The same for memory that no other agent sees, addressed from 0.
    #[inline(always)]
    pub(crate) fn within(
        memory: &'a mut [u8],
        offsets: &'a Addresses,
        lanes: Lanes,
        bytes: usize,
    ) -> Self {
        Self::new(Span::private(memory), 0, offsets, lanes, bytes)
    }

    #[inline(always)]
    pub(crate) fn lanes(&self) -> Lanes {
        self.lanes
    }

    #[inline(always)]
    fn span(&self, lane: usize, bytes: usize) -> Span<'a> {
        assert!(self.lanes.0 >> lane & 1 != 0 && bytes == self.bytes);
        let start = self.origin.wrapping_add(self.addresses[lane] as usize);
        // SAFETY: `new` kept only the lanes whose bytes lie inside its range.
        unsafe { Span::new(start, bytes, self.grain) }
    }
}

impl Cells for Selection<'_> {
    #[inline(always)]
    fn read<const N: usize>(&mut self, lane: usize) -> [u8; N] {
        let mut bytes = [0; N];
        self.span(lane, N).read(&mut bytes, 8);
        bytes
    }

    #[inline(always)]
    fn write<const N: usize>(&mut self, lane: usize, bytes: [u8; N]) {
        self.span(lane, N).write(&bytes, 8);
    }

    fn update(&mut self, lane: usize, change: impl Fn(u64) -> u64) -> u64 {
        let old = self.span(lane, self.bytes).update(change);
        old.expect("an atomic's alignment is checked first")
    }
}
