//! Tiles give each element of a matrix to one work-item.

use aqlrt::{ErrorKind, Grid};
use aqlrt_tests_maths::tiles::*;

use crate::support::{assert_fails, run, runtime, within_deadline};
use crate::{GRIDS, on_each_gpu};

/// What `mark_3_by_2` leaves at this column and row.
fn mark(grid: Grid, lazy: u32, x: usize, y: usize) -> Mark {
    let ([columns, rows, layers], column, row) = (grid.items(), x / 3, y / 2);
    let is_first = column < columns && row < rows * layers;
    let mark = [1, column % columns, row % rows, row / rows % layers, x, y].map(|it| it as u32);
    if is_first || lazy & mark[1] & 1 == 0 {
        mark
    } else {
        [0; 6]
    }
}

#[test]
fn each_element_has_one_owner_whatever_the_grid_and_the_edges() {
    on_each_gpu(|gpu| {
        let queue = gpu.queue().unwrap();
        let sizes = [(0, 0), (5, 0), (1, 1), (6, 4), (200, 1), (1, 150), (50, 73)];
        for (grid, lazy) in GRIDS.into_iter().flat_map(|grid| [(grid, 0), (grid, 1)]) {
            for (width, height) in sizes {
                // The rest of the buffer shows any write past the matrix.
                let len = width * height;
                let mut marks = gpu.buffer(&vec![[0; 6]; len + 2 * width + 3]).unwrap();
                let matrix = (marks.slice_mut(..len).unwrap(), width);
                run(queue.launch::<mark_3_by_2>(grid, (lazy, matrix))).unwrap();
                let mut expected =
                    Vec::from_iter((0..len).map(|at| mark(grid, lazy, at % width, at / width)));
                expected.resize(marks.len(), [0; 6]);
                assert!(
                    marks.read().unwrap() == expected,
                    "{width} by {height} in {grid:?}"
                );
            }
        }
    });
}

#[test]
fn a_width_that_makes_no_matrix_is_refused_and_a_host_slice_will_do() {
    within_deadline(|| {
        let (queue, mut matrix) = (runtime().gpu(0).unwrap().queue().unwrap(), [1u32; 6]);
        for (len, width) in [(6, 0), (6, 4), (6, 7), (0, 1 << 32), (6, (1 << 32) + 3)] {
            let refused = queue.run::<append_row>(SMALL_GRID, ((&mut matrix[..len], width),));
            let values = format!("{len} elements in rows of {width}");
            assert_fails(refused, ErrorKind::InvalidInput, &["`append_row`", &values]);
        }
        queue
            .run::<append_row>(SMALL_GRID, ((&mut matrix, 3),))
            .unwrap();
        assert_eq!(matrix, [10, 10, 10, 11, 11, 11]);
    });
}

#[test]
fn hsa_kernels_hand_matrices_to_children_steps_and_tails() {
    on_each_gpu(|gpu| {
        let (queue, child) = (gpu.queue().unwrap(), gpu.launcher::<append_row>().unwrap());
        let mut all = gpu.buffer(&[1u32; 6]).unwrap();
        run(queue.launch::<launch_with>((), (&child, 1, &mut all))).unwrap();
        assert_eq!(all.read().unwrap(), [10, 11, 12, 13, 14, 15]);
        run(queue.launch::<in_two_widths>((), (&child, &mut all))).unwrap();
        assert_eq!(all.read().unwrap(), [1000, 1100, 1210, 1311, 1421, 1521]);
        run(queue.launch::<fill_then_turn>(Grid::linear(2, 1), (&child, (&mut all, 3)))).unwrap();
        assert_eq!(all.read().unwrap(), [70, 70, 71, 71, 72, 72]);

        for width in [0, 4] {
            let mut all = gpu.buffer(&[1u32; 6]).unwrap();
            let refused = run(queue.launch::<launch_with>((), (&child, width, &mut all)));
            assert_fails(
                refused,
                ErrorKind::Panic,
                &["whole rows of the width given"],
            );
        }
    });
}
