//! Scoped atomics, in each kind of memory. The emulator faults on one that its memory lacks.

use aqlrt::{ErrorKind, Grid};
use aqlrt_tests_groups::atomics::*;

use crate::support::{assert_fails, run};
use crate::{on_each_gpu, random};

const ITEMS: usize = 150;

macro_rules! check {
    ($($test:ident: $kernel:ty, $values:expr, $start:expr, $step:expr;)*) => {$(
        #[test]
        fn $test() {
            on_each_gpu(|gpu| {
                let queue = gpu.queue().unwrap();
                for (scope, group) in [(0, ITEMS as _), (1, 64), (2, 48)] {
                    let values: Vec<_> = random(scope.into(), ITEMS).into_iter().map($values).collect();
                    let expected = values.iter().copied().fold($start, $step);
                    let values = gpu.buffer(&values).unwrap();
                    for cells in [gpu.buffer(&$start), gpu.shared_buffer(&$start)] {
                        let (mut cells, grid) = (cells.unwrap(), Grid::linear(ITEMS, group));
                        run(queue.launch::<$kernel>(grid, (scope, &values, &mut cells))).unwrap();
                        assert_eq!(cells.read().unwrap(), expected, "at scope {scope}");
                    }
                }
            });
        }
    )*};
    (integers $($test:ident: $kernel:ty, $int:ty;)*) => {check! {$(
        // Some bits are always set and some never, so that `and` and `or` keep something to see.
        $test: $kernel, |bits| (bits & !0x0f00 | 0xf0) as $int, [1, 2, <$int>::MAX, <$int>::MIN, !0, 0, 3],
        |[add, sub, min, max, and, or, xor]: [$int; 7], x: $int| {
            [add.wrapping_add(x), sub.wrapping_sub(x), min.min(x), max.max(x), and & x, or | x, xor ^ x]
        };
    )*}};
    (floats $($test:ident: $kernel:ty, $float:ty;)*) => {check! {$(
        // Sums of these are exact in any order.
        $test: $kernel, |bits| <$float>::from(bits as i16) / 4.0, [1.0, 2.0, <$float>::NAN, -1e9],
        |[add, sub, min, max]: [$float; 4], x: $float| [add + x, sub - x, min.min(x), max.max(x)];
    )*}};
}

check! { integers
    no_update_of_a_u32_is_lost: update_u32, u32;
    no_update_of_an_i32_is_lost: update_i32, i32;
    no_update_of_a_u64_is_lost: update_u64, u64;
    no_update_of_an_i64_is_lost: update_i64, i64;
}

check! { floats
    no_update_of_an_f32_is_lost: update_f32, f32;
    no_update_of_an_f64_is_lost: update_f64, f64;
}

#[test]
fn each_operation_returns_what_it_found() {
    on_each_gpu(|gpu| {
        let (mut cell, mut seen) = (
            gpu.buffer(&[0.0]).unwrap(),
            gpu.buffer(&[[0.0; 6]]).unwrap(),
        );
        run(gpu
            .queue()
            .unwrap()
            .launch::<old_values>((), (&mut cell, &mut seen)))
        .unwrap();
        assert_eq!(seen.read().unwrap(), [[1.5, 2.5, 2.5, 4.0, 4.0, 8.0]]);
    });
}

#[test]
fn the_stack_cannot_be_viewed_as_atomics() {
    on_each_gpu(|gpu| {
        let mut seen = gpu.buffer(&[0]).unwrap();
        let launch = gpu
            .queue()
            .unwrap()
            .launch::<view_the_stack>((), (&mut seen,));
        assert_fails(
            run(launch),
            ErrorKind::Panic,
            &["on the stack", "atomics.rs"],
        );
    });
}

#[test]
fn hsa_children_share_a_mutable_slice_as_atomics() {
    on_each_gpu(|gpu| {
        let values: Vec<f32> = (1..=200u8).map(f32::from).collect();
        let (values, mut cells) = (gpu.buffer(&values).unwrap(), gpu.buffer(&[9.0; 4]).unwrap());
        let args = (gpu.launcher::<update_f32>().unwrap(), &values, &mut cells);
        run(gpu.queue().unwrap().launch::<share_out>((), args)).unwrap();
        assert_eq!(cells.read().unwrap(), [20_100.0, -20_100.0, 0.0, 200.0]);
    });
}
