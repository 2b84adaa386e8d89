//! The FLAT format: flat, global and scratch instructions.

use std::array;

use super::atomic::Atomic;
use super::decode::{Decoded, Op};
#[cfg(target_arch = "x86_64")]
use super::row_move::RowMove;
use super::transfer::{
    self, Kind, LOAD, STORE, Transfer, ascends, displaced, for_each_bank, positions,
};
use super::{Context, Trip, field, sgpr_pair, signed};
use crate::alu::Simd;
use crate::memory::{Addresses, Bus, Hint, Lanes};
use crate::wave::{
    Bank, PRIVATE_APERTURE_HI, ROW_LANES, Row, SHARED_APERTURE_HI, Wave, WaveSize, sreg,
};

static ZEROS: Row = Row([0; ROW_LANES]);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Segment {
    Flat,
    Scratch,
    Global,
}

/// The part of an address that differs between lanes.
#[derive(Clone, Copy)]
enum PerLane {
    Nothing,
    /// Four bytes for each lane before it.
    Position,
    Offset(u8),
    Pointer(u8),
}

pub(super) struct Flat {
    segment: Segment,
    transfer: Transfer,
    per_lane: PerLane,
    /// A scalar register in scratch, and a pair in global memory.
    base: Option<u8>,
    offset: i16,
    /// Whether it reads past the caches.
    pub(super) watches: bool,
    simd: Simd,
    #[cfg(target_arch = "x86_64")]
    row_move: Option<RowMove>,
    hint: Hint,
}

pub(super) fn decode(word: u32, second: u32) -> Option<Decoded> {
    let opcode = field(word, 18, 7);
    let segments = [Segment::Flat, Segment::Scratch, Segment::Global];
    let segment = *segments.get(field(word, 16, 2) as usize)?;
    let vgpr = second as u8;
    let base = Some(field(second, 16, 7) as u8)
        .filter(|&base| segment != Segment::Flat && usize::from(base) != sreg::NULL);
    let mut per_lane = match segment {
        Segment::Scratch if field(second, 23, 1) == 0 => PerLane::Nothing,
        Segment::Scratch => PerLane::Offset(vgpr),
        _ if base.is_some() => PerLane::Offset(vgpr),
        _ => PerLane::Pointer(vgpr),
    };
    let (mnemonic, kind, bytes) = match (segment, opcode) {
        (Segment::Global, 40) => ("global_load_addtid_b32", LOAD, 4),
        (Segment::Global, 41) => ("global_store_addtid_b32", STORE, 4),
        _ => match (segment, transfer::operation(opcode)?) {
            (Segment::Scratch, (_, Kind::Atomic(_), _))
            | (Segment::Flat, (_, Kind::Atomic(Atomic::SaturatingSub), _)) => return None,
            (_, (names, kind, bytes)) => (names[segment as usize], kind, bytes),
        },
    };
    if matches!(opcode, 40 | 41) {
        per_lane = PerLane::Position;
    }
    if segment == Segment::Global && base.is_some_and(|base| base % 2 != 0) {
        return Some((
            mnemonic,
            Err("its scalar base must start at an even register"),
        ));
    }
    // The GLC bit, which makes an atomic return and a load miss the caches.
    let returns = field(word, 14, 1) != 0;
    let flat = Flat {
        segment,
        transfer: Transfer::new(kind, bytes, field(second, 8, 8), second >> 24, returns),
        per_lane,
        base,
        offset: match segment {
            Segment::Flat => field(word, 0, 12) as i16,
            _ => signed(word, 13) as i16,
        },
        watches: returns && !matches!(kind, Kind::Store(_)),
        simd: Simd::PORTABLE,
        #[cfg(target_arch = "x86_64")]
        row_move: None,
        hint: Hint::default(),
    };
    Some((mnemonic, Ok(Op::Flat(flat))))
}

impl Flat {
    pub(super) fn vgprs(&self) -> u32 {
        self.transfer.vgprs().max(match self.per_lane {
            PerLane::Nothing | PerLane::Position => 0,
            PerLane::Offset(first) => u32::from(first) + 1,
            PerLane::Pointer(first) => u32::from(first) + 2,
        })
    }

    /// Chooses the ways to run it on this host.
    #[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
    pub(super) fn fit(&mut self, size: WaveSize, simd: Simd) {
        self.simd = simd;
        #[cfg(target_arch = "x86_64")]
        if let PerLane::Offset(address) | PerLane::Pointer(address) = self.per_lane
            && self.transfer.bytes == 4
            && self.segment != Segment::Scratch
            && !self.watches
        {
            let data = match self.transfer.kind {
                LOAD => (crate::Operation::Load, self.transfer.dest as u8),
                STORE => (crate::Operation::Store, self.transfer.data as u8),
                _ => return,
            };
            self.row_move = RowMove::new((self.base, address, self.offset), data, size, simd);
        }
    }

