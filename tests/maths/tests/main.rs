//! End-to-end tests of strides, tiles and maths, on the back end that `AQLRT_BACKEND` names. Those
//! with `hsa` in their names need launchers.

#[path = "../../tests/support.rs"]
mod support;

mod accuracy;
mod costs;
mod halves;
mod quad;
mod strides;
mod tiles;

use aqlrt::{Gpu, Grid};

/// Grids of one to three dimensions, most with partial workgroups.
const GRIDS: [Grid; 6] = [
    Grid::linear(1, 1),
    Grid::linear(65, 64),
    Grid::new([16, 4, 1], [8, 2, 1]),
    Grid::new([13, 7, 5], [4, 3, 2]),
    Grid::new([3, 2, 9], [8, 4, 4]),
    Grid::new([1, 1, 70], [1, 1, 64]),
];

/// Runs `test` at each wave size that the back end has.
fn on_each_gpu(test: impl Fn(&Gpu)) {
    if std::env::var("AQLRT_BACKEND").is_ok_and(|name| name == "cuda") {
        test(&support::runtime().gpu(0).unwrap());
    } else {
        support::at_both_wave_sizes(|builder| test(&builder.build().unwrap().gpu(0).unwrap()));
    }
}
