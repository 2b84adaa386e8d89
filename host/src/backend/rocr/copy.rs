//! Copies by a GPU's engines. ROCr's blocking copy is never used: after a fault it waits for ever.

use std::mem::ManuallyDrop;

use aqlrt_abi::{Address, Condition};

use super::Rocr;
use super::calls::call;
use super::memory::RocrBlock;
use super::process::Hsa;
use super::signal::RocrSignal;
use crate::backend::aql::{CopyEngine, CopySpec, Signal, Wakes};
use crate::backend::{Block, GpuId, GpuSet, Home, Place};
use crate::deadline::Deadline;
use crate::error::{bail, error};
use crate::{Grain, Result};

/// The most that a copy to or from a slice pins at once.
const STAGE_BYTES: usize = 8 << 20;

impl CopyEngine for Rocr {
    unsafe fn start(&self, copy: &CopySpec<'_>) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.hsa.start_copy(copy) }
    }
}

impl Hsa {
    /// # Safety
    /// As for [`CopyEngine::start`].
    unsafe fn start_copy(&self, copy: &CopySpec<'_>) -> Result<()> {
        self.check_alive()?;
        let (topology, engine) = (&self.topology, self.topology.agent(copy.engine));
        let host = topology.handles[topology.details(copy.engine).nearest_cpu].agent;
        // The source's agent copies if it is a GPU, and else the target's. Naming the host lets
        // ROCr choose a DMA engine.
        let (to, from) = match (copy.to.1.gpu(), copy.from.1.gpu()) {
            (Some(gpu), None) if gpu == copy.engine => (engine, host),
            (None, Some(gpu)) if gpu == copy.engine => (host, engine),
            (Some(peer), Some(gpu)) if gpu == copy.engine => (topology.agent(peer), engine),
            _ => (engine, engine),
        };
        let (target, source, count) = (copy.to.0.0, copy.from.0.0, copy.after.len() as u32);
        let after = copy
            .after
            .first()
            .map_or(std::ptr::null(), |_| copy.after.as_ptr());
        // SAFETY: the caller's promise; ROCr copies the list.
        unsafe {
            call!(
                self.calls,
                hsa_amd_memory_async_copy(
                    target, to, source, from, copy.bytes, count, after, copy.done
                )
            )
        }
    }

    /// Copies `bytes` from `gpu`'s memory at `from`.
    ///
    /// # Safety
    /// The range is allocated, and nothing writes it meanwhile.
    pub(super) unsafe fn download(
        &'static self,
        gpu: GpuId,
        from: Address,
        bytes: &mut [u8],
    ) -> Result<()> {
        let stage = Stage::new(self, gpu, bytes.len())?;
        for (index, chunk) in bytes.chunks_mut(STAGE_BYTES).enumerate() {
            let from = (from.offset((index * STAGE_BYTES) as u64), Home::Gpu(gpu));
            // SAFETY: the caller's promise, and the stage is ours and large enough.
            unsafe {
                stage.copy(stage.end(), from, chunk.len())?;
                stage.block.read(0, chunk)?;
            }
        }
        Ok(())
    }

    /// Copies `bytes` to `gpu`'s memory at `to`.
    ///
    /// # Safety
    /// The range is allocated, and nothing else uses it meanwhile.
    pub(super) unsafe fn upload(
        &'static self,
        gpu: GpuId,
        to: Address,
        bytes: &[u8],
    ) -> Result<()> {
        let stage = Stage::new(self, gpu, bytes.len())?;
        for (index, chunk) in bytes.chunks(STAGE_BYTES).enumerate() {
            let to = (to.offset((index * STAGE_BYTES) as u64), Home::Gpu(gpu));
            // SAFETY: the caller's promise, and the stage is ours and large enough.
            unsafe {
                stage.block.write(0, chunk)?;
                stage.copy(to, stage.end(), chunk.len())?;
            }
        }
        Ok(())
    }
}

/// Host memory that a GPU can copy through.
struct Stage {
    hsa: &'static Hsa,
    gpu: GpuId,
    block: ManuallyDrop<RocrBlock>,
    done: ManuallyDrop<RocrSignal>,
}

impl Drop for Stage {
    fn drop(&mut self) {
        // A copy that was given up on, for another GPU's fault, may still be running.
        if self.done.load() <= 0 {
            // SAFETY: neither is used again.
            unsafe {
                ManuallyDrop::drop(&mut self.block);
                ManuallyDrop::drop(&mut self.done);
            }
        }
    }
}

impl Stage {
    fn new(hsa: &'static Hsa, gpu: GpuId, bytes: usize) -> Result<Self> {
        let place = Place {
            home: Home::Host { near: gpu },
            grain: Grain::Fine,
            access: GpuSet::only(gpu),
        };
        let layout = std::alloc::Layout::array::<u8>(bytes.min(STAGE_BYTES));
        let layout = layout.map_err(|cause| error!(Exhausted, "{cause}"))?;
        let block = RocrBlock::new(hsa, layout, place, "staging buffer")?;
        Ok(Self {
            hsa,
            gpu,
            done: ManuallyDrop::new(RocrSignal::new(hsa, 0, Wakes::Host)?),
            block: ManuallyDrop::new(block),
        })
    }

    fn end(&self) -> (Address, Home) {
        (self.block.address(), Home::Host { near: self.gpu })
    }

    /// # Safety
    /// As for [`CopyEngine::start`], until this returns.
    unsafe fn copy(&self, to: (Address, Home), from: (Address, Home), bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise. A copy that outlasts this keeps the stage.
        unsafe { self.hsa.copy_under(&self.done, self.gpu, to, from, bytes) }
    }
}

impl Hsa {
    /// # Safety
    /// As for [`Platform::copy`](crate::backend::Platform::copy), and `engine` can use both ends.
    pub(super) unsafe fn copy_and_wait(
        &'static self,
        engine: GpuId,
        to: (Address, Home),
        from: (Address, Home),
        bytes: usize,
    ) -> Result<()> {
        let done = RocrSignal::new(self, 0, Wakes::Host)?;
        // SAFETY: the caller's promise. A copy that outlasts this keeps its signal.
        let outcome = unsafe { self.copy_under(&done, engine, to, from, bytes) };
        if done.load() > 0 {
            std::mem::forget(done);
        }
        outcome
    }

    /// Copies, and waits for `done`, which is left above 0 if the copy may still be running.
    ///
    /// # Safety
    /// As for [`CopyEngine::start`].
    unsafe fn copy_under(
        &self,
        done: &RocrSignal,
        engine: GpuId,
        to: (Address, Home),
        from: (Address, Home),
        bytes: usize,
    ) -> Result<()> {
        done.store(1);
        let copy = CopySpec {
            engine,
            to,
            from,
            bytes,
            after: &[],
            done: done.handle(),
        };
        // SAFETY: the caller's promise.
        unsafe { self.start_copy(&copy) }.inspect_err(|_| done.store(0))?;
        loop {
            match done.wait(Condition::Less, 1, Deadline::SLICE) {
                0 => return Ok(()),
                1.. => self.check_alive()?,
                _ => bail!(System, "{engine} failed to copy {bytes} bytes"),
            }
        }
    }
}
