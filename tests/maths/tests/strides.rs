//! A grid-stride loop gives each element to one work-item.

use aqlrt_tests_maths::strides::{mark, sum_shares};

use crate::support::run;
use crate::{GRIDS, on_each_gpu};

#[test]
fn each_element_has_one_owner_whether_or_not_its_neighbours_stride() {
    on_each_gpu(|gpu| {
        let queue = gpu.queue().unwrap();
        for grid in GRIDS {
            let items: usize = grid.items().iter().product();
            for (len, lazy) in [(0, 0), (items - 1, 0), (items, 0), (1000, 0), (1000, 3)] {
                let mut marks = gpu.buffer(&vec![[0; 3]; len]).unwrap();
                run(queue.launch::<mark>(grid, (lazy, &mut marks))).unwrap();
                let expected = (0..len).map(|index| match index % items {
                    owner if lazy != 0 && owner % lazy == 0 && index != owner => [0; 3],
                    owner => [1, owner as u32, index as u32],
                });
                assert_eq!(marks.read().unwrap(), Vec::from_iter(expected), "{grid:?}");
            }
        }
    });
}

#[test]
fn a_slice_that_is_only_read_is_shared_out_in_the_same_way() {
    on_each_gpu(|gpu| {
        let values = Vec::from_iter((0..1000u32).map(|index| index * index));
        let (queue, buffer) = (gpu.queue().unwrap(), gpu.buffer(&values).unwrap());
        for grid in GRIDS {
            let items: usize = grid.items().iter().product();
            let mut sums = gpu.buffer(&vec![0; items]).unwrap();
            run(queue.launch::<sum_shares>(grid, (&buffer, &mut sums))).unwrap();
            let expected = (0..items).map(|me| values[me..].iter().step_by(items).sum::<u32>());
            assert_eq!(sums.read().unwrap(), Vec::from_iter(expected), "{grid:?}");
        }
    });
}
