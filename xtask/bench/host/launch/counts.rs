//! The allocations and system calls of the thread that launches and waits.

use std::hint::black_box;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, thread};

use aqlrt::{Backend, Runtime};
use aqlrt_bench::launch::{relay, toil};

use super::tracer::{Tally, counted, trace};
use crate::Result;
use crate::report::{figure, table};

/// The argument with which the program runs itself.
pub const CHILD: &str = "traced";

const WARM_UP: u32 = 20;
const ROUNDS: u32 = 500;
const PATIENCE: Duration = Duration::from_secs(60);
/// How long the kernel runs whose wait is to block.
const LONG_KERNEL: Duration = Duration::from_millis(2);
/// How long the kernel runs that shows the rate of the GPU's counter.
const SOME_TICKS: u64 = 10_000_000;

#[derive(Clone, Copy)]
enum Section {
    /// One allocation and one system call, to show that both are seen.
    Control,
    Launch,
    WaitForEnded,
    WaitThatBlocks,
}

#[derive(Clone, Copy, PartialEq)]
struct Machine {
    name: &'static str,
    backend: Backend,
}

/// A kernel on a third queue keeps the emulator's thread from sleeping, as hardware never does.
const BUSY_EMU: Machine = Machine {
    name: "emu, awake",
    backend: Backend::Emu,
};
/// Here the doorbell has to wake that thread.
const IDLE_EMU: Machine = Machine {
    name: "emu, asleep",
    backend: Backend::Emu,
};
const ROCR: Machine = Machine {
    name: "rocr",
    backend: Backend::Rocr,
};
const CUDA: Machine = Machine {
    name: "cuda",
    backend: Backend::Cuda,
};
const MACHINES: [Machine; 4] = [BUSY_EMU, IDLE_EMU, ROCR, CUDA];

impl Machine {
    /// What this machine lacks for it.
    fn lack(self) -> Option<&'static str> {
        match self.backend {
            Backend::Rocr if std::fs::File::open("/dev/kfd").is_err() => {
                Some("it needs an AMD GPU, or `aqlrt emulate`")
            }
            Backend::Cuda if Runtime::builder().backend(self.backend).build().is_err() => {
                Some("it needs an NVIDIA GPU, and the `cuda` feature")
            }
            _ => None,
        }
    }
}

pub fn run() -> Result {
    let (mut rows, mut missed) = (Vec::new(), Vec::new());
    for machine in MACHINES {
        if let Some(lack) = machine.lack() {
            println!("Left out the counts on {}: {lack}", machine.name);
            continue;
        }
        let mut command = Command::new(env::current_exe()?);
        let [control, launch, ended, blocks] =
            trace(command.args(["launch", CHILD, machine.name]))?;
        let rounds = u64::from(ROUNDS);
        if [control.times, control.allocations, system_calls(&control)] != [rounds; 3] {
            return Err(format!("the control was miscounted as {}", describe(&control)).into());
        }
        let allocates = [&launch, &ended, &blocks]
            .iter()
            .any(|it| it.allocations > 0);
        let met = !allocates && system_calls(&launch) + system_calls(&ended) == 0;
        let verdict = match met {
            _ if machine == IDLE_EMU && !allocates => "not judged: its doorbell is a futex",
            true => "met",
            false => {
                missed.push(machine.name);
                "**missed**"
            }
        };
        let counts = [launch, ended, blocks].map(|it| describe(&it));
        rows.push([&[machine.name.into()], &counts[..], &[verdict.into()]].concat());
    }
    println!("\nAllocations; system calls. Each is a mean over {ROUNDS} rounds.");
    let heads = [
        "Back end",
        "Launch",
        "Wait, once it has ended",
        "Wait that blocks",
        "None, blocking aside",
    ];
    table(&heads, &rows);
    match missed[..] {
        [] => Ok(()),
        _ => Err(format!("launches allocate or enter the kernel on {missed:?}").into()),
    }
}

fn system_calls(tally: &Tally) -> u64 {
    tally.system_calls.values().sum()
}

fn describe(tally: &Tally) -> String {
    let mean = |total: u64| figure(total as f64 / tally.times as f64);
    let name = |number| match number {
        libc::SYS_futex => "futex".into(),
        libc::SYS_getpid => "getpid".into(),
        libc::SYS_newfstatat => "fstatat".into(),
        libc::SYS_ioctl => "ioctl".into(),
        libc::SYS_clock_nanosleep => "nanosleep".into(),
        libc::SYS_sched_yield => "sched_yield".into(),
        _ => format!("of number {number}"),
    };
    let calls = tally.system_calls.iter();
    let calls = Vec::from_iter(calls.map(|(call, n)| format!("{} {}", mean(*n), name(*call))));
    let calls = if calls.is_empty() {
        "0".into()
    } else {
        calls.join(", ")
    };
    format!("{}; {calls}", mean(tally.allocations))
}

/// Each round launches on two queues, with two buffers, and the second launch must follow the first.
pub fn child(name: &str) -> Result {
    let machine = MACHINES.into_iter().find(|it| it.name == name);
    let machine = machine.ok_or_else(|| format!("there is no machine `{name}`"))?;
    let runtime = Runtime::builder().backend(machine.backend).build()?;
    let gpu = runtime.gpu(0)?;
    let (first, second, third) = (gpu.queue()?, gpu.queue()?, gpu.queue()?);
    let (mut x, mut y) = (gpu.buffer(&[0u32])?, gpu.buffer(&[0u32])?);
    first.launch::<relay>((), (0, &x, &mut y))?.wait()?;
    let start = Instant::now();
    first
        .launch::<relay>((), (SOME_TICKS, &x, &mut y))?
        .wait()?;
    let long = (SOME_TICKS as f64 * LONG_KERNEL.div_duration_f64(start.elapsed())) as u64;
    if machine == BUSY_EMU {
        third.launch::<toil>((), (&mut gpu.buffer(&[0u32])?,))?;
    }

    for round in 0..WARM_UP + ROUNDS {
        let section = |it: Section| {
            if round < WARM_UP {
                usize::MAX
            } else {
                it as usize
            }
        };
        counted(section(Section::Control), || {
            black_box(Box::new(std::process::id()));
        });
        // Long enough for an idle emulator to fall asleep.
        thread::sleep(Duration::from_micros(200));
        // While warming up the first runs long too, so that both are in flight together.
        let short = if round < WARM_UP { long } else { 0 };
        let earlier = counted(section(Section::Launch), || {
            first.launch::<relay>((), (short, &y, &mut x))
        })?;
        let later = counted(section(Section::Launch), || {
            second.launch::<relay>((), (long, &x, &mut y))
        })?;
        counted(section(Section::WaitThatBlocks), move || {
            later.wait_timeout(PATIENCE)
        })?;
        counted(section(Section::WaitForEnded), move || earlier.wait())?;
    }
    let (seen, launches) = (y.read()?[0], 1 + 2 * (WARM_UP + ROUNDS));
    if seen != launches {
        return Err(format!("{launches} launches in a row counted to {seen}").into());
    }
    Ok(())
}
