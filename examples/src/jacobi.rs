//! Jacobi's method for the heat in a square plate. The GPU itself decides when to stop.

use aqlrt_device::ids;
use aqlrt_device::prelude::*;

/// How far a cell is below the mean of its neighbours. The top edge is held at 1, the others at 0.
pub fn residual(heat: &[f64], side: usize, x: usize, y: usize) -> f64 {
    let at = y * side + x;
    let above = if y > 0 { heat[at - side] } else { 1.0 };
    let below = if y + 1 < side { heat[at + side] } else { 0.0 };
    let left = if x > 0 { heat[at - 1] } else { 0.0 };
    let right = if x + 1 < side { heat[at + 1] } else { 0.0 };
    (above + below + left + right) / 4.0 - heat[at]
}

/// Finds each cell's residual.
#[kernel]
pub fn measure(heat: &[f64], residuals: Each<f64>) {
    let (id, side) = (ids::global_id(), ids::grid_size().x);
    if let Some(mine) = residuals.mine() {
        *mine = residual(heat, side as usize, id.x as usize, id.y as usize);
    }
}

/// Moves each cell to the mean of its neighbours.
#[kernel]
pub fn correct(residuals: &[f64], heat: Each<f64>) {
    let at = heat.index();
    if let Some(mine) = heat.mine() {
        *mine += residuals[at];
    }
}

/// Finds each column's largest residual.
#[kernel]
pub fn reduce(residuals: &[f64], largest: Each<f64>) {
    let (x, side) = (largest.index(), largest.len());
    if let Some(mine) = largest.mine() {
        let column = residuals.iter().skip(x).step_by(side);
        *mine = column.fold(0.0, |most, residual| residual.abs().max(most));
    }
}

/// Ends if the last round's residuals were small enough. If not, it starts another round, whose last
/// step is this kernel again.
#[kernel(single)]
pub fn control<'t>(
    measuring: Launcher<'t, measure>,
    correcting: Launcher<'t, correct>,
    reducing: Launcher<'t, reduce>,
    again: Launcher<'t, control>,
    tolerance: f64,
    heat: &'t mut [f64],
    residuals: &'t mut [f64],
    largest: &'t mut [f64],
) {
    if largest.iter().all(|&residual| residual <= tolerance) {
        return;
    }
    let side = largest.len();
    let plate = Grid::new([side, side, 1], [16, 4, 1]);
    let columns = Grid::linear(side, 64);
    in_order(|s| {
        let (heat, residuals, largest) = (s.hold(heat), s.hold(residuals), s.hold(largest));
        s.then(measuring, plate, (&heat[..], &mut residuals[..]));
        s.then(correcting, plate, (&residuals[..], &mut heat[..]));
        s.then(reducing, columns, (&residuals[..], &mut largest[..]));
        let args = (
            measuring, correcting, reducing, again, tolerance, heat, residuals, largest,
        );
        s.then(again, (), args);
    });
}
