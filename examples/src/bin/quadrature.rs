//! `quadrature [TOLERANCE]`: adaptive integration, in which the GPU decides where to look closer.

mod support;

use std::process::ExitCode;

use aqlrt::Runtime;
use aqlrt_examples::quadrature::{PANELS, Peak, UNIT, area, conclude, integrate, refine};
use support::{Arguments, Result, check, print_counts};

const USAGE: &str = "\
usage: quadrature [TOLERANCE]
Integrates four sharp peaks from 0 to 1, with an error of at most TOLERANCE (1e-9).";

const PEAKS: [Peak; 4] = [[0.1, 1e-2], [0.37, 1e-3], [0.62, 1e-4], [0.9, 3e-3]];

fn main() -> ExitCode {
    support::main(USAGE, parse, run)
}

fn parse(arguments: &mut Arguments) -> Result<f64> {
    // Below this range rounding hides the error. Above it a peak can slip between the samples.
    let tolerance = arguments.number("TOLERANCE", 1e-12..=1e-4)?;
    Ok(tolerance.unwrap_or(1e-9))
}

fn run(tolerance: f64) -> Result {
    let gpu = Runtime::new()?.gpu(0)?;
    let (first, last) = (gpu.launcher::<refine>()?, gpu.launcher::<conclude>()?);
    println!("{gpu} integrates four sharp peaks to within {tolerance:e}.");

    let peaks = gpu.buffer(&PEAKS)?;
    let (mut sum, mut integral) = (gpu.buffer(&[0i64])?, gpu.buffer(&[f64::NAN])?);
    let args = (first, last, &peaks, tolerance, &mut sum, &mut integral);
    let report = gpu.queue()?.launch::<integrate>((), args)?.wait()?;
    print_counts(&report);

    let mut grids = 0;
    let expected = refine_on_cpu(0.0, 1.0, tolerance, &mut grids) as f64 * UNIT;
    let integral = integral.read()?[0];
    check("the integral", &[integral], &[expected])?;
    check("the launch count", &[report.launches()], &[grids + 1])?;

    let exact = |[centre, half]: &Peak| ((1.0 - centre) / half).atan() + (centre / half).atan();
    let error = (integral - PEAKS.iter().map(exact).sum::<f64>()).abs();
    if error > tolerance {
        return Err(format!("{integral} is {error:.1e} from the closed form").into());
    }
    println!("The integral is {integral}, which is {error:.1e} from the closed form.");
    println!("Every bit of it, and the number of refinements, agree with the CPU.");
    Ok(())
}

fn refine_on_cpu(start: f64, width: f64, tolerance: f64, grids: &mut u64) -> i64 {
    *grids += 1;
    let width = width / f64::from(PANELS);
    let panel = |index| {
        let start = start + f64::from(index) * width;
        area(&PEAKS, start, width, tolerance)
            .unwrap_or_else(|| refine_on_cpu(start, width, tolerance, grids))
    };
    (0..PANELS).map(panel).sum()
}
