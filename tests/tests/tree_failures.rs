//! A failure or a cancel stops a tree's later launches, ends it, and gives back all that it held.

use std::sync::atomic::Ordering::Relaxed;

use aqlrt::{Builder, ErrorKind, Runtime};
use aqlrt_tests::basic::nothing;
use aqlrt_tests::children::{count, gate, open, over};
use aqlrt_tests::launches::launch_gate;
use aqlrt_tests::tails::count_down;
use aqlrt_tests::tree_failures::*;

use crate::continuations::nest_to;
use crate::full_rings::{UNTIL_FULL, crowd_in};
use crate::support::{PATIENCE, assert_fails, slots_are_prompt};
use crate::tree_support::{Rig, over_seeds, wait_until_at_least, with_the_whole_pool};

const FRAMES: u32 = 8;
const BACKLOG: u32 = 32;

fn with_tiny_pools(builder: Builder) -> Rig {
    Rig::new(builder.frames(FRAMES).backlog(BACKLOG))
}

/// Takes every frame, and then every place in the backlog, on each GPU.
pub fn assert_pools_are_free(rig: &Rig, frames: u32, backlog: u32) {
    for gpu in [0, 1] {
        with_the_whole_pool(|| nest_to(rig, [gpu, gpu], frames));
        let (report, _) = with_the_whole_pool(|| crowd_in(rig, gpu, UNTIL_FULL, backlog, false));
        assert!(
            report.spilled() == u64::from(backlog) || !slots_are_prompt(),
            "{report:?}"
        );
    }
}

#[test]
fn a_failure_anywhere_names_its_kernel_and_stops_all_that_comes_later() {
    over_seeds(|builder, seed| {
        let rig = with_tiny_pools(builder);
        rig.rt.serve::<broken>(|()| panic!("out of order"));
        let (bad, late) = (seed as usize >> 1 & 1, seed as usize >> 2 & 1);
        for site in Site::ALL {
            let cause = Cause::ALL[(seed as usize + site as usize) % 3];
            eprintln!("{cause:?} at {site:?}");
            let counts = rig.counts();
            let args = (
                site as usize,
                cause as u32,
                rig.on(bad),
                rig.on(bad),
                rig.on(late),
                &counts,
            );
            let kernel = match site {
                Site::RootAfterAddingATail | Site::JoinClosure | Site::SequenceClosure => {
                    "`fail_at`"
                }
                _ => "`culprit`",
            };
            let (kind, parts) = match cause {
                Cause::Panic => (ErrorKind::Panic, [kernel, "as planned"]),
                Cause::Handler => (
                    ErrorKind::HostCall,
                    [kernel, "`broken` panicked: out of order"],
                ),
                Cause::Refusal => (ErrorKind::InvalidInput, [kernel, "at least 1"]),
            };
            assert_fails(rig.run::<fail_at>((), args), kind, &parts);
            // The queue goes on only once the tree has truly ended.
            rig.run::<nothing>((), ()).unwrap();
            // Steps that launch nothing go straight into a ring that they share, and so still run.
            let in_the_ring = matches!(site, Site::SequenceClosure) && bad == late;
            assert_eq!(
                counts[count::TICKS].load(Relaxed),
                if in_the_ring { 2 } else { 0 }
            );
        }
        assert_pools_are_free(&rig, FRAMES, BACKLOG);
    });
}

#[test]
fn a_cancel_drops_what_waits_and_lets_what_is_in_the_ring_run() {
    over_seeds(|builder, seed| {
        let (rig, gpu) = (with_tiny_pools(builder), seed as usize >> 1 & 1);
        let (counts, done) = (rig.counts(), rig.counts());
        let args = (rig.on(gpu), rig.on(gpu), 20, &counts, &done);
        let launch = rig.queue.launch::<pile_up>((), args).unwrap();
        wait_until_at_least(&done[count::OPEN], 1);
        launch.cancel();
        assert_fails(
            launch.wait_timeout(PATIENCE),
            ErrorKind::Cancelled,
            &["`pile_up`"],
        );
        assert_pools_are_free(&rig, FRAMES, BACKLOG);
        assert_eq!(
            counts[count::TICKS].load(Relaxed),
            counts[count::ACCEPTED].load(Relaxed)
        );
    });
}

