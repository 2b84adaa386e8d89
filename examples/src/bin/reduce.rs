//! `reduce [COUNT]`: sums numbers with a workgroup's collective and a float atomic.

#[allow(dead_code, reason = "it launches nothing from a kernel")]
mod support;

use std::process::ExitCode;

use aqlrt::{Grid, Runtime};
use aqlrt_examples::reduce::{WORKGROUP, add_up};
use support::{Arguments, Result, check};

const USAGE: &str = "\
usage: reduce [COUNT]
Sums COUNT numbers (1000003) on the GPU.";

/// Enough to fill a large GPU.
const MOST_ITEMS: usize = 1024 * WORKGROUP;

fn main() -> ExitCode {
    support::main(USAGE, parse, run)
}

fn parse(arguments: &mut Arguments) -> Result<usize> {
    Ok(arguments.number("COUNT", 0..=1 << 28)?.unwrap_or(1_000_003))
}

fn run(count: usize) -> Result {
    // Sums of eighths are exact, so the order in which the GPU adds them cannot matter.
    let values = Vec::from_iter((0..count).map(|index| (index % 1009) as f32 / 8.0 - 60.0));
    let gpu = Runtime::new()?.gpu(0)?;
    let grid = Grid::of(count.div_ceil(16).min(MOST_ITEMS));
    let mut total = [0.0];
    (gpu.queue()?).run::<add_up>(grid, (&values[..], &mut total[..]))?;

    let expected = values.iter().copied().map(f64::from).sum();
    check("the sum", &total, &[expected])?;
    println!("{gpu} finds that {count} numbers sum to {}.", total[0]);
    println!("All its digits agree with the CPU.");
    Ok(())
}
