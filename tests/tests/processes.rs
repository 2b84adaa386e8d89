//! What can be seen only from outside a process: its settings, its exit and what it uses when idle.

use std::time::Duration;
use std::{fs, thread};

use aqlrt::{Grid, Runtime};
use aqlrt_tests::basic::greet;
use aqlrt_tests::calls::{chain, echo};
use aqlrt_tests::panics::{check_below, write_then_panic};

use crate::isolation::{assert_succeeded, role, spawn, text};
use crate::support::{run, runtime};

#[test]
fn leaving_at_once_after_a_launch_is_clean() {
    if let Some(role) = role() {
        let rt = runtime();
        rt.gpu(0)
            .unwrap()
            .queue()
            .unwrap()
            .launch::<greet>((), ())
            .unwrap();
        if role == "exit" {
            std::process::exit(0);
        }
        return;
    }
    for round in 0..300 {
        assert_succeeded(&spawn(["return", "exit"][round % 2], &[]));
    }
}

/// The process's CPU time, and its resident pages less those of files, which come as code first runs.
fn usage() -> (Duration, u64) {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: it writes only `time`.
    let status = unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
    assert_eq!(status, 0);
    let pages = fs::read_to_string("/proc/self/statm").unwrap();
    let field = |nth| pages.split(' ').nth(nth).unwrap().parse::<u64>().unwrap();
    (
        Duration::new(time.tv_sec as u64, time.tv_nsec as u32),
        field(1) - field(2),
    )
}

#[test]
fn an_idle_runtime_sleeps() {
    if role().is_none() {
        let output = spawn("idle", &[]);
        assert_succeeded(&output);
        let is_warning = |line: &&str| !line.contains("no AMD GPU here");
        assert_eq!(text(&output.stderr).lines().find(is_warning), None);
        return print!("{}", text(&output.stdout));
    }
    // SAFETY: it only stops the kernel from filling out this process's pages in the background.
    unsafe { libc::prctl(libc::PR_SET_THP_DISABLE, 1, 0, 0, 0) };
    let rt = runtime();
    rt.serve::<echo>(|value| value);
    for gpu in rt.gpus() {
        let (queue, one) = (gpu.queue().unwrap(), Grid::linear(1, 1));
        run(queue.launch::<check_below>(one, (1, &gpu.buffer(&[0]).unwrap()))).unwrap();
        run(queue.launch::<chain>(one, (1, &mut gpu.buffer(&[0]).unwrap()))).unwrap();
    }
    thread::sleep(Duration::from_millis(100));
    let before = usage();
    thread::sleep(Duration::from_secs(1));
    let after = usage();
    println!("an idle second took {:?} of CPU", after.0 - before.0);
    // CPU time, which a busy machine does not stretch; a thread that polled would take it all.
    assert!(after.0 - before.0 < Duration::from_millis(50));
    assert!(after.1 <= before.1 + 16, "{before:?} to {after:?}");
}

#[test]
fn a_failure_that_nobody_hears_of_goes_to_stderr() {
    if role().is_none() {
        let output = spawn("careless", &[]);
        assert_succeeded(&output);
        assert!(text(&output.stdout).contains("before the panic\n"));
        assert!(!text(&output.stdout).contains("a literal message"));
        return assert!(text(&output.stderr).contains("a literal message"));
    }
    let gpu = runtime().gpu(0).unwrap();
    let (queue, mut data) = (gpu.queue().unwrap(), gpu.buffer(&[0u32]).unwrap());
    queue.launch::<write_then_panic>((), (&mut data,)).unwrap();
    run(queue.launch::<greet>((), ())).unwrap();
}

#[test]
fn the_environment_chooses_the_machine() {
    if role().is_some() {
        return match Runtime::new() {
            Ok(rt) => println!("{} with {} GPUs", rt.backend(), rt.gpus().len()),
            Err(error) => println!("{:?}: {error}", error.kind()),
        };
    }
    for (name, value, expected) in [
        ("AQLRT_EMU_GPUS", "5", "emu with 5 GPUs"),
        ("AQLRT_EMU_GPUS", "", "emu with 2 GPUs"),
        ("AQLRT_EMU_GPUS", "0", "InvalidInput: cannot emulate 0 GPUs"),
        (
            "AQLRT_EMU_GPUS",
            "65",
            "InvalidInput: cannot emulate 65 GPUs",
        ),
        (
            "AQLRT_EMU_GPUS",
            "two",
            "InvalidInput: AQLRT_EMU_GPUS is set to `two`",
        ),
        (
            "AQLRT_EMU_SEED",
            "-1",
            "InvalidInput: AQLRT_EMU_SEED is set to `-1`",
        ),
        (
            "AQLRT_EMU_CHECK",
            "yes",
            "InvalidInput: AQLRT_EMU_CHECK is set to `yes`: set it to 0 or 1",
        ),
        ("AQLRT_EMU_STALL", "0.5", "set it to whole seconds"),
        ("AQLRT_WAVE_SIZE", "16", "set it to 32 or 64"),
        (
            "AQLRT_BACKEND",
            "metal",
            "`metal` is no back end; choose from",
        ),
    ] {
        let output = spawn("report", &[("AQLRT_BACKEND", "emu"), (name, value)]);
        assert!(
            text(&output.stdout).contains(expected),
            "{}",
            text(&output.stdout)
        );
        assert_eq!(text(&output.stderr), "");
    }
}
