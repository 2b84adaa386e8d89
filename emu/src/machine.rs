//! The machine as its host sees it.

use std::collections::BTreeMap;
use std::ptr::NonNull;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread::{self, JoinHandle, Thread};
use std::time::Instant;

use crate::check::Quarantine;
use crate::limits::{MAX_GPUS, TICKS_PER_SECOND};
use crate::memory::{Backing, Memory};
use crate::queue::Processor;
use crate::sampling::Sampler;
use crate::{Allocation, Attributes, Config, Counters, Error, GpuId, GpuSet, Home, scheduler};

/// The steady counter.
#[derive(Clone, Copy)]
pub(crate) struct Clock(Instant);

impl Clock {
    pub(crate) fn start() -> Self {
        Self(Instant::now())
    }

    /// Starts at 1, because a timestamp of 0 reads as never written.
    pub(crate) fn ticks(self) -> u64 {
        1 + self.0.elapsed().as_nanos() as u64 / (1_000_000_000 / TICKS_PER_SECOND)
    }
}

/// All that the host and the scheduler both use. The scheduler holds its lock while waves run, so
/// whoever else holds it knows that no GPU is touching memory.
#[derive(Default)]
pub(crate) struct Core {
    pub(crate) memory: Memory,
    pub(crate) queues: Vec<Processor>,
    pub(crate) queues_created: u64,
    /// By the address of the kernel descriptor.
    pub(crate) kernel_names: BTreeMap<u64, String>,
    pub(crate) counters: Counters,
    /// The scheduler borrows them for each round.
    pub(crate) samplers: Vec<Sampler>,
    pub(crate) stopping: bool,
}

impl Core {
    pub(crate) fn unmap(&mut self, address: u64) -> Result<(), Error> {
        let range = self.memory.unmap(address)?;
        self.kernel_names
            .extract_if(range, |_, _| true)
            .for_each(drop);
        Ok(())
    }
}

pub(crate) struct Shared {
    /// Without its interrupt handler, which the scheduler owns.
    pub(crate) config: Config,
    pub(crate) clock: Clock,
    core: Mutex<Core>,
    /// Held while waiting for `core`, so that the scheduler cannot retake it past a waiter.
    turnstile: Mutex<()>,
    scheduler: OnceLock<Thread>,
    quarantine: Mutex<Quarantine>,
}

impl Shared {
    pub(crate) fn lock(&self) -> MutexGuard<'_, Core> {
        let _turn = self.turnstile.lock();
        self.core.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn quarantine(&self) -> MutexGuard<'_, Quarantine> {
        self.quarantine
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn wake(&self) {
        if let Some(scheduler) = self.scheduler.get() {
            scheduler.unpark();
        }
    }

    pub(crate) fn check_gpu(&self, gpu: GpuId) -> Result<(), Error> {
        let count = self.config.gpus;
        if gpu.0 < count {
            Ok(())
        } else {
            Err(Error::NoSuchGpu { gpu, count })
        }
    }

    fn check_home(&self, attributes: &Attributes) -> Result<(), Error> {
        match attributes.home {
            Home::Host => Ok(()),
            Home::Gpu(gpu) => self.check_gpu(gpu),
        }
    }
}

/// Some gfx1100 GPUs, their address space, and the thread that runs them. Dropping it stops them.
pub struct Machine {
    pub(crate) shared: Arc<Shared>,
    scheduler: Option<JoinHandle<()>>,
}

impl Machine {
    /// Starts a machine with no memory and no queues.
    pub fn new(mut config: Config) -> Result<Self, Error> {
        if !(1..=MAX_GPUS).contains(&config.gpus) {
            return Err(Error::GpuCount(config.gpus));
        }
        let on_interrupt = config.on_interrupt.take();
        let mut core = Core::default();
        if config.checks.are_costly() {
            core.memory.turn_model_on(config.seed);
        }
        core.memory.find_code_object = config.find_code_object.take();
        let shared = Arc::new(Shared {
            config,
            clock: Clock::start(),
            core: Mutex::new(core),
            turnstile: Mutex::default(),
            scheduler: OnceLock::new(),
            quarantine: Mutex::default(),
        });
        let theirs = Arc::clone(&shared);
        let scheduler = thread::Builder::new()
            .name("aqlrt-emu".into())
            .spawn(move || scheduler::run(&theirs, on_interrupt))
            .map_err(Error::Thread)?;
        shared.scheduler.get_or_init(|| scheduler.thread().clone());
        Ok(Self {
            shared,
            scheduler: Some(scheduler),
        })
    }

