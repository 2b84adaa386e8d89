//! How long launches take on an AMD GPU: the host's beside a bare packet, and kernels' own.

use std::time::{Duration, Instant};

use aqlrt::raw::{HardwareQueue, ModuleKernel, Signal};
use aqlrt::{Buffer, Gpu, Grid, Launch, Runtime};
use aqlrt_bench::dispatch::{branch, continued, link, tailed};
use aqlrt_bench::launch::tally;

use crate::Result;
use crate::calls::machine::{self, Machine};
use crate::report::{Samples, table};

const REPEATS: u32 = 5;
const PATIENCE: Duration = Duration::from_secs(60);
const ROOT: Grid = Grid::linear(1, 32);

pub fn run() -> Result {
    let machine = Machine::find()?;
    println!("{machine}");
    let rt = machine::builder().build()?;
    let gpu = rt.gpu(0)?;
    let queue = gpu.queue()?;
    let count = if machine.emulated { 50 } else { 5000 };

    // The grid is of one work-item, which adds 1 to the tally.
    macro_rules! generations {
        ($kernel:ident, $launches:expr) => {{
            let next = gpu.launcher::<$kernel>()?;
            from_kernels(&gpu, $launches, |total| {
                queue.launch::<$kernel>(ROOT, (next.clone(), count, total))
            })?
        }};
    }
    let rows = [
        (
            "The host: a bare packet, and a spin for its signal",
            bare(&rt, count)?,
        ),
        ("The host: `launch` and `wait`", typed(&gpu, count)?),
        ("A kernel: a chain", generations!(link, count)),
        (
            "A kernel: a balanced binary tree",
            generations!(branch, count),
        ),
        ("A kernel: a chain of tails", generations!(tailed, count)),
        (
            "A kernel: a chain of continuations, each with a child",
            generations!(continued, 2 * count),
        ),
    ];
    let rows = rows.map(|(name, times)| vec![name.to_owned(), times.to_string()]);
    table(&["Launched by", "µs for each launch"], &rows);
    println!(
        "Each figure is the median of {REPEATS} means over {count} launches or more, with their range."
    );
    if machine.emulated {
        println!("These are the emulator's times, which say nothing of a GPU's.");
    }
    Ok(())
}

/// Microseconds for each of the `launches` that `work` makes, after a round to warm up.
fn time(launches: u32, mut work: impl FnMut() -> Result) -> Result<Samples> {
    work()?;
    let repeat = |_| {
        let start = Instant::now();
        work()?;
        Ok(start.elapsed().as_secs_f64() * 1e6 / f64::from(launches))
    };
    (0..REPEATS).map(repeat).collect()
}

/// Fails unless the kernels counted `launches` in each round.
fn check(counted: u64, launches: u32) -> Result {
    let expected = u64::from((REPEATS + 1) * launches);
    if counted != expected {
        return Err(format!("the kernels counted {counted} runs, not {expected}").into());
    }
    Ok(())
}

fn bare(rt: &Runtime, launches: u32) -> Result<Samples> {
    let gpu = rt.gpu(0)?;
    let (mut runs, done) = (gpu.buffer(&[0u32])?, Signal::new(rt, 1)?);
    let kernel = ModuleKernel::of::<tally>(&gpu)?;
    let dispatch = kernel
        .prepare(Grid::linear(1, 1))
        .slice_mut(&mut runs)
        .finish()?;
    let queue = HardwareQueue::new(&gpu, 64)?;
    let mut packet = dispatch.packet();
    packet.completion_signal = done.handle();
    let times = time(launches, || {
        for _ in 0..launches {
            done.store(1);
            // SAFETY: the queue is dropped before the buffer, the dispatch and the signal.
            unsafe { queue.enqueue(&packet) }?;
            let start = Instant::now();
            while done.load() != 0 {
                if start.elapsed() > PATIENCE {
                    return Err("a bare packet did not complete".into());
                }
            }
        }
        Ok(())
    })?;
    check(runs.read()?[0].into(), launches)?;
    Ok(times)
}

fn typed(gpu: &Gpu, launches: u32) -> Result<Samples> {
    let (queue, mut runs) = (gpu.queue()?, gpu.buffer(&[0u32])?);
    let times = time(launches, || {
        for _ in 0..launches {
            queue
                .launch::<tally>((), (&mut runs,))?
                .wait_timeout(PATIENCE)?;
        }
        Ok(())
    })?;
    check(runs.read()?[0].into(), launches)?;
    Ok(times)
}

/// `root` starts a tree in which kernels make `launches`.
fn from_kernels(
    gpu: &Gpu,
    launches: u32,
    root: impl Fn(&mut Buffer<u64>) -> aqlrt::Result<Launch>,
) -> Result<Samples> {
    let mut total = gpu.buffer(&[0u64])?;
    let times = time(launches, || {
        Ok(root(&mut total)?.wait_timeout(PATIENCE).map(drop)?)
    })?;
    check(total.read()?[0], launches + 1)?;
    Ok(times)
}
