//! `matmul [ROWS [COLUMNS [DEPTH]]]`: a matrix product of any size, tiled in LDS.

#[allow(dead_code, reason = "this example launches nothing from a kernel")]
mod support;

use std::process::ExitCode;

use aqlrt::Runtime;
use aqlrt_examples::matmul::{grid, multiply};
use support::{Arguments, Result, check};

const USAGE: &str = "\
usage: matmul [ROWS [COLUMNS [DEPTH]]]
Multiplies a matrix of ROWS (150) by DEPTH (100) with one of DEPTH by COLUMNS (200).";

fn main() -> ExitCode {
    support::main(USAGE, parse, run)
}

fn parse(arguments: &mut Arguments) -> Result<[usize; 3]> {
    let mut side = |name, default| Result::Ok(arguments.number(name, 0..=4096)?.unwrap_or(default));
    Ok([
        side("ROWS", 150)?,
        side("COLUMNS", 200)?,
        side("DEPTH", 100)?,
    ])
}

fn run([rows, columns, depth]: [usize; 3]) -> Result {
    let gpu = Runtime::new()?.gpu(0)?;
    println!("{gpu} multiplies {rows} by {depth} with {depth} by {columns}.");
    let (a, b) = (noise(rows * depth, 0.7), noise(depth * columns, 1.3));
    let mut c = vec![f32::NAN; rows * columns];
    let args = (depth, &a, &b, (&mut c, columns));
    gpu.queue()?.run::<multiply>(grid(rows, columns), args)?;

    // The CPU adds in the same order and fuses too, so the results are equal, not merely close.
    let dot = |at: usize| {
        let (row, column) = (at / columns, at % columns);
        (0..depth).fold(0.0, |sum, k| {
            a[row * depth + k].mul_add(b[k * columns + column], sum)
        })
    };
    check("the product", &c, &Vec::from_iter((0..c.len()).map(dot)))?;
    println!("All {} elements agree with the CPU.", c.len());
    Ok(())
}

fn noise(len: usize, pitch: f64) -> Vec<f32> {
    (0..len)
        .map(|at| (pitch * (at as f64).powi(2)).cos() as f32)
        .collect()
}