    /// Its GPUs, in order.
    pub fn gpus(&self) -> impl ExactSizeIterator<Item = GpuId> + use<> {
        (0..self.shared.config.gpus).map(GpuId)
    }

    /// Makes the machine look at memory again. Call it after ringing a doorbell or changing a signal
    /// that a packet waits for; it also shortens the sleep of waves that poll. It takes no lock.
    pub fn wake(&self) {
        self.shared.wake();
    }

    /// The steady counter that kernels and profiling timestamps read. It counts at
    /// [`TICKS_PER_SECOND`], and is the same on every GPU.
    pub fn ticks(&self) -> u64 {
        self.shared.clock.ticks()
    }

    /// What the GPUs have done so far.
    pub fn counters(&self) -> Counters {
        self.shared.lock().counters
    }

    /// Allocates and maps `bytes` poisoned bytes, aligned to `align` (a power of two) and to 64.
    pub fn allocate(
        &self,
        bytes: usize,
        align: usize,
        attributes: Attributes,
    ) -> Result<Allocation, Error> {
        self.shared.check_home(&attributes)?;
        let backing = Backing::new(bytes, align).or_else(|_| {
            *self.shared.quarantine() = Quarantine::default();
            Backing::new(bytes, align)
        })?;
        Allocation::new(&self.shared, backing, attributes)
    }

    /// Makes the caller's memory appear at the guest address `address`, which must equal the host
    /// address modulo 8. The same memory may be mapped at several addresses.
    ///
    /// # Safety
    /// Until it is unmapped or the machine is dropped, `host` must stay valid for reads and writes
    /// from another thread, and no Rust reference may cover bytes of it that a GPU touches, other
    /// than references to atomics in fine-grained memory. With the costly checks a GPU also reads,
    /// as a cache does, bytes of the mapping near those that its kernel touches or is given.
    pub unsafe fn map(
        &self,
        address: u64,
        host: NonNull<[u8]>,
        attributes: Attributes,
    ) -> Result<(), Error> {
        self.shared.check_home(&attributes)?;
        // SAFETY: the caller's promise.
        unsafe { self.shared.lock().memory.map(address, host, attributes) }
    }

    /// Removes the mapping that starts at `address`. Once this returns no GPU touches the memory; a
    /// kernel that tries faults.
    pub fn unmap(&self, address: u64) -> Result<(), Error> {
        self.shared.lock().unmap(address)
    }

    /// Replaces the set of GPUs that may touch the mapping that starts at `address`.
    pub fn set_access(&self, address: u64, access: GpuSet) -> Result<(), Error> {
        self.shared.lock().memory.set_access(address, access)
    }

    /// Names the kernel whose descriptor is at `kernel_object` in fault reports, until its memory is
    /// unmapped. [`load`](Self::load) does this for the kernels that it loads. Any other is
    /// looked for among the dynamic symbols of the image around it.
    pub fn name_kernel(&self, kernel_object: u64, name: impl Into<String>) {
        (self.shared.lock().kernel_names).insert(kernel_object, name.into());
    }

    /// Forgets all decoded instructions. Call it after changing code that has already run.
    pub fn invalidate_code(&self) {
        self.shared.lock().memory.invalidate_code();
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        self.shared.lock().stopping = true;
        self.wake();
        // A callback may drop the machine, and its thread cannot wait for itself.
        let scheduler = self.scheduler.take();
        if let Some(scheduler) = scheduler.filter(|it| it.thread().id() != thread::current().id()) {
            let _ = scheduler.join();
        }
    }
}
