//! Refusing a handler's wait for a launch that cannot end before the handler returns.

use std::cell::Cell;
use std::collections::HashSet;
use std::sync::Arc;

use aqlrt_abi::wire::TreeId;

use super::{Session, Tree, Trees};
use crate::Result;
use crate::error::bail;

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

impl Session {
    /// The sequence numbers of the caller of this thread's handler, and of all that wait behind it.
    pub(super) fn held_by_this_thread(&self) -> HashSet<u64> {
        let (mut held, mut streams) = (HashSet::new(), HashSet::new());
        let table = Arc::as_ptr(&self.trees).addr();
        let Some(caller) = CALLER.get().filter(|caller| caller.table == table) else {
            return held;
        };
        for tree in self.trees.all() {
            if tree.id == caller.tree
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
        if self.held_by_this_thread().contains(&tree.sequence) {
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
