//! HSA's queues and signals, and the launching that is built on them.

mod kernargs;
mod ring;
mod stream;

use std::ops::Range;
use std::ptr::NonNull;
use std::sync::Arc;
use std::time::{Duration, Instant};

use aqlrt_abi::protocol::signal::Update;
use aqlrt_abi::{Address, Condition, HsaQueue, PacketId, QueueHandle, SignalHandle};

pub(crate) use kernargs::KernargBlock;
pub(crate) use ring::{HostRing, RingMemory};
pub(crate) use stream::AqlStream;

use super::{Block, GpuId, Home, Place, Platform, Timing};
use crate::error::bail;
use crate::{Error, Result};

/// The fewest packets in a hardware queue.
pub(crate) const MIN_QUEUE_PACKETS: u32 = 64;
/// The most packets in a queue.
pub(crate) const MAX_QUEUE_PACKETS: u32 = 1 << 17;

/// Refuses a ring size that is not a power of two from `least` to `most`.
pub(crate) fn check_ring_size(what: &str, size: u32, least: u32, most: u32) -> Result<u32> {
    if !size.is_power_of_two() || !(least..=most).contains(&size) {
        bail!(
            InvalidInput,
            "{what} cannot hold {size} packets; choose a power of two from {least} to {most}"
        );
    }
    Ok(size)
}

/// Hears of the fault that stopped a queue, before the platform's log does. It must not block.
pub(crate) type FaultHandler = Box<dyn Fn(&Error) + Send + Sync>;

/// How many may enqueue at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ProducerCount {
    One,
    Many,
}

impl ProducerCount {
    pub(crate) fn queue_type(self) -> u32 {
        match self {
            Self::One => HsaQueue::TYPE_SINGLE,
            Self::Many => HsaQueue::TYPE_MULTI,
        }
    }
}

/// Whom a GPU's write to a signal wakes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Wakes {
    Host,
    /// It has no mailbox, so the host polls.
    Nobody,
}

/// Where the host puts the arguments of its own launches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Kernargs {
    #[default]
    OnHost,
    OnGpu,
}

impl Kernargs {
    pub(crate) fn place(self, platform: &dyn Platform, gpu: GpuId) -> Place {
        match self {
            Self::OnHost => Place::kernarg(platform, gpu),
            Self::OnGpu => Place {
                home: Home::GpuKernarg(gpu),
                ..Place::private(gpu)
            },
        }
    }
}

/// One copy by a GPU that can use both ranges, which are not empty and do not overlap.
pub(crate) struct CopySpec<'a> {
    pub(crate) engine: GpuId,
    pub(crate) to: (Address, Home),
    pub(crate) from: (Address, Home),
    pub(crate) bytes: usize,
    pub(crate) after: &'a [SignalHandle],
    pub(crate) done: SignalHandle,
}

/// Copies without the host.
pub(crate) trait CopyEngine {
    /// # Safety
    /// The signals are the platform's. They and both ranges last until `done` changes, and from when
    /// `after` is met nothing else writes the source or uses the target.
    unsafe fn start(&self, copy: &CopySpec<'_>) -> Result<()>;
}

/// What a hardware queue is to be.
pub(crate) struct QueueSpec {
    pub(crate) gpu: GpuId,
    /// A power of two from [`MIN_QUEUE_PACKETS`] to [`MAX_QUEUE_PACKETS`].
    pub(crate) packets: u32,
    pub(crate) producers: ProducerCount,
    pub(crate) timing: Timing,
    pub(crate) on_fault: Option<FaultHandler>,
}

/// A platform with HSA's queues and signals. Both lie in host memory that all its GPUs reach, at
/// the address that the host uses.
pub(crate) trait Aql: Platform {
    /// A user signal.
    fn signal(&self, value: i64, wakes: Wakes) -> Result<Arc<dyn Signal>>;

    fn queue(&self, spec: QueueSpec) -> Result<Box<dyn HardwareQueue>>;

    /// When the dispatch that completed `signal` ran, on a timed queue of `gpu`.
    fn span(&self, gpu: GpuId, signal: SignalHandle) -> Result<Range<Instant>>;

    /// Where the arguments of the host's launches on `gpu` go.
    fn kernarg_place(&self, gpu: GpuId) -> Result<Place>;

    /// Sees the host's writes there, which end at `last`, into memory before a packet points to them.
    ///
    /// # Safety
    /// `last` is the caller's to write.
    unsafe fn flush_kernargs(&self, _gpu: GpuId, _last: NonNull<u8>) {}

    /// Lets GPUs use `memory` as host memory of `place`, perhaps at another address.
    ///
    /// # Safety
    /// It is not empty, and stays valid and free of references until the result is dropped.
    unsafe fn pin(&self, memory: NonNull<[u8]>, place: Place) -> Result<Box<dyn Block>>;

    fn copy_engine(&self) -> Option<&dyn CopyEngine>;
}

/// A user signal. Loads acquire and writes release, at system scope; writes wake its waiters.
pub(crate) trait Signal: Send + Sync {
    fn handle(&self) -> SignalHandle;

    fn load(&self) -> i64;

    fn store(&self, value: i64);

    /// Returns the old value.
    fn update(&self, update: Update) -> i64;

    /// Blocks until the condition holds or about `timeout` has passed, and returns the value last
    /// seen. It may return early.
    fn wait(&self, condition: Condition, operand: i64, timeout: Duration) -> i64;
}

/// A queue that a GPU drains. Dropping it stops its kernels.
pub(crate) trait HardwareQueue: Send + Sync {
    fn handle(&self) -> QueueHandle;

    /// Rings its doorbell, with release.
    fn ring(&self, last: PacketId);

    /// Stops its kernels for good. Others can still write to its ring and its doorbell. Where
    /// nobody would, drop it instead: ROCr mishandles an error that it hears of after this.
    fn halt(&self);
}
