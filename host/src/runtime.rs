//! The runtime, and what all its handles share.

use std::alloc::Layout;
use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use bytemuck::Pod;

use crate::backend::aql::Aql;
use crate::backend::{Block, GpuId, Home, Place, Platform};
use crate::calls::Services;
use crate::error::{bail, error};
use crate::faults::Faults;
use crate::memory::Use;
use crate::registry::Registry;
use crate::session::{Session, Settings};
use crate::util::{lock, wait_for_sole_owner};
use crate::{Backend, Buffer, Builder, ErrorKind, Gpu, Result};

/// The GPUs of one back end, and the host functions that their kernels can call.
///
/// Handles made from it keep working after it is dropped, but host functions do not: calls in flight
/// and later ones fail their launch. Once the last handle is gone, kernels that are still running
/// get a quarter of a second to end, and are then stopped.
pub struct Runtime {
    pub(crate) core: Arc<Core>,
}

/// What every handle holds. Nothing that it owns holds it, handlers aside.
pub(crate) struct Core {
    pub(crate) platform: Arc<dyn Platform>,
    pub(crate) faults: Arc<Faults>,
    pub(crate) registry: Arc<Registry>,
    pub(crate) services: Arc<Services>,
    session: Mutex<Arc<Session>>,
}

impl Core {
    /// The session to launch in: a new one if a fault has ended the last.
    pub(crate) fn session(&self) -> Arc<Session> {
        let mut current = lock(&self.session);
        // Dropped after the lock, since that waits for its threads.
        let ended = current.end_if_faulted().then(|| {
            let successor = current.successor();
            std::mem::replace(&mut *current, successor)
        });
        let session = Arc::clone(&current);
        drop((current, ended));
        session
    }

    /// Refuses to `act` on something of `other`, if that is another runtime.
    pub(crate) fn check_owns(&self, other: &Self, act: &str) -> Result<()> {
        if !std::ptr::eq(self, other) {
            bail!(
                InvalidInput,
                "cannot {act} of another runtime; make everything from one"
            );
        }
        Ok(())
    }

    /// Memory for a buffer of `bytes`, which has no `layout` if that is past all reason.
    pub(crate) fn allocate(
        &self,
        layout: Option<Layout>,
        bytes: u128,
        place: Place,
    ) -> Result<Box<dyn Block>> {
        let capacity = self.platform.capacity(place.home);
        let layout = layout.filter(|_| capacity.is_none_or(|most| bytes <= most.into()));
        let cause = match layout.map(|layout| self.platform.allocate(layout, place, "buffer")) {
            Some(Err(cause)) if cause.kind() == ErrorKind::Exhausted => format!(" ({cause})"),
            Some(outcome) => return outcome,
            None => String::new(),
        };
        let owner = place
            .home
            .gpu()
            .map_or("the host".to_owned(), |gpu| gpu.to_string());
        let most = capacity.unwrap_or(isize::MAX as u64);
        bail!(
            Exhausted,
            "there is no room for a buffer of {bytes} bytes: {owner} has {most} in all{cause}; drop \
             other buffers, or work in pieces"
        )
    }

    /// Runs `copy`, which moves the bytes of `used` on this thread, and shows it on the trace.
    pub(crate) fn copying<T>(&self, name: &str, used: &Use, copy: impl FnOnce() -> T) -> T {
        let Some(trace) = &self.services.trace else {
            return copy();
        };
        let (Home::Host { near: gpu }
        | Home::Kernarg { near: gpu }
        | Home::Gpu(gpu)
        | Home::GpuKernarg(gpu)) = used.memory.place.home;
        let start = Instant::now();
        let outcome = copy();
        trace.recorder.copied(gpu, name, used.bytes.len(), start);
        outcome
    }

    /// The platform's queues and signals, which `what` needs.
    pub(crate) fn aql(&self, what: &str) -> Result<Arc<dyn Aql>> {
        let backend = self.platform.backend();
        Arc::clone(&self.platform).aql().ok_or_else(|| {
            error!(
                Unsupported,
                "the {backend} back end has no HSA queues or signals, so it cannot offer {what}; \
                 use an AMD GPU or the emulator"
            )
        })
    }
}

impl Drop for Core {
    fn drop(&mut self) {
        let session = lock(&self.session);
        session.shut_down();
        self.services.trace.as_ref().inspect(|trace| trace.finish());
        // An escort may be waiting in it.
        wait_for_sole_owner(&session);
    }
}

impl Runtime {
    /// Starts a runtime with the settings of the environment.
    ///
    /// # Errors
    /// As for [`Builder::build`].
    pub fn new() -> Result<Self> {
        Self::builder().build()
    }

    /// A builder, for other settings.
    pub fn builder() -> Builder {
        Builder::default()
    }

    pub(crate) fn start(
        platform: Arc<dyn Platform>,
        faults: Arc<Faults>,
        settings: Settings,
        services: Services,
    ) -> Self {
        let services = Arc::new(services);
        let session = Session::new(
            &platform,
            &faults,
            &services,
            settings,
            Arc::default(),
            Arc::default(),
        );
        let core = Arc::new(Core {
            platform,
            faults,
            registry: Arc::default(),
            services,
            session: Mutex::new(session),
        });
        Self { core }
    }

    /// What runs its kernels.
    pub fn backend(&self) -> Backend {
        self.core.platform.backend()
    }

    /// What its back end says about the machine.
    ///
    /// # Errors
    /// The vendor's library fails.
    pub fn info(&self) -> Result<crate::info::System> {
        self.core.platform.info()
    }

    /// Its GPUs, in order. There is at least one.
    pub fn gpus(&self) -> impl ExactSizeIterator<Item = Gpu> + '_ {
        let count = self.core.platform.gpus().len() as u32;
        (0..count).map(|index| Gpu::new(&self.core, GpuId(index)))
    }

    /// The GPU with this index.
    ///
    /// # Errors
    /// There is none.
    pub fn gpu(&self, index: usize) -> Result<Gpu> {
        let (backend, count) = (self.backend(), self.gpus().len());
        if index >= count {
            let remedy = match backend {
                Backend::Emu => "; AQLRT_EMU_GPUS sets how many",
                _ => "",
            };
            bail!(
                InvalidInput,
                "there is no GPU {index}: the {backend} back end has {count}, numbered from 0{remedy}"
            );
        }
        Ok(Gpu::new(&self.core, GpuId(index as u32)))
    }

    /// A copy of `contents` in host memory that every GPU can use: the same as GPU 0's
    /// [`shared_buffer`](Gpu::shared_buffer).
    ///
    /// # Errors
    /// There is not enough memory.
    pub fn shared_buffer<T: Pod>(&self, contents: &[T]) -> Result<Buffer<T>> {
        self.gpu(0)?.shared_buffer(contents)
    }
}

impl Drop for Runtime {
    fn drop(&mut self) {
        // Handlers may hold handles, which would keep the core alive for ever.
        self.core.services.withdraw_handlers();
        self.core.session().fail_running_calls();
    }
}

impl fmt::Debug for Runtime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Runtime")
            .field("backend", &self.backend())
            .field("gpus", &self.gpus().collect::<Vec<_>>())
            .finish()
    }
}
