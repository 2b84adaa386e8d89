//! Copies that the host does not wait for.

use std::sync::{Arc, Weak};

use aqlrt_abi::protocol::signal::Update;
use aqlrt_abi::{Address, Condition};

use super::Signal;
use crate::Result;
use crate::backend::GpuId;
use crate::backend::aql::{self, CopySpec};
use crate::calls::workers;
use crate::deadline::Deadline;
use crate::error::{bail, error};
use crate::memory::Memory;
use crate::runtime::Core;

/// The most that the host copies at a time.
const CHUNK_BYTES: usize = 1 << 20;

/// Copies `bytes` bytes between two buffers, anywhere, once every signal of `after` has been 0. It
/// then subtracts 1 from `done`, or makes it negative if the copy failed. This call does not wait.
///
/// A GPU makes its copies in order, so one that waits for `after` can hold up later ones, reads and
/// writes of that GPU's buffers, and the loading of code there, which a crate's first launch does.
///
/// # Errors
/// A range does not lie in one buffer of `done`'s runtime, the two overlap, or no GPU can use both.
///
/// # Safety
/// Until `done` has changed, the buffers and signals live, and from when `after` is met nothing else
/// writes the source or uses the target.
pub unsafe fn copy(
    to: Address,
    from: Address,
    bytes: usize,
    after: &[&Signal],
    done: &Signal,
) -> Result<()> {
    let core = done.core();
    if !after.iter().all(|signal| signal.is_of(core)) {
        bail!(InvalidInput, "a copy's signals must all be of one runtime");
    }
    let (target, source) = (find(core, to, bytes)?, find(core, from, bytes)?);
    if to.0.abs_diff(from.0) < bytes as u64 {
        bail!(
            InvalidInput,
            "the ranges of a copy overlap; copy through a third buffer"
        );
    }
    let engine = choose_engine(&target.0, &source.0)?;
    // An engine never signals an empty copy, and without atomics it stores to `done` instead.
    let subtracts = bytes > 0 && core.platform.gpus()[engine.index()].host_atomics;
    if let Some(copier) = core.aql("copies")?.copy_engine().filter(|_| subtracts) {
        let copy = CopySpec {
            engine,
            to: (to, target.0.place.home),
            from: (from, source.0.place.home),
            bytes,
            after: &after.iter().map(|it| it.handle()).collect::<Vec<_>>(),
            done: done.handle(),
        };
        // SAFETY: the caller's promise, and the checks above.
        return unsafe { copier.start(&copy) };
    }
    let copy = HostCopy {
        target: (Arc::downgrade(&target.0), target.1),
        source: (Arc::downgrade(&source.0), source.1),
        bytes,
        after: after.iter().map(|signal| signal.downgrade()).collect(),
        done: done.downgrade(),
    };
    // SAFETY: the caller's promise.
    workers::ODD_JOBS.run(move || _ = unsafe { copy.run() })
}

fn find(core: &Core, start: Address, bytes: usize) -> Result<(Arc<Memory>, usize)> {
    core.registry.memory(start, bytes).ok_or_else(|| {
        error!(
            InvalidInput,
            "the {bytes} bytes at {:#x} lie in no buffer of this runtime; check the length",
            start.0
        )
    })
}

fn choose_engine(target: &Memory, source: &Memory) -> Result<GpuId> {
    target.place.engine_from(source.place).ok_or_else(|| {
        error!(
            InvalidInput,
            "no GPU can use both buffers of the copy; open one to the other's GPU with \
             `Placement::open_to`, or copy through a shared buffer"
        )
    })
}

/// A copy by a worker thread. It keeps nothing alive, so one that is abandoned ends.
struct HostCopy {
    target: (Weak<Memory>, usize),
    source: (Weak<Memory>, usize),
    bytes: usize,
    after: Vec<Weak<dyn aql::Signal>>,
    done: Weak<dyn aql::Signal>,
}

impl HostCopy {
    /// # Safety
    /// As for [`copy`].
    unsafe fn run(&self) -> Option<()> {
        for signal in &self.after {
            while signal.upgrade()?.wait(Condition::Equal, 0, Deadline::SLICE) != 0 {}
        }
        let (target, source) = (self.target.0.upgrade()?, self.source.0.upgrade()?);
        let mut room = vec![0; self.bytes.min(CHUNK_BYTES)];
        let copied = (0..self.bytes).step_by(CHUNK_BYTES).try_for_each(|at| {
            let chunk = &mut room[..CHUNK_BYTES.min(self.bytes - at)];
            // SAFETY: the caller's promise, and both ranges were checked.
            unsafe {
                source.block.read(self.source.1 + at, chunk)?;
                target.block.write(self.target.1 + at, chunk)
            }
        });
        drop((target, source));
        let outcome = copied.map_or(Update::Exchange(-1), |()| Update::Sub(1));
        self.done.upgrade()?.update(outcome);
        Some(())
    }
}
