//! What a kernel knows of its tree as a whole.

use core::mem::offset_of;
use core::sync::atomic::Ordering::Relaxed;

use aqlrt_abi::protocol::Word;
use aqlrt_abi::wire::{TreeId, TreeState};

use crate::arch::Scope;
use crate::context::{context, tree};
use crate::raw::memory::ScopedWord;

/// Whether the host has cancelled this kernel's tree, or the tree has failed.
///
/// A kernel that runs long should ask now and then, and return if so. Each call reads across the bus.
#[inline(always)]
pub fn is_cancelled() -> bool {
    let tree = tree();
    tree != TreeId::NONE && State::of(tree).is_stopped()
}

/// The [`TreeState`] of a tree in flight. Its words publish nothing, so all accesses are relaxed.
#[derive(Clone, Copy)]
pub(crate) struct State(TreeId);

impl State {
    /// `tree` is not [`TreeId::NONE`].
    #[inline(always)]
    pub(crate) fn of(tree: TreeId) -> Self {
        Self(tree)
    }

    #[inline(always)]
    fn word(self, offset: usize) -> ScopedWord<u64> {
        let start = self.0.index().wrapping_mul(size_of::<TreeState>());
        let at = context()
            .tree_states
            .offset(start.wrapping_add(offset) as u64);
        // SAFETY: where there are trees the host keeps a state for each index, all atomics.
        unsafe { ScopedWord::new(at, Scope::System) }
    }

    #[inline(always)]
    pub(crate) fn is_stopped(self) -> bool {
        self.word(offset_of!(TreeState, stopped)).load(Relaxed) == self.0.generation().into()
    }

    #[inline(always)]
    pub(crate) fn stop(self) {
        (self.word(offset_of!(TreeState, stopped))).store(self.0.generation().into(), Relaxed);
    }

    #[inline(always)]
    pub(crate) fn launches(self) -> ScopedWord<u64> {
        self.word(offset_of!(TreeState, launches))
    }

    #[inline(always)]
    pub(crate) fn spilled(self) -> ScopedWord<u64> {
        self.word(offset_of!(TreeState, spilled))
    }
}
