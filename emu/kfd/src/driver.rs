//! The driver's state in one process.

use std::error::Error;
use std::mem::MaybeUninit;
use std::process;
use std::ptr;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{AcqRel, Acquire};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use aqlrt_emu::{Config, GpuId, Machine};

use crate::errno::{Errno, Result};
use crate::events::Events;
use crate::memory::Memory;
use crate::queues::Queues;
use crate::settings::Settings;
use crate::store::{Extent, Store};
use crate::topology::Topology;
use crate::{code_objects, report};

const DOORBELL_PAGE_BYTES: usize = 8192;
/// A doorbell is a plain store, so an idle machine has to look. Each ioctl also makes it look, and
/// a host that rings and then blocks makes one.
const LONGEST_POLL: Duration = Duration::from_millis(4);

/// The parts that never change.
pub(crate) struct Hardware {
    pub(crate) topology: &'static Topology,
    pub(crate) machine: Machine,
    pub(crate) store: Arc<Store>,
    doorbells: Vec<Extent>,
}

impl Hardware {
    pub(crate) fn doorbells(&self, gpu: GpuId) -> &Extent {
        &self.doorbells[gpu.0 as usize]
    }
}

/// Locks are taken in the order of the fields. The machine's own may be taken under the first two.
pub(crate) struct Driver {
    pub(crate) queues: Mutex<Queues>,
    pub(crate) memory: Mutex<Memory>,
    pub(crate) events: Arc<Events>,
    pub(crate) hardware: Hardware,
    process: u32,
}

/// Never freed: HIP makes ioctls after `main` returns. It is no lock, because `fork` may copy it.
static LATEST: AtomicPtr<Driver> = AtomicPtr::new(ptr::null_mut());

impl Driver {
    /// The driver that this process started, or else the one that it inherited through `fork`.
    pub(crate) fn latest() -> Option<&'static Self> {
        // SAFETY: it is null or a leaked box. Acquire pairs with the exchange in `get_or_start`.
        unsafe { LATEST.load(Acquire).as_ref() }
    }

    /// An inherited driver is useless, since its machine's thread stayed in the parent.
    pub(crate) fn is_inherited(&self) -> bool {
        self.process != process::id()
    }

    pub(crate) fn get_or_start() -> Result<&'static Self> {
        loop {
            let old = match Self::latest() {
                Some(driver) if !driver.is_inherited() => return Ok(driver),
                old => old.map_or(ptr::null(), ptr::from_ref).cast_mut(),
            };
            let new = Self::start(Settings::get()?).map_err(|error| {
                report(format_args!("cannot start the emulated GPUs: {error}"));
                Errno::IO
            })?;
            let new = Box::into_raw(Box::new(new));
            if LATEST.compare_exchange(old, new, AcqRel, Acquire).is_err() {
                // SAFETY: another thread was first, so nobody has seen ours.
                drop(unsafe { Box::from_raw(new) });
            }
        }
    }

    fn start(settings: &'static Settings) -> std::result::Result<Self, Box<dyn Error>> {
        let topology = &settings.topology;
        let store = Store::new()?;
        let doorbells = (topology.gpu_ids())
            .map(|_| store.allocate(DOORBELL_PAGE_BYTES))
            .collect::<std::io::Result<_>>()?;
        let events = Arc::new(Events::default());
        let interrupted = Arc::clone(&events);
        let config = Config {
            gpus: topology.gpus,
            seed: settings.seed,
            checks: settings.checks,
            without_host_atomics: topology.without_atomics,
            asks_for_scratch: true,
            poll: Some(LONGEST_POLL),
            on_interrupt: Some(Arc::new(move |_| interrupted.interrupt())),
            on_stall: settings.on_stall.clone(),
            find_code_object: Some(Arc::new(code_objects::find)),
            ..Config::default()
        };
        Ok(Self {
            queues: Mutex::default(),
            memory: Mutex::default(),
            events,
            hardware: Hardware {
                topology,
                machine: with_signals_blocked(|| Machine::new(config))?,
                store,
                doorbells,
            },
            process: process::id(),
        })
    }
}

/// Threads that `spawn` starts never take the program's signals, just as a GPU does not.
fn with_signals_blocked<T>(spawn: impl FnOnce() -> T) -> T {
    let (mut all, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: each set is written before it is read.
    unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), before.as_mut_ptr());
        let result = spawn();
        libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), ptr::null_mut());
        result
    }
}
