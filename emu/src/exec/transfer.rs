//! What loads, stores and atomics do with registers, however they find their addresses.

use super::Trip;
use super::atomic::{Atomic, FLOAT_ADD, FLOAT_MAX, FLOAT_MIN, FLOAT_SWAP};
use crate::memory::{Addresses, Bus, Cells, Hint, Lanes, Manner, Span};
use crate::wave::{Bank, ROW_LANES, Row, Wave};
use crate::{Access, Cause, Operation};

/// Which bits of a register a value of one or two bytes takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Part {
    Whole,
    Low,
    High,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Load(Part),
    LoadSigned(Part),
    Store(Part),
    Atomic(Atomic),
}

pub(super) const LOAD: Kind = Kind::Load(Part::Whole);
pub(super) const STORE: Kind = Kind::Store(Part::Whole);

/// An operation bound to its registers. They may run past v255: see [`vgprs`](Self::vgprs).
#[derive(Clone, Copy)]
pub(super) struct Transfer {
    pub(super) kind: Kind,
    /// For each lane.
    pub(super) bytes: u8,
    pub(super) data: u16,
    /// An atomic's second operand.
    pub(super) second: u16,
    pub(super) dest: u16,
    /// GLC: an atomic writes the old value to `dest`, and a load reads past the caches.
    pub(super) returns: bool,
}

