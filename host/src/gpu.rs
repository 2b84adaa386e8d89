//! One GPU of a runtime.

use std::fmt;
use std::sync::Arc;
use std::time::Instant;

use aqlrt_abi::typed::Kernel;
use bytemuck::Pod;

use crate::backend::{GpuFacts, GpuId, Timing};
use crate::runtime::Core;
use crate::{Buffer, Launcher, Placement, Queue, Result};

/// A handle to one GPU. It is cheap to clone.
#[derive(Clone)]
pub struct Gpu {
    pub(crate) core: Arc<Core>,
    pub(crate) id: GpuId,
}

impl Gpu {
    pub(crate) fn new(core: &Arc<Core>, id: GpuId) -> Self {
        let core = Arc::clone(core);
        Self { core, id }
    }

    pub(crate) fn facts(&self) -> &GpuFacts {
        &self.core.platform.gpus()[self.id.index()]
    }

    /// Its place among the runtime's GPUs.
    pub fn index(&self) -> usize {
        self.id.index()
    }

    /// Its product name.
    pub fn name(&self) -> &str {
        &self.facts().name
    }

    /// What to compile for, as `aqlrt-build` spells it: `gfx1100`, `gfx942:sramecc+:xnack-` or
    /// `sm_90`. It ends in `:wave64` if the runtime insists on that and the GPU has a choice.
    pub fn target(&self) -> String {
        let wave_size = self.core.session().settings.wave_size;
        let target = self.facts().target.clone();
        target.with_wave_size(wave_size).to_string()
    }

    /// On the emulator, what all the runtime's GPUs have done so far. For aqlrt's tests and benchmarks.
    #[doc(hidden)]
    #[cfg(feature = "emu")]
    pub fn emulated_counters(&self) -> Option<aqlrt_emu::Counters> {
        self.core.platform.counters()
    }

    /// A new queue. Its launches run in order, and alongside those of other queues. While 16 dropped
    /// queues of the GPU are still busy, it starts behind the launches of one of them.
    ///
    /// # Errors
    /// The GPU has no more queues.
    pub fn queue(&self) -> Result<Queue> {
        Queue::new(self, Timing::Off)
    }

    /// A new queue whose launches report [when they ran](crate::Report::span).
    ///
    /// # Errors
    /// The GPU has no more queues.
    pub fn timed_queue(&self) -> Result<Queue> {
        Queue::new(self, Timing::On)
    }

    /// What a kernel needs in order to launch `K` on this GPU.
    ///
    /// # Errors
    /// `K` has no code for this GPU, or the back end cannot launch from kernels.
    pub fn launcher<K: Kernel>(&self) -> Result<Launcher<K>> {
        Launcher::new(self)
    }

    /// A copy of `contents` in this GPU's own memory, which is fastest and which only it can use.
    ///
    /// # Errors
    /// There is not enough memory.
    pub fn buffer<T: Pod>(&self, contents: &[T]) -> Result<Buffer<T>> {
        Placement::on(self).buffer(contents)
    }

    /// `len` zeros in this GPU's own memory.
    ///
    /// # Errors
    /// There is not enough memory.
    pub fn zeroed<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        Placement::on(self).filled(len, T::zeroed())
    }

    /// A copy of `contents` in host memory near this GPU. Every GPU can use it, and a kernel can hand
    /// it to a peer.
    ///
    /// # Errors
    /// There is not enough memory.
    pub fn shared_buffer<T: Pod>(&self, contents: &[T]) -> Result<Buffer<T>> {
        Placement::host_near(self).buffer(contents)
    }

    /// When, on the host's clock, a kernel on this GPU read `ticks` from its steady counter.
    ///
    /// # Errors
    /// The number is too large to be such a reading.
    pub fn instant(&self, ticks: u64) -> Result<Instant> {
        self.core.platform.instant(self.id, ticks)
    }
}

impl fmt::Display for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.id, self.name())
    }
}

impl fmt::Debug for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
