//! An emulated GPU, and readings of its counters that do not depend on the host's speed.

use std::thread;
use std::time::{Duration, Instant};

use aqlrt::raw::{DispatchBuilder, HardwareQueue, Signal};
use aqlrt::{Backend, Gpu, Runtime, WaveSize};
use aqlrt_emu::Counters;

use crate::Result;

/// How long anything may take on the emulator.
pub const PATIENCE: Duration = Duration::from_secs(60);
/// The lanes of a wave on [`runtime`]'s GPU.
pub const LANES: usize = 32;

/// A runtime with one emulated gfx1100.
pub fn runtime() -> Result<Runtime> {
    let builder = Runtime::builder().backend(Backend::Emu).emulated_gpus(1);
    Ok(builder.wave_size(WaveSize::Wave32).build()?)
}

/// Runs one dispatch to its end.
///
/// # Safety
/// The kernel can run with these arguments.
pub unsafe fn dispatch(rt: &Runtime, builder: DispatchBuilder) -> Result {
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

    /// Waits until some waves poll and none does anything else, and reads the counters then.
    pub fn read_when_all_poll(&self) -> Result<Counters> {
        let start = Instant::now();
        let mut earlier = self.read();
        while start.elapsed() < PATIENCE {
            thread::sleep(Duration::from_micros(50));
            // The counters move once for each round, in which every wave has a turn.
            let now = self.read();
            if now.polling != earlier.polling && now.work() == earlier.work() {
                return Ok(now);
            }
            earlier = now;
        }
        Err("the waves never settled down to polling".into())
    }
}
