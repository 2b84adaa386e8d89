//! A long chain and a wide tree, in fixed memory.

use std::fs;

use aqlrt::Runtime;

use super::{BRANCH, LINK, Tree, expect};
use crate::Result;
use crate::emulated::{self, Meter};
use crate::report::{Samples, Target, figure, table};

const SLOTS: u32 = 1024;
const REPEATS: usize = 3;
const UNAIDED: Target = Target::AtMost(0.01);
const FLAT: Target = Target::AtMost(1.01);
const LINEAR: Target = Target::AtMost(1.2);

/// What one tree took.
struct Run {
    launches: u32,
    spilled: u64,
    interrupts: u64,
    /// CPU time for each launch: of the emulator's thread, and of all others.
    gpu_micros: f64,
    host_micros: f64,
    /// Of the process, up to the tree's end.
    peak_kib: f64,
}

pub fn run(launches: u32) -> Result {
    let rt = emulated::builder().launch_ring(SLOTS).build()?;
    // Loads the code. No handler is ever served, so a host call would fail its tree.
    measure(&rt, LINK, 1)?;
    let (mut short, mut long) = (Vec::new(), Vec::new());
    for _ in 0..REPEATS {
        short.push(measure(&rt, LINK, launches / 10)?);
        long.push(measure(&rt, LINK, launches)?);
    }
    let tree = [measure(&rt, BRANCH, launches)?];

    let times = |runs: &[Run]| Samples::from_iter(runs.iter().map(|run| run.gpu_micros));
    let spills = |runs: &[Run]| runs.iter().map(|run| run.spilled).sum::<u64>();
    let row = |name: &str, runs: &[Run], peak_kib| {
        let (launches, spills) = (runs[0].launches.to_string(), spills(runs).to_string());
        let (interrupts, time) = (runs[0].interrupts.to_string(), times(runs).to_string());
        vec![
            name.to_owned(),
            launches,
            spills,
            interrupts,
            time,
            figure(peak_kib),
        ]
    };
    // From before any long chain to after them all.
    let (low, high) = (short[0].peak_kib, long[REPEATS - 1].peak_kib);
    println!("Launches from kernels on the emulated gfx1100, through {SLOTS} slots");
    table(
        &[
            "Shape",
            "Launches",
            "Spilled",
            "Interrupts",
            "Emulator's µs for each",
            "Peak memory (KiB)",
        ],
        &[
            row("Chain", &short, low),
            row("Chain", &long, high),
            row("Binary tree", &tree, tree[0].peak_kib),
        ],
    );

    let none = |count| match count {
        0 => "0 (none: met)".to_owned(),
        _ => format!("{count} (none: **missed**)"),
    };
    let host_share = Samples::from_iter(long.iter().map(|run| run.host_micros / run.gpu_micros));
    let slowing = times(&long).median() / times(&short).median();
    let rows = [
        ("Spills in a chain", none(spills(&short) + spills(&long))),
        (
            "Host's CPU time in chains, over the emulator's",
            UNAIDED.judge(host_share.median()),
        ),
        ("Peak memory, long over short", FLAT.judge(high / low)),
        (
            "Time for each launch, long over short",
            LINEAR.judge(slowing),
        ),
    ];
    let rows = rows.map(|(target, outcome)| vec![target.to_owned(), outcome]);
    table(&["Target", "Outcome"], &rows);
    Ok(())
}

fn measure(rt: &Runtime, tree: Tree, launches: u32) -> Result<Run> {
    let (gpu, meter) = (rt.gpu(0)?, Meter::new(rt)?);
    let (earlier, [host_before, gpu_before]) = (meter.read(), host_and_gpu_micros()?);
    let (report, tally) = tree(&gpu, 1, launches)?;
    let [host_after, gpu_after] = host_and_gpu_micros()?;
    expect("the tally", tally, u64::from(launches) + 1)?;
    expect("the launch count", report.launches(), launches.into())?;
    Ok(Run {
        launches,
        spilled: report.spilled(),
        interrupts: (meter.read() - earlier).interrupts,
        gpu_micros: (gpu_after - gpu_before) / f64::from(launches),
        host_micros: (host_after - host_before) / f64::from(launches),
        peak_kib: peak_kib()?,
    })
}

fn peak_kib() -> Result<f64> {
    let status = fs::read_to_string("/proc/self/status")?;
    let peak = (status.lines()).find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
    Ok(peak
        .ok_or("/proc/self/status has no VmHWM")?
        .trim()
        .parse()?)
}

/// The CPU time of all other threads, and that of the emulator's, which is the GPU.
fn host_and_gpu_micros() -> Result<[f64; 2]> {
    const MICROS_IN_A_TICK: f64 = 10_000.0;
    let mut micros = [0.0; 2];
    for thread in fs::read_dir("/proc/self/task")? {
        let stat = fs::read_to_string(thread?.path().join("stat"))?;
        let (name, fields) = stat
            .rsplit_once(") ")
            .ok_or("a thread's stat has no name")?;
        let total = &mut micros[usize::from(name.ends_with("(aqlrt-emu"))];
        // User and system time are the 14th and 15th fields, and the name is the second.
        for ticks in fields.split(' ').skip(11).take(2) {
            *total += ticks.parse::<f64>()? * MICROS_IN_A_TICK;
        }
    }
    Ok(micros)
}
