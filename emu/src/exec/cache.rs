//! Decoded code, in blocks that end at the first instruction that may leave them, or that
//! looks at memory as a waiting wave does.

use std::cell::OnceCell;
use std::collections::HashMap;

use super::decode::{Inst, decode};
use super::{Target, Trip, checked};
use crate::alu::Simd;
use crate::check::Effect;
use crate::memory::{Bus, Hint, Memory};
use crate::{Access, Cause, Operation};

/// A turn ends only between blocks, so this bounds how long a wave can keep others from running.
pub(super) const MAX_BLOCK_LENGTH: u32 = 64;
/// Past this the cache starts afresh.
const MAX_BLOCKS: usize = 1 << 17;
const RECENT_SLOTS: usize = 1 << 12;

pub(super) struct Block {
    start: u64,
    target: Target,
    /// Without those that do nothing, but always with the last.
    pub(super) insts: Box<[Inst]>,
    /// Where each instruction that it stands for starts.
    pub(super) addresses: Box<[u64]>,
    pub(super) ends_in_look: bool,
    effects: OnceCell<Box<[Effect]>>,
}

pub(crate) struct CodeCache {
    simd: Simd,
    epoch: u64,
    blocks: Vec<Block>,
    places: HashMap<(u64, Target), u32>,
    /// Guesses into `blocks`, by the low bits of the address.
    recent: Box<[u32; RECENT_SLOTS]>,
}

impl CodeCache {
    pub(crate) fn new(portable: bool) -> Self {
        Self {
            simd: if portable {
                Simd::PORTABLE
            } else {
                Simd::best()
            },
            epoch: 0,
            blocks: Vec::new(),
            places: HashMap::new(),
            recent: Box::new([0; RECENT_SLOTS]),
        }
    }

    /// Forgets everything if code may have changed.
    #[inline]
    pub(super) fn refresh(&mut self, memory: &Memory) {
        if self.epoch != memory.code_epoch() || self.blocks.len() > MAX_BLOCKS {
            self.forget(memory.code_epoch());
        }
    }

    #[cold]
    fn forget(&mut self, epoch: u64) {
        self.epoch = epoch;
        self.blocks.clear();
        self.places.clear();
    }

    #[inline(always)]
    pub(super) fn block(
        &mut self,
        start: u64,
        target: Target,
        bus: &mut Bus<'_>,
    ) -> Result<&Block, Box<Trip>> {
        let slot = (start / 4) as usize % RECENT_SLOTS;
        let guess = self.blocks.get(self.recent[slot] as usize);
        if !guess.is_some_and(|block| block.start == start && block.target == target) {
            self.recent[slot] = self.find(start, target, bus)?;
        }
        Ok(&self.blocks[self.recent[slot] as usize])
    }

    #[cold]
    fn find(&mut self, start: u64, target: Target, bus: &mut Bus<'_>) -> Result<u32, Box<Trip>> {
        if let Some(&place) = self.places.get(&(start, target)) {
            return Ok(place);
        }
        let place = self.blocks.len() as u32;
        self.blocks
            .push(Block::read(start, target, self.simd, bus)?);
        self.places.insert((start, target), place);
        Ok(place)
    }
}

impl Block {
    /// A bad instruction faults only when a wave reaches it, so a block ends before one.
    fn read(start: u64, target: Target, simd: Simd, bus: &mut Bus<'_>) -> Result<Self, Box<Trip>> {
        let mut last = fetch(start, target, simd, bus).map_err(|mut trip| {
            trip.pc = start;
            trip
        })?;
        let mut insts = Vec::new();
        let mut addresses = vec![start];
        while addresses.len() < MAX_BLOCK_LENGTH as usize
            && !last.ends_block()
            && let Ok(next) = fetch(last.next, target, simd, bus)
        {
            addresses.push(last.next);
            let previous = std::mem::replace(&mut last, next);
            insts.extend((!previous.does_nothing()).then_some(previous));
        }
        let ends_in_look = last.looks();
        insts.push(last);
        Ok(Self {
            start,
            target,
            insts: insts.into(),
            addresses: addresses.into(),
            ends_in_look,
            effects: OnceCell::new(),
        })
    }

    /// Those of all the instructions that it stands for.
    pub(super) fn effects(&self, memory: &Memory) -> &[Effect] {
        let end = self.insts.last().map_or(self.start, |last| last.next);
        (self.effects).get_or_init(|| checked::effects(self.start, end, self.target, memory))
    }
}

pub(super) fn fetch(
    pc: u64,
    target: Target,
    simd: Simd,
    bus: &mut Bus<'_>,
) -> Result<Inst, Box<Trip>> {
    let access = |bytes| Access::new(Operation::Fetch, pc, bytes);
    if !pc.is_multiple_of(4) {
        return Err(Cause::Misaligned(access(4)).into());
    }
    let hint = Hint::default();
    let mut words = [0u32; 3];
    let count = (bus.room(pc, &hint) / 4).clamp(1, 3) as usize;
    (bus.admit_wave(access(4 * count), &hint)?)
        .read(bytemuck::cast_slice_mut(&mut words[..count]), 4);
    let inst = decode(words, pc, target.size, simd)?;
    if usize::from(inst.bytes) > 4 * count {
        return Err(Cause::OutOfBounds(access(inst.bytes.into())).into());
    }
    if inst.vgprs() > target.vgprs {
        let mut trip = Box::<Trip>::from(Cause::VgprOutOfRange {
            register: inst.vgprs() - 1,
            allocated: target.vgprs,
        });
        trip.instruction = Some(inst.mnemonic);
        return Err(trip);
    }
    Ok(inst)
}
