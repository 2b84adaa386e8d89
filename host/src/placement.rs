//! Where a buffer lies, and which GPUs may use it.

use std::fmt;
use std::sync::Arc;

use bytemuck::Pod;

use crate::backend::{GpuSet, Home, Place};
use crate::error::bail;
use crate::{Buffer, Gpu, Pinned, Result};

/// When agents see each other's writes to some memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Grain {
    /// Between launches. A GPU can cache such memory freely.
    Coarse,
    /// Also while kernels run, through atomics and fences. A GPU that lists no such memory gives
    /// `Extended`, if it has that.
    Fine,
    /// The same, and an atomic is whole across all agents even when its scope is one GPU.
    Extended,
}

impl fmt::Display for Grain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Coarse => "coarse-grained",
            Self::Fine => "fine-grained",
            Self::Extended => "extended-scope",
        })
    }
}

/// Where to put a buffer, when neither [`Gpu::buffer`] nor [`Gpu::shared_buffer`] will do.
///
/// ```
/// use aqlrt::{Grain, Placement};
///
/// let rt = aqlrt::Runtime::new()?;
/// let (a, b) = (rt.gpu(0)?, rt.gpu(1)?);
/// let flags = Placement::on(&a).grain(Grain::Fine).open_to(&b).buffer(&[0u32; 16])?;
/// # Ok::<(), aqlrt::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Placement {
    gpu: Gpu,
    place: Place,
    /// It was opened to a GPU of another runtime.
    foreign: bool,
}

impl Placement {
    /// In `gpu`'s own memory: coarse-grained, and open to it alone.
    pub fn on(gpu: &Gpu) -> Self {
        Self::new(gpu, Place::private(gpu.id))
    }

    /// In the host memory nearest to `gpu`: fine-grained, and open to every GPU.
    pub fn host_near(gpu: &Gpu) -> Self {
        Self::new(gpu, Place::shared(&*gpu.core.platform, gpu.id))
    }

    /// The same, from the host's pool for kernel arguments, which GPUs do not cache.
    pub fn kernarg_near(gpu: &Gpu) -> Self {
        Self::new(gpu, Place::kernarg(&*gpu.core.platform, gpu.id))
    }

    fn new(gpu: &Gpu, place: Place) -> Self {
        Self {
            gpu: gpu.clone(),
            place,
            foreign: false,
        }
    }

    /// The same, with this grain.
    pub fn grain(mut self, grain: Grain) -> Self {
        self.place.grain = grain;
        self
    }

    /// The same, open to `gpu` too.
    pub fn open_to(mut self, gpu: &Gpu) -> Self {
        self.foreign |= !Arc::ptr_eq(&gpu.core, &self.gpu.core);
        self.place.access = self.place.access.with(gpu.id);
        self
    }

    /// The same, closed to every GPU but its own and those that it is opened to after this.
    pub fn closed(mut self) -> Self {
        self.place.access = GpuSet::only(self.gpu.id);
        self
    }

    fn place(&self) -> Result<Place> {
        if self.foreign {
            bail!(
                InvalidInput,
                "a buffer cannot be opened to a GPU of another runtime; take both from one"
            );
        }
        if matches!(self.place.home, Home::Kernarg { .. }) && self.place.grain != Grain::Fine {
            bail!(
                InvalidInput,
                "memory for kernel arguments is fine-grained; leave out `grain`"
            );
        }
        Ok(self.place)
    }

    /// A copy of `contents`, placed so.
    ///
    /// # Errors
    /// There is not enough memory, the machine has none of this kind, or a GPU cannot reach it.
    pub fn buffer<T: Pod>(&self, contents: &[T]) -> Result<Buffer<T>> {
        Buffer::new(&self.gpu.core, self.place()?, contents)
    }

    /// `len` copies of `value`, placed so. Little of it crosses the bus.
    ///
    /// # Errors
    /// As for [`buffer`](Self::buffer).
    pub fn filled<T: Pod>(&self, len: usize, value: T) -> Result<Buffer<T>> {
        Buffer::filled(&self.gpu.core, self.place()?, len, value)
    }

    /// Pins `slice` where it lies, with this grain and access, and lends it to `work` as a buffer.
    /// This then waits for the launches that use it. If one has failed and cannot end, or is a copy or
    /// a callback behind one that has, every launch in flight is stopped, as after a fault.
    ///
    /// ```
    /// let gpu = aqlrt::Runtime::new()?.gpu(0)?;
    /// let mut mine = vec![0u32; 1000];
    /// aqlrt::Placement::host_near(&gpu).pin(&mut mine, |pinned| pinned.write(&[7; 1000]))??;
    /// assert_eq!(mine, [7; 1000]);
    /// # Ok::<(), aqlrt::Error>(())
    /// ```
    ///
    /// # Errors
    /// This is not a placement [on the host](Self::host_near), or the memory cannot be pinned; or a
    /// launch that wrote it failed, and no wait has said so.
    pub fn pin<T: Pod, R>(
        &self,
        slice: &mut [T],
        work: impl for<'p> FnOnce(&mut Pinned<'p, T>) -> R,
    ) -> Result<R> {
        if !matches!(self.place.home, Home::Host { .. }) {
            bail!(
                InvalidInput,
                "a slice lies in ordinary host memory; pin it with `Placement::host_near`"
            );
        }
        crate::pinned::with_pinned(&self.gpu.core, self.place()?, slice, work)
    }
}
