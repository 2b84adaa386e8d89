//! Kernels that take, convert and combine `f16`s.

use aqlrt_device::math::{Half, f16};
use aqlrt_device::prelude::*;

#[kernel]
pub fn widen(halves: &[f16], wide: Each<f32>) {
    for (index, wide) in wide.strided() {
        *wide = halves[index].widen();
    }
}

/// The product is there for the compiler to fuse with the conversion.
#[kernel]
pub fn narrow(wide: &[f32], times: f32, halves: Each<f16>) {
    for (index, half) in halves.strided() {
        *half = f16::narrow(wide[index] * times);
    }
}

/// `_odd` leaves `b` in need of padding.
#[kernel]
pub fn combine(_odd: u8, b: f16, halves: &[f16], results: Each<[f16; 4]>) {
    for (index, results) in results.strided() {
        let (a, b) = (halves[index].widen(), b.widen());
        *results = [a + b, a - b, a * b, a / b].map(f16::narrow);
    }
}

#[kernel(single)]
pub fn hand_on<'t>(
    child: Launcher<'t, combine>,
    b: f16,
    halves: &'t [f16],
    results: &'t mut [[f16; 4]],
) {
    child.launch(Grid::linear(1, 1), (0xff, b, halves, results));
}
