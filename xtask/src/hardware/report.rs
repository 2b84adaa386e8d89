//! The report of a run. It is on the disk before each job, in case that one stops the machine.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::process::Command;

use super::left_out::Reason;
use super::machine::Machine;
use crate::process::{ROOT, Result, output};

/// How much of a failure's output is kept.
const LAST_LINES: usize = 60;

pub enum Outcome {
    Passed,
    /// With what the benchmark printed.
    Measured(String),
    /// With what was printed.
    Failed(String),
    LeftOut(Reason),
}

pub struct Report {
    path: PathBuf,
    /// What the tests ran on, in a sentence.
    place: String,
    setting: String,
    outcomes: Vec<(String, Outcome)>,
}

impl Report {
    pub fn new(path: PathBuf, machine: &Machine, filters: &[&str]) -> Self {
        let mut place = match machine.is_emulated() {
            true => "This ran on the emulator, under `aqlrt emulate`, and NOT on AMD hardware. Its times say nothing of a GPU's.",
            false => "This ran on AMD hardware.",
        }
        .to_owned();
        if machine.gpus() == 1 {
            place += " There was one GPU, which stood in for its own peer in launch trees.";
        }
        let says = |line: &str| {
            let mut words = line.split(' ');
            let mut command = Command::new(words.next().unwrap_or_default());
            let text = output(command.args(words).current_dir(ROOT));
            text.map_or("unknown".into(), |text| text.trim().to_owned())
        };
        let rocm = machine.rocm.as_ref().map(|it| it.display().to_string());
        let facts = [
            (
                "Command",
                [&["cargo xtask hardware"], filters].concat().join(" "),
            ),
            ("Commit", says("git describe --always --dirty")),
            ("Rust", says("rustc --version")),
            ("Kernel", says("uname -srm")),
            ("ROCm", rocm.unwrap_or("on the loader's path".into())),
            ("Targets", machine.targets()),
        ];
        let mut setting = String::from_iter(facts.map(|(name, it)| format!("- {name}: {it}\n")));
        if let Some(cause) = &machine.llvm_trouble {
            setting += &format!("\nROCm's own LLVM stood in, because:\n{}", quoted(cause));
        }
        setting += &quoted(&machine.description);
        Self {
            path,
            place,
            setting,
            outcomes: Vec::new(),
        }
    }

    /// Notes what is about to run.
    pub fn begin(&self, name: &str) -> Result<()> {
        self.save(&format!("**The run did not end.** It had come to {name}."))
    }

    pub fn add(&mut self, name: &str, outcome: Outcome) {
        match &outcome {
            Outcome::Passed => eprintln!("{name}: passed"),
            Outcome::Measured(figures) => eprintln!("{name}:\n{figures}"),
            Outcome::Failed(text) => eprintln!("{name}: FAILED\n{}", end_of(text)),
            Outcome::LeftOut(reason) => eprintln!("{name}: left out. {reason}"),
        }
        self.outcomes.push((name.to_owned(), outcome));
    }

    /// It is an error if anything failed, or nothing ran.
    pub fn finish(self) -> Result<()> {
        let count = |is: fn(&Outcome) -> bool| self.outcomes.iter().filter(|it| is(&it.1)).count();
        let passed = count(|it| matches!(it, Outcome::Passed | Outcome::Measured(_)));
        let failed = count(|it| matches!(it, Outcome::Failed(_)));
        let left_out = self.outcomes.len() - passed - failed;
        let verdict = format!("{passed} passed, {failed} failed, {left_out} left out.");
        self.save(&verdict)?;
        let (place, path) = (&self.place, self.path.display());
        println!("\n{place}\n{verdict}\nThe report is {path}");
        match (passed, failed) {
            (0, 0) => Err("nothing ran; a filter is the start of a name in the report".into()),
            (_, 0) => Ok(()),
            _ => Err("some tests failed; the report has what they printed".into()),
        }
    }

    fn save(&self, verdict: &str) -> Result<()> {
        let [mut failed, mut measured, mut left_out, mut passed] = [const { String::new() }; 4];
        for (name, outcome) in &self.outcomes {
            match outcome {
                Outcome::Failed(text) => {
                    failed += &format!("\n### {name}\n{}", quoted(&end_of(text)))
                }
                Outcome::Measured(figures) => measured += &format!("\n### {name}\n\n{figures}"),
                Outcome::LeftOut(reason) => left_out += &format!("- {name}: {reason}\n"),
                Outcome::Passed => passed += &format!("- {name}\n"),
            }
        }
        let mut text = format!(
            "# cargo xtask hardware\n\n**{}**\n\n{verdict}\n",
            self.place
        );
        for (title, body) in [
            ("Machine", &self.setting),
            ("Failed", &failed),
            ("Benchmarks", &measured),
            ("Left out", &left_out),
            ("Passed", &passed),
        ] {
            if !body.is_empty() {
                text += &format!("\n## {title}\n\n{}\n", body.trim());
            }
        }
        let write = || {
            let mut file = File::create(&self.path)?;
            file.write_all(text.as_bytes())?;
            file.sync_all()
        };
        Ok(write().map_err(|cause| format!("cannot write {}: {cause}", self.path.display()))?)
    }
}

fn quoted(text: &str) -> String {
    format!("\n```text\n{}\n```\n", text.trim())
}

fn end_of(text: &str) -> String {
    let lines = Vec::from_iter(text.lines());
    lines[lines.len().saturating_sub(LAST_LINES)..].join("\n")
}
