//! aqlrt's side of each job.

use std::path::Path;
use std::time::{Duration, Instant};

use aqlrt::{Buffer, ErrorKind, Gpu, Grid, Launch, Queue, Runtime};
use aqlrt_bench::calls::{
    PATTERN, SHIFT_WORDS, SHIFTS, inspect, lines, step, storm, stream, timed,
};

use super::job::{Contender, DEADLINE, Job, Outcome, Work};
use super::machine;
use super::text::Redirect;
use crate::Result;

pub struct Ours {
    rt: Runtime,
    gpu: Gpu,
    queue: Queue,
    /// What is streamed. It grows when a job needs more.
    data: Buffer<u64>,
}

impl Ours {
    pub fn new() -> Result<Self> {
        let rt = machine::builder().build()?;
        let gpu = rt.gpu(0)?;
        let (queue, data) = (gpu.queue()?, gpu.buffer(&[0])?);
        Ok(Self {
            rt,
            gpu,
            queue,
            data,
        })
    }

    /// What the kernel prints goes to `file`.
    pub fn run(&mut self, contender: Contender, job: &Job, file: &Path) -> Result<Outcome> {
        let next = |value: u64| value.wrapping_mul(3).wrapping_add(1);
        let words = job.words as usize;
        if contender == Contender::Quick {
            self.rt.serve_quick::<step>(next);
            self.rt
                .serve_quick::<inspect>(move |payload| first_word(payload, words));
        } else {
            self.rt.serve::<step>(next);
            self.rt
                .serve::<inspect>(move |payload| first_word(payload, words));
        }
        let (gpu, queue) = (&self.gpu, &self.queue);
        let grid = Grid::linear(job.lanes as usize, job.workgroup());
        // A lane that never ends is wrong too.
        let mut wrong = gpu.buffer(&vec![u32::MAX; job.lanes as usize])?;
        let mut outcome = Outcome::default();
        match job.work {
            Work::RoundTrip => {
                let mut stamps = gpu.buffer(&vec![0; job.calls as usize + 2])?;
                outcome.seconds = time(|| queue.launch::<timed>(grid, (&mut stamps, &mut wrong)))?;
                outcome.stamps = stamps.read()?;
            }
            Work::Rate => {
                outcome.seconds = time(|| queue.launch::<storm>(grid, (job.calls, &mut wrong)))?;
            }
            Work::Stream => {
                let needed = job.callers() * words + SHIFTS * SHIFT_WORDS;
                if self.data.len() < needed {
                    let data = (0..needed as u64).map(|at| at.wrapping_mul(PATTERN));
                    self.data = gpu.buffer(&Vec::from_iter(data))?;
                }
                let args = (job.calls, job.stride, job.words, &self.data, &mut wrong);
                outcome.seconds = time(|| queue.launch::<stream>(grid, args))?;
            }
            Work::Print => {
                let _redirect = Redirect::to(file)?;
                outcome.seconds = time(|| queue.launch::<lines>(grid, (job.calls,)))?;
                return Ok(outcome);
            }
        }
        outcome.wrong = wrong.read()?.into_iter().map(u64::from).sum();
        Ok(outcome)
    }
}

fn time(launch: impl FnOnce() -> aqlrt::Result<Launch>) -> Result<f64> {
    let start = Instant::now();
    let launch = launch()?;
    // A long wait naps for a thirtieth of its length, which would count against the calls.
    let runs =
        || (launch.wait_timeout(Duration::ZERO)).is_err_and(|it| it.kind() == ErrorKind::Timeout);
    while start.elapsed() < DEADLINE && runs() {
        std::thread::sleep(Duration::from_micros(100));
    }
    launch.wait_timeout(Duration::ZERO)?;
    Ok(start.elapsed().as_secs_f64())
}

/// The body of `inspect`, for payloads that should have `words`.
fn first_word(payload: &[u64], words: usize) -> u64 {
    let pairs = payload.iter().zip(&payload[1..]);
    let flaws = pairs.fold(0, |flaws, (word, next)| {
        flaws | next.wrapping_sub(*word).wrapping_sub(PATTERN)
    });
    let is_sound = flaws == 0 && payload.len() == words;
    if is_sound { payload[0] } else { u64::MAX }
}

#[test]
fn a_damaged_or_short_payload_gets_another_answer() {
    let whole = Vec::from_iter((5..105u64).map(|at| at.wrapping_mul(PATTERN)));
    assert_eq!(first_word(&whole, 100), whole[0]);
    assert_ne!(first_word(&whole[..99], 100), whole[0]);
    for at in 0..100 {
        let mut damaged = whole.clone();
        damaged[at] = 0;
        assert_ne!(first_word(&damaged, 100), whole[0], "word {at}");
    }
}
