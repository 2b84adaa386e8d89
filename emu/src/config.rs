//! What a machine is made of, and the names of its parts.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use crate::StallAlarm;

/// One emulated GPU, numbered from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GpuId(pub u32);

impl fmt::Display for GpuId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "GPU {}", self.0)
    }
}

/// A set of GPUs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct GpuSet(u64);

impl GpuSet {
    /// No GPU.
    pub const NONE: Self = Self(0);
    /// Every GPU.
    pub const ALL: Self = Self(u64::MAX);

    /// The set that holds just `gpu`.
    pub fn only(gpu: GpuId) -> Self {
        Self(1u64.checked_shl(gpu.0).unwrap_or(0))
    }

    /// This set and `gpu`.
    #[must_use]
    pub fn with(self, gpu: GpuId) -> Self {
        Self(self.0 | Self::only(gpu).0)
    }

    /// This set less `gpu`.
    #[must_use]
    pub fn without(self, gpu: GpuId) -> Self {
        Self(self.0 & !Self::only(gpu).0)
    }

    /// [`contains`](Self::contains) for a GPU that some machine has.
    #[inline(always)]
    pub(crate) fn holds_existing(self, gpu: GpuId) -> bool {
        self.0.wrapping_shr(gpu.0) & 1 != 0
    }

    /// Whether `gpu` is in the set.
    pub fn contains(self, gpu: GpuId) -> bool {
        self.0 & Self::only(gpu).0 != 0
    }
}

impl FromIterator<GpuId> for GpuSet {
    fn from_iter<I: IntoIterator<Item = GpuId>>(gpus: I) -> Self {
        gpus.into_iter().fold(Self::NONE, Self::with)
    }
}

/// What an interrupt carries: a signal's `event_id`, or the low 24 bits of a kernel's `m0`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct EventId(pub u32);

/// Receives interrupts. It runs on the scheduler's thread, where it may call the machine but must
/// not wait for a GPU.
pub type InterruptHandler = Arc<dyn Fn(EventId) + Send + Sync>;

/// Given the address of an instruction, finds the code object that it was loaded from, and the address
/// of that image. It runs under the machine's lock, so it must not call the machine.
pub type CodeObjectFinder = Arc<dyn Fn(u64) -> Option<(u64, Vec<u8>)> + Send + Sync>;

/// When a packet's slot is set to INVALID and the read index passes it. HSA allows any time
/// after its launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SlotRelease {
    /// Once the packet and all before it are complete, as AMD's GPUs usually do.
    AtCompletion,
    /// As soon as the packet starts. A kernel's dispatch pointer then names a copy of its packet.
    AtLaunch,
    /// For each packet, as the seed decides: at its launch, at its completion, or a while after its
    /// completion signal has changed.
    Seeded,
}

/// How hard a machine looks for mistakes. Each level includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Checks {
    /// Those that cost next to nothing.
    Basic,
    /// The checks that cost time, and a model of stores that are late and caches that are stale.
    Full,
    /// What is allowed but is usually a mistake: races on single words of LDS, and work-items that
    /// return before a barrier.
    Strict,
}

impl Checks {
    /// Whether they go beyond the basic ones.
    pub fn are_costly(self) -> bool {
        self != Self::Basic
    }
}

/// How to build a [`Machine`](crate::Machine). Start from `Config::default()`.
#[derive(Clone)]
pub struct Config {
    /// How many GPUs there are, from 1 to [`MAX_GPUS`](crate::limits::MAX_GPUS). Default 2.
    pub gpus: u32,
    /// Decides the order of packets and waves, and how long each wave's turn is.
    pub seed: u64,
    /// How hard it looks for mistakes.
    pub checks: Checks,
    /// Whether to leave the host's AVX2 unused, and run the code that other hosts run.
    pub portable: bool,
    /// How many workgroups of one dispatch are resident at a time. Default 8.
    pub resident_workgroups: usize,
    /// GPUs whose link to the host carries no atomics.
    pub without_host_atomics: GpuSet,
    /// When ring slots go back to their producers. With `None`, at completion, or with the costly
    /// checks as the seed decides.
    pub slot_release: Option<SlotRelease>,
    /// Whether a queue stalls to ask its runtime for scratch, as AMD's firmware asks ROCr. Otherwise
    /// every dispatch gets what its packet says.
    pub asks_for_scratch: bool,
    /// The longest that an idle machine goes without looking at doorbells and awaited signals, for
    /// hosts that cannot call [`wake`](crate::Machine::wake). With `None` it sleeps until woken.
    pub poll: Option<Duration>,
    /// Stretches sleeps: once a wave has run `s_sleep`, the whole machine waits this long, or until
    /// [`wake`](crate::Machine::wake). A host that answers and then wakes it thus seems to take no time.
    pub sleep_until_woken: Option<Duration>,
    /// Where interrupts go. With `None` they are counted and dropped.
    pub on_interrupt: Option<InterruptHandler>,
    /// Reports what may be a deadlock.
    pub on_stall: Option<StallAlarm>,
    /// Gives reports their source lines, for code that [`load`](crate::Machine::load) did not load.
    pub find_code_object: Option<CodeObjectFinder>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            gpus: 2,
            seed: 0,
            checks: Checks::Basic,
            portable: false,
            resident_workgroups: 8,
            without_host_atomics: GpuSet::NONE,
            slot_release: None,
            asks_for_scratch: false,
            poll: None,
            sleep_until_woken: None,
            on_interrupt: None,
            on_stall: None,
            find_code_object: None,
        }
    }
}
