//! AMD's own runtime, ROCr. `sys` is its raw interface, `calls` checks it, and the rest own things.

mod calls;
mod clock;
mod code;
mod copy;
#[cfg_attr(
    not(feature = "hip"),
    allow(dead_code, reason = "only HIP lends memory")
)]
pub(crate) mod foreign;
#[cfg(test)]
mod headers;
#[cfg(feature = "hip")]
pub(crate) mod hip;
mod kernargs;
mod library;
mod memory;
mod process;
mod queue;
mod sampling;
mod signal;
mod sys;
mod topology;

use std::alloc::Layout;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::Arc;
use std::time::{Duration, Instant};

use aqlrt_abi::SignalHandle;

pub(crate) use library::has_driver;

use super::aql::{Aql, AqlStream, CopyEngine, HardwareQueue, Kernargs, QueueSpec, Signal, Wakes};
use super::{
    Block, Code, End, GpuFacts, GpuId, Patience, Place, Platform, Sampling, Stream, Timing,
};
use crate::faults::Faults;
use crate::profile::Interval;
use crate::{Backend, Result, info};
use kernargs::Flush;
use memory::RocrBlock;
use process::Hsa;

pub(crate) struct Rocr {
    hsa: &'static Hsa,
    kernargs: Kernargs,
    /// One for each GPU, or none while arguments stay in host memory. An error waits until its GPU
    /// is used.
    flushes: Vec<Result<Flush>>,
    faults: Arc<Faults>,
}

impl Rocr {
    pub(crate) fn new(kernargs: Kernargs, faults: Arc<Faults>) -> Result<Self> {
        let hsa = Hsa::get()?;
        hsa.listen(&faults);
        let flushes = if kernargs == Kernargs::OnGpu {
            let gpus = (0..hsa.topology.gpus.len() as u32).map(GpuId);
            gpus.map(|gpu| Flush::of(hsa, gpu)).collect()
        } else {
            Vec::new()
        };
        Ok(Self {
            hsa,
            kernargs,
            flushes,
            faults,
        })
    }
}

impl Platform for Rocr {
    fn backend(&self) -> Backend {
        Backend::Rocr
    }

    fn gpus(&self) -> &[GpuFacts] {
        &self.hsa.topology.gpus
    }

    fn info(&self) -> Result<info::System> {
        Ok(self.hsa.topology.info.clone())
    }

    fn allocate(&self, layout: Layout, place: Place, label: &str) -> Result<Box<dyn Block>> {
        Ok(Box::new(RocrBlock::new(self.hsa, layout, place, label)?))
    }

    fn load(&self, gpu: GpuId, object: &[u8]) -> Result<Box<dyn Code>> {
        Ok(Box::new(code::RocrCode::load(self.hsa, gpu, object)?))
    }

    fn stream(self: Arc<Self>, gpu: GpuId, timing: Timing) -> Result<Box<dyn Stream>> {
        Ok(Box::new(AqlStream::new(self, gpu, timing)?))
    }

    unsafe fn copy(&self, to: End, from: End, bytes: usize) -> Result<bool> {
        let Some(engine) = to.1.engine_from(from.1) else {
            return Ok(false);
        };
        let (to, from) = ((to.0, to.1.home), (from.0, from.1.home));
        // SAFETY: the caller's promise.
        unsafe { self.hsa.copy_and_wait(engine, to, from, bytes)? };
        Ok(true)
    }

    fn sample(&self, gpu: GpuId, interval: Option<Interval>) -> Result<Box<dyn Sampling>> {
        let sampling = sampling::RocrSampling::start(self.hsa, gpu, interval)?;
        Ok(Box::new(sampling))
    }

    fn instant(&self, gpu: GpuId, ticks: u64) -> Result<Instant> {
        self.hsa.instant(gpu, ticks)
    }

    fn patience(&self) -> Patience {
        // ROCr's wait then polls for 200 µs more. Yielding costs little on an idle core, and under
        // `aqlrt emulate` the GPU needs it.
        Patience {
            poll_for: Duration::from_micros(100),
            yields: true,
        }
    }

    fn aql(self: Arc<Self>) -> Option<Arc<dyn Aql>> {
        Some(self)
    }
}

impl Aql for Rocr {
    fn signal(&self, value: i64, wakes: Wakes) -> Result<Arc<dyn Signal>> {
        Ok(Arc::new(signal::RocrSignal::new(self.hsa, value, wakes)?))
    }

    fn queue(&self, spec: QueueSpec) -> Result<Box<dyn HardwareQueue>> {
        Ok(Box::new(queue::RocrQueue::new(
            self.hsa,
            spec,
            &self.faults,
        )?))
    }

    fn span(&self, gpu: GpuId, signal: SignalHandle) -> Result<Range<Instant>> {
        self.hsa.span(gpu, signal)
    }

    fn kernarg_place(&self, gpu: GpuId) -> Result<Place> {
        if let Some(Err(refusal)) = self.flushes.get(gpu.index()) {
            return Err(refusal.clone());
        }
        Ok(self.kernargs.place(self, gpu))
    }

    unsafe fn flush_kernargs(&self, gpu: GpuId, last: NonNull<u8>) {
        if let Some(Ok(flush)) = self.flushes.get(gpu.index()) {
            // SAFETY: the caller's promise.
            unsafe { flush.run(last) };
        }
    }

    unsafe fn pin(&self, memory: NonNull<[u8]>, place: Place) -> Result<Box<dyn Block>> {
        // SAFETY: the caller's promise.
        Ok(Box::new(unsafe {
            RocrBlock::pin(self.hsa, memory, place)?
        }))
    }

    fn copy_engine(&self) -> Option<&dyn CopyEngine> {
        Some(self)
    }
}
