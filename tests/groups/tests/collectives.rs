//! Collectives over waves and workgroups, against loops on the CPU.

use std::collections::BTreeMap;

use aqlrt::{Buffer, Gpu, Grid, Launch, Queue, Result};
use aqlrt_tests_groups::collectives::*;
use bytemuck::Zeroable;

use crate::support::run;
use crate::{on_each_gpu, random};

/// Work-items and workgroups. On NVIDIA the last two leave gaps in waves, and whole waves empty.
const SHAPES: [([u32; 3], [u32; 3]); 7] = [
    ([1, 1, 1], [1, 1, 1]),
    ([128 + 17, 1, 1], [128, 1, 1]),
    ([100 + 49, 1, 1], [100, 1, 1]),
    ([1024 + 33, 1, 1], [1024, 1, 1]),
    ([16, 20, 1], [16, 16, 1]),
    ([13, 7, 5], [8, 5, 3]),
    ([85, 4, 3], [80, 3, 2]),
];

/// A work-item's word, and what it saw.
type Member = (u64, Seen);

/// Launches over each shape, and gives `check` the work-items of each team, in the grid's order.
fn for_each_team(
    gpu: &Gpu,
    launch: impl Fn(&Queue, Grid, &Buffer<u64>, &mut Buffer<Seen>) -> Result<Launch>,
    part: impl Fn(u64) -> Option<u64>,
    check: impl Fn(&[Member]),
) {
    let queue = gpu.queue().unwrap();
    for (seed, (items, group)) in (0..).zip(SHAPES) {
        eprintln!("{items:?} in {group:?}");
        let words = random(seed, items.iter().product::<u32>() as usize);
        let mut seen = gpu.buffer(&vec![Seen::zeroed(); words.len()]).unwrap();
        let grid = Grid::new(items.map(|it| it as _), group.map(|it| it as _));
        run(launch(
            &queue,
            grid,
            &gpu.buffer(&words).unwrap(),
            &mut seen,
        ))
        .unwrap();
        let mut teams = BTreeMap::<_, Vec<_>>::new();
        for (word, seen) in words.into_iter().zip(seen.read().unwrap()) {
            match part(word) {
                Some(part) => teams
                    .entry((seen.team, part))
                    .or_default()
                    .push((word, seen)),
                None => assert_eq!(seen, Seen::zeroed()),
            }
        }
        teams.values().for_each(|team| check(team));
    }
}

/// `places` bounds what they shuffle from, and `vote` is what a place's `true` adds to the votes.
fn check_team(team: &[Member], places: u32, vote: impl Fn(u32) -> u64) {
    let offers = Vec::from_iter(team.iter().map(|(word, _)| Offer::new(*word, places)));
    let voters = team.iter().zip(&offers).filter(|(_, offer)| offer.vote);
    let votes = voters.map(|((_, seen), _)| vote(seen.place)).sum();
    let sum = offers.iter().map(|offer| offer.float).sum();
    let all = offers
        .iter()
        .map(|offer| offer.map)
        .reduce(compose)
        .unwrap();
    let mut before = None;
    for (rank, (&(word, seen), offer)) in (0..).zip(team.iter().zip(&offers)) {
        let source = team.iter().find(|(_, other)| other.place == offer.from);
        let through = before.map_or(offer.map, |before| compose(before, offer.map));
        let expected = Seen {
            rank,
            count: team.len() as u32,
            votes,
            sum,
            first: team[0].0,
            shuffled: source.map_or(word, |(word, _)| *word),
            maps: [all, through, before.unwrap_or_default(), [0; 3]],
            ..seen
        };
        assert_eq!(seen, expected);
        before = Some(through);
    }
}

fn check_waves(how: u32, part: fn(u64) -> Option<u64>) {
    on_each_gpu(|gpu| {
        for_each_team(
            gpu,
            |queue, grid, words, seen| queue.launch::<in_waves>(grid, (how, words, seen)),
            part,
            |team| check_team(team, team[0].1.wave_size, |lane| 1 << lane),
        );
    });
}

#[test]
fn whole_and_partial_waves_agree_with_the_cpu() {
    check_waves(split::WHOLE, |_| Some(0));
}

#[test]
fn lanes_that_have_returned_take_no_part() {
    check_waves(split::RETURN, |word| (key(word) != 0).then_some(0));
}

#[test]
fn two_parts_of_a_wave_work_side_by_side() {
    check_waves(split::FILTER, |word| Some(key(word).min(1)));
}

#[test]
fn each_key_has_one_turn_with_its_own_lanes() {
    check_waves(split::KEYS, |word| Some(key(word)));
}

#[test]
fn whole_and_partial_workgroups_agree_with_the_cpu() {
    on_each_gpu(|gpu| {
        for_each_team(
            gpu,
            |queue, grid, words, seen| queue.launch::<in_workgroups>(grid, (words, seen)),
            |_| Some(0),
            |team| check_team(team, team.len() as u32, |_| 1),
        );
    });
}
