//! Decoded code, in blocks that end at the first instruction that may leave them, or that
//! looks at memory as a waiting wave does.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::rc::Rc;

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
    /// The instructions before the last, without those that do nothing. One may stand for several.
    pub(super) body: Box<[Inst]>,
    pub(super) last: Inst,
    /// Where each instruction that it stands for starts.
    pub(super) addresses: Box<[u64]>,
    pub(super) ends_in_look: bool,
    effects: OnceCell<Box<[Effect]>>,
}

pub(crate) struct CodeCache {
    simd: Simd,
    /// Whether instructions may be joined. The costly checks look at the wave between any two.
    joins: bool,
    epoch: u64,
    blocks: HashMap<(u64, Target), Rc<Block>>,
    /// Guesses, by the low bits of the address.
    recent: Box<[Option<Rc<Block>>; RECENT_SLOTS]>,
}

impl CodeCache {
    pub(crate) fn new(portable: bool, is_checked: bool) -> Self {
        Self {
            joins: !portable && !is_checked,
            simd: if portable {
                Simd::PORTABLE
            } else {
                Simd::best()
            },
            epoch: 0,
            blocks: HashMap::new(),
            recent: Box::new([const { None }; RECENT_SLOTS]),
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
        self.recent.fill(None);
    }

    #[inline(always)]
    pub(super) fn block(
        &mut self,
        start: u64,
        target: Target,
        bus: &mut Bus<'_>,
    ) -> Result<&Block, Box<Trip>> {
        let slot = (start / 4) as usize % RECENT_SLOTS;
        let is_right = |block: &Rc<Block>| block.start == start && block.target == target;
        if !self.recent[slot].as_ref().is_some_and(is_right) {
            self.recall(slot, start, target, bus)?;
        }
        Ok(self.recent[slot].as_ref().expect("it was just filled"))
    }

    #[cold]
    fn recall(
        &mut self,
        slot: usize,
        start: u64,
        target: Target,
        bus: &mut Bus<'_>,
    ) -> Result<(), Box<Trip>> {
        let block = match self.blocks.entry((start, target)) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => place.insert(Rc::new(Block::read(
                start, target, self.simd, self.joins, bus,
            )?)),
        };
        self.recent[slot] = Some(Rc::clone(block));
        Ok(())
    }
}

impl Block {
    /// A bad instruction faults only when a wave reaches it, so a block ends before one.
    fn read(
        start: u64,
        target: Target,
        simd: Simd,
        joins: bool,
        bus: &mut Bus<'_>,
    ) -> Result<Self, Box<Trip>> {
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
        if joins {
            insts.dedup_by(|next, inst| inst.absorb(next, target.size));
        }
        Ok(Self {
            start,
            target,
            body: insts.into(),
            last,
            addresses: addresses.into(),
            ends_in_look,
            effects: OnceCell::new(),
        })
    }

    /// Those of all the instructions that it stands for.
    pub(super) fn effects(&self, memory: &Memory) -> &[Effect] {
        let end = self.last.next;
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
