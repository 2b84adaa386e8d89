//! What the host and kernels tell each other about each tree in flight.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use aqlrt_abi::Address;
use aqlrt_abi::wire::{MAX_TREES, TreeId, TreeState};

use crate::Result;
use crate::backend::{GpuId, HostBlock, Place, Platform};

/// A [`TreeState`] for each tree index. Its words publish nothing, so all accesses are relaxed, at
/// system scope: a launch releases them, and a tree's end acquires them.
pub(super) struct States(HostBlock<TreeState>);

/// What a tree's kernels launched.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Tally {
    pub(crate) launches: u64,
    pub(crate) spilled: u64,
}

macro_rules! word {
    ($states:expr, $tree:expr, $field:ident) => {
        // SAFETY: the block is live, and all agents treat this word as an atomic.
        unsafe { AtomicU64::from_ptr(&raw mut (*$states.0.pointer($tree.index())).$field) }
    };
}

impl States {
    pub(super) fn new(platform: &dyn Platform, near: GpuId) -> Result<Self> {
        let place = Place::shared(platform, near);
        HostBlock::new(platform, MAX_TREES, place, "states of launches").map(Self)
    }

    pub(super) fn address(&self) -> Address {
        self.0.address(0)
    }

    /// Tells the kernels of a tree in flight to launch no more.
    pub(super) fn stop(&self, tree: TreeId) {
        word!(self, tree, stopped).store(tree.generation().into(), Relaxed);
    }

    /// Clears the mark of a tree that has ended, whose generation will come round again.
    pub(super) fn clear_stop(&self, tree: TreeId) {
        word!(self, tree, stopped).store(0, Relaxed);
    }

    /// Takes the counts of a tree that has ended, and leaves zeros for the next.
    pub(super) fn take_tally(&self, tree: TreeId) -> Tally {
        Tally {
            launches: word!(self, tree, launches).swap(0, Relaxed),
            spilled: word!(self, tree, spilled).swap(0, Relaxed),
        }
    }
}
