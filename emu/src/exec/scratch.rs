//! The private memory of 32 lanes.

use std::array;

use super::Trip;
use super::transfer::{Kind, LOAD, STORE, Transfer};
use crate::Cause;
use crate::limits::POISON_WORD;
use crate::memory::{Cells, Lanes};
use crate::wave::{Bank, ROW_LANES, Row};

/// How many rows an unused wave may keep.
const SPARE_ROWS: usize = 256;

/// Row n holds word n of every lane, as on the hardware, so that a spill copies one row. Rows are
/// made as the stack reaches them: a generous limit costs nothing.
#[derive(Clone, Default)]
pub(crate) struct Scratch {
    rows: Vec<Row>,
    /// Bytes for each lane.
    size: u32,
}

impl Scratch {
    /// Gives each lane `size` bytes of poison.
    pub(crate) fn reset(&mut self, size: u32) {
        self.size = size;
        self.rows.clear();
    }

    /// Gives back the memory of a deep stack.
    pub(crate) fn trim(&mut self) {
        self.rows.clear();
        self.rows.shrink_to(SPARE_ROWS);
    }

    /// All that has been touched.
    pub(crate) fn rows(&self) -> &[Row] {
        &self.rows
    }

    #[inline(always)]
    pub(super) fn serve(
        &mut self,
        transfer: &Transfer,
        bank: &mut Bank,
        given: &Row,
        lanes: Lanes,
    ) -> Result<(), Box<Trip>> {
        // Idle lanes follow the first active one, so that no test needs a mask.
        let first = given.0[lanes.lowest()];
        let mut offsets = Row([first; ROW_LANES]);
        lanes.merge(&mut offsets, given);
        let highest = offsets.0.iter().fold(0, |highest, &it| highest.max(it));
        let end = u64::from(highest) + u64::from(transfer.bytes);
        let is_wide_atomic = matches!(transfer.kind, Kind::Atomic(_)) && transfer.bytes == 8;
        if end > self.size.into() || is_wide_atomic {
            return Err(self.refuse(transfer, &offsets, lanes));
        }
        let needed = end.div_ceil(4) as usize;
        if self.rows.len() < needed {
            self.rows.resize(needed, Row([POISON_WORD; ROW_LANES]));
        }
        let spread = offsets
            .0
            .iter()
            .fold(first % 4, |bits, &it| bits | it ^ first);
        let is_in_rows = spread == 0 && transfer.bytes >= 4;
        let rows = self.rows[first as usize / 4..needed].iter_mut();
        match transfer.kind {
            LOAD if is_in_rows => {
                for (row, register) in rows.zip(&mut bank[transfer.dest.into()..]) {
                    lanes.merge(register, row);
                }
            }
            STORE if is_in_rows => {
                for (row, register) in rows.zip(&bank[transfer.data.into()..]) {
                    lanes.merge(row, register);
                }
            }
            _ => {
                let mut cells = Stacks {
                    rows: &mut self.rows,
                    offsets: &offsets,
                };
                transfer.apply(bank, &mut cells, lanes);
            }
        }
        Ok(())
    }

    #[cold]
    fn refuse(&self, transfer: &Transfer, offsets: &Row, lanes: Lanes) -> Box<Trip> {
        let size = self.size;
        for lane in lanes {
            let access = transfer.access(offsets.0[lane].into());
            if access.address + u64::from(access.bytes) > size.into() {
                return Trip::in_lane(lane, Cause::ScratchOutOfBounds { access, size });
            }
        }
        let lane = lanes.lowest();
        Trip::in_lane(
            lane,
            Cause::ScratchAtomic(transfer.access(offsets.0[lane].into())),
        )
    }
}

/// One place in each lane's stack.
struct Stacks<'a> {
    rows: &'a mut [Row],
    offsets: &'a Row,
}

impl Stacks<'_> {
    /// The bytes of `lane` from `skip` past its offset to the end of that word.
    #[inline(always)]
    fn rest_of_word(&mut self, lane: usize, skip: usize) -> &mut [u8] {
        let at = self.offsets.0[lane] as usize + skip;
        &mut bytemuck::bytes_of_mut(&mut self.rows[at / 4].0[lane])[at % 4..]
    }

    /// Whether an access of `bytes` can go in pieces of `bytes.min(4)`.
    #[inline(always)]
    fn is_aligned(&self, lane: usize, bytes: usize) -> bool {
        (self.offsets.0[lane] as usize).is_multiple_of(bytes.min(4))
    }
}

impl Cells for Stacks<'_> {
    #[inline(always)]
    fn read<const N: usize>(&mut self, lane: usize) -> [u8; N] {
        if !self.is_aligned(lane, N) {
            return array::from_fn(|byte| self.rest_of_word(lane, byte)[0]);
        }
        let mut bytes = [0; N];
        for (word, chunk) in bytes.chunks_mut(4).enumerate() {
            chunk.copy_from_slice(&self.rest_of_word(lane, 4 * word)[..N.min(4)]);
        }
        bytes
    }

    #[inline(always)]
    fn write<const N: usize>(&mut self, lane: usize, bytes: [u8; N]) {
        if !self.is_aligned(lane, N) {
            return (0..N).for_each(|byte| self.rest_of_word(lane, byte)[0] = bytes[byte]);
        }
        for (word, chunk) in bytes.chunks(4).enumerate() {
            self.rest_of_word(lane, 4 * word)[..N.min(4)].copy_from_slice(chunk);
        }
    }

    fn update(&mut self, lane: usize, change: impl Fn(u64) -> u64) -> u64 {
        let old = u32::from_le_bytes(self.read(lane)).into();
        self.write(lane, (change(old) as u32).to_le_bytes());
        old
    }
}
