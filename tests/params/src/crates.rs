//! Kernels that use other crates.

use aqlrt_device::prelude::*;
use aqlrt_tests_neighbour as neighbour;

#[kernel]
pub fn convert(ranks: Each<u32>) {
    if let Some(x) = ranks.mine() {
        *x = aqlrt_tests_units::factor(*x as usize) + u32::from(cfg!(feature = "metric"));
    }
}

#[kernel(workgroup = 64)]
pub fn sign(data: Each<u32>) {
    neighbour::append(1, data);
}

#[kernel(single)]
pub fn sign_in_turn<'t>(
    ours: Launcher<'t, sign>,
    theirs: Launcher<'t, neighbour::sign>,
    delegate: Launcher<'t, neighbour::delegate>,
    data: &'t mut [u32],
) {
    let grid = Grid::of(data.len());
    in_order(|steps| {
        let data = steps.hold(data);
        steps.then(theirs, grid, (&mut *data,));
        steps.then(ours, grid, (&mut *data,));
        steps.then(delegate, (), (theirs, &mut *data));
    });
}

aqlrt_device::statics! {
    pub static BASE: aqlrt_device::statics::Table<u32> = 10;
}

#[kernel(single)]
pub fn base(out: &mut [u32]) {
    out[0] = *BASE;
}

#[kernel(single)]
pub fn neighbours_base(out: &mut [u32]) {
    out[0] = *neighbour::BASE + *neighbour::STEP;
}