#[test]
fn a_cancel_ends_a_tree_that_would_launch_for_ever() {
    over_seeds(|builder, seed| {
        let (rig, gpu) = (with_tiny_pools(builder), seed as usize >> 1 & 1);
        let counts = rig.counts();
        let launch = rig
            .queue
            .launch::<endless>((), (rig.on(0), rig.on(gpu), 0, &counts))
            .unwrap();
        let (other, mut data) = (rig.rt.gpu(0).unwrap().queue().unwrap(), rig.shared(&[0u32]));
        let tails = other
            .launch::<count_down>(over(1), (&rig.table(&[0, gpu]), u32::MAX, &mut data))
            .unwrap();
        wait_until_at_least(&counts[count::TICKS], 30 + seed % 8);
        for launch in [launch, tails] {
            launch.cancel();
            assert_fails(launch.wait_timeout(PATIENCE), ErrorKind::Cancelled, &[]);
        }
        other
            .launch::<nothing>((), ())
            .unwrap()
            .wait_timeout(PATIENCE)
            .unwrap();
        rig.run::<nothing>((), ()).unwrap();
        let ticks = counts[count::TICKS].load(Relaxed);
        assert_pools_are_free(&rig, FRAMES, BACKLOG);
        assert_eq!(counts[count::TICKS].load(Relaxed), ticks);
    });
}

#[test]
fn a_cancel_reaches_the_kernels_of_its_own_tree_alone() {
    let rig = Rig::plain();
    let [(cancelled, _), (spared, counts)] = [(); 2].map(|()| {
        let (counts, queue) = (rig.counts(), rig.rt.gpu(0).unwrap().queue().unwrap());
        let child = rig.on(1).with_own_ring().unwrap();
        let launch = queue.launch::<launch_gate>((), (child, &counts)).unwrap();
        wait_until_at_least(&counts[count::WAITING], 1);
        (launch, counts)
    });
    cancelled.cancel();
    assert_fails(cancelled.wait_timeout(PATIENCE), ErrorKind::Cancelled, &[]);
    let brief = std::time::Duration::from_millis(20);
    assert_fails(spared.wait_timeout(brief), ErrorKind::Timeout, &[]);
    open(&counts);
    spared.wait_timeout(PATIENCE).unwrap();
}

#[test]
fn a_root_without_launchers_can_poll_for_a_cancel_even_one_that_came_before_it_started() {
    let rig = Rig::plain();
    let counts = rig.counts();
    let launch = || rig.queue.launch::<gate>((), (&counts,)).unwrap();
    let (running, queued) = (launch(), launch());
    wait_until_at_least(&counts[count::WAITING], 1);
    queued.cancel();
    running.cancel();
    for launch in [running, queued] {
        assert_fails(
            launch.wait_timeout(PATIENCE),
            ErrorKind::Cancelled,
            &["`gate`"],
        );
    }
}

#[test]
fn a_late_cancel_changes_nothing() {
    let rig = with_tiny_pools(Runtime::builder());
    let counts = rig.counts();
    open(&counts);
    let ended = rig
        .queue
        .launch::<launch_gate>((), (rig.on(0), &counts))
        .unwrap();
    let args = (Cause::Panic as u32, rig.on(0), &counts);
    rig.rt.serve::<broken>(|()| ());
    let failed = rig.queue.launch::<culprit>((), args).unwrap();
    // Neither has been waited for, but both are ahead of this in the queue.
    rig.run::<nothing>((), ()).unwrap();
    ended.cancel();
    failed.cancel();
    assert_eq!(ended.wait_timeout(PATIENCE).unwrap().launches(), 1);
    assert_fails(
        failed.wait_timeout(PATIENCE),
        ErrorKind::Panic,
        &["as planned"],
    );
    drop((ended, failed));
    assert_pools_are_free(&rig, FRAMES, BACKLOG);
}
