//! A continuation runs once all that it lent its arguments to has ended.

use aqlrt::{ErrorKind, Grid, Report, Result, Runtime};
use aqlrt_tests::continuations::*;

use crate::support::assert_fails;
use crate::tree_support::{Rig, TABLES, after_stamps, numbers, over_seeds, with_the_whole_pool};

#[test]
fn merge_sort_sorts_on_one_gpu_and_across_two() {
    over_seeds(|builder, seed| {
        let (rig, gpus) = (Rig::new(builder), TABLES[seed as usize % 3]);
        let len = 100 + seed % 31;
        let mut keys = Vec::from_iter(numbers(seed).take(len as usize).map(|key| key % 200));
        let (mut data, mut spare) = (rig.shared(&keys), rig.shared(&keys));
        let args = (&rig.table(gpus), &rig.table(gpus), &mut data, &mut spare);
        let report = rig.run::<merge_sort>((), args).unwrap();
        keys.sort();
        assert_eq!(data.read().unwrap(), keys);
        assert_eq!(report.launches(), u64::from(3 * (len - 1)));
    });
}

#[test]
fn many_lanes_sort_at_once() {
    over_seeds(|builder, seed| {
        let (rig, gpus) = (Rig::new(builder), TABLES[seed as usize % 3]);
        let mut keys = numbers(seed);
        let mut rows: [Row; 70] = [(); 70].map(|()| [(); 6].map(|()| keys.next().unwrap()));
        let (mut data, mut spare) = (rig.shared(&rows), rig.shared(&rows));
        let args = (&rig.table(gpus), &rig.table(gpus), &mut data, &mut spare);
        rig.run::<sort_rows>(Grid::linear(rows.len(), 64), args)
            .unwrap();
        (0..)
            .zip(&mut rows)
            .for_each(|(lane, row)| row[..lane % 7].sort());
        assert_eq!(data.read().unwrap(), rows);
    });
}

#[test]
fn continuations_nest_in_one_kernel_whichever_of_their_grids_are_empty() {
    over_seeds(|builder, seed| {
        let rig = Rig::new(builder.frames(8));
        let table = rig.table(TABLES[seed as usize % 3]);
        for bits in 0..16u32 {
            let mut data = rig.shared(&[7u32; 40]);
            let report = rig
                .run::<nest_in_one_kernel>((), (&table, bits, &mut data))
                .unwrap();
            let marks = (1..=4).filter(|mark| bits >> (mark - 1) & 1 == 1);
            assert_eq!(
                data.read().unwrap(),
                [after_stamps(7, marks); 40],
                "{bits:04b}"
            );
            assert_eq!(report.launches(), u64::from(bits.count_ones()));
        }
    });
}

/// Has `depth` continuations wait at once, and checks that they ran in order.
pub fn nest_to(rig: &Rig, [parents, continuations]: [usize; 2], depth: u32) -> Result<Report> {
    let mut data = rig.shared(&[7u32; 3]);
    let report = rig.run::<nest>(
        (),
        (rig.on(parents), rig.on(continuations), depth, &mut data),
    )?;
    assert_eq!(data.read()?, [after_stamps(7, 1..=depth); 3]);
    assert_eq!(report.launches(), u64::from(2 * depth));
    Ok(report)
}

#[test]
fn continuations_nest_deeper_than_the_ring_is_long() {
    let rig = Rig::plain();
    for gpus in [[0, 0], [0, 1], [1, 0]] {
        nest_to(&rig, gpus, 200).unwrap();
    }
}

#[test]
fn the_frames_hold_their_number_and_one_more_names_the_setting() {
    let rig = Rig::new(Runtime::builder().frames(10));
    for gpu in [0, 1, 0] {
        with_the_whole_pool(|| nest_to(&rig, [gpu, gpu], 10));
        let too_deep = nest_to(&rig, [gpu, gpu], 11);
        assert_fails(
            too_deep,
            ErrorKind::Exhausted,
            &["`nest`", "Builder::frames"],
        );
    }
}

#[test]
fn launchers_among_the_lent_arguments_are_joined_and_frames_are_reused() {
    let rig = Rig::new(Runtime::builder().frames(8));
    // A long stamp would still run when the next began, if that did not wait for it.
    for (gpu, len, rounds) in [(0, 40, 150), (1, 40, 150), (1, 4000, 5)] {
        let mut data = rig.shared(&vec![7u32; len]);
        rig.run::<repeat>((), (rig.on(0), rig.on(gpu), rounds, &mut data))
            .unwrap();
        assert_eq!(
            data.read().unwrap(),
            vec![after_stamps(7, (1..=rounds).rev()); len]
        );
    }
}
