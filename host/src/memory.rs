//! A buffer's allocation, and the work that uses its parts.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex};
use std::thread::{self, ThreadId};

use aqlrt_abi::Address;

use crate::Result;
use crate::backend::{Block, Place};
use crate::deadline::Deadline;
use crate::error::bail;
use crate::pool::Pooled;
use crate::registry::Registry;
use crate::session::Tree;
use crate::util::lock;

/// What some work does with a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    Read,
    Write,
}

pub(crate) struct Memory {
    pub(crate) block: Box<dyn Block>,
    pub(crate) bytes: usize,
    pub(crate) place: Place,
    users: Mutex<Vec<User>>,
    pub(crate) loans: AtomicUsize,
    /// Its uses in batches that are still being put together.
    reserved: Mutex<Vec<Reserved>>,
    registry: Arc<Registry>,
}

#[derive(Clone)]
struct User {
    tree: Pooled<Tree>,
    bytes: Range<usize>,
    access: Access,
}

/// Some bytes of a buffer, and what is done with them.
#[derive(Clone)]
pub(crate) struct Use {
    pub(crate) memory: Arc<Memory>,
    pub(crate) bytes: Range<usize>,
    pub(crate) access: Access,
}

/// A batch that is being put together.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Gatherer {
    thread: ThreadId,
    serial: u64,
}

#[derive(PartialEq, Eq)]
struct Reserved {
    by: Gatherer,
    bytes: Range<usize>,
    access: Access,
}

/// Keeps others off a buffer that a batch will use, until the buffer knows of the batch.
pub(crate) struct Reservation(Arc<Memory>, Gatherer);

impl Memory {
    pub(crate) fn new(
        block: Box<dyn Block>,
        bytes: usize,
        place: Place,
        registry: &Arc<Registry>,
    ) -> Arc<Self> {
        let memory = Arc::new(Self {
            block,
            bytes,
            place,
            users: Mutex::default(),
            loans: AtomicUsize::new(0),
            reserved: Mutex::default(),
            registry: Arc::clone(registry),
        });
        registry.add_memory(&memory);
        memory
    }

    pub(crate) fn all(self: &Arc<Self>, access: Access) -> Use {
        let (memory, bytes) = (Arc::clone(self), 0..self.bytes);
        Use {
            memory,
            bytes,
            access,
        }
    }

    /// Waits until no work uses it, however that ended.
    pub(crate) fn wait_for_users(&self) -> Result<()> {
        let users = lock(&self.users).clone();
        (users.iter()).try_for_each(|user| user.tree.wait_even_if_cancelled())
    }

    /// The failure of work before `step` that wrote some of it and has ended, if nobody has been told.
    pub(crate) fn take_failure(&self, step: &Tree) -> Result<()> {
        let is_earlier_write = |it: &&User| it.access == Access::Write && it.tree.precedes(step);
        let writers = Vec::from_iter(lock(&self.users).iter().filter(is_earlier_write).cloned());
        // A step waits only for the last of each queue, so nobody may have looked at the others.
        let failed = (writers.iter()).find(|user| user.tree.poll() && user.failed_unheard());
        failed.map_or(Ok(()), |user| user.tree.outcome().map(drop))
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        self.registry.remove_memory(self);
    }
}

impl Gatherer {
    pub(crate) fn new() -> Self {
        static BATCHES: AtomicU64 = AtomicU64::new(0);
        Self {
            thread: thread::current().id(),
            serial: BATCHES.fetch_add(1, Relaxed),
        }
    }
}

impl User {
    fn failed_unheard(&self) -> bool {
        self.access == Access::Write && self.tree.failed_unheard()
    }
}

impl Use {
    pub(crate) fn address(&self) -> Address {
        self.memory.block.address().offset(self.bytes.start as u64)
    }

    /// Whether it must be ordered with this other use of the same memory.
    fn clashes(&self, bytes: &Range<usize>, access: Access) -> bool {
        let overlap = self.bytes.start < bytes.end && bytes.start < self.bytes.end;
        (overlap || self.bytes == *bytes)
            && (self.access == Access::Write || access == Access::Write)
    }

    pub(crate) fn conflicts_with(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.memory, &other.memory) && self.clashes(&other.bytes, other.access)
    }

    /// Calls `visit` with each tree that must end before it can start, or whose writes failed unheard.
    pub(crate) fn conflicts(&self, mut visit: impl FnMut(&Pooled<Tree>, Access)) {
        let mut users = lock(&self.memory.users);
        let mut unheard = false;
        users.retain(|user| {
            !user.tree.has_ended()
                || (user.failed_unheard() && !std::mem::replace(&mut unheard, true))
        });
        // Only one failure is kept, so it speaks for the whole buffer.
        let matters =
            |user: &&User| user.tree.has_ended() || self.clashes(&user.bytes, user.access);
        (users.iter().filter(matters)).for_each(|user| visit(&user.tree, user.access));
    }

    /// Records that it is `tree`'s, and gives the memory for that to keep.
    pub(crate) fn enter(self, tree: &Pooled<Tree>) -> Arc<Memory> {
        let Self {
            memory,
            bytes,
            access,
        } = self;
        let tree = tree.clone();
        lock(&memory.users).push(User {
            tree,
            bytes,
            access,
        });
        memory
    }

    pub(crate) fn reserve(&self, by: Gatherer) -> Option<Reservation> {
        let (bytes, access) = (self.bytes.clone(), self.access);
        let (new, mut all) = (Reserved { by, bytes, access }, lock(&self.memory.reserved));
        if all.contains(&new) {
            return None;
        }
        all.push(new);
        Some(Reservation(Arc::clone(&self.memory), by))
    }

    /// Refuses work that would run before a batch that this thread gave it to first, `own` aside.
    pub(crate) fn refuse_overtaking(&self, own: Option<Gatherer>) -> Result<()> {
        self.refuse_reserved(|by| Some(by) != own && by.thread == thread::current().id())
    }

    fn refuse_reserved(&self, matters: impl Fn(Gatherer) -> bool) -> Result<()> {
        let clashes = |it: &Reserved| self.clashes(&it.bytes, it.access) && matters(it.by);
        if lock(&self.memory.reserved).iter().any(clashes) {
            bail!(
                InvalidInput,
                "the buffer belongs to a batch that has not been submitted; use it after `batch` has returned"
            );
        }
        Ok(())
    }

    /// Waits until the host may have this use.
    pub(crate) fn settle(&self) -> Result<()> {
        // A batch that has let go is among the users.
        self.refuse_reserved(|_| true)?;
        let mut trees = Vec::new();
        self.conflicts(|tree, used| trees.push((tree.clone(), used)));
        for (tree, used) in trees {
            tree.wait_until_ended(Deadline::NEVER)?;
            if used == Access::Write && tree.failed_unheard() {
                tree.outcome()?;
            }
        }
        Ok(())
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        lock(&self.0.reserved).retain(|it| it.by != self.1);
    }
}
