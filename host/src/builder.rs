//! Choosing a back end and its settings.

use std::env;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use crate::backend::aql::{Kernargs, MAX_QUEUE_PACKETS, MIN_QUEUE_PACKETS, check_ring_size};
#[cfg(feature = "emu")]
use crate::backend::emu;
use crate::backend::{Platform, rocr};
use crate::calls::{Output, Services};
use crate::environment::{or_variable, variable};
use crate::error::bail;
use crate::faults::Faults;
use crate::session::Settings;
use crate::trace::Trace;
use crate::{Backend, EmulatorChecks, OutputStream, Result, Runtime, WaveSize};

const DEFAULT_LAUNCH_RING: u32 = 1024;
const DEFAULT_BACKLOG: u32 = 1 << 15;
const DEFAULT_FRAMES: u32 = 1 << 14;
const MAX_FRAMES: u32 = 1 << 24;
const MAX_CALL_RING: u32 = 1 << 16;

/// Makes a [`Runtime`]. What is not set here comes from the environment, or else is the default.
#[derive(Clone, Default)]
#[must_use]
pub struct Builder {
    backend: Option<Backend>,
    wave_size: Option<WaveSize>,
    launch_ring: Option<u32>,
    backlog: Option<u32>,
    frames: Option<u32>,
    call_ring: Option<u32>,
    output: Option<Output>,
    trace: Option<PathBuf>,
    kernargs: Kernargs,
    emulated_gpus: Option<u32>,
    emulator_seed: Option<u64>,
    emulator_checks: Option<EmulatorChecks>,
    without_host_atomics: Vec<usize>,
    prompt_host: bool,
}

impl Builder {
    /// The back end, in place of `AQLRT_BACKEND`. One that is asked for never falls back to another.
    pub fn backend(mut self, backend: Backend) -> Self {
        self.backend = Some(backend);
        self
    }

    /// Runs only code of this wave size on GPUs that have both, in place of `AQLRT_WAVE_SIZE`.
    pub fn wave_size(mut self, wave_size: WaveSize) -> Self {
        self.wave_size = Some(wave_size);
        self
    }

    /// The size of each GPU's ring for launches from kernels: a power of two from 64 to 131,072, and
    /// 1,024 by default. Each slot takes about 1 KiB of host memory.
    pub fn launch_ring(mut self, packets: u32) -> Self {
        self.launch_ring = Some(packets);
        self
    }

    /// How many launches that found their ring full can wait or run at once, over all GPUs and trees:
    /// up to 2²⁴, and 32,768 by default. Each takes about 1 KiB of host memory, from the first launcher on.
    pub fn backlog(mut self, launches: u32) -> Self {
        self.backlog = Some(launches);
        self
    }

    /// How many continuations, tails, kernels with tails, and steps of sequences can wait or run at
    /// once, over all GPUs and trees: up to 2²⁴, and 16,384 by default. Each takes as much as in the
    /// [backlog](Self::backlog).
    pub fn frames(mut self, count: u32) -> Self {
        self.frames = Some(count);
        self
    }

    /// How many waves of one GPU can be in a host call at once: a power of two up to 65,536. By
    /// default, all that the GPU can hold. Each takes about 4 KiB of host memory.
    pub fn call_ring(mut self, packets: u32) -> Self {
        self.call_ring = Some(packets);
        self
    }

    /// Whether the host writes its launches' arguments into the GPU's own memory, where kernels read
    /// them faster, at the cost of a read or two across the bus for each launch. An AMD GPU needs a
    /// resizable BAR for this; the `cuda` back end leaves the choice to its driver.
    pub fn kernargs_in_gpu_memory(mut self, on_gpu: bool) -> Self {
        self.kernargs = if on_gpu {
            Kernargs::OnGpu
        } else {
            Kernargs::OnHost
        };
        self
    }

    /// Sends what kernels print to `sink`, in place of the process's own streams. It gets whole
    /// print statements, and may be called from several threads at once.
    pub fn output(mut self, sink: impl Fn(OutputStream, &str) + Send + Sync + 'static) -> Self {
        self.output = Some(Arc::new(sink));
        self
    }

    /// Writes a timeline that Perfetto opens to `file`, in place of `AQLRT_TRACE`. Every queue is then
    /// [timed](crate::Gpu::timed_queue). An empty path means no trace.
    ///
    /// It replaces what the file held, except that runtimes of one process add to each other's.
    pub fn trace(mut self, file: impl Into<PathBuf>) -> Self {
        self.trace = Some(file.into());
        self
    }

    /// How many GPUs the emulator has, in place of `AQLRT_EMU_GPUS`: 1 to 64, and 2 by default.
    pub fn emulated_gpus(mut self, count: u32) -> Self {
        self.emulated_gpus = Some(count);
        self
    }

    /// What decides the order of the emulator's waves, in place of `AQLRT_EMU_SEED`.
    pub fn emulator_seed(mut self, seed: u64) -> Self {
        self.emulator_seed = Some(seed);
        self
    }

    /// How hard the emulator looks for mistakes, in place of both `AQLRT_EMU_CHECK` and
    /// `AQLRT_EMU_STRICT`.
    pub fn emulator_checks(mut self, checks: EmulatorChecks) -> Self {
        self.emulator_checks = Some(checks);
        self
    }

    /// Puts an emulated GPU on a link without atomics. It is for aqlrt's tests, and not promised.
    #[doc(hidden)]
    pub fn emulate_no_host_atomics(mut self, gpu: usize) -> Self {
        self.without_host_atomics.push(gpu);
        self
    }

