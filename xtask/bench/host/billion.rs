//! `billion [LANE_CALLS]`: a soak. The GPU checks every answer, and the host counts the calls.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use aqlrt::{Grid, Runtime};
use aqlrt_bench::billion::{
    MOST_ITEMS, digest, divergent, halves, listed, scramble, slices, together, wide,
};

use crate::Result;
use crate::calls::machine::{self, Machine};
use crate::report::{figure, table};

const DEADLINE: Duration = Duration::from_secs(120);

#[derive(Clone, Copy)]
enum Shape {
    Together,
    Divergent,
    Slices,
}

#[derive(Clone, Copy)]
enum Setting {
    Plain,
    FullGpu,
    Ring(u32),
    Workers,
}

/// Each part's name, and its share of every thousand calls. The slow shapes have small shares.
const PARTS: [(&str, u64, Shape, Setting); 7] = {
    use {Setting::*, Shape::*};
    [
        ("Whole waves", 600, Together, Plain),
        ("Whole waves, GPU full", 290, Together, FullGpu),
        ("Slices of 0 to 7 items", 70, Slices, Plain),
        ("Slices, worker handlers", 10, Slices, Workers),
        ("Divergent lanes", 15, Divergent, Plain),
        ("Divergent lanes, GPU full", 10, Divergent, FullGpu),
        ("Divergent lanes, a ring of 16", 5, Divergent, Ring(16)),
    ]
};

pub fn run(arguments: &[String]) -> Result {
    let machine = Machine::find()?;
    let usage = "usage: billion [LANE_CALLS], with a whole number up to a million million";
    let wanted: u64 = match arguments {
        [] if machine.emulated => 100_000,
        [] => 1_000_000_000,
        [count] => (count.parse().ok().filter(|it| *it <= 10u64.pow(12))).ok_or(usage)?,
        _ => return Err(usage.into()),
    };
    println!("{machine}");
    let (mut rows, mut total) = (Vec::new(), 0);
    for (name, share, shape, setting) in PARTS {
        let lanes = match setting {
            Setting::FullGpu => machine.full_lanes,
            _ => machine.many_lanes,
        };
        let calls = (wanted * share).div_ceil(1000 * u64::from(lanes));
        let seconds = soak(shape, setting, lanes, calls.try_into()?)
            .map_err(|cause| format!("{name}: {cause}"))?;
        let made = calls * u64::from(lanes);
        total += made;
        eprintln!("{name}: {made} lane calls in {} s", figure(seconds));
        let (lanes, rate) = (lanes.to_string(), figure(made as f64 / seconds / 1e6));
        rows.push(vec![name.to_owned(), lanes, made.to_string(), rate]);
    }
    table(&["Part", "Lanes", "Lane calls", "Million a second"], &rows);
    println!("All {total} lane calls were served once and answered rightly.");
    Ok(())
}

/// Runs one part, and returns the seconds that it took.
fn soak(shape: Shape, setting: Setting, lanes: u32, calls: u32) -> Result<f64> {
    let rt = match setting {
        Setting::Ring(packets) => machine::builder().call_ring(packets).build()?,
        _ => machine::builder().build()?,
    };
    let served = serve(&rt, setting);
    let gpu = rt.gpu(0)?;
    let (queue, grid) = (
        gpu.queue()?,
        Grid::linear(lanes as usize, machine::WORKGROUP),
    );
    let items = Vec::from_iter((0..256 + MOST_ITEMS as u64).map(|at| scramble(at) as u32));
    let (items, mut right) = (gpu.buffer(&items)?, gpu.buffer(&vec![0; lanes as usize])?);
    let launch = match shape {
        Shape::Together => queue.launch::<together>(grid, (calls, &mut right)),
        Shape::Divergent => queue.launch::<divergent>(grid, (calls, &mut right)),
        Shape::Slices => queue.launch::<slices>(grid, (calls, &items, &mut right)),
    }?;
    // From here, so that loading the code is left out.
    let start = Instant::now();
    launch.wait_timeout(DEADLINE)?;
    let seconds = start.elapsed().as_secs_f64();

    if let Some((lane, right)) = (right.read()?.iter().enumerate()).find(|it| *it.1 != calls) {
        return Err(format!("lane {lane} got {right} right answers of {calls}").into());
    }
    let (served, made) = (served.load(Relaxed), u64::from(lanes) * u64::from(calls));
    if served != made {
        return Err(format!("the host served {served} lane calls of {made}").into());
    }
    Ok(seconds)
}

/// Gives the functions their bodies, and returns their count of calls. `wait` orders its reading.
fn serve(rt: &Runtime, setting: Setting) -> Arc<AtomicU64> {
    let served = Arc::new(AtomicU64::new(0));
    // Quick handlers share one thread, so they are spared a locked add for each lane.
    let counter = || {
        let served = Arc::clone(&served);
        move || served.store(served.load(Relaxed) + 1, Relaxed)
    };
    let count = counter();
    rt.serve_quick::<wide>(move |question| {
        count();
        scramble(question)
    });
    let count = counter();
    rt.serve_quick::<halves>(move |(low, high)| {
        count();
        let answer = scramble(u64::from(high) << 32 | u64::from(low));
        (answer as u32, (answer >> 32) as u32)
    });
    if let Setting::Workers = setting {
        let served = Arc::clone(&served);
        rt.serve::<listed>(move |(question, items)| {
            served.fetch_add(1, Relaxed);
            digest(question, items)
        });
    } else {
        let count = counter();
        rt.serve_quick::<listed>(move |(question, items)| {
            count();
            digest(question, items)
        });
    }
    served
}
