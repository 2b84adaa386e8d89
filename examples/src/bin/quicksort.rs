//! `quicksort [LENGTH]`: a kernel that sorts by launching itself, on easy and on awkward input.

mod support;

use std::process::ExitCode;

use aqlrt::Runtime;
use aqlrt_examples::call_storm::scramble;
use aqlrt_examples::quicksort::sort;
use support::{Arguments, Result, check, print_counts};

const USAGE: &str = "\
usage: quicksort [LENGTH]
Sorts LENGTH numbers (5000) four times: shuffled, sorted, reversed and all equal.";

fn main() -> ExitCode {
    support::main(USAGE, parse, run)
}

fn parse(arguments: &mut Arguments) -> Result<u32> {
    Ok(arguments.number("LENGTH", 0..=10_000_000)?.unwrap_or(5000))
}

fn run(len: u32) -> Result {
    let gpu = Runtime::new()?.gpu(0)?;
    let (queue, child) = (gpu.queue()?, gpu.launcher::<sort>()?);
    println!("{gpu} sorts {len} numbers.");

    let shuffled = (0..len).map(|at| scramble(scramble(at.into())) as u32);
    let inputs = [
        ("Shuffled", Vec::from_iter(shuffled)),
        ("Sorted", Vec::from_iter(0..len)),
        ("Reversed", Vec::from_iter((0..len).rev())),
        ("All equal", vec![7; len as usize]),
    ];
    for (order, mut numbers) in inputs {
        let mut data = gpu.buffer(&numbers)?;
        let launch = queue.launch::<sort>((), (child.clone(), &mut data))?;
        let report = launch.wait()?;
        print!("{order:>9}: ");
        print_counts(&report);
        numbers.sort_unstable();
        check("the result", &data.read()?, &numbers)?;
    }
    println!("All four results agree with the CPU.");
    Ok(())
}
