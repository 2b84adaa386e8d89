//! Typed host calls, as `#[host_fn]` and the print macros make them. `aqlrt_abi::wire` describes
//! the streams.
//!
//! From [`Call::open`] to [`Results::close`] all calling lanes make the same calls in the same
//! order, and run none of the user's code: a lane that panicked there would keep the port.

mod answer;
mod copy;
mod lent;
mod out;
mod pending;
mod port;
mod results;
mod ring;
mod run;

use aqlrt_abi::Address;
use aqlrt_abi::wire::{BULK_WORDS, CallOp, MarkerId, PORT_WORDS};
use bytemuck::{CheckedBitPattern, NoUninit};

use crate::arch::{self, Lanes};
pub use answer::Answer;
pub use lent::Lent;
pub use out::Out;
pub use pending::Pending;
use port::HeldPort;
pub use results::Results;
pub use run::Run;

const WORD: usize = size_of::<u64>();

/// Names what is called.
#[derive(Clone, Copy)]
pub struct Marker {
    /// How the host knows it.
    pub id: MarkerId,
    /// Where its text lies in the code object.
    pub address: Address,
}

/// The [`Marker`] with this text, a constant `&[u8]`.
#[doc(hidden)]
#[macro_export]
macro_rules! marker {
    ($text:expr) => {{
        const TEXT: &[u8] = $text;
        static BYTES: [u8; $crate::__private::marker_len(TEXT)] =
            $crate::__private::marker_bytes(TEXT);
        $crate::__private::Marker {
            id: const { $crate::__private::MarkerId::of(TEXT) },
            address: $crate::raw::Address(BYTES.as_ptr() as u64),
        }
    }};
}

/// A call whose arguments are being written.
#[must_use = "the port stays locked until the results are closed"]
pub struct Call {
    port: HeldPort,
    /// The words in the port.
    filled: usize,
    /// This lane's word, if the port starts with a row.
    first: Option<u64>,
}

impl Call {
    /// Whether a host serves this module's calls: not so under a foreign loader.
    #[inline(always)]
    pub fn is_served() -> bool {
        port::is_served()
    }

    /// Starts a call from the active lanes. It traps if no host serves it.
    ///
    /// # Safety
    /// The lanes keep the module's rule until the call is closed.
    #[inline(always)]
    pub unsafe fn open(marker: Marker) -> Self {
        if !Self::is_served() {
            arch::trap();
        }
        // SAFETY: just checked.
        let port = unsafe { HeldPort::lock(marker) };
        Self {
            port,
            filled: 0,
            first: None,
        }
    }

    /// Writes each lane's `value`.
    #[inline(always)]
    pub fn put_value<T: NoUninit + CheckedBitPattern>(&mut self, value: &T) {
        let bytes = bytemuck::bytes_of(value);
        for index in 0..size_of::<T>().div_ceil(WORD) {
            self.put_row(word_of(bytes, index));
        }
    }

    /// Writes each lane's `slice`.
    #[inline(always)]
    pub fn put_slice<T: NoUninit + CheckedBitPattern>(&mut self, slice: &[T]) {
        const { assert!(size_of::<T>() != 0, "a slice's elements cannot be empty") };
        let bytes: &[u8] = bytemuck::must_cast_slice(slice);
        let lanes = self.port.lanes;
        self.put_run::<true>(
            bytes.len(),
            #[inline(always)]
            // SAFETY: `put_run` has all the lanes make each call.
            |run| unsafe { run.push_together(lanes, bytes) },
        );
    }

    /// Writes a run of `len` bytes for each lane. `write` pushes all of its lane's, and is called
    /// again for each exchange's worth of the wave's. `BULK` spends registers to speed a long run.
    #[inline(always)]
    pub(crate) fn put_run<const BULK: bool>(&mut self, len: usize, write: impl Fn(&mut Run)) {
        self.put_row(len as u64);
        let (start, total) = share_out(self.port.lanes, len.div_ceil(WORD));
        let mut sent = 0;
        while sent < total {
            let is_long = BULK && total - sent >= BULK_WORDS;
            let bulk = if is_long { self.port.try_bulk() } else { None };
            let (to, room) = match bulk {
                Some(buffer) => (buffer, BULK_WORDS),
                None => (
                    self.port.words().wrapping_add(self.filled),
                    PORT_WORDS - self.filled,
                ),
            };
            let end = total.min(sent + room);
            // SAFETY: there is room for the window, and the lanes' runs do not overlap.
            write(&mut unsafe { Run::new(to, sent..end, start) });
            if bulk.is_none() {
                self.filled += end - sent;
            }
            if bulk.is_some() || end < total {
                self.flush(bulk.map_or(CallOp::Part, |_| CallOp::Bulk));
            }
            sent = end;
        }
    }

    /// Has the host run the function, whose result is an `A`.
    #[inline(always)]
    pub fn send<A: Answer>(self) -> Results {
        self.finish::<A>(CallOp::Call)
    }

    /// Has the host run the function in its own time.
    #[inline(always)]
    pub fn post(self) {
        self.finish::<()>(CallOp::Post).close();
    }

    #[inline(always)]
    fn finish<A: Answer>(self, op: CallOp) -> Results {
        let wrote = self.first.filter(|_| A::HAS_ROWS);
        let first = self.port.exchange_watching(op, self.filled, wrote);
        Results::new(self.port, first)
    }

    /// Asks the runtime itself about one number for each lane.
    #[inline(always)]
    fn about<A: Answer>(op: CallOp, id: MarkerId, number: u64) -> Results {
        let address = Address::NULL;
        // SAFETY: its callers only read the results and close them, all lanes alike.
        let mut call = unsafe { Self::open(Marker { id, address }) };
        call.put_row(number);
        call.finish::<A>(op)
    }

    #[inline(always)]
    fn put_row(&mut self, word: u64) {
        let lanes = self.port.lanes;
        self.make_room(lanes.count() as usize);
        self.write(lanes.rank() as usize, word);
        if self.filled == 0 {
            self.first = Some(word);
        }
        self.filled += lanes.count() as usize;
    }

    #[inline(always)]
    fn make_room(&mut self, words: usize) {
        if self.filled + words > PORT_WORDS {
            self.flush(CallOp::Part);
        }
    }

    #[inline(always)]
    fn flush(&mut self, op: CallOp) {
        self.port.exchange(op, self.filled);
        (self.filled, self.first) = (0, None);
    }

    #[inline(always)]
    fn write(&self, ahead: usize, word: u64) {
        // SAFETY: `make_room` came first, and each lane writes its own words.
        unsafe { self.port.words().add(self.filled + ahead).write(word) };
    }
}

/// The `index`th 8 bytes of `bytes`, padded with zeros.
#[inline(always)]
fn word_of(bytes: &[u8], index: usize) -> u64 {
    let rest = bytes.get(index * WORD..).unwrap_or_default();
    match rest.first_chunk() {
        Some(whole) => u64::from_le_bytes(*whole),
        None => rest
            .iter()
            .rfold(0, |word, byte| word << 8 | u64::from(*byte)),
    }
}

/// The sum of `words` over the lanes below this one, and over all of them.
#[inline(always)]
fn share_out(lanes: Lanes, words: usize) -> (usize, usize) {
    let (mut below, mut total) = (0, 0);
    let mut left = lanes.mask();
    while left != 0 {
        let lane = left.trailing_zeros();
        if lane == arch::lane_id() {
            below = total;
        }
        total += lanes.read_u64(words as u64, lane) as usize;
        left &= left - 1;
    }
    (below, total)
}
