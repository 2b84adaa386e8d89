//! Reading a call's results out of its port.

use aqlrt_abi::wire::{CallOp, PORT_WORDS};
use bytemuck::Pod;

use super::port::HeldPort;
use super::{WORD, copy, share_out};

/// A call whose results are being read.
#[must_use = "the port stays locked until the results are closed"]
pub struct Results {
    port: HeldPort,
    /// The place in the stream of the port's first word.
    window: usize,
    /// The words of the port that have been read.
    taken: usize,
    /// This lane's word of the first row, if it came with the reply.
    first: Option<u64>,
}

impl Results {
    #[inline(always)]
    pub(super) fn new(port: HeldPort, first: Option<u64>) -> Self {
        Self {
            port,
            window: 0,
            taken: 0,
            first,
        }
    }

    /// Reads each lane's slice back.
    #[inline(always)]
    pub fn take_slice<T: Pod>(&mut self, slice: &mut [T]) {
        self.take_output(bytemuck::must_cast_slice_mut(slice));
    }

    /// Ends the call.
    #[inline(always)]
    pub fn close(self) {
        self.port.unlock();
    }

    #[inline(always)]
    pub(super) fn take_row(&mut self) -> u64 {
        let lanes = self.port.lanes;
        self.fetch(lanes.count() as usize);
        let word = (self.first.take()).unwrap_or_else(|| self.read(lanes.rank() as usize));
        self.taken += lanes.count() as usize;
        word
    }

    /// Reads what the handler wrote for each lane into `room`. Returns how many bytes that is, and
    /// how many there were in all.
    #[inline(always)]
    pub(super) fn take_output(&mut self, room: &mut [u8]) -> (usize, usize) {
        let (full, len) = (self.take_row() as usize, self.take_row() as usize);
        let (words, kept) = (len.div_ceil(WORD), len.min(room.len()));
        let room = room.get_mut(..kept).unwrap_or_default();
        let (start, total) = share_out(self.port.lanes, words);
        let mut done = 0;
        while done < total {
            self.fetch(1);
            let end = total.min(done + (PORT_WORDS - self.taken));
            let (first, whole_end) = (start.max(done), end.min(start + kept / WORD));
            let from = self.port.words().wrapping_add(self.taken + first - done);
            let to = room.as_mut_ptr().wrapping_add((first - start) * WORD);
            let whole = whole_end.saturating_sub(first);
            // SAFETY: those words are within both the port and the room, and all lanes are here.
            let helped = unsafe { copy::together(self.port.lanes, from.cast(), to, whole) };
            for at in if helped { whole_end } else { first }..end.min(start + words) {
                set_word(room, at - start, self.read(at - done));
            }
            self.taken += end - done;
            done = end;
        }
        (kept, full)
    }

    /// Sees that the next `words` of the stream are in the port.
    #[inline(always)]
    fn fetch(&mut self, words: usize) {
        if self.taken + words > PORT_WORDS {
            self.window += core::mem::take(&mut self.taken);
            self.port.exchange(CallOp::Results, self.window);
        }
    }

    #[inline(always)]
    fn read(&self, ahead: usize) -> u64 {
        // SAFETY: `fetch` came first, so the word lies in the port, which the reply handed back.
        unsafe { self.port.words().add(self.taken + ahead).read() }
    }
}

/// Writes the `index`th 8 bytes of `bytes`, or as many of them as there are.
#[inline(always)]
fn set_word(bytes: &mut [u8], index: usize, mut word: u64) {
    let rest = bytes.get_mut(index * WORD..).unwrap_or_default();
    if let Some(whole) = rest.first_chunk_mut() {
        *whole = word.to_le_bytes();
        return;
    }
    for byte in rest {
        (*byte, word) = (word as u8, word >> 8);
    }
}
