//! A tail runs once its parent's grid, descendants and earlier tails have ended.

use aqlrt::{ErrorKind, Grid, Runtime};
use aqlrt_tests::children::{over, stamped};
use aqlrt_tests::tails::*;

use crate::support::assert_fails;
use crate::tree_support::{Rig, TABLES, after_stamps, over_seeds};

/// More workgroups than the emulator holds at once.
const LEN: usize = 400;

fn written() -> impl Iterator<Item = u32> {
    (0..LEN as u32).map(|index| after_stamps(index, 1..=if index % 16 == 15 { 2 } else { 0 }))
}

/// A GPU for each of `N` launchers.
fn gpus<const N: usize>(seed: u32) -> [usize; N] {
    std::array::from_fn(|bit| seed as usize >> (bit + 1) & 1)
}

#[test]
fn a_roots_tail_sees_the_writes_of_its_whole_grid_and_of_its_descendants() {
    over_seeds(|builder, seed| {
        let (rig, [tail, deep, after]) = (Rig::new(builder), gpus(seed));
        let (mut data, mut copied) = (rig.shared(&[0u32; LEN]), rig.shared(&[0u32; LEN]));
        let args = (
            rig.on(tail),
            rig.on(deep),
            rig.on(after),
            &mut data,
            &mut copied,
        );
        let report = rig.run::<write_then_copy>(over(LEN), args).unwrap();
        assert_eq!(copied.read().unwrap(), Vec::from_iter(written()));
        assert_eq!(report.launches(), 1 + 5 * (LEN as u64 / 16));
    });
}

#[test]
fn so_does_a_childs_and_a_continuation_waits_for_it() {
    over_seeds(|builder, seed| {
        let (rig, [child, tail, deep, after]) = (Rig::new(builder), gpus(seed));
        let (mut data, mut copied) = (rig.shared(&[0u32; LEN]), rig.shared(&[0u32; LEN]));
        let args = (
            rig.on(child),
            rig.on(tail),
            rig.on(deep),
            rig.on(after),
            &mut data,
            &mut copied,
        );
        rig.run::<join_a_kernel_with_a_tail>((), args).unwrap();
        assert_eq!(
            copied.read().unwrap(),
            Vec::from_iter(written().map(|x| stamped(x, 5)))
        );
    });
}

#[test]
fn a_lanes_tails_run_in_the_order_it_added_them_and_no_two_tails_overlap() {
    over_seeds(|builder, seed| {
        let rig = Rig::new(builder);
        let table = rig.table(TABLES[seed as usize % 3]);
        for (callers, marks) in [(1, &[0, 1, 2, 0, 0, 4, 3, 5, 0][..]), (70, &[3]), (1, &[0])] {
            let mut data = rig.shared(&[7u32; 70]);
            let args = (&table, callers, &rig.shared(marks), &mut data);
            let report = rig.run::<add_tails>(Grid::linear(70, 64), args).unwrap();
            let marks = Vec::from_iter(marks.repeat(callers).into_iter().filter(|it| *it != 0));
            assert_eq!(report.launches(), marks.len() as u64);
            assert_eq!(
                data.read().unwrap(),
                [after_stamps(stamped(7, 100), marks); 70]
            );
        }
    });
}

#[test]
fn a_tail_waits_for_the_descendants_of_an_earlier_one() {
    over_seeds(|builder, seed| {
        let (rig, [deep, after]) = (Rig::new(builder), gpus(seed));
        let mut groups = rig.shared(&[0u32; 10]);
        let args = (rig.on(deep), rig.on(after), &mut groups);
        rig.run::<tail_after_a_tail_that_launches>(over(320), args)
            .unwrap();
        assert_eq!(groups.read().unwrap(), [after_stamps(7, [1, 2, 3, 10]); 10]);
    });
}

#[test]
fn a_long_chain_of_tails_needs_few_frames() {
    const LINKS: u32 = 400;
    let rig = Rig::new(Runtime::builder().frames(8));
    for gpus in TABLES {
        let mut data = rig.shared(&[7u32; 40]);
        let report = rig
            .run::<count_down>(over(40), (&rig.table(gpus), LINKS, &mut data))
            .unwrap();
        assert_eq!(
            data.read().unwrap(),
            [after_stamps(7, (1..=LINKS).rev()); 40]
        );
        assert_eq!(
            (report.launches(), report.spilled()),
            (u64::from(LINKS - 1), 0)
        );
    }
}

#[test]
fn a_tail_that_a_continuation_would_wait_for_is_refused() {
    let rig = Rig::plain();
    let mut data = rig.shared(&[7u32; 40]);
    let refused = rig.run::<tail_inside_a_join>((), (rig.on(0), &mut data));
    assert_fails(refused, ErrorKind::InvalidInput, &["`stamp`", "joined"]);
    assert_eq!(data.read().unwrap(), [7; 40]);
}
