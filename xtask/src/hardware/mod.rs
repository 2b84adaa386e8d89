//! `cargo xtask hardware`: the end-to-end tests and the benchmarks on this machine's AMD GPUs.

mod left_out;
mod machine;
mod parts;
mod report;
mod supervise;

use std::fs;
use std::time::Duration;

use aqlrt_build::tools;

use self::machine::Machine;
use self::parts::Job;
use self::report::{Outcome, Report};
use crate::process::{Result, Workspace};

/// A job that fails only after this long has waited in vain for the GPU.
const HUNG: Duration = Duration::from_secs(100);
/// After this many such jobs in a row, the GPU is taken to have stopped.
const MOST_HUNG: u32 = 5;

/// Runs the jobs whose names start with one of `filters`, or all of them if there is none.
pub fn run(filters: &[&str]) -> Result<()> {
    let parts = parts::chosen(filters)?;
    let machine = Machine::find()?;
    tools::ensure_rust_src()?;
    let folder = Workspace::read()?.target_dir().join("hardware");
    fs::create_dir_all(&folder)?;
    let mut report = Report::new(folder.join("report.md"), &machine, filters);
    let is_wanted =
        |job: &Job| filters.is_empty() || filters.iter().any(|it| job.name.starts_with(it));

    let (gpus, is_gfx1100) = (machine.gpus(), machine.is_gfx1100());
    let mut hung = 0;
    'parts: for part in parts {
        report.begin(&format!("the build of {}", part.name))?;
        let jobs = part.build(&machine).unwrap_or_else(|cause| {
            report.add(part.name, Outcome::Failed(cause.to_string()));
            Vec::new()
        });
        for mut job in jobs.into_iter().filter(is_wanted) {
            if let Some(reason) = left_out::by_name(&job.name, gpus, is_gfx1100) {
                report.add(&job.name, Outcome::LeftOut(reason));
                continue;
            }
            report.begin(&job.name)?;
            let ended = supervise::run(&mut job.command, job.deadline, &folder.join("output"))?;
            hung = if !ended.succeeded && ended.took > HUNG {
                hung + 1
            } else {
                0
            };
            let excuse = left_out::by_failure(&ended.output, gpus, is_gfx1100);
            let outcome = match (ended.succeeded, excuse) {
                (true, _) if job.is_benchmark => Outcome::Measured(ended.output),
                (true, _) => Outcome::Passed,
                (false, Some(reason)) => Outcome::LeftOut(reason),
                (false, None) => Outcome::Failed(ended.output),
            };
            report.add(&job.name, outcome);
            if hung == MOST_HUNG {
                let cause = format!("The run ended here, as {MOST_HUNG} jobs in a row had hung.");
                report.add("the rest", Outcome::Failed(cause));
                break 'parts;
            }
        }
    }
    report.finish()
}
