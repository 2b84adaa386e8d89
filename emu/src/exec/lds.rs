//! A workgroup's local data share.

use super::Trip;
use super::atomic::Atomic;
use super::transfer::{Kind, Transfer};
use crate::check::{Races, Touch};
use crate::limits::POISON;
use crate::memory::{Lanes, Selection, Span};
use crate::wave::{Bank, ROW_LANES, Row};
use crate::{Access, Cause};

#[derive(Default)]
pub(crate) struct Lds {
    /// Wide enough to align any atomic.
    words: Vec<u64>,
    size: u32,
    /// Only while the costly checks are on.
    pub(crate) races: Option<Box<Races>>,
}

impl Lds {
    /// Makes it `size` bytes of poison.
    pub(crate) fn reset(&mut self, size: u32) {
        self.size = size;
        self.words.clear();
        (self.words).resize(size.div_ceil(8) as usize, u64::from_ne_bytes([POISON; 8]));
    }

    /// The same contents, unchecked.
    pub(crate) fn copy(&self) -> Self {
        Self {
            words: self.words.clone(),
            size: self.size,
            races: None,
        }
    }

    /// Runs a transfer for the bank at `index`. Returns whether the contents may have changed.
    #[inline]
    pub(super) fn serve(
        &mut self,
        transfer: &Transfer,
        index: usize,
        bank: &mut Bank,
        offsets: &Row,
        lanes: Lanes,
    ) -> Result<bool, Box<Trip>> {
        match self.races {
            None => self.move_data(transfer, bank, offsets, lanes),
            Some(_) => self.serve_checked(transfer, index, bank, offsets, lanes),
        }
    }

    #[cold]
    fn serve_checked(
        &mut self,
        transfer: &Transfer,
        index: usize,
        bank: &mut Bank,
        offsets: &Row,
        lanes: Lanes,
    ) -> Result<bool, Box<Trip>> {
        let access = |lane: usize| transfer.access(offsets.0[lane].into());
        let before = Vec::from_iter(lanes.map(|lane| self.peek(access(lane))));
        let changed = self.move_data(transfer, bank, offsets, lanes)?;
        let touches = Vec::from_iter(lanes.zip(before).map(|(lane, before)| Touch {
            lane,
            access: access(lane),
            changed: (self.peek(access(lane)).zip(before)).map_or(0, |(new, old)| new ^ old),
            is_swap: transfer.kind == Kind::Atomic(Atomic::CompareSwap),
        }));
        if let Some(races) = &mut self.races {
            (races.note(&touches, index, transfer.dest.into()))
                .map_err(|(lane, cause)| Trip::in_lane(lane, cause))?;
        }
        Ok(changed)
    }

    /// The bytes of an access, if it is in bounds.
    pub(crate) fn peek(&self, Access { address, bytes, .. }: Access) -> Option<u128> {
        let all: &[u8] = &bytemuck::cast_slice(&self.words)[..self.size as usize];
        let part = all.get(address as usize..)?.get(..bytes as usize)?;
        Some((part.iter()).rfold(0, |value, &byte| value << 8 | u128::from(byte)))
    }

    fn move_data(
        &mut self,
        transfer: &Transfer,
        bank: &mut Bank,
        offsets: &Row,
        lanes: Lanes,
    ) -> Result<bool, Box<Trip>> {
        let size = self.size;
        let bytes = &mut bytemuck::cast_slice_mut(&mut self.words)[..size as usize];
        if transfer.is_run(offsets, lanes) {
            let (start, length) = (
                offsets.0[0] as usize,
                ROW_LANES * usize::from(transfer.bytes),
            );
            if let Some(run) = bytes.get_mut(start..start + length) {
                return Ok(transfer.on_run(bank, Span::private(run)));
            }
        }
        let offsets = &std::array::from_fn(|lane| offsets.0[lane].into());
        transfer.check_alignment(offsets, lanes)?;
        let mut cells = Selection::within(bytes, offsets, lanes, transfer.bytes.into());
        if let Some(lane) = lanes.without(cells.lanes()).next() {
            let access = transfer.access(offsets[lane]);
            return Err(Trip::in_lane(lane, Cause::LdsOutOfBounds { access, size }));
        }
        Ok(transfer.apply(bank, &mut cells, lanes))
    }
}
