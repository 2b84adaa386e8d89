//! A full ring spills or hands the arguments back, and loses nothing.

use std::sync::atomic::Ordering::Relaxed;

use aqlrt::{ErrorKind, Grid, Report, Result, Runtime};
use aqlrt_tests::children::count;
use aqlrt_tests::launches::{crowd, lap_a_held_child};
use aqlrt_tests::trees::split;

use crate::support::{assert_fails, at_both_wave_sizes, slots_are_prompt};
use crate::tree_support::{Rig, SMALLEST_RING, over_seeds, with_the_whole_pool};

pub const UNTIL_FULL: u32 = u32::MAX;

/// Has `lanes` lanes launch into a held ring behind `fillers` ticks, and checks that all ran once.
/// Gives the report, and the number of ticks that fitted.
pub fn crowd_in(
    rig: &Rig,
    gpu: usize,
    fillers: u32,
    lanes: u32,
    try_first: bool,
) -> Result<(Report, u32)> {
    let (counts, mut data) = (rig.counts(), rig.shared(&vec![1u32; lanes as usize]));
    let (hold, filler, child) = (rig.on(gpu), rig.on(gpu), rig.on(gpu));
    let args = (
        hold,
        filler,
        child,
        fillers,
        u32::from(try_first),
        &counts,
        &mut data,
    );
    let report = rig.run::<crowd>(Grid::linear(lanes as usize, lanes), args)?;
    let accepted = counts[count::ACCEPTED].load(Relaxed);
    assert_eq!(counts[count::TICKS].load(Relaxed), accepted);
    assert_eq!(data.read()?, Vec::from_iter(31..31 + lanes));
    assert_eq!(report.launches(), u64::from(1 + accepted + lanes));
    Ok((report, accepted))
}

#[test]
fn exactly_the_launches_into_a_full_ring_spill() {
    over_seeds(|builder, seed| {
        let rig = Rig::new(builder);
        for (lanes, try_first) in [(1, false), (100, false), (70, true)] {
            let (report, accepted) =
                crowd_in(&rig, seed as usize / 2 % 2, UNTIL_FULL, lanes, try_first).unwrap();
            if slots_are_prompt() {
                assert_eq!(report.spilled(), u64::from(lanes));
                assert!(
                    (SMALLEST_RING / 2..SMALLEST_RING).contains(&accepted),
                    "{accepted}"
                );
            }
        }
    });
}

#[test]
fn a_wave_loses_nothing_to_a_ring_with_one_free_slot_or_fewer_slots_than_lanes() {
    at_both_wave_sizes(|builder| {
        let fresh = || Rig::new(builder.clone());
        let (_, room) = crowd_in(&fresh(), 0, UNTIL_FULL, 1, false).unwrap();
        for (fillers, try_first) in [(room - 1, false), (room - 1, true), (0, false), (0, true)] {
            let (report, _) = crowd_in(&fresh(), 0, fillers, 64, try_first).unwrap();
            let least = 64 - (room - fillers);
            assert!(
                (u64::from(least)..=64).contains(&report.spilled()),
                "{report:?}"
            );
        }
        let (report, _) = crowd_in(&fresh(), 0, room - 32, 32, false).unwrap();
        assert_eq!(report.spilled(), 0);
    });
}

#[test]
fn a_backlog_holds_its_size_and_one_more_names_the_setting() {
    let rig = Rig::new(Runtime::builder().backlog(40));
    for gpu in [0, 1, 0] {
        with_the_whole_pool(|| crowd_in(&rig, gpu, UNTIL_FULL, 40, false));
        let one_more = crowd_in(&rig, gpu, UNTIL_FULL, 41, false);
        // A slot that comes back late may have made room for it.
        if one_more.is_ok() && !slots_are_prompt() {
            continue;
        }
        assert_fails(
            one_more,
            ErrorKind::Exhausted,
            &["`crowd`", "Builder::backlog"],
        );
    }
}

#[test]
fn a_wide_tree_passes_through_the_smallest_ring_and_a_backlog_far_smaller_than_itself() {
    const LEVELS: u32 = 11;
    over_seeds(|builder, seed| {
        // The others would add only time.
        let levels = if seed < 2 { LEVELS } else { 8 };
        let rig = Rig::new(builder.backlog(768));
        let mut data = rig.shared(&vec![0u32; 1 << levels]);
        let report = rig
            .run::<split>((), (rig.on(seed as usize / 2 % 2), 0, &mut data))
            .unwrap();
        assert_eq!(data.read().unwrap(), vec![levels; 1 << levels]);
        assert_eq!(report.launches(), (2 << levels) - 2);
        assert!(
            (1..report.launches()).contains(&report.spilled()),
            "{report:?}"
        );
    });
}

#[test]
fn a_held_child_keeps_its_arguments_while_laps_of_others_are_launched() {
    let rig = Rig::plain();
    let mut data = rig.shared(&[0u32; 3 * SMALLEST_RING as usize + 2]);
    let args = (rig.on(0), rig.on(0), &rig.counts(), &mut data);
    rig.run::<lap_a_held_child>((), args).unwrap();
    let data = data.read().unwrap();
    assert_eq!(data[0], 0xfeed);
    assert!(data[1..].iter().all(|it| *it == 1), "{data:?}");
}
