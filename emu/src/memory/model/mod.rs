//! The weak memory model of [`Checks::Full`](crate::Checks::Full), after "Memory Model
//! GFX10-GFX11" in LLVM's AMDGPUUsage.
//!
//! - A store is [in flight](flight) until its wave waits for it, or something else makes it *land*.
//! - It lands in a [line](line). Fine-grained lines are written through; coarse-grained ones stay
//!   dirty, as in an L2 cache, until a packet releases them at system scope.
//! - The caches above L2 hold no data, only the [`Time`] of their last invalidation. They may have
//!   fetched any line just after that, so a load through them of bytes that another wave or agent has
//!   written since is [reported](report).

mod access;
mod flight;
mod hazards;
mod line;
mod lines;
mod pause;
mod report;
mod viewer;

use std::cell::{RefCell, RefMut};
use std::collections::BTreeMap;
use std::ops::Range;

use aqlrt_abi::FenceScope;

pub(crate) use access::Manner;
pub(crate) use pause::HostPause;
pub use report::{Missing, StaleRead, Writer};
pub(crate) use viewer::{Cache, Group, Kernel, Suspect, TurnEnd, Viewer};

use super::{Grain, Hint, Memory, Region};
use crate::random::Random;
use crate::{Access, Cause, GpuId, Operation};
use flight::Flight;
use line::Window;
use lines::Lines;

/// It advances at each invalidation, so a write is newer than a cache if its time is no less.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Time(u64);

/// Numbers the dispatches of a machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct KernelId(u64);

/// Who sees its own stores at once: a wave, or in CU mode a whole workgroup.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Unit {
    kernel: KernelId,
    workgroup: [u32; 3],
    wave: Option<u8>,
}

/// The instruction behind a store.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Author {
    unit: Unit,
    gpu: GpuId,
    pc: u64,
}

/// The last acquire fences of a GPU's packets.
#[derive(Clone, Copy, Default)]
struct Acquired {
    agent: Time,
    system: Time,
}

pub(crate) struct Model {
    now: Time,
    random: Random,
    lines: Lines,
    flight: Flight,
    acquired: BTreeMap<GpuId, Acquired>,
    kernels_started: u64,
    /// Kernels that have ended with stores in flight, and without a release fence.
    unreleased: Vec<(GpuId, KernelId)>,
}

/// What the model asks of the scheduler after a round.
#[derive(Clone, Copy, Default)]
pub(crate) struct Outlook {
    /// Stores are in flight, so the next rounds may change memory.
    pub(crate) is_busy: bool,
    /// The host can now see a store, and not yet an earlier one.
    pub(crate) is_reordered: bool,
}

impl Model {
    fn new(seed: u64) -> Self {
        Self {
            now: Time::default(),
            random: Random::new(!seed),
            lines: Lines::default(),
            flight: Flight::default(),
            acquired: BTreeMap::new(),
            kernels_started: 0,
            unreleased: Vec::new(),
        }
    }

    fn advance(&mut self) -> Time {
        self.now.0 += 1;
        self.now
    }

    fn acquired(&self, gpu: GpuId) -> Acquired {
        self.acquired.get(&gpu).copied().unwrap_or_default()
    }

    /// A packet's acquire fence. It serves the kernels that start on `gpu` from now on.
    pub(crate) fn acquire(&mut self, gpu: GpuId, scope: FenceScope) {
        let now = self.advance();
        let acquired = self.acquired.entry(gpu).or_default();
        match scope {
            FenceScope::None => {}
            FenceScope::Agent => acquired.agent = now,
            FenceScope::System => (acquired.agent, acquired.system) = (now, now),
        }
    }

    /// A packet's release fence, at the end of its kernel if it has one. It serves all the kernels
    /// that have ended on `gpu`.
    pub(crate) fn release(&mut self, gpu: GpuId, kernel: Option<KernelId>, scope: FenceScope) {
        let mut ended = std::mem::take(&mut self.unreleased);
        ended.extend(kernel.map(|kernel| (gpu, kernel)));
        ended.retain(|&(theirs, kernel)| {
            if theirs == gpu && scope != FenceScope::None {
                self.land_kernel(kernel);
            }
            self.has_in_flight(kernel)
        });
        self.unreleased = ended;
        if scope == FenceScope::System {
            self.lines.write_back(gpu, self.now);
        }
    }

    /// Forgets the lines that hold these host addresses, once memory is up to date.
    fn evict_range(&mut self, range: Range<usize>) {
        for line in self.lines.within(range) {
            self.evict(line);
        }
    }
}

impl Memory {
    pub(crate) fn turn_model_on(&mut self, seed: u64) {
        self.model = Some(Box::new(RefCell::new(Model::new(seed))));
    }

    /// The model, if it is on.
    #[inline(always)]
    pub(crate) fn model(&self) -> Option<RefMut<'_, Model>> {
        Some(self.model.as_ref()?.borrow_mut())
    }

    /// Lands the stores that are due.
    pub(crate) fn end_round(&self) -> Outlook {
        (self.model()).map_or(Outlook::default(), |mut model| model.end_round())
    }

    /// Brings all that `gpu` has stored to memory, because one of its queues stops. Its owner may
    /// then read or reuse that memory with no fence.
    pub(crate) fn settle(&self, gpu: GpuId) {
        if let Some(mut model) = self.model() {
            model.land_gpu(gpu);
            model.release(gpu, None, FenceScope::System);
        }
    }

    /// A mapping is about to go.
    pub(super) fn forget(&self, region: &Region) {
        if let Some(mut model) = self.model() {
            model.evict_range(Window::of(region).host_range());
        }
    }

    /// A packet processor or an instruction fetch is about to make `access`, directly in memory.
    #[inline]
    pub(crate) fn expose(&self, access: Access) {
        if let Some(mut model) = self.model()
            && let Some(window) = self.window(access.address, &Hint::default())
        {
            for (place, mask) in window.pieces(access) {
                match (place.grain, access.operation) {
                    // It sits behind L2.
                    (Grain::Coarse, _) => model.evict(place.id()),
                    (Grain::Fine, Operation::Load) => model.hasten(place.id(), mask, None),
                    (Grain::Fine, _) => {}
                }
            }
        }
    }

    /// Fails if a store to the body of a published packet is still in flight.
    pub(crate) fn check_published(&self, body: Access) -> Result<(), Cause> {
        let (Some(model), Some(window)) =
            (self.model(), self.window(body.address, &Hint::default()))
        else {
            return Ok(());
        };
        let late = |(place, mask): (line::Place, _)| {
            let mut stores = model.stores_to(place.id());
            Some(stores.find(|(_, store)| store.mask & mask != 0)?.1.author)
        };
        match window.pieces(body).find_map(late) {
            Some(author) => Err(self.race(body, Missing::Wait, Some(author))),
            None => Ok(()),
        }
    }

    fn window(&self, address: u64, hint: &Hint) -> Option<Window> {
        self.region(address, hint).map(Window::of)
    }
}
