//! `pipeline [CHUNKS [TRACE]]`: copies, kernels and callbacks overlap on two queues.

#![forbid(unsafe_code)]

#[allow(dead_code, reason = "other examples use the rest")]
mod support;

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::mpsc;
use std::time::Duration;

use aqlrt::{Grid, Launch, Runtime};
use aqlrt_examples::pipeline::{CLIPPED, CURVE, amplify, smooth, smoothed};
use support::{Arguments, Result, check};

const USAGE: &str = "\
usage: pipeline [CHUNKS [TRACE]]
Filters CHUNKS (8) chunks of samples, which take turns on two queues, and writes a timeline for
Perfetto to TRACE. By default that is AQLRT_TRACE, or else pipeline.json beside this program.";

const SAMPLES: usize = 1 << 16;

fn main() -> ExitCode {
    support::main(USAGE, parse, run)
}

fn parse(arguments: &mut Arguments) -> Result<(usize, PathBuf)> {
    let chunks = arguments.number("CHUNKS", 1..=4096)?.unwrap_or(8);
    let trace = arguments.word().or_else(|| std::env::var_os("AQLRT_TRACE"));
    Ok(match trace.filter(|path| !path.is_empty()) {
        Some(path) => (chunks, path.into()),
        None => (chunks, std::env::current_exe()?.with_extension("json")),
    })
}

fn run((chunks, trace): (usize, PathBuf)) -> Result {
    let gpu = Runtime::builder().trace(&trace).build()?.gpu(0)?;
    let queues = [gpu.queue()?, gpu.queue()?];
    let curve = std::array::from_fn(|sample| (sample * 3 / 2).min(255) as u8);
    // Kernels that use it wait for this, on either queue.
    queues[0].write_static(&CURVE, &curve)?;

    // Each queue has half of each buffer, so neither waits for the other.
    let (mut raw, mut filtered) = (gpu.zeroed(2 * SAMPLES)?, gpu.zeroed(2 * SAMPLES)?);
    let (grid, (deliver, delivered)) = (Grid::linear(SAMPLES / 4, 256), mpsc::channel());
    let (inputs, mut steps) = (Vec::from_iter((0..chunks).map(samples)), Vec::new());
    for (chunk, input) in inputs.iter().enumerate() {
        let (queue, deliver) = (&queues[chunk % 2], deliver.clone());
        let half = || chunk % 2 * SAMPLES..(chunk % 2 + 1) * SAMPLES;
        let consume = move |out: &mut [u8]| _ = deliver.send((chunk, out.to_vec()));
        steps.extend([
            queue.upload(raw.slice_mut(half())?, input.clone())?,
            queue.launch::<smooth>(grid, (raw.slice(half())?, filtered.slice_mut(half())?))?,
            queue.launch::<amplify>(grid, (filtered.slice_mut(half())?,))?,
            queue.callback_with(filtered.slice_mut(half())?, consume)?,
        ]);
    }
    queues.iter().try_for_each(|queue| queue.synchronize())?;
    let (work, elapsed) = times(&steps)?;
    println!(
        "{gpu} filtered {chunks} chunks: {work:.1?} of copies, kernels and callbacks in {elapsed:.1?}."
    );

    let (mut results, mut clipped) = (vec![Vec::new(); chunks], 0);
    (delivered.try_iter()).for_each(|(chunk, result)| results[chunk] = result);
    for (chunk, (input, result)) in inputs.iter().zip(&results).enumerate() {
        let expected =
            Vec::from_iter((0..SAMPLES).map(|at| curve[usize::from(smoothed(input, at))]));
        check(&format!("chunk {chunk}"), result, &expected)?;
        clipped += expected.iter().filter(|sample| **sample == u8::MAX).count() as u32;
    }
    check("the count", &[queues[0].read_static(&CLIPPED)?], &[clipped])?;
    println!("Every sample, and the count of {clipped} that were clipped, agree with the CPU.");
    println!("Open {} in Perfetto to see the timeline.", trace.display());
    Ok(())
}

/// Noise, which differs from chunk to chunk.
fn samples(chunk: usize) -> Vec<u8> {
    let noise = |at: usize| (at.wrapping_mul(at).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56) as u8;
    Vec::from_iter((chunk * SAMPLES..(chunk + 1) * SAMPLES).map(noise))
}

/// How long `steps`, which have ended, took one by one, and from the first start to the last end.
fn times(steps: &[Launch]) -> Result<(Duration, Duration)> {
    let span = |step: &Launch| Ok(step.wait()?.span().ok_or("a step was not timed")?);
    let spans = steps.iter().map(span).collect::<Result<Vec<_>>>()?;
    let work = spans.iter().map(|span| span.end - span.start).sum();
    let first = spans.iter().map(|span| span.start).min();
    let last = spans.iter().map(|span| span.end).max();
    Ok((
        work,
        last.zip(first)
            .map_or(Duration::ZERO, |(last, first)| last - first),
    ))
}
