//! Memory that kernels are launched over.

use std::alloc::Layout;
use std::fmt;
use std::marker::PhantomData;
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, Mutex};

use aqlrt_abi::Address;
use bytemuck::Pod;

use crate::backend::{Block, Place};
use crate::error::{bail, error};
use crate::pool::Pooled;
use crate::registry::Registry;
use crate::runtime::Core;
use crate::session::Tree;
use crate::util::{Deadline, lock, wait_for_sole_owner};
use crate::{Gpu, Result};

/// As the vendors' allocators give, so that a wave's accesses coalesce.
const ALIGN: usize = 256;

/// Some `T`s in memory that GPUs can use.
///
/// It knows the launches that were given it. Those that conflict run in the order they were made,
/// even on different queues; reading and writing wait for them; and its memory lasts until they end.
pub struct Buffer<T> {
    pub(crate) memory: Arc<Memory>,
    pub(crate) core: Arc<Core>,
    len: usize,
    /// Its memory is someone else's, who gets it back when this is dropped.
    pub(crate) borrowed: bool,
    element: PhantomData<fn() -> T>,
}

/// What a launch does with a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    Read,
    Write,
}

/// A buffer's allocation and its users.
pub(crate) struct Memory {
    pub(crate) block: Box<dyn Block>,
    pub(crate) bytes: usize,
    pub(crate) place: Place,
    users: Mutex<Vec<(Pooled<Tree>, Access)>>,
    pub(crate) loans: AtomicUsize,
    registry: Arc<Registry>,
}

impl Memory {
    /// Calls `visit` with each tree that must end before `access` can start, or whose writes failed
    /// unheard.
    pub(crate) fn conflicts(&self, access: Access, mut visit: impl FnMut(&Pooled<Tree>, Access)) {
        let mut users = lock(&self.users);
        let mut unheard = false;
        users.retain(|(tree, used)| {
            let first_unheard = || *used == Access::Write && tree.failed_unheard();
            !tree.has_ended() || (first_unheard() && !std::mem::replace(&mut unheard, true))
        });
        for (tree, used) in users.iter() {
            if access == Access::Write || *used == Access::Write {
                visit(tree, *used);
            }
        }
    }

    pub(crate) fn add_user(&self, tree: &Pooled<Tree>, access: Access) {
        lock(&self.users).push((tree.clone(), access));
    }

    /// Waits until no kernel uses it, however they ended.
    fn wait_for_users(&self) -> Result<()> {
        let users = lock(&self.users).clone();
        (users.iter()).try_for_each(|(tree, _)| tree.wait_until_ended(Deadline::NEVER))
    }

    /// Waits until the host may have this access.
    pub(crate) fn settle(&self, access: Access) -> Result<()> {
        let mut trees = Vec::new();
        self.conflicts(access, |tree, used| trees.push((tree.clone(), used)));
        for (tree, used) in trees {
            tree.wait_until_ended(Deadline::NEVER)?;
            if used == Access::Write && tree.failed_unheard() {
                tree.outcome()?;
            }
        }
        Ok(())
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        self.registry.remove_memory(self);
    }
}

impl<T: Pod> Buffer<T> {
    pub(crate) fn new(core: &Arc<Core>, place: Place, contents: &[T]) -> Result<Self> {
        // Frees what was dropped while launches still used it.
        core.session().reap();
        let layout = Layout::for_value(contents).align_to(ALIGN);
        let layout = layout.map_err(|_| error!(Exhausted, "the buffer would be too large"))?;
        let block = core.platform.allocate(layout, place, "buffer")?;
        // SAFETY: the block is this large, and nobody else knows it yet.
        unsafe { block.write(0, bytemuck::cast_slice(contents))? };
        Ok(Self::over(core, block, place, contents.len()))
    }

    /// `block` holds `len` elements, and lies at `place`.
    pub(crate) fn over(core: &Arc<Core>, block: Box<dyn Block>, place: Place, len: usize) -> Self {
        const { assert!(size_of::<T>() != 0, "a buffer's elements cannot be empty") };
        let memory = Arc::new(Memory {
            block,
            bytes: len * size_of::<T>(),
            place,
            users: Mutex::default(),
            loans: AtomicUsize::new(0),
            registry: Arc::clone(&core.registry),
        });
        core.registry.add_memory(&memory);
        Self {
            memory,
            core: Arc::clone(core),
            len,
            borrowed: false,
            element: PhantomData,
        }
    }

    /// Waits for the launches that write it, and returns a copy.
    ///
    /// # Errors
    /// One of those launches failed, and no wait has said so yet. Reading again gives what it left.
    pub fn read(&self) -> Result<Vec<T>> {
        self.memory.settle(Access::Read)?;
        let mut contents = bytemuck::zeroed_vec(self.len);
        // SAFETY: the lengths are equal, its writers have ended, and a new one needs `&mut self`.
        unsafe { (self.memory.block).read(0, bytemuck::cast_slice_mut(&mut contents))? };
        Ok(contents)
    }

    /// Waits for the launches that use it, and replaces its contents.
    ///
    /// # Errors
    /// The lengths differ; it [is lent](Self::is_lent); or a launch that wrote it failed, and no wait
    /// has said so yet.
    pub fn write(&mut self, contents: &[T]) -> Result<()> {
        if contents.len() != self.len {
            bail!(
                InvalidInput,
                "cannot write {} elements to a buffer of {}; the lengths must be equal",
                contents.len(),
                self.len
            );
        }
        self.memory.settle(Access::Write)?;
        self.refuse_if_lent()?;
        // SAFETY: the lengths are equal, its users have ended, and a new one needs `self`.
        unsafe { self.memory.block.write(0, bytemuck::cast_slice(contents)) }
    }
}

impl<T> Buffer<T> {
    /// How many elements it has.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether it has none.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Whether `gpu` may use it.
    pub fn is_open_to(&self, gpu: &Gpu) -> bool {
        Arc::ptr_eq(&self.core, &gpu.core) && self.memory.place.access.contains(gpu.id)
    }

    /// Where GPUs find its first element. It does not know of launches that get it this way: they
    /// must end before it is read, written or dropped.
    pub fn address(&self) -> Address {
        self.memory.block.address()
    }
}

impl<T> Drop for Buffer<T> {
    fn drop(&mut self) {
        if !self.borrowed {
            return;
        }
        if self.memory.wait_for_users().is_err() {
            // The memory is about to go back to its owner, so its kernels must not go on.
            self.core.faults.report(error!(
                Fault,
                "a launch could not end while the memory that it used was pinned or borrowed"
            ));
            self.core.session();
        }
        self.core.registry.remove_memory(&self.memory);
        wait_for_sole_owner(&self.memory);
    }
}

impl<T> fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Buffer")
            .field("len", &self.len)
            .field("address", &self.address())
            .finish_non_exhaustive()
    }
}