    /// On the emulator, has the host seem to answer at once: the service thread never sleeps, and a
    /// wave that sleeps stops the machine until a reply. It is for aqlrt's benchmarks, and not promised.
    #[doc(hidden)]
    pub fn emulate_prompt_host(mut self) -> Self {
        self.prompt_host = true;
        self
    }

    /// Starts the runtime.
    ///
    /// # Errors
    /// A setting is invalid, the back end is missing or finds no GPU, or the trace cannot be written.
    pub fn build(self) -> Result<Runtime> {
        let settings = self.settings()?;
        let faults = Arc::<Faults>::default();
        let platform = match or_variable(self.backend, "AQLRT_BACKEND")? {
            Some(backend) => self.platform(backend, &faults)?,
            None => self.any_platform(&faults)?,
        };
        let file = (self.trace).or_else(|| env::var_os("AQLRT_TRACE").map(PathBuf::from));
        let file = file.filter(|file| !file.as_os_str().is_empty());
        let trace = file
            .map(|file| Trace::start(&file, &platform))
            .transpose()?;
        let (backend, gpus) = (platform.backend(), platform.gpus().len());
        tracing::info!(target: "aqlrt", %backend, gpus, "started a runtime");
        let services = Services::new(self.output, trace);
        Ok(Runtime::start(platform, faults, settings, services))
    }

    fn settings(&self) -> Result<Settings> {
        let from_variable = || match variable::<u32>("AQLRT_WAVE_SIZE")? {
            None => Ok(None),
            Some(32) => Ok(Some(WaveSize::Wave32)),
            Some(64) => Ok(Some(WaveSize::Wave64)),
            Some(other) => bail!(
                InvalidInput,
                "AQLRT_WAVE_SIZE is {other}; set it to 32 or 64"
            ),
        };
        let launch_ring = self.launch_ring.unwrap_or(DEFAULT_LAUNCH_RING);
        let (least, most) = (MIN_QUEUE_PACKETS, MAX_QUEUE_PACKETS);
        let call_ring = |size| check_ring_size("the call ring", size, 1, MAX_CALL_RING);
        let pool = |setting, count: Option<u32>, usual| match count.unwrap_or(usual) {
            count @ ..=MAX_FRAMES => Ok(count),
            count => bail!(
                InvalidInput,
                "`Builder::{setting}` is {count}; the most is {MAX_FRAMES}"
            ),
        };
        Ok(Settings {
            backlog: pool("backlog", self.backlog, DEFAULT_BACKLOG)?,
            frames: pool("frames", self.frames, DEFAULT_FRAMES)?,
            wave_size: (self.wave_size).map_or_else(from_variable, |size| Ok(Some(size)))?,
            launch_ring: check_ring_size("the launch ring", launch_ring, least, most)?,
            call_ring: self.call_ring.map(call_ring).transpose()?,
        })
    }

    fn any_platform(&self, faults: &Arc<Faults>) -> Result<Arc<dyn Platform>> {
        static NOTICE: std::sync::Once = std::sync::Once::new();
        if rocr::has_driver() || cfg!(not(feature = "emu")) {
            let remedy = "cannot use an AMD GPU (AQLRT_BACKEND=emu runs on the emulator instead)";
            return (self.platform(Backend::Rocr, faults)).map_err(|cause| cause.context(remedy));
        }
        let platform = self.platform(Backend::Emu, faults)?;
        NOTICE.call_once(|| {
            crate::util::warn(
                "no AMD GPU here, so kernels run on the gfx1100 emulator (AQLRT_BACKEND=emu hides this)",
            );
        });
        Ok(platform)
    }

    fn platform(&self, backend: Backend, faults: &Arc<Faults>) -> Result<Arc<dyn Platform>> {
        let faults = Arc::clone(faults);
        Ok(match backend {
            Backend::Rocr => Arc::new(rocr::Rocr::new(self.kernargs, faults)?),
            #[cfg(feature = "emu")]
            Backend::Emu => Arc::new(emu::Emulator::new(&self.emulator_settings()?, faults)?),
            #[cfg(feature = "cuda")]
            Backend::Cuda => Arc::new(crate::backend::cuda::Cuda::new(faults)?),
            #[allow(unreachable_patterns, reason = "every feature may be on")]
            _ => bail!(
                Unsupported,
                "this program was built without the {backend} back end; \
                 turn on aqlrt's `{backend}` feature"
            ),
        })
    }

    #[cfg(feature = "emu")]
    fn emulator_settings(&self) -> Result<emu::Settings> {
        let gpus = or_variable(self.emulated_gpus, "AQLRT_EMU_GPUS")?.unwrap_or(emu::DEFAULT_GPUS);
        let all = crate::backend::GpuSet::first(gpus as usize).iter();
        let without_host_atomics =
            all.filter(|gpu| self.without_host_atomics.contains(&gpu.index()));
        Ok(emu::Settings {
            gpus,
            seed: or_variable(self.emulator_seed, "AQLRT_EMU_SEED")?.unwrap_or_default(),
            checks: self.emulator_checks,
            without_host_atomics: without_host_atomics.collect(),
            kernargs: self.kernargs,
            prompt_host: self.prompt_host,
        })
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut builder = f.debug_struct("Builder");
        builder.field("backend", &self.backend);
        builder.finish_non_exhaustive()
    }
}
