//! From a launch to its completion on an NVIDIA GPU, beside the bare driver.

use std::time::Instant;

use aqlrt::{Backend, Buffer, Queue, Runtime};
use aqlrt_bench::launch::{empty, one, tally, tally_or_call};

use super::driver::{Driver, Kernel, Wait};
use crate::Result;
use crate::report::{Samples, Target, figure, table};

const REPEATS: usize = 21;
const LAUNCHES: usize = 2000;
/// These outlast the polling of a service thread that the last way woke.
const WARM_UP: usize = 500;
const TARGET: Target = Target::AtMost(1.1);

#[derive(Clone, Copy)]
enum Way {
    Bare(Kernel, Wait),
    Ours(Kernel),
    OursMayCall,
}

/// A name, a way to launch, and the row that it is held against.
const ROWS: &[(&str, Way, Option<usize>)] = &[
    (
        "Empty: driver",
        Way::Bare(Kernel::Empty, Wait::Synchronize),
        None,
    ),
    ("Empty: aqlrt", Way::Ours(Kernel::Empty), Some(0)),
    (
        "Counting: driver",
        Way::Bare(Kernel::Tally, Wait::Synchronize),
        None,
    ),
    ("Counting: aqlrt", Way::Ours(Kernel::Tally), Some(2)),
    (
        "Counting: aqlrt, service thread polling",
        Way::OursMayCall,
        Some(2),
    ),
    (
        "Empty: driver, polling an event",
        Way::Bare(Kernel::Empty, Wait::QueryEvent),
        None,
    ),
    (
        "Empty: driver, watching a flag",
        Way::Bare(Kernel::Empty, Wait::WatchFlag),
        None,
    ),
];

/// Microseconds from the start of one launch.
#[derive(Clone, Copy)]
struct Times {
    returned: f64,
    ended: f64,
}

fn time<L>(
    mut launch: impl FnMut() -> Result<L>,
    wait: impl Fn(L) -> Result,
) -> Result<Vec<Times>> {
    let mut times = Vec::with_capacity(WARM_UP + LAUNCHES);
    for _ in 0..WARM_UP + LAUNCHES {
        let start = Instant::now();
        let launched = launch()?;
        let returned = start.elapsed();
        wait(launched)?;
        let [returned, ended] = [returned, start.elapsed()].map(|it| it.as_secs_f64() * 1e6);
        times.push(Times { returned, ended });
    }
    Ok(times.split_off(WARM_UP))
}

impl Way {
    fn repeat(self, driver: &Driver, queue: &Queue, runs: &mut Buffer<u32>) -> Result<Vec<Times>> {
        let wait = |launch: aqlrt::Launch| Ok(launch.wait().map(drop)?);
        match self {
            Self::Bare(kernel, how) => {
                driver.within_context(|| time(|| driver.launch(kernel), |()| driver.wait(how)))
            }
            Self::Ours(Kernel::Empty) => time(|| Ok(queue.launch::<empty>((), ())?), wait),
            Self::Ours(Kernel::Tally) => {
                time(|| Ok(queue.launch::<tally>((), (&mut *runs,))?), wait)
            }
            Self::OursMayCall => time(
                || Ok(queue.launch::<tally_or_call>((), (0, &mut *runs))?),
                wait,
            ),
        }
    }
}

pub fn run() -> Result {
    let runtime = Runtime::builder().backend(Backend::Cuda).build()?;
    runtime.serve_quick::<one>(|()| 1);
    let (gpu, driver) = (runtime.gpu(0)?, Driver::open()?);
    let (queue, mut runs) = (gpu.queue()?, gpu.buffer(&[0u32])?);

    let mut repeats = vec![Vec::new(); ROWS.len()];
    for _ in 0..REPEATS {
        for ((_, way, _), repeats) in ROWS.iter().zip(&mut repeats) {
            repeats.push(way.repeat(&driver, &queue, &mut runs)?);
        }
    }
    let medians = |row: usize, of: fn(&Times) -> f64| {
        let median = |times: &Vec<Times>| Samples::from_iter(times.iter().map(of)).median();
        Samples::from_iter(repeats[row].iter().map(median))
    };
    let describe = |(row, (name, _, baseline)): (usize, &(&str, Way, Option<usize>))| {
        let ended = |row| medians(row, |it| it.ended);
        let all = Samples::from_iter(repeats[row].iter().flatten().map(|it| it.ended));
        let judge = |baseline| TARGET.judge(ended(row).median() / ended(baseline).median());
        vec![
            name.to_string(),
            ended(row).to_string(),
            figure(all.quantile(0.99)),
            figure(medians(row, |it| it.returned).median()),
            baseline.map(judge).unwrap_or_default(),
        ]
    };
    println!(
        "{}: {REPEATS} interleaved repeats of {LAUNCHES} launches, in µs.",
        gpu.name()
    );
    let heads = [
        "Kernel and launcher",
        "Median (range of repeats)",
        "p99",
        "In the launch call",
        "Against the driver",
    ];
    table(
        &heads,
        &Vec::from_iter(ROWS.iter().enumerate().map(describe)),
    );

    // The driver has one counting row, and aqlrt two.
    let each = (REPEATS * (WARM_UP + LAUNCHES)) as u32;
    let counted = [driver.within_context(|| driver.runs())?, runs.read()?[0]];
    if counted != [each, 2 * each] {
        return Err(format!(
            "the kernels counted {counted:?} runs, not {:?}",
            [each, 2 * each]
        )
        .into());
    }
    Ok(())
}
