//! NVIDIA GPUs, through their driver: launches and host calls.
//!
//! [`sys`] binds the driver, [`checked`] makes its statuses into errors, and [`owned`] owns its
//! objects. [`traffic`] decides when it is safe to call.

mod checked;
mod clock;
mod code;
mod describe;
mod device;
mod flight;
mod litter;
mod memory;
mod owned;
mod ptx;
mod stream;
mod sys;
mod traffic;
mod words;

use std::alloc::Layout;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::aql::Aql;
use super::{
    Block, Code, End, GpuFacts, GpuId, Home, Patience, Place, Platform, Sampling, Stream, Timing,
};
use crate::error::bail;
use crate::faults::Faults;
use crate::profile::Interval;
use crate::{Backend, Result};
use device::Device;
use owned::Side;

pub(crate) struct Cuda {
    devices: &'static [Device],
    gpus: Vec<GpuFacts>,
    faults: Arc<Faults>,
}

impl Cuda {
    pub(crate) fn new(faults: Arc<Faults>) -> Result<Self> {
        let devices = Device::all()?;
        traffic::prepare(devices)?;
        Ok(Self {
            devices,
            gpus: devices.iter().map(|it| it.facts.clone()).collect(),
            faults,
        })
    }

    fn device(&self, gpu: GpuId) -> &'static Device {
        &self.devices[gpu.index()]
    }
}

impl Platform for Cuda {
    fn backend(&self) -> Backend {
        Backend::Cuda
    }

    fn gpus(&self) -> &[GpuFacts] {
        &self.gpus
    }

    fn info(&self) -> Result<crate::info::System> {
        describe::system(Device::all()?)
    }

    /// All memory is fine-grained here: scoped atomics and fences work on any of it.
    fn allocate(&self, layout: Layout, place: Place, label: &str) -> Result<Box<dyn Block>> {
        let (gpu, side) = match place.home {
            Home::Host { near } | Home::Kernarg { near } => (near, Side::Host),
            Home::Gpu(gpu) | Home::GpuKernarg(gpu) => (gpu, Side::Gpu(gpu)),
        };
        if let Some(peer) = (place.access.iter()).find(|it| side != Side::Host && *it != gpu) {
            bail!(
                Unsupported,
                "the cuda back end cannot open the memory of {gpu} to {peer}; use a shared buffer"
            );
        }
        let block = memory::CudaBlock::new(self.device(gpu), side, layout).map_err(|cause| {
            cause.context(format!(
                "cannot allocate the {label}, of {} bytes",
                layout.size()
            ))
        })?;
        Ok(Box::new(block))
    }

    fn load(&self, gpu: GpuId, object: &[u8]) -> Result<Box<dyn Code>> {
        Ok(Box::new(code::CudaCode::load(self.device(gpu), object)?))
    }

    fn stream(self: Arc<Self>, gpu: GpuId, timing: Timing) -> Result<Box<dyn Stream>> {
        let faults = Arc::clone(&self.faults);
        Ok(Box::new(stream::CudaStream::new(
            self.device(gpu),
            timing,
            faults,
        )?))
    }

    unsafe fn copy(&self, to: End, from: End, bytes: usize) -> Result<bool> {
        let stream = match (to.1.home.gpu(), from.1.home.gpu()) {
            (Some(gpu), _) => self.device(gpu).copies,
            (None, Some(gpu)) => self.device(gpu).downloads,
            (None, None) => return Ok(false),
        };
        // SAFETY: the caller's promise.
        unsafe { stream.copy(sys::Pointer(to.0.0), sys::Pointer(from.0.0), bytes)? };
        Ok(true)
    }

    fn sample(&self, gpu: GpuId, _: Option<Interval>) -> Result<Box<dyn Sampling>> {
        bail!(
            Unsupported,
            "{gpu} has no PC sampling on the cuda back end; profile on the emulator, with \
             AQLRT_BACKEND=emu, or with NVIDIA's tools"
        )
    }

    fn instant(&self, gpu: GpuId, ticks: u64) -> Result<Instant> {
        self.device(gpu).clock.instant(ticks)
    }

    /// No kernel can wake the thread, so it polls for longer than it would on HSA.
    fn patience(&self) -> Patience {
        Patience {
            poll_for: Duration::from_millis(2),
            yields: false,
        }
    }

    fn aql(self: Arc<Self>) -> Option<Arc<dyn Aql>> {
        None
    }
}
