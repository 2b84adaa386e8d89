//! How a running kernel finds the runtime, and the tree that it belongs to.

use super::{CallQueue, Duties, ZoneLog};
use crate::{Address, SignalHandle};
use bytemuck::{Pod, Zeroable};

/// The exported static that holds a module's [`Context`].
pub const CONTEXT_SYMBOL: &str = "AQLRT_CONTEXT";

/// The most trees that a runtime has in flight.
pub const MAX_TREES: usize = 1024;

/// What the host writes into each module that it loads. Under a foreign loader it stays zero.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Context {
    /// What seals a [`LaunchHeader`]; never 0.
    pub secret: u64,
    /// In GPU memory, a `u32` for each tree index: the last generation to claim its record.
    pub failure_claims: Address,
    /// In host memory, a [`FailureRecord`](super::FailureRecord) for each tree index.
    pub failure_records: Address,
    /// In host memory, a [`TreeState`](super::TreeState) for each tree index.
    pub tree_states: Address,
    /// Where the module is loaded.
    pub image_start: Address,
    /// The bytes that it takes.
    pub image_bytes: u64,
    /// The GPU's queue of host calls; zero if the module makes none.
    pub calls: CallQueue,
    /// Where its zones go; zero if it has none, or there is no trace.
    pub zones: ZoneLog,
}

/// Names a host launch and all its descendants. Zero names none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Pod, Zeroable)]
#[repr(transparent)]
pub struct TreeId(pub u64);

impl TreeId {
    /// No tree: the kernel was launched through the raw layer.
    pub const NONE: Self = Self(0);

    /// The `generation`th tree, from 1, to use `index`.
    pub const fn new(index: usize, generation: u32) -> Self {
        Self((generation as u64) << 32 | index as u64)
    }

    /// Its place in every per-tree table; always below [`MAX_TREES`].
    pub const fn index(self) -> usize {
        self.0 as usize % MAX_TREES
    }

    /// What tells it from other trees with its index.
    pub const fn generation(self) -> u32 {
        (self.0 >> 32) as u32
    }
}

/// Lies just before the arguments of every typed launch.
///
/// Those arguments start 64 bytes into a block aligned to 128. So a kernel that finds its own at
/// such an address can look for the header without leaving the page, and the seal tells a header
/// from whatever a raw launcher keeps there.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct LaunchHeader {
    /// The header's address, exclusive-or the context's secret.
    pub seal: u64,
    /// The launch's tree.
    pub tree: TreeId,
    /// Counts the tree's launches that have not completed.
    pub signal: SignalHandle,
    /// The [`Frame`](super::Frame) that counts this launch, or null.
    pub join: Address,
    /// What the steward must do for it.
    pub duties: Duties,
    /// How many frames its waves hold; an atomic.
    pub holds: u32,
}

impl LaunchHeader {
    /// From a header to the arguments.
    pub const ARGS_OFFSET: u64 = 64;

    /// The header for the cell at `cell`, of a launch that no frame counts and that has no duties.
    #[inline(always)]
    pub fn new(cell: Address, secret: u64, tree: TreeId, signal: SignalHandle) -> Self {
        let seal = cell.0 ^ secret;
        Self {
            seal,
            tree,
            signal,
            join: Address::NULL,
            duties: Duties::NONE,
            holds: 0,
        }
    }

    /// Where the header of the arguments at `kernarg` would be, if they can have one.
    #[inline(always)]
    pub fn before(kernarg: Address) -> Option<Address> {
        (kernarg.0 % (2 * Self::ARGS_OFFSET) == Self::ARGS_OFFSET)
            .then(|| Address(kernarg.0 - Self::ARGS_OFFSET))
    }
}
