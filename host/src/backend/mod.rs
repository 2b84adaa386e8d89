//! What the runtime needs from a machine. All above these traits is written once.

pub(crate) mod aql;
#[cfg(feature = "cuda")]
pub(crate) mod cuda;
#[cfg(feature = "emu")]
pub(crate) mod emu;
mod ids;
mod memory;
pub(crate) mod rocr;
mod sampling;

use std::alloc::Layout;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use aqlrt_abi::Address;
use aqlrt_abi::wire::{Duties, KernelTarget, Sizes, TreeId};
use smallvec::SmallVec;

pub(crate) use ids::{GpuId, GpuSet};
pub(crate) use memory::{Block, Home, HostBlock, Place, read_at, write_at};
pub(crate) use sampling::{Counts, Sampling};

use crate::code::{KernelInfo, Symbol, Target};
use crate::profile::Interval;
use crate::{Backend, Result, info};

/// What never changes about a GPU.
#[derive(Clone, Debug)]
pub(crate) struct GpuFacts {
    pub(crate) name: String,
    pub(crate) target: Target,
    /// The most waves that it runs at once, and so the most host calls that it has in flight.
    pub(crate) resident_waves: u32,
    /// Whether its atomics reach host memory.
    pub(crate) host_atomics: bool,
    /// The GPUs whose memory its atomics reach, itself included.
    pub(crate) peer_atomics: GpuSet,
    /// The GPUs whose doorbells it can ring, itself included.
    pub(crate) reaches: GpuSet,
    /// The size of its own memory; `None` if it uses the host's.
    pub(crate) memory_bytes: Option<u64>,
    /// The host's node that is nearest to it.
    pub(crate) numa_node: Option<u32>,
}

/// Some GPUs and the means to run kernels on them. What it hands out may outlive it.
pub(crate) trait Platform: Send + Sync {
    fn backend(&self) -> Backend;

    fn gpus(&self) -> &[GpuFacts];

    fn info(&self) -> Result<info::System>;

    /// Uninitialised memory. `label` names it in reports.
    fn allocate(&self, layout: Layout, place: Place, label: &str) -> Result<Box<dyn Block>>;

    /// Loads one code object that suits `gpu`.
    fn load(&self, gpu: GpuId, object: &[u8]) -> Result<Box<dyn Code>>;

    /// A new stream. It reports its faults to the log that the platform was made with.
    fn stream(self: Arc<Self>, gpu: GpuId, timing: Timing) -> Result<Box<dyn Stream>>;

    /// The bytes that the memory of `home` has in all, if that is known.
    fn capacity(&self, home: Home) -> Option<u64> {
        let own = home
            .gpu()
            .and_then(|gpu| self.gpus()[gpu.index()].memory_bytes);
        own.or_else(memory::host_capacity)
    }

    /// Has a GPU's engine copy `bytes`, and waits for that. False if none can reach both ends.
    ///
    /// # Safety
    /// The ranges are allocated, not empty and apart. Nothing else writes the source or uses the
    /// target, and after an error neither is ever freed.
    unsafe fn copy(&self, _to: End, _from: End, _bytes: usize) -> Result<bool> {
        Ok(false)
    }

    /// When `gpu`'s steady counter read `ticks`.
    fn instant(&self, gpu: GpuId, ticks: u64) -> Result<Instant>;

    /// Starts to sample `gpu`, which this platform is not sampling.
    fn sample(&self, gpu: GpuId, interval: Option<Interval>) -> Result<Box<dyn Sampling>>;

    /// How long a thread that serves GPUs should poll before it sleeps.
    fn patience(&self) -> Patience;

    /// Says that the host wrote to memory that a kernel polls. Hardware needs no telling.
    fn nudge(&self) {}

    /// What its packets and waves wait for, if it can see that.
    fn waits(&self) -> Option<String> {
        None
    }

    /// What its GPUs have done so far, if they are emulated.
    #[cfg(feature = "emu")]
    fn counters(&self) -> Option<aqlrt_emu::Counters> {
        None
    }

    /// Its queues and signals, if it has HSA's.
    fn aql(self: Arc<Self>) -> Option<Arc<dyn aql::Aql>>;
}

/// One end of a copy.
pub(crate) type End = (Address, Place);

/// How a thread polls.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Patience {
    pub(crate) poll_for: Duration,
    /// Whether the GPU needs this CPU.
    pub(crate) yields: bool,
}

/// Whether a queue records when its kernels start and end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Timing {
    Off,
    On,
}

/// A code object loaded on one GPU.
pub(crate) trait Code: Send + Sync {
    fn kernels(&self) -> &[KernelInfo];

    /// Empty if the platform does not say.
    fn symbols(&self) -> &[Symbol] {
        &[]
    }

    /// The file that it was loaded from, aligned to 8 bytes. It may be empty if that has no lines.
    fn debug_file(&self) -> &[u8] {
        &[]
    }

    /// The addresses that it covers; empty if the platform does not say.
    fn range(&self) -> Range<Address>;

    /// The image as it was loaded, from `address` to its end.
    fn host_copy(&self, address: Address) -> Option<&[u8]>;

