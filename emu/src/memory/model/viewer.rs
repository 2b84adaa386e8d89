//! What a kernel, a workgroup and a wave each keep for the model.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use super::hazards::{Caches, Hazard, Reader};
use super::line::{LineId, Place};
use super::{Author, KernelId, Manner, Missing, Model, Time, Unit};
use crate::check::{Charge, Destination, Loaded};
use crate::memory::{Grain, Memory};
use crate::{Access, Cause, GpuId, Operation};

/// A wave that neither stores nor waits shows the host a store every so many turns, at most.
const LONGEST_GAP: u32 = 32;
/// How many turns a load has to prove that it was only the first guess of a compare-and-swap.
const TURNS_TO_CLEAR: u32 = 64;
const MAX_SUSPECTS: usize = 256;
/// How much is prefetched behind each pointer among a kernel's arguments,
const PREFETCHED_BYTES: usize = 1024;
/// and how many words of them are looked at.
const MAX_POINTERS: usize = 32;
/// How many of the fine-grained lines that a wave has touched are fetched again after an invalidation.
const REFETCHED_LINES: usize = 16;
/// Every memory instruction is this long.
const INSTRUCTION_BYTES: u64 = 8;

/// A cache that an instruction can invalidate.
#[derive(Clone, Copy)]
pub(crate) enum Cache {
    Gl0,
    Gl1,
    Scalar,
}

/// A dispatch.
pub(crate) struct Kernel {
    pub(crate) id: KernelId,
    gpu: GpuId,
    /// In CU mode a workgroup has one L0. In WGP mode any two waves may have different ones.
    shares_l0: bool,
    launched: Time,
    /// The last acquire fence before that.
    acquired: Time,
    /// Its arguments and its packet, which are fresh whatever the fences.
    inputs: [Range<u64>; 2],
    has_prefetched: AtomicBool,
}

impl Model {
    /// Starts a kernel, after its packet's acquire fence.
    pub(crate) fn launch(
        &mut self,
        gpu: GpuId,
        shares_l0: bool,
        inputs: [Range<u64>; 2],
    ) -> Arc<Kernel> {
        self.kernels_started += 1;
        Arc::new(Kernel {
            id: KernelId(self.kernels_started),
            gpu,
            shares_l0,
            launched: self.now,
            acquired: self.acquired(gpu).agent,
            inputs,
            has_prefetched: AtomicBool::new(false),
        })
    }
}

/// The caches of a workgroup, by [`Cache`]. Any two workgroups may have different ones. Only the
/// scheduler's thread uses them, so their atomics order nothing.
pub(crate) struct Group {
    kernel: Arc<Kernel>,
    id: [u32; 3],
    invalidated: [AtomicU64; 3],
}

impl Group {
    pub(crate) fn new(kernel: &Arc<Kernel>, id: [u32; 3]) -> Arc<Self> {
        Arc::new(Self {
            kernel: Arc::clone(kernel),
            id,
            invalidated: [kernel.acquired.0; 3].map(AtomicU64::new),
        })
    }
}

/// A read that raced with a write.
#[derive(Clone, Copy)]
pub(crate) struct Suspect {
    pub(crate) pc: u64,
    pub(crate) lane: Option<u32>,
    access: Access,
    hazard: Hazard,
}

impl Suspect {
    pub(crate) fn cause(&self, memory: &Memory) -> Cause {
        memory.race(self.access, self.hazard.missing, self.hazard.author)
    }
}

/// How a wave's turn ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum TurnEnd {
    Working,
    /// It has read past the caches, and may be polling.
    Watching,
    AtBarrier,
    /// It sleeps, or has ended or faulted.
    Resting,
}

