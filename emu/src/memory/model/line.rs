//! What the model knows of 64 bytes of memory. Lines go by host address, so that two mappings of the
//! same memory share them.

use std::ops::Range;

use super::flight::StoreId;
use super::{Author, Time};
use crate::memory::{Grain, Region, Span};
use crate::{Access, GpuId};

pub(super) const LINE_BYTES: usize = 64;
/// A line forgets the oldest of more writes than this.
const MAX_WRITES: usize = 16;

/// A bit for each byte of a line.
pub(super) type Mask = u64;
pub(super) type Bytes = [u8; LINE_BYTES];

/// A host address divided by [`LINE_BYTES`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct LineId(pub(super) usize);

/// The mask of some bytes, which must not be none.
pub(super) fn mask_of(bytes: Range<usize>) -> Mask {
    Mask::MAX >> (LINE_BYTES - bytes.len()) << bytes.start
}

/// The bytes of a mask that has no holes.
pub(super) fn range_of(mask: Mask) -> Range<usize> {
    mask.trailing_zeros() as usize..LINE_BYTES - mask.leading_zeros() as usize
}

pub(super) fn differences(left: &Bytes, right: &Bytes) -> Mask {
    if left == right {
        return 0;
    }
    (0..LINE_BYTES).fold(0, |mask, at| mask | Mask::from(left[at] != right[at]) << at)
}

pub(super) fn overlay(dest: &mut Bytes, source: &Bytes, mask: Mask) {
    for piece in aligned_pieces(mask) {
        dest[piece.clone()].copy_from_slice(&source[piece]);
    }
}

/// Covers a mask with aligned pieces of up to 8 bytes, so that no atomic is torn.
fn aligned_pieces(mut mask: Mask) -> impl Iterator<Item = Range<usize>> {
    std::iter::from_fn(move || {
        let start = (mask != 0).then(|| mask.trailing_zeros())?;
        let run = (mask >> start).trailing_ones();
        let width = 1 << (start | 8).trailing_zeros().min(run.ilog2());
        let piece = start as usize..start as usize + width;
        mask &= !mask_of(piece.clone());
        Some(piece)
    })
}

/// Where a mapping lies on the host.
#[derive(Clone, Copy)]
pub(super) struct Window {
    start: u64,
    host: *mut u8,
    bytes: usize,
    grain: Grain,
    pub(super) holds_doorbell: bool,
}

impl Window {
    pub(super) fn of(region: &Region) -> Self {
        Self {
            start: region.start,
            host: region.host.as_ptr(),
            bytes: region.bytes as usize,
            grain: region.attributes.grain,
            holds_doorbell: region.holds_doorbell,
        }
    }

    pub(super) fn host_range(self) -> Range<usize> {
        self.host.addr()..self.host.addr() + self.bytes
    }

    /// The lines that `access` touches within the mapping, and its bytes in each.
    #[inline]
    pub(super) fn pieces(self, access: Access) -> impl Iterator<Item = (Place, Mask)> {
        let mapped = self.host_range();
        let mut at = mapped.start + (access.address - self.start) as usize;
        let end = mapped.end.min(at + access.bytes as usize);
        std::iter::from_fn(move || {
            let line = (at < end).then_some(at - at % LINE_BYTES)?;
            let clip = |start: usize, end: usize| {
                mask_of(start.saturating_sub(line)..LINE_BYTES.min(end - line))
            };
            let place = Place {
                start: self.host.with_addr(line),
                mapped: clip(mapped.start, mapped.end),
                grain: self.grain,
            };
            let mask = clip(at, end);
            at = line + LINE_BYTES;
            Some((place, mask))
        })
    }
}

/// The part of a line that one mapping covers. The model keeps none past the mapping's end.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Place {
    start: *mut u8,
    mapped: Mask,
    pub(super) grain: Grain,
}

// SAFETY: whoever mapped the memory promised that any thread may use it until it is unmapped.
unsafe impl Send for Place {}

impl Place {
    pub(super) fn id(self) -> LineId {
        LineId(self.start.addr() / LINE_BYTES)
    }

    fn span(&self, bytes: Range<usize>) -> Span<'_> {
        assert!(mask_of(bytes.clone()) & !self.mapped == 0);
        let start = self.start.wrapping_add(bytes.start);
        // SAFETY: these bytes are mapped, and `Memory::forget` drops every place of a mapping before
        // it goes. Others may be writing them whatever their grain, so they are reached by atomics.
        unsafe { Span::new(start, bytes.len(), Grain::Fine) }
    }

    fn read(self, into: &mut Bytes) {
        if self.mapped == Mask::MAX {
            return self.span(0..LINE_BYTES).read(into, 8);
        }
        for piece in aligned_pieces(self.mapped) {
            self.span(piece.clone()).read(&mut into[piece], 8);
        }
    }

    fn write(self, from: &Bytes, mask: Mask) {
        for piece in aligned_pieces(mask) {
            self.span(piece.clone()).write(&from[piece], 8);
        }
    }
}