/// An operation that the FLAT and MUBUF formats share: its names, as flat, scratch, global and
/// buffer instruction, its kind and its width.
pub(super) fn operation(opcode: u32) -> Option<([&'static str; 4], Kind, u8)> {
    use self::Atomic::*;
    use Kind::{Atomic, Load, LoadSigned, Store};
    use Part::{High, Low, Whole};
    macro_rules! table {
        ($($opcode:literal $name:literal $kind:expr, $bytes:literal;)*) => {
            match opcode {
                $($opcode => Some(([
                    concat!("flat_", $name),
                    concat!("scratch_", $name),
                    concat!("global_", $name),
                    concat!("buffer_", $name),
                ], $kind, $bytes)),)*
                _ => None,
            }
        };
    }
    table! {
        16 "load_u8" LOAD, 1;
        17 "load_i8" LoadSigned(Whole), 1;
        18 "load_u16" LOAD, 2;
        19 "load_i16" LoadSigned(Whole), 2;
        20 "load_b32" LOAD, 4;
        21 "load_b64" LOAD, 8;
        22 "load_b96" LOAD, 12;
        23 "load_b128" LOAD, 16;
        24 "store_b8" STORE, 1;
        25 "store_b16" STORE, 2;
        26 "store_b32" STORE, 4;
        27 "store_b64" STORE, 8;
        28 "store_b96" STORE, 12;
        29 "store_b128" STORE, 16;
        30 "load_d16_u8" Load(Low), 1;
        31 "load_d16_i8" LoadSigned(Low), 1;
        32 "load_d16_b16" Load(Low), 2;
        33 "load_d16_hi_u8" Load(High), 1;
        34 "load_d16_hi_i8" LoadSigned(High), 1;
        35 "load_d16_hi_b16" Load(High), 2;
        36 "store_d16_hi_b8" Store(High), 1;
        37 "store_d16_hi_b16" Store(High), 2;
        51 "atomic_swap_b32" Atomic(Swap), 4;
        52 "atomic_cmpswap_b32" Atomic(CompareSwap), 4;
        53 "atomic_add_u32" Atomic(Add), 4;
        54 "atomic_sub_u32" Atomic(Sub), 4;
        55 "atomic_csub_u32" Atomic(SaturatingSub), 4;
        56 "atomic_min_i32" Atomic(MinSigned), 4;
        57 "atomic_min_u32" Atomic(MinUnsigned), 4;
        58 "atomic_max_i32" Atomic(MaxSigned), 4;
        59 "atomic_max_u32" Atomic(MaxUnsigned), 4;
        60 "atomic_and_b32" Atomic(And), 4;
        61 "atomic_or_b32" Atomic(Or), 4;
        62 "atomic_xor_b32" Atomic(Xor), 4;
        63 "atomic_inc_u32" Atomic(Increment), 4;
        64 "atomic_dec_u32" Atomic(Decrement), 4;
        65 "atomic_swap_b64" Atomic(Swap), 8;
        66 "atomic_cmpswap_b64" Atomic(CompareSwap), 8;
        67 "atomic_add_u64" Atomic(Add), 8;
        68 "atomic_sub_u64" Atomic(Sub), 8;
        69 "atomic_min_i64" Atomic(MinSigned), 8;
        70 "atomic_min_u64" Atomic(MinUnsigned), 8;
        71 "atomic_max_i64" Atomic(MaxSigned), 8;
        72 "atomic_max_u64" Atomic(MaxUnsigned), 8;
        73 "atomic_and_b64" Atomic(And), 8;
        74 "atomic_or_b64" Atomic(Or), 8;
        75 "atomic_xor_b64" Atomic(Xor), 8;
        76 "atomic_inc_u64" Atomic(Increment), 8;
        77 "atomic_dec_u64" Atomic(Decrement), 8;
        80 "atomic_cmpswap_f32" Atomic(FLOAT_SWAP), 4;
        81 "atomic_min_f32" Atomic(FLOAT_MIN), 4;
        82 "atomic_max_f32" Atomic(FLOAT_MAX), 4;
        86 "atomic_add_f32" Atomic(FLOAT_ADD), 4;
    }
}

impl Transfer {
    /// As FLAT and MUBUF lay operands out: the second follows the first.
    pub(super) fn new(kind: Kind, bytes: u8, data: u32, dest: u32, returns: bool) -> Self {
        Self {
            kind,
            bytes,
            data: data as u16,
            second: data as u16 + u16::from(bytes / 4),
            dest: dest as u16,
            returns,
        }
    }

    /// Registers in each operand.
    pub(super) fn words(&self) -> u16 {
        self.bytes.div_ceil(4).into()
    }

    /// How many vector registers a wave needs to run it.
    pub(super) fn vgprs(&self) -> u32 {
        let highest = match self.kind {
            Kind::Load(_) | Kind::LoadSigned(_) => self.dest,
            Kind::Store(_) => self.data,
            Kind::Atomic(atomic) => (self.data)
                .max(self.second * u16::from(atomic.has_second_operand()))
                .max(self.dest * u16::from(self.returns)),
        };
        (highest + self.words()).into()
    }

    #[inline(always)]
    pub(super) fn access(&self, address: u64) -> Access {
        let operation = match self.kind {
            Kind::Load(_) | Kind::LoadSigned(_) => Operation::Load,
            Kind::Store(_) => Operation::Store,
            Kind::Atomic(_) => Operation::Atomic,
        };
        Access::new(operation, address, self.bytes.into())
    }

    /// Only atomics need to be aligned.
    #[inline(always)]
    pub(super) fn check_alignment(
        &self,
        at: &Addresses,
        mut lanes: Lanes,
    ) -> Result<(), Box<Trip>> {
        if let Kind::Atomic(_) = self.kind
            && let Some(lane) = lanes.find(|&lane| at[lane] & u64::from(self.bytes - 1) != 0)
        {
            return Err(Trip::in_lane(
                lane,
                Cause::Misaligned(self.access(at[lane])),
            ));
        }
        Ok(())
    }

    /// Runs on global memory for the first of `lanes`, and all that share its allocation. Returns
    /// those lanes.
    #[inline(always)]
    pub(super) fn on_allocation(
        &self,
        bank: &mut Bank,
        addresses: &Addresses,
        lanes: Lanes,
        bus: &mut Bus<'_>,
        hint: &Hint,
    ) -> Result<Lanes, Box<Trip>> {
        let first = lanes.lowest();
        let crosses_links = !matches!(self.kind, Kind::Atomic(it) if !it.crosses_links());
        let access = self.access(addresses[first]);
        let earlier_atomics = bus.traffic.counters.total.system_atomics;
        let mut cells = (bus.select(access, addresses, lanes, crosses_links, hint))
            .map_err(|cause| Trip::in_lane(first, cause))?;
        if self.kind == Kind::Atomic(Atomic::CompareSwap) {
            let total = &mut bus.traffic.counters.total;
            total.system_compare_swaps += total.system_atomics - earlier_atomics;
        }
        let served = cells.lanes();
        bus.traffic.trace.changed |= match bus.viewer {
            None => self.apply(bank, &mut cells, served),
            Some(_) => self.through_model(bank, addresses, served, bus, hint),
        };
        Ok(served)
    }

    /// Tells the memory model, if it is on, that the instruction starts.
    #[inline(always)]
    pub(super) fn issue(&self, wave: &Wave, bus: &mut Bus<'_>) {
        if let Some(viewer) = &mut bus.viewer {
            viewer.issue(wave.pc, self.manner() == Manner::Held);
        }
    }

    fn manner(&self) -> Manner {
        match (self.kind, self.returns) {
            (Kind::Store(_), _) | (Kind::Atomic(_), false) => Manner::Held,
            (Kind::Atomic(Atomic::CompareSwap), true) => Manner::CompareSwap,
            (_, true) => Manner::PastCaches,
            (_, false) => Manner::Vector,
        }
    }

    /// As [`apply`](Self::apply), for lanes that one allocation has admitted.
    #[cold]
    fn through_model(
        &self,
        bank: &mut Bank,
        addresses: &Addresses,
        lanes: Lanes,
        bus: &mut Bus<'_>,
        hint: &Hint,
    ) -> bool {
        let access = self.access(addresses[lanes.lowest()]);
        (bus.cached(access, addresses, self.manner(), hint)).is_some_and(|mut cells| {
            cells.load_into(self.dest.into());
            let changed = self.apply(bank, &mut cells, lanes);
            cells.finish();
            changed
        })
    }

    /// Whether all lanes load or store, and each one's `offsets` entry is one element past that of
    /// the lane before.
    #[inline(always)]
    pub(super) fn is_run(&self, offsets: &Row, lanes: Lanes) -> bool {
        lanes == Lanes::ALL && !matches!(self.kind, Kind::Atomic(_)) && ascends(offsets, self.bytes)
    }

    /// All that a [run](Self::is_run) from `address` touches.
    #[inline(always)]
    pub(super) fn run_access(&self, address: u64) -> Access {
        let mut access = self.access(address);
        access.bytes *= ROW_LANES as u32;
        access
    }

    /// Moves the data of a [run](Self::is_run) at once. Returns whether memory may have changed.
    #[inline(always)]
    pub(super) fn on_run(&self, bank: &mut Bank, span: Span<'_>) -> bool {
        let is_store = matches!(self.kind, Kind::Store(_));
        match self.bytes {
            4 if is_store => span.write(bytemuck::bytes_of(&bank[usize::from(self.data)].0), 4),
            4 => span.read(
                bytemuck::bytes_of_mut(&mut bank[usize::from(self.dest)].0),
                4,
            ),
            1 => self.stage::<1>(bank, span),
            2 => self.stage::<2>(bank, span),
            8 => self.stage::<8>(bank, span),
            12 => self.stage::<12>(bank, span),
            _ => self.stage::<16>(bank, span),
        }
        is_store
    }

    #[inline(never)]
    fn stage<const N: usize>(&self, bank: &mut Bank, span: Span<'_>) {
        let mut elements = [[0; N]; ROW_LANES];
        if let Kind::Store(part) = self.kind {
            self.store(part, bank, 0..ROW_LANES, |lane, bytes| {
                elements[lane] = bytes
            });
            span.write(elements.as_flattened(), N);
        } else {
            span.read(elements.as_flattened_mut(), N);
            self.load(bank, 0..ROW_LANES, |lane| elements[lane]);
        }
    }

    /// Moves the data of `lanes`, one by one. Returns whether memory may have changed.
    #[inline(never)]
    pub(super) fn apply(&self, bank: &mut Bank, cells: &mut impl Cells, lanes: Lanes) -> bool {
        if let Kind::Atomic(atomic) = self.kind {
            return self.update(atomic, bank, cells, lanes);
        }
        match self.bytes {
            1 => self.copy::<1>(bank, cells, lanes),
            2 => self.copy::<2>(bank, cells, lanes),
            4 => self.copy::<4>(bank, cells, lanes),
            8 => self.copy::<8>(bank, cells, lanes),
            12 => self.copy::<12>(bank, cells, lanes),
            _ => self.copy::<16>(bank, cells, lanes),
        }
        matches!(self.kind, Kind::Store(_))
    }

    #[inline(always)]
    fn copy<const N: usize>(&self, bank: &mut Bank, cells: &mut impl Cells, lanes: Lanes) {
        match self.kind {
            Kind::Store(part) => self.store::<N>(
                part,
                bank,
                lanes,
                #[inline(always)]
                |lane, it| cells.write(lane, it),
            ),
            _ => self.load::<N>(
                bank,
                lanes,
                #[inline(always)]
                |lane| cells.read(lane),
            ),
        }
    }

    #[inline(always)]
    fn store<const N: usize>(
        &self,
        part: Part,
        bank: &Bank,
        lanes: impl Iterator<Item = usize>,
        mut write: impl FnMut(usize, [u8; N]),
    ) {
        let rows = &bank[self.data.into()..][..N.div_ceil(4)];
        let shift = if N < 4 && part == Part::High { 16 } else { 0 };
        for lane in lanes {
            let mut bytes = [0; N];
            for (chunk, row) in bytes.chunks_mut(4).zip(rows) {
                chunk.copy_from_slice(&(row.0[lane] >> shift).to_le_bytes()[..N.min(4)]);
            }
            write(lane, bytes);
        }
    }

    #[inline(always)]
    fn load<const N: usize>(
        &self,
        bank: &mut Bank,
        lanes: impl Iterator<Item = usize>,
        mut read: impl FnMut(usize) -> [u8; N],
    ) {
        let rows = &mut bank[self.dest.into()..][..N.div_ceil(4)];
        for lane in lanes {
            for (chunk, row) in read(lane).chunks(4).zip(&mut *rows) {
                let mut word = [0; 4];
                word[..N.min(4)].copy_from_slice(chunk);
                row.0[lane] = self.widen::<N>(u32::from_le_bytes(word), row.0[lane]);
            }
        }
    }

    /// What a register that holds `old` gets from a load of `value`.
    #[inline(always)]
    fn widen<const N: usize>(&self, value: u32, old: u32) -> u32 {
        let (value, part) = match self.kind {
            Kind::Load(part) if N < 4 => (value, part),
            Kind::LoadSigned(part) if N < 4 => (super::signed(value, 8 * N as u32) as u32, part),
            _ => return value,
        };
        match part {
            Part::Whole => value,
            Part::Low => old & 0xffff_0000 | value & 0xffff,
            Part::High => old & 0xffff | value << 16,
        }
    }

    fn update(
        &self,
        atomic: Atomic,
        bank: &mut Bank,
        cells: &mut impl Cells,
        lanes: Lanes,
    ) -> bool {
        let (bytes, words) = (usize::from(self.bytes), usize::from(self.words()));
        let second = if atomic.has_second_operand() {
            self.second
        } else {
            self.data
        };
        let mut changed = false;
        for lane in lanes {
            let [data, second] = [self.data, second].map(|first| {
                let rows = bank[first.into()..][..words].iter();
                rows.rfold(0, |value, row| value << 32 | u64::from(row.0[lane]))
            });
            let change = move |old| atomic.apply(bytes, old, data, second);
            let old = cells.update(lane, change);
            changed |= change(old) != old;
            if self.returns {
                let rows = &mut bank[self.dest.into()..][..words];
                for (row, word) in rows.iter_mut().zip([old as u32, (old >> 32) as u32]) {
                    row.0[lane] = word;
                }
            }
        }
        changed
    }
}

/// Row n holds n times each lane's number, up to the widest access.
pub(super) static MULTIPLES: [Row; 17] = {
    let mut rows = [Row([0; ROW_LANES]); 17];
    let mut at = 0;
    while at < rows.len() * ROW_LANES {
        rows[at / ROW_LANES].0[at % ROW_LANES] = (at / ROW_LANES * (at % ROW_LANES)) as u32;
        at += 1;
    }
    rows
};

/// `step` times each lane's number within its wave.
#[inline(always)]
pub(super) fn positions(bank: usize, step: usize) -> Row {
    displaced(&MULTIPLES[step], (bank * ROW_LANES * step) as u32)
}

/// Whether each lane holds `step` more than the one before, without wrapping.
#[inline(always)]
pub(super) fn ascends(row: &Row, step: u8) -> bool {
    // Seeing which lane this is, the compiler would skip it, and misalign all the rest.
    let first = std::hint::black_box(row.0[0]);
    let mut strays = 0;
    for (value, steps) in row.0.iter().zip(&MULTIPLES[usize::from(step)].0) {
        strays |= value.wrapping_sub(*steps) ^ first;
    }
    strays == 0 && row.0[ROW_LANES - 1] >= first
}

/// `base` plus `offset`, modulo 2^32.
#[inline(always)]
pub(super) fn displaced(base: &Row, offset: u32) -> Row {
    let mut row = *base;
    row.0
        .iter_mut()
        .for_each(|it| *it = it.wrapping_add(offset));
    row
}

/// Runs `body` on each bank that has active lanes, and makes a fault's lane count from the wave's
/// first.
#[inline(always)]
pub(super) fn for_each_bank(
    wave: &mut Wave,
    mut body: impl FnMut(usize, &mut Bank, Lanes) -> Result<(), Box<Trip>>,
) -> Result<(), Box<Trip>> {
    let exec = wave.exec();
    for (index, bank) in wave.banks.iter_mut().enumerate() {
        let lanes = Lanes((exec >> (index * ROW_LANES)) as u32);
        if lanes != Lanes::NONE
            && let Err(mut trip) = body(index, bank, lanes)
        {
            trip.lane = trip.lane.map(|lane| lane + (index * ROW_LANES) as u32);
            return Err(trip);
        }
    }
    Ok(())
}