/// A wave.
pub(crate) struct Viewer {
    group: Arc<Group>,
    pub(super) unit: Unit,
    /// Of its own L0, in WGP mode.
    invalidated: Time,
    /// The memory instruction being run.
    pc: u64,
    /// The first lane of the bank that it is at.
    pub(super) first_lane: u32,
    /// How many instructions it has counted in `vscnt`.
    pub(super) stores: u64,
    /// What `stores` was when it last showed the host a store.
    shown: u64,
    /// The turns until it shows the next.
    gap: u32,
    /// What the last load has read in a race, which counts only once it is used.
    loaded: Vec<Arc<Loaded>>,
    /// LLVM starts a compare-and-swap loop with a plain load, which may race. So a racing load is
    /// reported only once no compare-and-swap of its bytes has followed.
    suspects: Vec<Suspect>,
    suspected_turns: u32,
    /// Fine-grained lines that it has touched, oldest first.
    recent: VecDeque<LineId>,
}

impl Viewer {
    pub(crate) fn new(group: &Arc<Group>, place: u32) -> Box<Self> {
        Box::new(Self {
            group: Arc::clone(group),
            unit: Unit {
                kernel: group.kernel.id,
                workgroup: group.id,
                wave: (!group.kernel.shares_l0).then_some(place as u8),
            },
            invalidated: group.kernel.acquired,
            pc: 0,
            first_lane: 0,
            stores: 0,
            shown: 0,
            gap: LONGEST_GAP,
            loaded: Vec::new(),
            suspects: Vec::new(),
            suspected_turns: 0,
            recent: VecDeque::new(),
        })
    }

    /// The memory instruction before `next` starts, whatever memory it turns out to reach.
    pub(crate) fn issue(&mut self, next: u64, counts_as_store: bool) {
        self.pc = next - INSTRUCTION_BYTES;
        if counts_as_store {
            (self.stores, self.gap) = (self.stores + 1, LONGEST_GAP);
        }
    }

    pub(super) fn author(&self) -> Author {
        Author {
            unit: self.unit,
            gpu: self.group.kernel.gpu,
            pc: self.pc,
        }
    }

    pub(super) fn touch(&mut self, place: Place, model: &mut Model) {
        model.touch(place);
        if place.grain == Grain::Fine && !self.recent.contains(&place.id()) {
            if self.recent.len() == REFETCHED_LINES {
                self.recent.pop_front();
            }
            self.recent.push_back(place.id());
        }
    }

    pub(crate) fn invalidate(&mut self, cache: Cache, memory: &Memory) {
        let Some(mut model) = memory.model() else {
            return;
        };
        let now = model.advance();
        // The host is likely to answer where the wave has asked, and its writes show only in lines
        // that were seen since the invalidation.
        for &line in &self.recent {
            model.lines.refresh(line, now);
        }
        match (cache, self.unit.wave) {
            (Cache::Gl0, Some(_)) => self.invalidated = now,
            _ => self.group.invalidated[cache as usize].store(now.0, Relaxed),
        }
    }

    /// Waits until no more than `left` of its stores are in flight.
    pub(crate) fn await_stores(&self, left: u8, memory: &Memory) {
        let last = match self.unit.wave {
            Some(_) => self.stores.saturating_sub(left.into()),
            // One L0 keeps the order of all its waves' stores.
            None => u64::MAX,
        };
        if let Some(mut model) = memory.model() {
            model.land_unit(self.unit, last);
        }
    }

    /// Its path to memory, or to the kernel's inputs if `address` is among them.
    pub(super) fn reader(&self, manner: Manner, address: Option<u64>, model: &Model) -> Reader {
        let kernel = &*self.group.kernel;
        let is_input = address.is_some_and(|it| kernel.inputs.iter().any(|of| of.contains(&it)));
        let least = if is_input { kernel.launched } else { Time(0) };
        let shared = |cache| Time(self.group.invalidated[cache as usize].load(Relaxed)).max(least);
        let nearest = match manner {
            Manner::Vector => Some((
                shared(Cache::Gl0).max(self.invalidated),
                Missing::Gl0Invalidation,
            )),
            Manner::Scalar => Some((shared(Cache::Scalar), Missing::ScalarInvalidation)),
            Manner::PastCaches | Manner::Held | Manner::CompareSwap => None,
        };
        Reader {
            unit: self.unit,
            gpu: kernel.gpu,
            caches: nearest.map(|nearest| Caches {
                nearest,
                gl1: shared(Cache::Gl1),
                launched: kernel.launched,
            }),
            l2: model.acquired(kernel.gpu).system.max(least),
        }
    }