/// The last change of some bytes.
#[derive(Clone, Copy)]
pub(super) struct Write {
    pub(super) mask: Mask,
    /// `None` for the host or a packet processor, whose writes are only noticed afterwards.
    pub(super) author: Option<Author>,
    /// When it landed; without an author, a time that was no later.
    pub(super) landed: Time,
    /// When it reached memory, likewise. `None` while it is dirty.
    pub(super) released: Option<Time>,
}

pub(super) struct Line {
    pub(super) place: Place,
    /// What memory held at the time `seen`, under what has landed since.
    pub(super) bytes: Bytes,
    seen: Time,
    /// The GPU whose L2 holds bytes that memory lacks.
    pub(super) dirty: Option<(GpuId, Mask)>,
    /// When each GPU that has read it last brought it into its L2.
    fills: Vec<(GpuId, Time)>,
    /// Disjoint, and oldest first.
    pub(super) writes: Vec<Write>,
    /// Oldest first.
    pub(super) in_flight: Vec<StoreId>,
}

impl Line {
    pub(super) fn new(place: Place, now: Time) -> Self {
        let mut bytes = [0; LINE_BYTES];
        place.read(&mut bytes);
        Self {
            place,
            bytes,
            seen: now,
            dirty: None,
            fills: Vec::new(),
            writes: Vec::new(),
            in_flight: Vec::new(),
        }
    }

    /// Looks at memory again. What differs, someone else has written since the last look.
    pub(super) fn refresh(&mut self, now: Time) {
        let mut fresh = self.bytes;
        self.place.read(&mut fresh);
        let mask = differences(&fresh, &self.bytes) & !self.dirty.map_or(0, |(_, mask)| mask);
        if mask != 0 {
            overlay(&mut self.bytes, &fresh, mask);
            self.note(Write {
                mask,
                author: None,
                landed: self.seen,
                released: Some(self.seen),
            });
        }
        self.seen = now;
    }

    /// `gpu` reads it, through an L2 that was last emptied at the time `acquired`.
    pub(super) fn fill(&mut self, gpu: GpuId, acquired: Time, now: Time) {
        if self.filled(gpu).is_none_or(|time| time < acquired) {
            self.fills.retain(|&(other, _)| other != gpu);
            self.fills.push((gpu, now));
        }
    }

    pub(super) fn filled(&self, gpu: GpuId) -> Option<Time> {
        let (_, time) = self.fills.iter().find(|&&(other, _)| other == gpu)?;
        Some(*time)
    }

    fn note(&mut self, write: Write) {
        self.writes.retain_mut(|old| {
            old.mask &= !write.mask;
            old.mask != 0
        });
        if self.writes.len() == MAX_WRITES {
            self.writes.remove(0);
        }
        if write.mask != 0 {
            self.writes.push(write);
        }
    }

    /// Lands a store. Bytes that it leaves as they were cannot be stale for it.
    pub(super) fn store(&mut self, bytes: &Bytes, mask: Mask, author: Author, now: Time) {
        let changed = differences(bytes, &self.bytes) & mask;
        overlay(&mut self.bytes, bytes, mask);
        if self.place.grain == Grain::Fine {
            self.place.write(bytes, mask);
        }
        self.record(mask, changed, author, now);
    }

    /// Lands an atomic, and returns what the bytes held.
    pub(super) fn update(
        &mut self,
        mask: Mask,
        change: impl Fn(u64) -> u64,
        author: Author,
        now: Time,
    ) -> u64 {
        let cell = range_of(mask);
        let old = match self.place.grain {
            Grain::Fine => (self.place.span(cell.clone()).update(&change))
                .expect("an atomic's alignment is checked first"),
            Grain::Coarse => self.word(mask),
        };
        let new = change(old);
        if new != old {
            // An atomic on 8 or 16 bits swaps a whole word, whose other bytes may be another's.
            let (bytes, before) = (cell.len(), self.bytes);
            self.bytes[cell].copy_from_slice(&new.to_le_bytes()[..bytes]);
            self.record(mask, differences(&before, &self.bytes), author, now);
        }
        old
    }

    /// The value of up to 8 bytes.
    pub(super) fn word(&self, mask: Mask) -> u64 {
        let (cell, mut word) = (range_of(mask), [0; 8]);
        word[..cell.len()].copy_from_slice(&self.bytes[cell]);
        u64::from_le_bytes(word)
    }

    fn record(&mut self, stored: Mask, changed: Mask, author: Author, now: Time) {
        let is_coarse = self.place.grain == Grain::Coarse;
        if is_coarse {
            let earlier = self.dirty.map_or(0, |(_, mask)| mask);
            self.dirty = Some((author.gpu, earlier | stored));
        }
        self.note(Write {
            mask: changed,
            author: Some(author),
            landed: now,
            released: (!is_coarse).then_some(now),
        });
    }

    pub(super) fn write_back(&mut self, now: Time) {
        if let Some((_, mask)) = self.dirty.take() {
            self.place.write(&self.bytes, mask);
            for write in &mut self.writes {
                write.released.get_or_insert(now);
            }
        }
    }
}
