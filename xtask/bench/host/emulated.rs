//! An emulated GPU, and readings of its counters that do not depend on the host's speed.

use std::thread;
use std::time::{Duration, Instant};

use aqlrt::raw::{DispatchBuilder, HardwareQueue, Signal};
use aqlrt::{Backend, Builder, Gpu, Runtime, WaveSize};
use aqlrt_emu::Counters;

use crate::Result;

/// How long anything may take on the emulator.
pub const PATIENCE: Duration = Duration::from_secs(60);
/// The lanes of a wave on [`builder`]'s GPU.
pub const LANES: usize = 32;

/// For a runtime with one emulated gfx1100.
pub fn builder() -> Builder {
    let builder = Runtime::builder().backend(Backend::Emu).emulated_gpus(1);
    builder.wave_size(WaveSize::Wave32)
}

/// Runs one dispatch to its end.
///
/// # Safety
/// The kernel can run with these arguments.
pub unsafe fn dispatch(rt: &Runtime, builder: DispatchBuilder<'_>) -> Result {
    let (dispatch, done) = (builder.finish()?, Signal::new(rt, 1)?);
    let queue = HardwareQueue::new(&rt.gpu(0)?, 64)?;
    let mut packet = dispatch.packet();
    packet.completion_signal = done.handle();
    // SAFETY: the caller's promise. The queue is dropped, and so stopped, before what it uses.
    unsafe { queue.enqueue(&packet) }?;
    Ok(done.wait_for_zero(PATIENCE)?)
}

/// Reads the counters of a runtime's emulator. One reading less another is what happened between.
#[derive(Clone)]
pub struct Meter(Gpu);

impl Meter {
    pub fn new(rt: &Runtime) -> Result<Self> {
        let gpu = rt.gpu(0)?;
        (gpu.emulated_counters()).ok_or("only the emulator has counters")?;
        Ok(Self(gpu))
    }

    pub fn read(&self) -> Counters {
        self.0.emulated_counters().unwrap_or_default()
    }

    /// Reads them once some waves poll and none does anything else.
    pub fn read_when_all_poll(&self) -> Result<Counters> {
        // The counters move once for each round, in which every wave has a turn.
        self.read_when("every wave to poll", |earlier, now| {
            now.polling != earlier.polling && now.work() == earlier.work()
        })
    }

    /// Reads them once a wave has slept since the reading `last`. With a prompt host, the machine
    /// then stands still until the host replies.
    pub fn read_after_a_sleep(&self, last: &Counters) -> Result<Counters> {
        self.read_when("a wave to sleep", |_, now| now.sleeps > last.sleeps)
    }

    /// `is_time` gets two readings in a row.
    fn read_when(
        &self,
        what: &str,
        is_time: impl Fn(&Counters, &Counters) -> bool,
    ) -> Result<Counters> {
        let start = Instant::now();
        let mut earlier = self.read();
        while start.elapsed() < PATIENCE {
            thread::sleep(Duration::from_micros(50));
            let now = self.read();
            if is_time(&earlier, &now) {
                return Ok(now);
            }
            earlier = now;
        }
        Err(format!("waited {PATIENCE:?} for {what}").into())
    }
}
