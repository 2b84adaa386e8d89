//! Adaptive integration: a work-item whose panel is too coarse launches a grid to cover it.

use core::sync::atomic::AtomicI64;
use core::sync::atomic::Ordering::Relaxed;

use aqlrt_device::ids;
use aqlrt_device::prelude::*;

/// How many panels an interval is cut into.
pub const PANELS: u32 = 8;
/// Areas are added up as whole numbers of this, so that their order cannot change the sum.
pub const UNIT: f64 = 1.0 / (1u64 << 56) as f64;

const GRID: Grid = Grid::linear(PANELS as usize, PANELS);

/// A peak's centre and half-width. It has an area of π over the whole line.
pub type Peak = [f64; 2];

/// The area under `peaks` over one panel, in [`UNIT`]s, if Simpson's rule finds it well enough.
pub fn area(peaks: &[Peak], start: f64, width: f64, tolerance: f64) -> Option<i64> {
    let [a, b, c, d, e] = [0.0, 0.25, 0.5, 0.75, 1.0].map(|part| {
        let x = start + part * width;
        let height = |[centre, half]: &Peak| half / ((x - centre) * (x - centre) + half * half);
        peaks.iter().map(height).sum::<f64>()
    });
    let coarse = (a + 4.0 * c + e) / 6.0;
    let fine = (a + 4.0 * b + 2.0 * c + 4.0 * d + e) / 12.0;
    let error = (fine - coarse) / 15.0;
    (error.abs() <= tolerance).then(|| ((fine + error) * width / UNIT) as i64)
}

/// Each work-item takes a panel of the interval, and adds its area to `sum` or refines it.
#[kernel]
pub fn refine<'t>(
    finer: Launcher<'t, refine>,
    peaks: &'t [Peak],
    start: f64,
    width: f64,
    tolerance: f64,
    sum: &'t [AtomicI64],
) {
    let width = width / f64::from(PANELS);
    let start = start + f64::from(ids::global_id().x) * width;
    if let Some(area) = area(peaks, start, width, tolerance) {
        sum[0].fetch_add(area, Relaxed);
    } else {
        finer.launch(GRID, (finer, peaks, start, width, tolerance, sum));
    }
}

/// Turns the sum into a float.
#[kernel(single)]
pub fn conclude(sum: &[AtomicI64], integral: &mut [f64]) {
    integral[0] = sum[0].load(Relaxed) as f64 * UNIT;
}

/// Integrates from 0 to 1. `last` is a continuation: it waits for every refinement, however deep.
#[kernel(single)]
pub fn integrate<'t>(
    first: Launcher<'t, refine>,
    last: Launcher<'t, conclude>,
    peaks: &'t [Peak],
    tolerance: f64,
    sum: &'t [AtomicI64],
    integral: &'t mut [f64],
) {
    last.launch_after((), (sum, integral), |join, (sum, _)| {
        let first = join.on(first);
        first.launch(GRID, (first, peaks, 0.0, 1.0, tolerance, sum));
    });
}
