//! Taking one measure from every contender, in the same way.

use std::fs;

use tempfile::TempDir;

use super::job::{Contender, Job, Outcome, Work};
use super::machine::Machine;
use super::ours::Ours;
use super::rivals::Rivals;
use super::text;
use crate::Result;
use crate::report::{Samples, figure};

/// About how long a launch lasts that gives a figure, and one that tries a port count.
const SECONDS: f64 = 0.1;
const TRIAL_SECONDS: f64 = 0.02;
/// Three or more repeats that together took this long are all that a contender gets.
const ENOUGH_SECONDS: f64 = 3.0;
/// The most that LLVM RPC takes.
const MOST_PORTS: u32 = 4096;

/// One contender's figures for one measure: one from each repeat.
pub struct Entry {
    pub contender: Contender,
    pub job: Job,
    /// In the work's unit. For round trips, each launch's median.
    pub figures: Vec<f64>,
    /// For round trips, each launch's 99th percentile.
    pub tails: Vec<f64>,
    /// How long the launches took in all.
    seconds: f64,
}

pub struct Arena<'m> {
    machine: &'m Machine,
    ours: Ours,
    rivals: Option<Rivals>,
    folder: TempDir,
    /// What went wrong so far. The other contenders and measures still run.
    pub failures: Vec<String>,
}

impl<'m> Arena<'m> {
    pub fn new(machine: &'m Machine, contenders: &[Contender]) -> Result<Self> {
        let folder = TempDir::new()?;
        let build = || Rivals::build(folder.path(), contenders.contains(&Contender::Llvm));
        let has_rivals = contenders.iter().any(|it| !it.is_ours());
        Ok(Self {
            machine,
            ours: Ours::new()?,
            rivals: has_rivals.then(build).transpose()?,
            folder,
            failures: Vec::new(),
        })
    }

    /// The contenders take turns within each repeat, so that a slow spell falls on them all.
    pub fn measure(
        &mut self,
        title: &str,
        job: Job,
        contenders: &[Contender],
        repeats: u32,
    ) -> Vec<Entry> {
        let mut entries = Vec::new();
        for &contender in contenders.iter().filter(|it| it.can_do(&job)) {
            let job = self.prepare(contender, job);
            entries.extend(self.note(title, contender, job).map(|job| Entry {
                contender,
                job,
                figures: Vec::new(),
                tails: Vec::new(),
                seconds: 0.0,
            }));
        }
        for _ in 0..repeats {
            entries.retain_mut(|entry| {
                if entry.seconds > ENOUGH_SECONDS && entry.figures.len() >= 3 {
                    return true;
                }
                let outcome = self.run(entry.contender, &entry.job);
                let Some(outcome) = self.note(title, entry.contender, outcome) else {
                    return false;
                };
                entry.seconds += outcome.seconds;
                entry.figures.push(self.figure(&entry.job, &outcome));
                entry.tails.push(self.round_trips(&outcome).quantile(0.99));
                true
            });
        }
        entries
    }

    fn note<T>(&mut self, title: &str, contender: Contender, result: Result<T>) -> Option<T> {
        let note = |cause| {
            let failure = format!("{title}, {}: {cause}", contender.title());
            eprintln!("Failed: {failure}");
            self.failures.push(failure);
        };
        result.map_err(note).ok()
    }

    /// Runs a job, and checks its answers.
    fn run(&mut self, contender: Contender, job: &Job) -> Result<Outcome> {
        let file = self.folder.path().join("printed");
        let outcome = match &mut self.rivals {
            Some(rivals) if !contender.is_ours() => rivals.run(contender, job, &file)?,
            _ => self.ours.run(contender, job, &file)?,
        };
        if outcome.wrong != 0 {
            return Err(format!("{} answers were wrong in {job:?}", outcome.wrong).into());
        }
        if job.work == Work::Print {
            let printed = fs::read_to_string(&file)?;
            fs::remove_file(&file)?;
            text::check(&printed, job.lanes, job.calls)?;
        }
        Ok(outcome)
    }

