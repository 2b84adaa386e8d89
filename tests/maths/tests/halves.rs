//! The GPU's `f16` conversions and arithmetic agree with the `half` crate's.

use aqlrt::Grid;
use aqlrt_device::math::f16;
use aqlrt_tests_maths::halves::*;

use crate::on_each_gpu;
use crate::support::run;

const GRID: Grid = Grid::linear(256, 64);

fn every_half() -> Vec<f16> {
    (0..=u16::MAX).map(f16::from_bits).collect()
}

#[track_caller]
fn assert_same<T: Into<f32>>(got: Vec<T>, expected: impl Iterator<Item = T>) {
    for (index, (got, expected)) in got.into_iter().zip(expected).enumerate() {
        let (got, expected): (f32, f32) = (got.into(), expected.into());
        let is_same = got.to_bits() == expected.to_bits() || got.is_nan() && expected.is_nan();
        assert!(is_same, "result {index} is {got:e}, not {expected:e}");
    }
}

#[test]
fn every_half_widens_and_every_tie_and_its_neighbours_narrow() {
    let halves = every_half();
    let ties = halves
        .windows(2)
        .map(|pair| pair[0].to_f32().midpoint(pair[1].to_f32()));
    let ties = ties.chain([65520.0, 0.0, -0.0, 1e-45, f32::MAX]);
    let wide = Vec::from_iter(ties.flat_map(|tie| [tie.next_down(), tie, tie.next_up()]));
    on_each_gpu(|gpu| {
        let (queue, from) = (gpu.queue().unwrap(), gpu.buffer(&halves).unwrap());
        let mut to = gpu.zeroed(halves.len()).unwrap();
        run(queue.launch::<widen>(GRID, (&from, &mut to))).unwrap();
        assert_same(to.read().unwrap(), halves.iter().map(|it| it.to_f32()));

        let (from, mut to) = (gpu.buffer(&wide).unwrap(), gpu.zeroed(wide.len()).unwrap());
        run(queue.launch::<narrow>(GRID, (&from, 1.0, &mut to))).unwrap();
        assert_same(to.read().unwrap(), wide.iter().map(|&it| f16::from_f32(it)));
    });
}

#[test]
fn arithmetic_with_a_parameter_is_correctly_rounded() {
    let halves = every_half();
    on_each_gpu(|gpu| {
        let (queue, from) = (gpu.queue().unwrap(), gpu.buffer(&halves).unwrap());
        let mut to = gpu.zeroed(halves.len()).unwrap();
        for b in [f16::PI, f16::NEG_ZERO, f16::from_bits(3)] {
            run(queue.launch::<combine>(GRID, (0xff, b, &from, &mut to))).unwrap();
            let expected = halves.iter().flat_map(|a| [a + b, a - b, a * b, a / b]);
            assert_same(to.read().unwrap().into_flattened(), expected);
        }
    });
}

#[test]
fn hsa_kernels_pass_a_half_on() {
    on_each_gpu(|gpu| {
        let (queue, child) = (gpu.queue().unwrap(), gpu.launcher::<combine>().unwrap());
        let from = gpu.buffer(&[f16::from_f32(3.0)]).unwrap();
        let mut to = gpu.zeroed(1).unwrap();
        run(queue.launch::<hand_on>((), (child, f16::from_f32(2.0), &from, &mut to))).unwrap();
        assert_eq!(
            to.read().unwrap(),
            [[5.0, 1.0, 6.0, 1.5].map(f16::from_f32)]
        );
    });
}
