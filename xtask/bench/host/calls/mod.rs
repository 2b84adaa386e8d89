//! `calls`: aqlrt's host calls and printing, beside their rivals.

mod arena;
mod job;
pub mod machine;
mod options;
mod ours;
mod plot;
mod rivals;
mod text;

use std::fs;

use aqlrt::Backend;

use self::arena::{Arena, Entry};
use self::job::{Contender, Work};
use self::machine::Machine;
use self::options::Options;
#[cfg(feature = "cuda")]
pub use rivals::find_nvcc;

use crate::Result;
use crate::report::{Samples, table};

/// A measure, with every contender's figures.
struct Measured {
    title: String,
    work: Work,
    entries: Vec<Entry>,
}

impl Measured {
    fn entry(&self, contender: Contender) -> Option<&Entry> {
        self.entries.iter().find(|it| it.contender == contender)
    }
}

fn samples(values: &[f64]) -> Samples {
    values.iter().copied().collect()
}

pub fn run(arguments: &[String]) -> Result {
    let options = Options::parse(arguments)?;
    let machine = Machine::find()?;
    println!("{machine}");
    let contenders = contenders(&options, &machine)?;
    let mut arena = Arena::new(&machine, &contenders)?;
    let mut results = Vec::new();
    for (title, job) in job::measures(&machine) {
        if !options.works.contains(&job.work) {
            continue;
        }
        eprintln!("{title} ({})", job.work.unit());
        let entries = arena.measure(&title, job, &contenders, options.repeats);
        for Entry {
            contender,
            figures,
            job,
            ..
        } in &entries
        {
            let (name, calls) = (contender.title(), job.calls);
            eprintln!("  {name}: {}, with {calls} calls a lane", samples(figures));
        }
        if !entries.is_empty() {
            results.push(Measured {
                title,
                work: job.work,
                entries,
            });
        }
    }
    print_table(&results, &contenders);
    println!(
        "Each figure is the median of {} launches (at least 3 if they are slow), with their range.",
        options.repeats
    );
    if machine.emulated {
        println!("These are the emulator's times, which say nothing of a GPU's.");
    }
    if let Some(path) = &options.plot {
        fs::write(path, plot::draw(&machine.product, &results))
            .map_err(|cause| format!("cannot write {}: {cause}", path.display()))?;
    }
    if !arena.failures.is_empty() {
        return Err(arena.failures.join("\n").into());
    }
    Ok(())
}

/// One that cannot run here is an error if it was named, and else is left out with a notice.
fn contenders(options: &Options, machine: &Machine) -> Result<Vec<Contender>> {
    let can_run = |contender: Contender| match contender {
        _ if contender.is_ours() => Ok(()),
        _ if machine.backend != Backend::Cuda => Err("it needs an NVIDIA GPU".into()),
        Contender::Llvm => rivals::llvm_headers().and_then(|_| rivals::find_nvcc()),
        _ => rivals::find_nvcc(),
    };
    let mut chosen = Vec::new();
    for &contender in options.contenders.as_deref().unwrap_or(&Contender::ALL) {
        match (can_run(contender), contender.title()) {
            (Ok(()), _) => chosen.push(contender),
            (Err(cause), name) if options.contenders.is_none() => {
                println!("Left out {name}: {cause}")
            }
            (Err(cause), name) => return Err(format!("{name} cannot run: {cause}").into()),
        }
    }
    Ok(chosen)
}

fn print_table(results: &[Measured], contenders: &[Contender]) {
    let mut rows = Vec::new();
    for measured in results {
        let Measured { title, work, .. } = measured;
        let row = |title, cell: &dyn Fn(&Entry) -> String, verdict| {
            let cells =
                (contenders.iter()).map(|it| measured.entry(*it).map(cell).unwrap_or_default());
            Vec::from_iter([title].into_iter().chain(cells).chain([verdict]))
        };
        let figures = |entry: &Entry| match entry.job.ports {
            0 => samples(&entry.figures).to_string(),
            ports => format!("{}, ports: {ports}", samples(&entry.figures)),
        };
        let (rival, target) = work.target();
        let median = |contender| Some(samples(&measured.entry(contender)?.figures).median());
        let ratio = median(Contender::Quick).zip(median(rival));
        let verdict = ratio.map(|(ours, theirs)| target.judge(ours / theirs));
        let unit = work.unit();
        rows.push(row(
            format!("{title} ({unit})"),
            &figures,
            verdict.unwrap_or_default(),
        ));
        if *work == Work::RoundTrip {
            let tails = |entry: &Entry| samples(&entry.tails).to_string();
            rows.push(row(format!("{title}, p99 ({unit})"), &tails, String::new()));
        }
    }
    let names = contenders.iter().map(|it| it.title());
    let heads = ["Measure"]
        .into_iter()
        .chain(names)
        .chain(["aqlrt over its rival"]);
    table(&Vec::from_iter(heads), &rows);
}