    /// The address and size of the exported variable `name`, which lies within the image.
    fn variable(&self, name: &str) -> Result<Option<(Address, usize)>>;

    /// # Safety
    /// The range is within a variable, and nothing writes it meanwhile.
    unsafe fn read(&self, from: Address, bytes: &mut [u8]) -> Result<()>;

    /// Later launches see the bytes.
    ///
    /// # Safety
    /// The range is within a variable, and nothing else uses it meanwhile.
    unsafe fn write(&self, to: Address, bytes: &[u8]) -> Result<()>;
}

/// The most launches that one launch can be told to wait for.
pub(crate) const MAX_DEPENDENCIES: usize = 15;
/// The most launches that a stream has in batches at once.
pub(crate) const MAX_BATCHED: usize = 2048;
/// The most arguments that a typed launch has.
pub(crate) const MAX_ARGS: usize = 24;

/// A list that allocates only past [`MAX_DEPENDENCIES`] items.
pub(crate) type PerDependency<T> = SmallVec<[T; MAX_DEPENDENCIES]>;
/// A launch's arguments. Two words for each, and what a back end appends, need no allocation.
pub(crate) type ArgBytes = SmallVec<[u8; aqlrt_abi::wire::MAX_EXPLICIT_ARG_BYTES + 32]>;

/// The root of a tree, ready to run.
pub(crate) struct Submission<'a> {
    pub(crate) kernel: &'a KernelInfo,
    pub(crate) sizes: Sizes,
    /// The explicit arguments, laid out as C would.
    pub(crate) args: &'a [u8],
    pub(crate) tree: TreeId,
    /// What seals the launch's header.
    pub(crate) secret: u64,
    /// At most [`MAX_DEPENDENCIES`] trees that must end first.
    pub(crate) after: &'a [Arc<dyn Completion>],
    /// Only a platform with HSA's queues is given launchers, or a steward.
    pub(crate) has_launchers: bool,
    pub(crate) steward: Option<Steward>,
}

/// The runtime's kernel that runs when a root has ended, and counts as a launch of its tree.
#[derive(Clone, Copy)]
pub(crate) struct Steward {
    pub(crate) kernel: KernelTarget,
    /// The pool that the root takes frames from.
    pub(crate) frames: Address,
    pub(crate) duties: Duties,
}

/// Runs kernels on one GPU, each after the one before it has ended. Dropping it stops them, if the
/// hardware can; if not, the platform frees no memory until they have ended.
pub(crate) trait Stream: Send {
    /// Starts a launch without waiting for any other. Results that have been dropped serve again,
    /// so that it allocates only when more are held than ever before.
    ///
    /// # Safety
    /// The kernel is loaded on this GPU and the arguments suit it. The caller keeps both, the
    /// dependencies and the result until the launch ends or the stream is dropped, and has fewer
    /// than [`MAX_TREES`](aqlrt_abi::wire::MAX_TREES) other launches in flight.
    unsafe fn launch(&mut self, submission: &Submission<'_>) -> Result<Arc<dyn Completion>>;

    /// Starts all of `members` or none, after the first one's dependencies. Each comes with whether it
    /// must wait for those before it.
    ///
    /// # Safety
    /// As for [`Self::launch`]. There is at least one, they are of one tree and have no steward, and
    /// no more than [`MAX_BATCHED`] are in flight with them.
    unsafe fn launch_batch(
        &mut self,
        members: &[(Submission<'_>, bool)],
    ) -> Result<Arc<dyn Completion>>;

    /// A shut gate, which launches on any of the platform's streams can depend on.
    fn gate(&mut self) -> Result<Arc<dyn Gate>>;
}

/// A completion that the host brings about.
pub(crate) trait Gate: Completion {
    /// Lets its dependants start, and see what the host and its copies wrote.
    fn open(&self);
}

/// The completion of a batch.
pub(crate) struct Batched<C> {
    pub(crate) members: Vec<Arc<C>>,
    /// It ends after all of them.
    pub(crate) last: Arc<C>,
}

impl<C: Completion> Completion for Batched<C> {
    fn wait(&self, timeout: Duration) -> bool {
        self.last.wait(timeout)
    }

    fn span(&self) -> Option<Range<Instant>> {
        let mut spans = self.members.iter().map(|member| member.span());
        let first = spans.next()??;
        spans.try_fold(first, |all, span| {
            span.map(|it| all.start.min(it.start)..all.end.max(it.end))
        })
    }

    fn member_spans(&self) -> Vec<Range<Instant>> {
        self.members.iter().map_while(|it| it.span()).collect()
    }

    fn handle(&self) -> u64 {
        self.last.handle()
    }
}

/// Tells when a launch and all its descendants have ended.
pub(crate) trait Completion: Send + Sync {
    /// Whether they ended within `timeout`. After a fault they never do. It may return early.
    fn wait(&self, timeout: Duration) -> bool;

    /// When the root ran, once it has ended on a timed stream.
    fn span(&self) -> Option<Range<Instant>>;

    /// The same for each kernel of a batch.
    fn member_spans(&self) -> Vec<Range<Instant>> {
        Vec::new()
    }

    /// What the platform's streams know it by.
    fn handle(&self) -> u64;
}
