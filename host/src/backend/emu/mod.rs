//! The emulator, in this process.

mod code;
mod describe;
mod pinned;
mod queue;
mod sampling;
mod signal;

use std::alloc::Layout;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::Arc;
use std::time::{Duration, Instant};

use aqlrt_abi::{Address, AmdSignal, SignalHandle};
use aqlrt_emu::{self as emu, Machine, limits};

use super::aql::{Aql, AqlStream, CopyEngine, HardwareQueue, Kernargs, QueueSpec, Signal, Wakes};
use super::{
    Block, Code, GpuFacts, GpuId, GpuSet, Home, Patience, Place, Platform, Sampling, Stream,
    Timing, read_at, write_at,
};
use crate::code::{Plain, Target};
use crate::error::error;
use crate::faults::Faults;
use crate::profile::Interval;
use crate::util::warn;
use crate::{Backend, EmulatorChecks, Error, Grain, Result, info};

/// As many as eight workgroups of the largest size have.
const RESIDENT_WAVES: u32 = 256;

pub(crate) const DEFAULT_GPUS: u32 = 2;

/// What machine to emulate.
pub(crate) struct Settings {
    pub(crate) gpus: u32,
    pub(crate) seed: u64,
    /// With `None`, those that the environment asks for.
    pub(crate) checks: Option<EmulatorChecks>,
    pub(crate) without_host_atomics: GpuSet,
    pub(crate) kernargs: Kernargs,
    pub(crate) prompt_host: bool,
}

pub(crate) struct Emulator {
    machine: Arc<Machine>,
    events: signal::Events,
    gpus: Vec<GpuFacts>,
    kernargs: Kernargs,
    prompt_host: bool,
    faults: Arc<Faults>,
    /// When the steady counter was 0.
    epoch: Instant,
}

impl From<GpuId> for emu::GpuId {
    fn from(gpu: GpuId) -> Self {
        Self(gpu.0)
    }
}

fn gpu_set(gpus: GpuSet) -> emu::GpuSet {
    gpus.iter().map(emu::GpuId::from).collect()
}

fn attributes(place: Place, label: &str) -> emu::Attributes {
    emu::Attributes {
        home: (place.home.gpu()).map_or(emu::Home::Host, |gpu| emu::Home::Gpu(gpu.into())),
        grain: match place.grain {
            Grain::Coarse => emu::Grain::Coarse,
            Grain::Fine | Grain::Extended => emu::Grain::Fine,
        },
        access: gpu_set(place.access),
        label: label.to_owned(),
    }
}

fn refusal(cause: emu::Error) -> Error {
    match cause {
        emu::Error::GpuCount(_) | emu::Error::BadVariable { .. } => error!(InvalidInput, "{cause}"),
        emu::Error::OutOfMemory { .. } => error!(Exhausted, "{cause}; ask for less"),
        emu::Error::BadCodeObject(_) | emu::Error::WrongTarget(_) => {
            error!(Load, "{}", Plain(cause))
        }
        _ => error!(System, "{cause}"),
    }
}

fn duration(ticks: u64) -> Duration {
    const NANOS_PER_TICK: u64 = 1_000_000_000 / limits::TICKS_PER_SECOND;
    Duration::from_nanos(ticks.saturating_mul(NANOS_PER_TICK))
}

impl Emulator {
    pub(crate) fn new(settings: &Settings, faults: Arc<Faults>) -> Result<Self> {
        let sleepers = Arc::new(signal::Sleepers::default());
        let woken = Arc::clone(&sleepers);
        let checks = match settings.checks {
            Some(EmulatorChecks::Basic) => emu::Checks::Basic,
            Some(EmulatorChecks::Full) => emu::Checks::Full,
            Some(EmulatorChecks::Strict) => emu::Checks::Strict,
            None => emu::Checks::from_environment().map_err(refusal)?,
        };
        let machine = Machine::new(emu::Config {
            gpus: settings.gpus,
            seed: settings.seed,
            checks,
            on_stall: emu::StallAlarm::from_environment(|report| warn(report)).map_err(refusal)?,
            without_host_atomics: gpu_set(settings.without_host_atomics),
            sleep_until_woken: settings.prompt_host.then_some(Duration::from_secs(1)),
            on_interrupt: Some(Arc::new(move |event| woken.wake(event))),
            ..emu::Config::default()
        });
        let machine = Arc::new(machine.map_err(refusal)?);
        let all = GpuSet::first(settings.gpus as usize);
        let facts = |gpu| GpuFacts {
            name: format!("emulated {}", limits::TARGET),
            target: Target::amd(limits::TARGET),
            resident_waves: RESIDENT_WAVES,
            host_atomics: !settings.without_host_atomics.contains(gpu),
            peer_atomics: match settings.without_host_atomics.contains(gpu) {
                true => GpuSet::only(gpu),
                false => (all.iter())
                    .filter(|peer| !settings.without_host_atomics.contains(*peer))
                    .collect(),
            },
            reaches: all,
            memory_bytes: None,
            numa_node: None,
        };
        Ok(Self {
            events: signal::Events::new(&machine, sleepers)?,
            gpus: all.iter().map(facts).collect(),
            kernargs: settings.kernargs,
            prompt_host: settings.prompt_host,
            faults,
            epoch: epoch(&machine),
            machine,
        })
    }
}