    /// Warms the contender up, and settles its ports and its count of calls.
    fn prepare(&mut self, contender: Contender, mut job: Job) -> Result<Job> {
        if contender == Contender::Llvm {
            job.ports = self.best_ports(job)?;
        }
        let short = job.shortened();
        self.run(contender, &short)?;
        // The driver's FIFO is sized once, for a fixed count of lines.
        if job.work == Work::Print || self.machine.emulated {
            return Ok(job);
        }
        let seconds = SECONDS * f64::from(short.words) / f64::from(job.words);
        let calls = self.lengthen(contender, short, seconds)?.calls;
        Ok(Job { calls, ..job })
    }

    /// `job`, with enough calls to last about `seconds`.
    fn lengthen(&mut self, contender: Contender, mut job: Job, seconds: f64) -> Result<Job> {
        loop {
            let factor = seconds / self.run(contender, &job)?.seconds;
            job.calls = (f64::from(job.calls) * factor.clamp(1.0, 16.0)).round() as u32;
            if factor < 16.0 {
                return Ok(job);
            }
        }
    }

    /// Tries each power of two downwards, until there are clearly too few, and then the counts
    /// halfway to the winner's neighbours.
    fn best_ports(&mut self, job: Job) -> Result<u32> {
        let warps = job.lanes.div_ceil(self.machine.wave);
        let mut ports = (32 * warps).next_power_of_two().clamp(256, MOST_PORTS);
        let calls = job.calls.min(200);
        let mut trial = Job {
            calls,
            ports,
            ..job.shortened()
        };
        self.run(Contender::Llvm, &trial)?;
        trial = self.lengthen(Contender::Llvm, trial, TRIAL_SECONDS)?;

        let (mut best, mut log) = ((0.0, ports), String::new());
        let mut try_with = |ports| -> Result<(f64, u32)> {
            let trial = Job { ports, ..trial };
            let mut speed = 0.0f64;
            for _ in 0..2 {
                let outcome = self.run(Contender::Llvm, &trial)?;
                speed = speed.max(speed_of(job.work, self.figure(&trial, &outcome)));
                // A long launch is steady enough.
                if outcome.seconds > SECONDS {
                    break;
                }
            }
            log += &format!(" {ports}: {},", figure(speed_of(job.work, speed)));
            Ok((speed, ports))
        };
        let faster = |a: (f64, u32), b: (f64, u32)| if b.0 > a.0 { b } else { a };
        while ports > 0 {
            let tried = try_with(ports)?;
            best = faster(best, tried);
            // Thousands of warps that fight for a few ports would take minutes.
            let too_few = job.work == Work::Rate && tried.0 < best.0 / 2.0;
            ports = if too_few { 0 } else { ports / 2 };
        }
        for ports in [best.1 * 3 / 4, best.1 * 3 / 2] {
            if (3..MOST_PORTS).contains(&ports) {
                best = faster(best, try_with(ports)?);
            }
        }
        eprintln!("  LLVM RPC by ports:{log} so {}", best.1);
        Ok(best.1)
    }

    fn figure(&self, job: &Job, outcome: &Outcome) -> f64 {
        let millions = job.lane_calls() as f64 / outcome.seconds / 1e6;
        match job.work {
            Work::RoundTrip => self.round_trips(outcome).median(),
            Work::Rate | Work::Print => millions,
            Work::Stream => millions * f64::from(job.words) * 8.0,
        }
    }

    /// Each call's microseconds.
    fn round_trips(&self, outcome: &Outcome) -> Samples {
        let Some((ticks, stamps @ [first, .., last])) = outcome.stamps.split_last() else {
            return Samples::from_iter([]);
        };
        let microseconds = *ticks as f64 / self.machine.counter_hz as f64 * 1e6;
        let cycle = microseconds / last.wrapping_sub(*first) as f64;
        (stamps.windows(2))
            .map(|pair| pair[1].wrapping_sub(pair[0]) as f64 * cycle)
            .collect()
    }
}

/// Turns a figure into one of which more is better, and back.
fn speed_of(work: Work, figure: f64) -> f64 {
    match work {
        Work::RoundTrip => figure.recip(),
        _ => figure,
    }
}
