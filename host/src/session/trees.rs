//! The table of trees in flight.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use aqlrt_abi::wire::{MAX_TREES, TreeId};

use super::Tree;
use super::resident::Lazy;
use super::states::States;
use crate::Error;
use crate::calls::Ledger;
use crate::pool::{Pool, Pooled};
use crate::util::lock;

#[derive(Default)]
pub(crate) struct Trees {
    table: Mutex<Table>,
    pool: Pool<Tree>,
    /// Made when the first module is loaded.
    pub(super) states: Lazy<States>,
    /// The first failure of a kernel that has no tree, until a raw wait takes it.
    untied: Mutex<Option<Error>>,
    /// The ledger that such kernels share.
    pub(super) untied_ledger: Arc<Ledger>,
}

struct Table {
    /// By the index in their ids.
    in_flight: Vec<Option<Pooled<Tree>>>,
    /// Oldest first, so that an index's generations last as long as they can.
    free: VecDeque<TreeId>,
}

impl Default for Table {
    fn default() -> Self {
        Self {
            in_flight: vec![None; MAX_TREES],
            free: (0..MAX_TREES).map(|index| TreeId::new(index, 1)).collect(),
        }
    }
}

impl Table {
    /// `id` may come from a GPU, and be anything.
    fn get(&self, id: TreeId) -> Option<&Pooled<Tree>> {
        let tree = self.in_flight.get(id.index())?.as_ref();
        tree.filter(|tree| tree.id == id)
    }
}

impl Trees {
    pub(super) fn is_full(&self) -> bool {
        lock(&self.table).free.is_empty()
    }

    /// Enters the tree that `make` builds around a free id.
    pub(super) fn insert(&self, make: impl FnOnce(TreeId) -> Tree) -> Option<Pooled<Tree>> {
        let mut table = lock(&self.table);
        let tree = self.pool.share(make(table.free.pop_front()?));
        table.in_flight[tree.id.index()] = Some(tree.clone());
        Some(tree)
    }

    pub(super) fn remove(&self, id: TreeId) {
        let mut table = lock(&self.table);
        if table.get(id).is_some() {
            table.in_flight[id.index()] = None;
            let generation = id.generation().checked_add(1).unwrap_or(1);
            table.free.push_back(TreeId::new(id.index(), generation));
        }
    }

    /// Tells the kernels of tree `id` to launch no more.
    pub(super) fn stop(&self, id: TreeId) {
        // Under the lock, or it could undo the stop of the next tree with this index.
        let table = lock(&self.table);
        if let (Some(_), Some(states)) = (table.get(id), self.states.get()) {
            states.stop(id);
        }
    }

    pub(super) fn get(&self, id: TreeId) -> Option<Pooled<Tree>> {
        lock(&self.table).get(id).cloned()
    }

    /// In no order, and with no lock held between steps.
    pub(super) fn iter(&self) -> impl Iterator<Item = Pooled<Tree>> {
        let mut next = 0;
        std::iter::from_fn(move || {
            let table = lock(&self.table);
            let tree = table.in_flight[next..].iter().flatten().next()?;
            next = tree.id.index() + 1;
            Some(tree.clone())
        })
    }

    /// Oldest first.
    pub(super) fn all(&self) -> Vec<Pooled<Tree>> {
        let mut trees: Vec<_> = lock(&self.table)
            .in_flight
            .iter()
            .flatten()
            .cloned()
            .collect();
        trees.sort_unstable_by_key(|tree| tree.sequence);
        trees
    }

    /// Fails the tree that a packet named. If there is none, a raw wait hears of it, and this is false.
    pub(crate) fn fail(&self, id: TreeId, cause: &Error) -> bool {
        let tree = self.get(id);
        match &tree {
            Some(tree) => tree.fail_for(cause),
            None => drop(lock(&self.untied).get_or_insert_with(|| cause.clone())),
        }
        tree.is_some()
    }

    /// The ledger of the tree that a packet named, if that is in flight.
    pub(crate) fn ledger(&self, id: TreeId) -> Option<Arc<Ledger>> {
        if id == TreeId::NONE {
            return Some(Arc::clone(&self.untied_ledger));
        }
        let table = lock(&self.table);
        Some(Arc::clone(table.get(id)?.ledger.get_or_init(Arc::default)))
    }

    pub(crate) fn take_untied_failure(&self) -> Option<Error> {
        lock(&self.untied).take()
    }
}
