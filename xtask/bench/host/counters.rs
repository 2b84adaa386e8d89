//! What one host call of a full wave costs the GPU, by the emulator's counters.
//!
//! The handler reads them at the start of each wave's call, when the waves stand at a known place,
//! so two readings differ by exactly one call.

use std::sync::{Arc, Mutex, PoisonError};

use aqlrt::Grid;
use aqlrt::raw::{Module, Signal, SoftQueue};
use aqlrt_bench::calls::{step, storm};
use aqlrt_emu::Counters;

use crate::Result;
use crate::emulated::{self, LANES, Meter, PATIENCE};
use crate::llvm::{self, CodeObject};
use crate::report::{Samples, Target, table};

/// How many calls are measured. Each wave makes two more, in which it also starts or ends.
const REPEATS: usize = 100;
const FUNCTION: u16 = 0x8000;
const FEWER_ATOMICS: Target = Target::AtLeast(8.0);

type Measure = (&'static str, fn(&Counters) -> u64);

const ATOMICS: Measure = ("System-scope atomics", |it| it.work().system_atomics);
const INTERRUPTS: Measure = ("Interrupts", |it| it.interrupts);
const MEASURES: [Measure; 5] = [
    ("Instructions", |it| it.work().instructions),
    ATOMICS,
    ("Host-memory transactions", |it| it.work().host_transactions),
    ("Loads among those", |it| it.work().host_loads),
    INTERRUPTS,
];

pub fn run(arguments: &[String]) -> Result {
    if !arguments.is_empty() {
        return Err("`counters` takes no arguments".into());
    }
    let ours = [
        ("aqlrt, prompt answer", typed(Answer::Prompt)?),
        ("aqlrt, late answer", typed(Answer::Late)?),
    ];
    let theirs = [
        ("C, atomics as written", per_lane(llvm::ATOMICS_AS_WRITTEN)?),
        ("C, atomics merged by clang", per_lane(&[])?),
    ];
    let samples = |calls: &[Counters], (_, measure): Measure| {
        Samples::from_iter(calls.iter().map(|call| measure(call) as f64))
    };
    println!(
        "One call by {LANES} lanes on the emulated gfx1100, without polling: the median and range of {REPEATS}"
    );
    let all = || ours.iter().chain(&theirs);
    let rows = MEASURES.map(|measure| {
        let cells = all().map(|(_, calls)| samples(calls, measure).to_string());
        [measure.0.to_owned()].into_iter().chain(cells).collect()
    });
    let heads = ["Measure"].into_iter().chain(all().map(|it| it.0));
    table(&Vec::from_iter(heads), &rows);

    let rows = ours.each_ref().map(|(name, calls)| {
        let fewer = theirs
            .each_ref()
            .map(|(_, plain)| match samples(calls, ATOMICS).median() {
                0.0 => "none at all (met)".to_owned(),
                atomics => FEWER_ATOMICS.judge(samples(plain, ATOMICS).median() / atomics),
            });
        let interrupts: u64 = calls.iter().map(INTERRUPTS.1).sum();
        let verdict = if interrupts == 0 { "met" } else { "**missed**" };
        [
            &[name.to_string()][..],
            &fewer,
            &[format!("{interrupts} (none: {verdict})")],
        ]
        .concat()
    });
    let [first, second] = theirs.map(|(name, _)| format!("Fewer atomics than {name}"));
    table(
        &[
            "Target",
            &first,
            &second,
            "Interrupts while the thread is awake",
        ],
        &rows,
    );
    Ok(())
}

/// When the host answers.
#[derive(Clone, Copy)]
enum Answer {
    /// Before the wave's first look.
    Prompt,
    /// Once every wave has settled down to polling.
    Late,
}

/// The host's side of both protocols.
struct Handler {
    meter: Meter,
    answer: Answer,
    log: Mutex<Log>,
}

#[derive(Default)]
struct Log {
    lane_calls: usize,
    readings: Vec<Counters>,
    /// Why a reading could not be taken.
    failure: Option<String>,
}

impl Handler {
    fn new(meter: Meter, answer: Answer) -> Arc<Self> {
        let log = Mutex::default();
        Arc::new(Self { meter, answer, log })
    }

    fn step(&self, value: u64) -> u64 {
        let mut log = self.log.lock().unwrap_or_else(PoisonError::into_inner);
        if log.lane_calls.is_multiple_of(LANES) && log.failure.is_none() {
            let last = log.readings.last().copied().unwrap_or_default();
            let reading = match self.answer {
                Answer::Prompt => self.meter.read_after_a_sleep(&last),
                Answer::Late => self.meter.read_when_all_poll(),
            };
            match reading {
                Ok(reading) => log.readings.push(reading),
                Err(cause) => log.failure = Some(cause.to_string()),
            }
        }
        log.lane_calls += 1;
        value.wrapping_mul(3).wrapping_add(1)
    }

    /// Checks that every call was made and rightly answered, and gives the cost of each.
    fn finish(&self, wrong: &[u32]) -> Result<Vec<Counters>> {
        let log = self.log.lock().unwrap_or_else(PoisonError::into_inner);
        let waves = wrong.len() / LANES;
        let all_made = log.lane_calls == wrong.len() * calls_each(waves) as usize;
        if !all_made || wrong.iter().any(|&count| count != 0) {
            let made = log.lane_calls;
            return Err(format!("of {made} calls, each lane had so many wrong: {wrong:?}").into());
        }
        if let Some(failure) = &log.failure {
            return Err(failure.as_str().into());
        }
        let steady = &log.readings[waves..][..=REPEATS];
        Ok(steady.windows(2).map(|pair| pair[1] - pair[0]).collect())
    }
}

fn calls_each(waves: usize) -> u32 {
    (REPEATS / waves + 2) as u32
}

fn typed(answer: Answer) -> Result<Vec<Counters>> {
    let (builder, waves) = match answer {
        Answer::Prompt => (emulated::builder().emulate_prompt_host(), 1),
        // They take turns: one's next packet is always waiting when the other's is answered, so the
        // thread stays awake for want of a pause.
        Answer::Late => (emulated::builder(), 2),
    };
    let (grid, calls) = (Grid::linear(waves * LANES, LANES as u32), calls_each(waves));
    let rt = builder.build()?;
    let (gpu, handler) = (rt.gpu(0)?, Handler::new(Meter::new(&rt)?, answer));
    let served = Arc::clone(&handler);
    rt.serve_quick::<step>(move |value| served.step(value));
    let mut wrong = gpu.buffer(&vec![u32::MAX; waves * LANES])?;
    let launch = gpu.queue()?.launch::<storm>(grid, (calls, &mut wrong))?;
    launch.wait_timeout(PATIENCE)?;
    handler.finish(&wrong.read()?)
}

/// One wave will do, since it does the same whether the thread sleeps or not.
fn per_lane(flags: &[&str]) -> Result<Vec<Counters>> {
    let (grid, calls) = (Grid::linear(LANES, LANES as u32), calls_each(1));
    let rt = emulated::builder().build()?;
    let (gpu, handler) = (rt.gpu(0)?, Handler::new(Meter::new(&rt)?, Answer::Late));
    let code = CodeObject::compile(include_str!("../c/per_lane.c"), "gfx1100", flags)?;
    let kernel = Module::load(&gpu, &code.bytes()?)?.kernel("storm")?;
    let served = Arc::clone(&handler);
    // It has a slot for every lane, so none waits for room.
    let soft = SoftQueue::new(&gpu, LANES as u32, move |call| {
        Ok(call.write_result(&served.step(call.packet().args[0]))?)
    })?;
    let signals = (0..LANES).map(|_| Signal::gpu_only(&rt, calls.into()));
    let signals = signals.collect::<aqlrt::Result<Vec<_>>>()?;
    let handles = gpu.buffer(&Vec::from_iter(signals.iter().map(Signal::handle)))?;
    let (answers, wrong) = (
        rt.shared_buffer(&[0u64; LANES])?,
        gpu.buffer(&[u32::MAX; LANES])?,
    );

    let builder = kernel
        .prepare(grid)
        .arg(soft.handle())
        .arg(handles.address());
    let builder = builder.arg(answers.address()).arg(wrong.address());
    // SAFETY: each lane has a signal and an element of each buffer, which outlive the dispatch.
    unsafe { emulated::dispatch(&rt, builder.arg(calls).arg(FUNCTION)) }?;
    soft.check()?;
    handler.finish(&wrong.read()?)
}