    pub(super) fn blame(&self, access: Access, lane: Option<usize>, hazard: Hazard) -> Suspect {
        Suspect {
            pc: self.pc,
            lane: lane.map(|lane| self.first_lane + lane as u32),
            access,
            hazard,
        }
    }

    /// What a lane loads into `destination` has raced.
    pub(super) fn doubt(&mut self, destination: Destination, lane: usize, suspect: Suspect) {
        let loaded = Loaded::enter(&mut self.loaded, destination, lane);
        loaded.charge(1 << lane, Charge::Memory(suspect));
    }

    pub(crate) fn take_loaded(&mut self) -> impl Iterator<Item = Arc<Loaded>> {
        self.loaded.drain(..)
    }

    /// The wave relies on a read that has raced.
    pub(crate) fn suspect(&mut self, suspect: Suspect) {
        if self.suspects.len() < MAX_SUSPECTS {
            self.suspects.push(suspect);
        }
    }

    /// A compare-and-swap checks whatever an earlier load of its bytes found.
    pub(super) fn clear(&mut self, swap: Access) {
        self.suspects.retain(|Suspect { access, .. }| {
            access.operation != Operation::Load
                || swap.address.wrapping_sub(access.address) >= access.bytes.into()
        });
        if self.suspects.is_empty() {
            self.suspected_turns = 0;
        }
    }

    /// Fails with the wave's first race, once that is certain.
    pub(crate) fn end_turn(&mut self, end: TurnEnd, memory: &Memory) -> Result<(), Box<Suspect>> {
        if let Some(&suspect) = self.suspects.first() {
            self.suspected_turns += 1;
            let goes_on = matches!(end, TurnEnd::Working | TurnEnd::Watching);
            if !goes_on || self.suspected_turns > TURNS_TO_CLEAR {
                return Err(Box::new(suspect));
            }
        }
        let Some(mut model) = memory.model() else {
            return Ok(());
        };
        self.gap -= 1;
        let waits = matches!(end, TurnEnd::Watching | TurnEnd::Resting);
        if self.gap == 0 || (waits && self.shown != self.stores) {
            model.show_host(self.unit);
            self.shown = self.stores;
            self.gap = LONGEST_GAP - model.random.below(LONGEST_GAP / 2);
        }
        Ok(())
    }

    /// The wave has read past the caches in this turn.
    pub(crate) fn note_look(&self, memory: &Memory) {
        if let Some(mut model) = memory.model()
            && !self.group.kernel.has_prefetched.swap(true, Relaxed)
        {
            self.group.kernel.prefetch(memory, &mut model);
        }
    }
}

impl Kernel {
    /// The host's writes show only in lines that were seen before. So a kernel that may be waiting
    /// for the host fetches, as a cache may, the start of the fine-grained memory that it was given.
    fn prefetch(&self, memory: &Memory, model: &mut Model) {
        let load = |address, bytes| Access::new(Operation::Load, address, bytes);
        for argument in self.inputs[0].clone().step_by(8).take(MAX_POINTERS) {
            let mut word = [0; 8];
            if let Ok(span) = memory.reach(self.gpu, load(argument, 8)) {
                span.coherent().read(&mut word, 8);
            }
            let pointer = u64::from_le_bytes(word);
            if memory.reach(self.gpu, load(pointer, 1)).is_ok()
                && let Some(window) = memory.window(pointer, &Default::default())
            {
                (window.pieces(load(pointer, PREFETCHED_BYTES)))
                    .filter(|(place, _)| place.grain == Grain::Fine)
                    .for_each(|(place, _)| model.touch(place));
            }
        }
    }
}
