//! A test program, built once and run with each mutant switched on.

use std::collections::HashMap;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::process::{self, Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use serde_json::Value;

use crate::Result;
use crate::mutants::MARKER;

/// For each test of trees, unless the environment says otherwise.
const SEEDS: &str = "6";
/// No test may take longer than this when nothing is taken out.
const PATIENCE: Duration = Duration::from_secs(600);
/// A test hangs if it takes this many times as long as all did then, and some more.
const HANG_FACTOR: u32 = 3;
const HANG_MARGIN: Duration = Duration::from_secs(10);

/// The arguments that pick tests.
pub type Filters = &'static [&'static str];

pub struct Suite {
    program: PathBuf,
    /// Where the mutant's number goes in the program's file.
    switches: Vec<u64>,
    patience: HashMap<Filters, Duration>,
}

impl Suite {
    /// Runs `cargo test --no-run`.
    pub fn build(cargo: &mut Command) -> Result<Self> {
        cargo.args(["--no-run", "--message-format=json-render-diagnostics"]);
        let output = cargo.stderr(Stdio::inherit()).output()?;
        let program = (String::from_utf8_lossy(&output.stdout).lines())
            .filter_map(|line| serde_json::from_str::<Value>(line).ok())
            .find_map(|message| Some(PathBuf::from(message["executable"].as_str()?)))
            .filter(|_| output.status.success())
            .ok_or("the tests do not build with their switches")?;
        let bytes = fs::read(&program)?;
        let ends = (MARKER.len() as u64..).zip(bytes.windows(MARKER.len()));
        let switches = Vec::from_iter(ends.filter(|(_, it)| it == MARKER).map(|(end, _)| end));
        if switches.is_empty() {
            return Err(format!("{} has no switch", program.display()).into());
        }
        Ok(Self {
            program,
            switches,
            patience: HashMap::new(),
        })
    }

    /// How these tests fail with this mutant, if they do. They must pass with nothing taken out.
    pub fn failure(&mut self, mutant: u32, filters: Filters) -> Result<Option<String>> {
        if !self.patience.contains_key(filters) {
            let (failure, time) = self.run(0, filters, PATIENCE)?;
            if let Some(failure) = failure {
                return Err(format!("with nothing taken out, {failure}").into());
            }
            (self.patience).insert(filters, HANG_FACTOR * time + HANG_MARGIN);
        }
        Ok(self.run(mutant, filters, self.patience[filters])?.0)
    }

    /// Also returns how long they took.
    fn run(
        &self,
        mutant: u32,
        filters: Filters,
        patience: Duration,
    ) -> Result<(Option<String>, Duration)> {
        let copy = (self.program).with_extension(format!("{}-{mutant}", process::id()));
        fs::copy(&self.program, &copy)?;
        let file = fs::File::options().write(true).open(&copy)?;
        (self.switches.iter()).try_for_each(|&at| file.write_all_at(&mutant.to_le_bytes(), at))?;
        drop(file);

        let mut child = (Command::new(&copy).args(filters).arg("--test-threads=2"))
            .envs([("AQLRT_BACKEND", "emu"), ("AQLRT_EMU_CHECK", "1")])
            .env(
                "AQLRT_TEST_SEEDS",
                env::var_os("AQLRT_TEST_SEEDS").unwrap_or(SEEDS.into()),
            )
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()?;
        let (sender, ends) = mpsc::channel();
        let output = BufReader::new(child.stdout.take().ok_or("no output")?);
        thread::spawn(move || {
            let mut lines = output.split(b'\n').map_while(|line| line.ok());
            lines.try_for_each(|line| sender.send(String::from_utf8_lossy(&line).into_owned()))
        });
        let start = Instant::now();
        let mut last_end = start;
        let failure = loop {
            match ends.recv_timeout(patience.saturating_sub(last_end.elapsed())) {
                Ok(line) if line.ends_with(" ... ok") => last_end = Instant::now(),
                Ok(line) => {
                    if let Some(test) = line.strip_suffix(" ... FAILED") {
                        break Some(format!("{test} fails"));
                    }
                }
                Err(RecvTimeoutError::Timeout) => break Some("a test hangs".to_owned()),
                Err(RecvTimeoutError::Disconnected) => {
                    break (!child.wait()?.success()).then(|| "the tests abort".to_owned());
                }
            }
        };
        child.kill()?;
        child.wait()?;
        fs::remove_file(copy)?;
        Ok((failure, start.elapsed()))
    }
}
