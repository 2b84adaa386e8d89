//! `peer_dispatch [TURNS [LENGTH]]`: two GPUs pass work back and forth, with no help from the host.

mod support;

use std::process::ExitCode;

use aqlrt::Runtime;
use aqlrt_examples::peer_dispatch::{hit, rally, stir};
use support::{Arguments, Result, check, print_counts};

const USAGE: &str = "\
usage: peer_dispatch [TURNS [LENGTH]]
Two GPUs take TURNS turns (200) at a buffer of LENGTH numbers (1000).";

fn main() -> ExitCode {
    support::main(USAGE, parse, run)
}

fn parse(arguments: &mut Arguments) -> Result<(usize, usize)> {
    let turns = arguments.number("TURNS", 1..=10_000_000)?;
    let len = arguments.number("LENGTH", 1..=10_000_000)?;
    Ok((turns.unwrap_or(200), len.unwrap_or(1000)))
}

fn run((turns, len): (usize, usize)) -> Result {
    let rt = Runtime::new()?;
    let rallies = [
        rt.gpu(0)?.launcher::<rally>()?,
        rt.gpu(1)?.launcher::<rally>()?,
    ];
    let (a, b) = (rt.gpu(0)?, rt.gpu(1)?);
    let hits = [a.launcher::<hit>()?, b.launcher::<hit>()?];
    println!("{a} and {b} take {turns} turns at {len} numbers.");

    let mut cpu_memories = [vec![1; len], vec![2; len]];
    let mut cpu_ball = Vec::from_iter(0..len as u32);
    let (mut on_a, mut on_b) = (a.buffer(&cpu_memories[0])?, b.buffer(&cpu_memories[1])?);
    let mut ball = rt.shared_buffer(&cpu_ball)?;
    let args = (&rallies, &hits, &mut on_a, &mut on_b, &mut ball, 0, turns);
    print_counts(&a.queue()?.launch::<rally>((), args)?.wait()?);

    for turn in 0..turns {
        for (memory, ball) in cpu_memories[turn % 2].iter_mut().zip(&mut cpu_ball) {
            stir(memory, ball);
        }
    }
    check("the shared buffer", &ball.read()?, &cpu_ball)?;
    check("GPU 0's buffer", &on_a.read()?, &cpu_memories[0])?;
    check("GPU 1's buffer", &on_b.read()?, &cpu_memories[1])?;
    println!("The shared buffer and both private ones agree with the CPU.");
    Ok(())
}
