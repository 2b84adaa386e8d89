//! Launches from kernels on the emulator: how they scale, and what each costs.

mod costs;
mod scale;

use std::time::Duration;

use aqlrt::{Gpu, Grid, Report};

use crate::Result;

const USAGE: &str =
    "`dispatch` takes at most one argument: the launches in its long runs, 1000 or more";
/// How long a tree may take for each million launches, and at least.
const PATIENCE: Duration = Duration::from_secs(600);

pub fn run(arguments: &[String]) -> Result {
    let launches = match arguments {
        [] => 1_000_000,
        [count] => count.parse().ok().filter(|&it| it >= 1000).ok_or(USAGE)?,
        _ => return Err(USAGE.into()),
    };
    // First, since the process's peak memory never falls.
    scale::run(launches)?;
    costs::run()
}

/// Runs one kernel's tree, given its GPU, its lanes and its `left`. Gives the report and the tally.
type Tree = fn(&Gpu, usize, u32) -> Result<(Report, u64)>;

/// The [`Tree`] of a kernel in `aqlrt_bench::dispatch`.
macro_rules! tree {
    ($kernel:ident) => {
        |gpu, lanes, left| {
            use aqlrt_bench::dispatch::$kernel;
            let mut tally = gpu.buffer(&[0u64])?;
            let args = (gpu.launcher::<$kernel>()?, left, &mut tally);
            let launch = gpu.queue()?.launch::<$kernel>(grid(lanes), args)?;
            let report = launch.wait_timeout(PATIENCE * left.div_ceil(1_000_000).max(1))?;
            Ok((report, tally.read()?[0]))
        }
    };
}

const LINK: Tree = tree!(link);
const LINK_APART: Tree = tree!(link_apart);
const CONTINUED: Tree = tree!(continued);
const TAILED: Tree = tree!(tailed);
const BRANCH: Tree = tree!(branch);

fn grid(lanes: usize) -> Grid {
    Grid::linear(lanes, 32)
}

fn expect(what: &str, found: u64, expected: u64) -> Result {
    match found == expected {
        true => Ok(()),
        false => Err(format!("{what} is {found}, but should be {expected}").into()),
    }
}
