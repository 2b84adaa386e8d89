//! Refusing a handler's wait for a launch that cannot end before the handler returns.

use std::cell::Cell;
use std::collections::HashSet;
use std::sync::Arc;

use aqlrt_abi::wire::TreeId;

use super::{Session, Tree, Trees};
use crate::Result;
use crate::error::bail;
use crate::util::lock;

/// The tree whose call a handler serves.
#[derive(Clone, Copy)]
pub(crate) struct Caller {
    /// The address of its table, which tells sessions apart.
    table: usize,
    tree: TreeId,
}

thread_local! {
    static CALLER: Cell<Option<Caller>> = const { Cell::new(None) };
}

impl Caller {
    #[inline]
    pub(crate) fn new(trees: &Arc<Trees>, tree: TreeId) -> Self {
        let table = Arc::as_ptr(trees).addr();
        Self { table, tree }
    }

    /// The tree that this thread's handler serves.
    pub(crate) fn current_tree() -> TreeId {
        CALLER.get().map_or(TreeId::NONE, |caller| caller.tree)
    }

    /// Runs a `handler`, which must not unwind, on its behalf.
    #[inline]
    pub(crate) fn serve<T>(self, handler: impl FnOnce() -> T) -> T {
        // `with` is inlined, and `set` is not.
        CALLER.with(|caller| caller.set(Some(self)));
        let result = handler();
        CALLER.with(|caller| caller.set(None));
        result
    }
}

/// Says that this thread's handler, if any, waits for room among the trees in flight.
pub(super) struct Crowded<'s>(&'s Session);

impl Drop for Crowded<'_> {
    fn drop(&mut self) {
        let (mut all, own) = (lock(&self.0.crowded), self.0.caller());
        let index = all.iter().position(|tree| Some(*tree) == own);
        index.map(|index| all.swap_remove(index));
    }
}

impl Session {
    /// The tree of this session that this thread's handler serves.
    pub(super) fn caller(&self) -> Option<TreeId> {
        let table = Arc::as_ptr(&self.trees).addr();
        let caller = CALLER.get().filter(|caller| caller.table == table);
        caller.map(|caller| caller.tree)
    }

    pub(super) fn note_crowded(&self) -> Crowded<'_> {
        lock(&self.crowded).extend(self.caller());
        Crowded(self)
    }

    pub(super) fn held_by_the_crowded(&self) -> HashSet<u64> {
        let callers = lock(&self.crowded).clone();
        self.held_by(&callers)
    }

    /// The sequence numbers of `callers`, and of all that wait behind them.
    fn held_by(&self, callers: &[TreeId]) -> HashSet<u64> {
        let (mut held, mut streams) = (HashSet::new(), HashSet::new());
        if callers.is_empty() {
            return held;
        }
        for tree in self.trees.all() {
            if callers.contains(&tree.id)
                || streams.contains(&tree.stream)
                || tree.after.iter().any(|earlier| held.contains(earlier))
            {
                held.insert(tree.sequence);
                streams.insert(tree.stream);
            }
        }
        held
    }

    pub(super) fn refuse_deadlock(&self, tree: &Tree) -> Result<()> {
        if (self.held_by(self.caller().as_slice())).contains(&tree.sequence) {
            bail!(
                Deadlock,
                "a handler or a callback cannot wait for {}, which is the one that called it or \
                 is ordered after that one; use another queue and other buffers",
                tree.what
            );
        }
        Ok(())
    }
}
