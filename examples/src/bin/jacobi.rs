//! `jacobi [SIDE [TOLERANCE]]`: three kernels take turns until the GPU sees that they have converged.

mod support;

use std::process::ExitCode;

use aqlrt::Runtime;
use aqlrt_examples::jacobi::{control, correct, measure, reduce, residual};
use support::{Arguments, Result, check, print_counts};

const USAGE: &str = "\
usage: jacobi [SIDE [TOLERANCE]]
Finds the steady heat in a plate of SIDE by SIDE cells (20) with one hot edge. It stops when a round
changes no cell by more than TOLERANCE (1e-5). The work grows as the fourth power of SIDE.";

const LAUNCHES_IN_A_ROUND: u64 = 4;

fn main() -> ExitCode {
    support::main(USAGE, parse, run)
}

fn parse(arguments: &mut Arguments) -> Result<(usize, f64)> {
    let side = arguments.number("SIDE", 1..=512)?;
    let tolerance = arguments.number("TOLERANCE", 1e-12..=1.0)?;
    Ok((side.unwrap_or(20), tolerance.unwrap_or(1e-5)))
}

fn run((side, tolerance): (usize, f64)) -> Result {
    let gpu = Runtime::new()?.gpu(0)?;
    let cold = vec![0.0; side * side];
    let (mut heat, mut residuals) = (gpu.buffer(&cold)?, gpu.buffer(&cold)?);
    let mut largest = gpu.buffer(&vec![f64::INFINITY; side])?;
    let args = (
        gpu.launcher::<measure>()?,
        gpu.launcher::<correct>()?,
        gpu.launcher::<reduce>()?,
        gpu.launcher::<control>()?,
        tolerance,
        &mut heat,
        &mut residuals,
        &mut largest,
    );
    println!("{gpu} relaxes {side} by {side} cells until none moves by more than {tolerance:e}.");
    let report = gpu.queue()?.launch::<control>((), args)?.wait()?;
    print_counts(&report);

    let (heat, (expected, rounds)) = (heat.read()?, solve_on_cpu(side, tolerance));
    check("the plate", &heat, &expected)?;
    let launches = rounds * LAUNCHES_IN_A_ROUND;
    check("the launch count", &[report.launches()], &[launches])?;
    let mean = heat.iter().sum::<f64>() / heat.len() as f64;
    println!("After {rounds} rounds the mean heat is {mean:.4}; in the limit it is 0.25.");
    println!("Every cell, and the number of rounds, agree with the CPU.");
    Ok(())
}

fn solve_on_cpu(side: usize, tolerance: f64) -> (Vec<f64>, u64) {
    let (mut heat, mut rounds) = (vec![0.0; side * side], 0);
    loop {
        let residuals = (0..heat.len()).map(|at| residual(&heat, side, at % side, at / side));
        let residuals = Vec::from_iter(residuals);
        for (cell, residual) in heat.iter_mut().zip(&residuals) {
            *cell += residual;
        }
        rounds += 1;
        if residuals.iter().all(|residual| residual.abs() <= tolerance) {
            return (heat, rounds);
        }
    }
}