/// Errs early, by the time between two readings of the clock: the best of a few tries.
fn epoch(machine: &Machine) -> Instant {
    let estimate = || Instant::now() - duration(machine.ticks());
    (0..4).fold(estimate(), |best, _| best.max(estimate()))
}

impl Platform for Emulator {
    fn backend(&self) -> Backend {
        Backend::Emu
    }

    fn gpus(&self) -> &[GpuFacts] {
        &self.gpus
    }

    fn info(&self) -> Result<info::System> {
        Ok(describe::system(&self.gpus))
    }

    fn allocate(&self, layout: Layout, place: Place, label: &str) -> Result<Box<dyn Block>> {
        let (attributes, mapped) = (
            attributes(place, label),
            !matches!(place.home, Home::Gpu(_)),
        );
        let memory = (self.machine).allocate(layout.size(), layout.align(), attributes);
        let memory = memory.map_err(refusal)?;
        Ok(Box::new(EmuBlock { memory, mapped }))
    }

    fn load(&self, gpu: GpuId, object: &[u8]) -> Result<Box<dyn Code>> {
        Ok(Box::new(code::EmuCode::load(&self.machine, gpu, object)?))
    }

    fn stream(self: Arc<Self>, gpu: GpuId, timing: Timing) -> Result<Box<dyn Stream>> {
        Ok(Box::new(AqlStream::new(self, gpu, timing)?))
    }

    fn sample(&self, gpu: GpuId, interval: Option<Interval>) -> Result<Box<dyn Sampling>> {
        let sampling = sampling::EmuSampling::start(&self.machine, gpu, interval)?;
        Ok(Box::new(sampling))
    }

    fn instant(&self, _: GpuId, ticks: u64) -> Result<Instant> {
        let invalid = || error!(InvalidInput, "{ticks} is no reading of the GPU's counter");
        self.epoch.checked_add(duration(ticks)).ok_or_else(invalid)
    }

    fn patience(&self) -> Patience {
        Patience {
            poll_for: match self.prompt_host {
                true => Duration::MAX,
                false => Duration::from_micros(100),
            },
            yields: true,
        }
    }

    fn nudge(&self) {
        self.machine.wake();
    }

    fn waits(&self) -> Option<String> {
        Some(self.machine.waits().to_string())
    }

    fn counters(&self) -> Option<emu::Counters> {
        Some(self.machine.counters())
    }

    fn aql(self: Arc<Self>) -> Option<Arc<dyn Aql>> {
        Some(self)
    }
}

impl Aql for Emulator {
    fn signal(&self, value: i64, wakes: Wakes) -> Result<Arc<dyn Signal>> {
        Ok(Arc::new(self.events.signal(&self.machine, value, wakes)?))
    }

    fn queue(&self, spec: QueueSpec) -> Result<Box<dyn HardwareQueue>> {
        Ok(Box::new(queue::EmuQueue::new(self, spec)?))
    }

    fn span(&self, gpu: GpuId, signal: SignalHandle) -> Result<Range<Instant>> {
        let signal = signal.0 as *const AmdSignal;
        // SAFETY: the signal is ours, and its packet wrote these before it completed.
        let (start, end) = unsafe { ((*signal).start_ts, (*signal).end_ts) };
        Ok(self.instant(gpu, start)?..self.instant(gpu, end)?)
    }

    fn kernarg_place(&self, gpu: GpuId) -> Result<Place> {
        Ok(self.kernargs.place(self, gpu))
    }

    unsafe fn pin(&self, memory: NonNull<[u8]>, place: Place) -> Result<Box<dyn Block>> {
        let attributes = attributes(place, "pinned slice");
        // SAFETY: the caller's promise.
        Ok(Box::new(unsafe {
            pinned::PinnedBlock::new(&self.machine, memory, attributes)?
        }))
    }

    fn copy_engine(&self) -> Option<&dyn CopyEngine> {
        None
    }
}

struct EmuBlock {
    memory: emu::Allocation,
    mapped: bool,
}

impl Block for EmuBlock {
    fn address(&self) -> Address {
        Address(self.memory.address())
    }

    fn host_pointer(&self) -> Option<NonNull<u8>> {
        self.mapped.then(|| self.memory.as_ptr())
    }

    unsafe fn read(&self, offset: usize, bytes: &mut [u8]) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { read_at(self.memory.as_ptr().add(offset), bytes) };
        Ok(())
    }

    unsafe fn write(&self, offset: usize, bytes: &[u8]) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { write_at(self.memory.as_ptr().add(offset), bytes) };
        Ok(())
    }
}
