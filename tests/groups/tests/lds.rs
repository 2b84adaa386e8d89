//! Safe static and dynamic LDS.

use aqlrt::{ErrorKind, Grid};
use aqlrt_tests_groups::lds::{meet_in_cells, pass_round};

use crate::on_each_gpu;
use crate::support::{assert_fails, run};

#[test]
fn each_declaration_is_apart_from_the_others_and_zeroed_each_time() {
    on_each_gpu(|gpu| {
        let queue = gpu.queue().unwrap();
        for (items, group) in [(1, 1), (300, 256), (170, 100)] {
            let mut seen = gpu.buffer(&vec![[-1.0; 2]; items]).unwrap();
            let grid = Grid::linear(items, group as _).with_lds(256 * 16 + 7);
            run(queue.launch::<pass_round>(grid, (2, &mut seen))).unwrap();
            for (index, seen) in seen.read().unwrap().into_iter().enumerate() {
                let size = group.min(items - index / group * group);
                let next = (index % group + 1) % size;
                assert_eq!(seen, [0.0, (2 * next + 1) as f64 * 11_111.0], "at {index}");
            }
        }
    });
}

#[test]
fn dynamic_lds_ends_where_the_launch_said() {
    on_each_gpu(|gpu| {
        let mut seen = gpu.buffer(&[[0.0; 2]]).unwrap();
        let grid = Grid::linear(1, 1).with_lds(256 * 16 - 1);
        let launch = gpu
            .queue()
            .unwrap()
            .launch::<pass_round>(grid, (1, &mut seen));
        assert_fails(run(launch), ErrorKind::Panic, &["lds.rs"]);
    });
}

#[test]
fn static_lds_counts_towards_the_limit() {
    on_each_gpu(|gpu| {
        let mut seen = gpu.buffer(&[[0.0; 2]]).unwrap();
        let grid = Grid::linear(1, 1).with_lds(60 << 10);
        let launch = gpu
            .queue()
            .unwrap()
            .launch::<pass_round>(grid, (1, &mut seen));
        assert_fails(launch, ErrorKind::InvalidInput, &["61440", "of static"]);
    });
}

#[test]
fn updates_of_one_cell_all_count() {
    on_each_gpu(|gpu| {
        let mut seen = gpu.buffer(&[[0.0; 8]; 2]).unwrap();
        let grid = Grid::new([11, 5, 3], [7, 5, 3]);
        run(gpu
            .queue()
            .unwrap()
            .launch::<meet_in_cells>(grid, (&mut seen,)))
        .unwrap();
        let expected = [105.0, 60.0].map(|n: f64| {
            let (sum, all) = (n * (n - 1.0) / 2.0, u32::MAX.into());
            [
                sum,
                all,
                1.0,
                7.0,
                1.0 - n,
                n / 2.0 + 1.0,
                n - 1.0,
                -n / 4.0,
            ]
        });
        assert_eq!(seen.read().unwrap(), expected);
    });
}
