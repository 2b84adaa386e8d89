//! Each step of a sequence starts once the one before it, and its descendants, have ended.

use std::sync::atomic::Ordering::Relaxed;

use aqlrt::{ErrorKind, Grid, Runtime};
use aqlrt_tests::children::{count, stamped};
use aqlrt_tests::sequences::*;

use crate::support::{assert_fails, at_both_wave_sizes};
use crate::tree_support::{Rig, SMALLEST_RING, TABLES, after_stamps, numbers, over_seeds};

const START: Row = [1, 2, 3, 4, 5, 6, 7, 8];

/// Steps over ranges that overlap, of which a fifth are empty.
fn random_plan(seed: u32, steps: usize) -> Vec<Step> {
    let step = |number: u32| {
        let (gpu, start) = (number as usize % 2, number as usize / 2 % 4);
        let end = start + [0, 2, 3, 4, 5][number as usize / 8 % 5];
        Step { gpu, start, end }
    };
    numbers(seed).take(steps).map(step).collect()
}

fn outcome(plan: &[Step]) -> Row {
    let mut row = START;
    for (mark, step) in (0..).zip(plan) {
        row[step.start..step.end]
            .iter_mut()
            .for_each(|x| *x = stamped(*x, mark));
    }
    row
}

fn launches(plan: &[Step]) -> u64 {
    plan.iter().filter(|step| step.start < step.end).count() as u64
}

#[test]
fn three_laps_of_steps_and_one_more_run_once_each_in_order() {
    let rig = Rig::plain();
    let whole = |gpu| Step {
        gpu,
        start: 0,
        end: 8,
    };
    let plan = Vec::from_iter((0..=3 * SMALLEST_RING as usize).map(whole));
    for gpus in TABLES {
        let mut rows = rig.shared(&[START]);
        let args = (&rig.table(gpus), &rig.shared(&plan), 0, &mut rows);
        let report = rig.run::<follow_in_rows>(Grid::linear(1, 1), args).unwrap();
        assert_eq!(rows.read().unwrap(), [outcome(&plan)], "{gpus:?}");
        assert_eq!(report.launches(), launches(&plan));
    }
}

#[test]
fn lanes_follow_sequences_of_their_own_with_empty_steps_or_none() {
    over_seeds(|builder, seed| {
        let (rig, plan) = (Rig::new(builder), random_plan(seed, 18));
        let mut rows = rig.shared(&[START; 20]);
        let args = (
            &rig.table(TABLES[seed as usize % 3]),
            &rig.shared(&plan),
            1,
            &mut rows,
        );
        let report = rig
            .run::<follow_in_rows>(Grid::linear(20, 16), args)
            .unwrap();
        let plans = (0..20).map(|lane| &plan[plan.len().min(lane)..]);
        assert_eq!(
            rows.read().unwrap(),
            Vec::from_iter(plans.clone().map(outcome))
        );
        assert_eq!(report.launches(), plans.map(launches).sum::<u64>());
    });
}

#[test]
fn steps_keep_their_order_behind_a_full_ring() {
    over_seeds(|builder, seed| {
        let (rig, plan) = (Rig::new(builder), random_plan(seed, 20));
        let (gpus, counts, mut data) =
            (TABLES[seed as usize % 3], rig.counts(), rig.shared(&START));
        let (hold, filler) = (rig.on(gpus[0]), rig.on(gpus[0]));
        let args = (
            hold,
            filler,
            &rig.table(gpus),
            &rig.shared(&plan),
            &counts,
            &mut data,
        );
        let report = rig.run::<follow_behind_a_full_ring>((), args).unwrap();
        assert_eq!(data.read().unwrap(), outcome(&plan));
        let ticks = u64::from(counts[count::TICKS].load(Relaxed));
        assert_eq!(report.launches(), 1 + ticks + launches(&plan));
    });
}

#[test]
fn a_continuation_waits_for_every_step_of_a_sequence() {
    over_seeds(|builder, seed| {
        let rig = Rig::new(builder);
        for steps in [0, 1, 2, 12] {
            let (plan, mut data) = (random_plan(seed, steps), rig.shared(&START));
            let args = (
                &rig.table(TABLES[seed as usize % 3]),
                &rig.shared(&plan),
                &mut data,
            );
            rig.run::<follow_inside_a_join>((), args).unwrap();
            assert_eq!(
                data.read().unwrap(),
                outcome(&plan).map(|x| stamped(x, LAST_MARK))
            );
        }
    });
}

#[test]
fn a_step_waits_for_the_descendants_of_the_one_before() {
    over_seeds(|builder, seed| {
        let rig = Rig::new(builder);
        let [deep, inner, plain] = [1, 2, 3].map(|bit| seed as usize >> bit & 1);
        let mut data = rig.shared(&[7u32; 40]);
        let args = (rig.on(deep), rig.on(inner), rig.on(plain), &mut data);
        rig.run::<steps_that_launch>((), args).unwrap();
        assert_eq!(
            data.read().unwrap(),
            [after_stamps(7, [1, 2, 3, 10, 1, 2, 20]); 40]
        );
    });
}

#[test]
fn a_last_step_that_recurses_needs_few_frames() {
    const ROUNDS: u32 = 100;
    let rig = Rig::new(Runtime::builder().frames(8));
    let start = Vec::from_iter(numbers(1).take(70));
    let blend = |from: Vec<u32>, _| Vec::from_iter((0..from.len()).map(|at| blended(&from, at)));
    let expected = (0..2 * ROUNDS).fold(start.clone(), blend);
    for gpus in TABLES {
        let (mut u, mut v) = (rig.shared(&start), rig.shared(&start));
        let report = rig.run::<iterate>((), (&rig.table(gpus), rig.on(0), ROUNDS, &mut u, &mut v));
        assert_eq!(report.unwrap().launches(), u64::from(3 * ROUNDS));
        assert_eq!(u.read().unwrap(), expected);
    }
}

#[test]
fn held_slices_split_and_go_to_steps_as_any_kind_of_parameter() {
    at_both_wave_sizes(|builder| {
        let rig = Rig::new(builder);
        let (data, mut work) = (
            rig.shared(&Vec::from_iter(1..=100u32)),
            rig.shared(&[0u32; 6]),
        );
        rig.run::<reduce>((), (rig.on(0), rig.on(1), rig.on(0), &data, &mut work))
            .unwrap();
        assert_eq!(work.read().unwrap(), [5050, 5050, 528, 1552, 2576, 394]);
    });
}

#[test]
fn a_range_past_a_held_slices_end_panics() {
    let rig = Rig::plain();
    for (start, end) in [(0, 9), (9, 9), (5, 4), (1, usize::MAX)] {
        let (plan, mut rows) = (
            rig.shared(&[Step { gpu: 0, start, end }]),
            rig.shared(&[START; 2]),
        );
        let args = (&rig.table(&[0]), &plan, 0, &mut rows);
        let failed = rig.run::<follow_in_rows>(Grid::linear(1, 1), args);
        assert_fails(failed, ErrorKind::Panic, &["`follow_in_rows`"]);
        assert_eq!(rows.read().unwrap(), [START; 2]);
    }
}
