//! `scheduler [JOBS]`: the host launches once, then gives commands to a kernel that keeps running.

mod support;

use std::process::ExitCode;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Duration;

use aqlrt::{ErrorKind, Launch, Runtime};
use aqlrt_examples::scheduler::{
    CLOSED, Desk, IDLE, ORDERED, ROW_LEN, answer, churn, fill, schedule, seed, start, transform,
};
use support::{Arguments, Result, check, print_counts};

const USAGE: &str = "\
usage: scheduler [JOBS]
Has a kernel run JOBS jobs (100) on two GPUs, four at a time. Each command is made from an earlier
job's result.";

const DESKS: usize = 4;

fn main() -> ExitCode {
    support::main(USAGE, parse, run)
}

fn parse(arguments: &mut Arguments) -> Result<usize> {
    Ok(arguments.number("JOBS", 0..=10_000_000)?.unwrap_or(100))
}

fn run(jobs: usize) -> Result {
    let rt = Runtime::new()?;
    let a = rt.gpu(0)?;
    let scheduler = a.launcher::<schedule>()?.with_own_ring()?;
    let b = rt.gpu(1)?;
    let fills = [a.launcher::<fill>()?, b.launcher::<fill>()?];
    let transforms = [a.launcher::<transform>()?, b.launcher::<transform>()?];
    let last = a.launcher::<answer>()?;
    println!("A kernel on {a} takes {jobs} commands, and shares each job with {b}.");

    let desks = rt.shared_atomics::<AtomicU32>([[IDLE, 0]; DESKS].as_flattened())?;
    let mut rows = rt.shared_buffer(&[0u32; DESKS * ROW_LEN])?;
    let args = (scheduler, &fills, &transforms, last, &desks, &mut rows);
    let launch = a.queue()?.launch::<start>((), args)?;
    let results = command(&launch, desks.as_chunks().0, jobs)?;
    print_counts(&launch.wait()?);

    let mut expected = Vec::new();
    for job in 0..jobs {
        let command = next_command(job, &expected);
        let row = (0..ROW_LEN).map(|index| churn(seed(command, index)));
        expected.push(row.fold(0, u32::wrapping_add));
    }
    check("the results", &results, &expected)?;
    println!("All {jobs} results came while the kernel ran, and agree with the CPU.");
    Ok(())
}

/// It depends on the result of the job that had its desk before, so it cannot be sent in advance.
fn next_command(job: usize, results: &[u32]) -> u32 {
    let earlier = job.checked_sub(DESKS).map_or(0, |earlier| results[earlier]);
    earlier ^ job as u32
}

/// Goes round the desks, taking a result from each and leaving a command, and at last closes them.
fn command(launch: &Launch, desks: &[Desk], jobs: usize) -> Result<Vec<u32>> {
    let mut results = Vec::new();
    for (job, [state, word]) in (0..jobs + DESKS).zip(desks.iter().cycle()) {
        while state.load(Acquire) != IDLE {
            // A failure in any job ends the scheduler, and comes back here.
            match launch.wait_timeout(Duration::from_micros(200)) {
                Err(error) if error.kind() == ErrorKind::Timeout => {}
                Err(error) => return Err(error.into()),
                Ok(_) => return Err("the scheduler ended with a desk still open".into()),
            }
        }
        if job >= DESKS {
            results.push(word.load(Relaxed));
        }
        word.store(next_command(job, &results), Relaxed);
        state.store(if job < jobs { ORDERED } else { CLOSED }, Release);
    }
    Ok(results)
}