    /// Takes the short way, if it has one and that is open. Returns whether it did.
    #[inline(always)]
    #[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
    pub(super) fn attempt(&self, wave: &mut Wave, bus: &mut Bus<'_>) -> bool {
        #[cfg(target_arch = "x86_64")]
        if let Some(row_move) = &self.row_move {
            return row_move.attempt(wave, bus, &self.hint);
        }
        false
    }

    #[inline(always)]
    pub(super) fn execute(
        &self,
        wave: &mut Wave,
        context: &mut Context<'_>,
    ) -> Result<(), Box<Trip>> {
        context.bus.traffic.trace.watched |= self.watches;
        self.transfer.issue(wave, &mut context.bus);
        let base = self.base.map_or(0, |base| sgpr_pair(wave, base.into()));
        let base = base.wrapping_add_signed(self.offset.into());
        for_each_bank(wave, |index, bank, lanes| {
            #[cfg(target_arch = "x86_64")]
            if self.simd.has_avx2() {
                // SAFETY: the host has AVX2.
                return unsafe { self.on_bank_with_avx2(base, index, bank, lanes, context) };
            }
            self.on_bank_portably(base, index, bank, lanes, context)
        })
    }

    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2")]
    fn on_bank_with_avx2(
        &self,
        base: u64,
        index: usize,
        bank: &mut Bank,
        lanes: Lanes,
        context: &mut Context<'_>,
    ) -> Result<(), Box<Trip>> {
        self.on_bank(base, index, bank, lanes, context)
    }

    #[inline(never)]
    fn on_bank_portably(
        &self,
        base: u64,
        index: usize,
        bank: &mut Bank,
        lanes: Lanes,
        context: &mut Context<'_>,
    ) -> Result<(), Box<Trip>> {
        self.on_bank(base, index, bank, lanes, context)
    }

    #[inline(always)]
    fn on_bank(
        &self,
        base: u64,
        index: usize,
        bank: &mut Bank,
        lanes: Lanes,
        context: &mut Context<'_>,
    ) -> Result<(), Box<Trip>> {
        let transfer = &self.transfer;
        let position;
        let (low, high) = match self.per_lane {
            PerLane::Nothing => (&ZEROS, &ZEROS),
            PerLane::Position => {
                position = positions(index, 4);
                (&position, &ZEROS)
            }
            PerLane::Offset(first) => (&bank[usize::from(first)], &ZEROS),
            PerLane::Pointer(first) => (&bank[usize::from(first)], &bank[usize::from(first) + 1]),
        };
        if self.segment == Segment::Scratch {
            let offsets = displaced(low, base as u32);
            return context.scratch[index].serve(transfer, bank, &offsets, lanes);
        }
        let address =
            |lane: usize| base.wrapping_add(u64::from(low.0[lane]) | u64::from(high.0[lane]) << 32);
        // A run that does not lie in one allocation is left to the general path.
        if transfer.is_run(low, lanes)
            && ascends(high, 0)
            && let Some(span) = context
                .bus
                .reach(transfer.run_access(address(0)), &self.hint)
        {
            span.prefetch_ahead();
            context.bus.traffic.trace.changed |= transfer.on_run(bank, span);
            return Ok(());
        }
        let mut addresses = [0; ROW_LANES];
        (0..ROW_LANES).for_each(|lane| addresses[lane] = address(lane));
        self.scatter(index, bank, &addresses, lanes, context)
    }

    /// Serves lanes in groups that share a memory.
    #[inline(always)]
    fn scatter(
        &self,
        index: usize,
        bank: &mut Bank,
        addresses: &Addresses,
        mut lanes: Lanes,
        context: &mut Context<'_>,
    ) -> Result<(), Box<Trip>> {
        self.transfer.check_alignment(addresses, lanes)?;
        context.bus.enter_bank(index);
        while lanes != Lanes::NONE {
            let served = match (addresses[lanes.lowest()] >> 32) as u32 {
                SHARED_APERTURE_HI | PRIVATE_APERTURE_HI if self.segment == Segment::Flat => {
                    self.in_aperture(index, bank, addresses, lanes, context)?
                }
                _ => (self.transfer).on_allocation(
                    bank,
                    addresses,
                    lanes,
                    &mut context.bus,
                    &self.hint,
                )?,
            };
            lanes = lanes.without(served);
        }
        Ok(())
    }

    /// Serves the first of `lanes`, which points into LDS or scratch, and all that do the same.
    #[inline(never)]
    fn in_aperture(
        &self,
        index: usize,
        bank: &mut Bank,
        addresses: &Addresses,
        lanes: Lanes,
        context: &mut Context<'_>,
    ) -> Result<Lanes, Box<Trip>> {
        let aperture = addresses[lanes.lowest()] >> 32;
        let lanes = lanes.such_that(|lane| addresses[lane] >> 32 == aperture);
        let offsets = Row(array::from_fn(|lane| addresses[lane] as u32));
        if aperture == SHARED_APERTURE_HI.into() {
            context.bus.traffic.trace.changed |=
                context
                    .lds
                    .serve(&self.transfer, index, bank, &offsets, lanes)?;
        } else {
            context.scratch[index].serve(&self.transfer, bank, &offsets, lanes)?;
        }
        Ok(lanes)
    }
}
