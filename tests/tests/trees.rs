//! Kernels launch kernels, on their own GPU and on a peer, and one wait covers them all.

use aqlrt::{ErrorKind, Grain, Grid, Placement, Runtime};
use aqlrt_tests::basic::{add, multiply};
use aqlrt_tests::trees::*;

use crate::support::{
    assert_fails, at_both_wave_sizes, run, runtime, slots_are_prompt, within_deadline,
};

#[test]
fn parent_and_child_run_on_any_pair_of_gpus() {
    at_both_wave_sizes(|builder| {
        let rt = builder.build().unwrap();
        for (from, to) in [(1, 1), (0, 1), (1, 0)] {
            let mut data = rt.shared_buffer(&[10u32; 65]).unwrap();
            let args = (rt.gpu(to).unwrap().launcher().unwrap(), &mut data);
            run(rt
                .gpu(from)
                .unwrap()
                .queue()
                .unwrap()
                .launch::<parent>((), args))
            .unwrap();
            assert_eq!(data.read().unwrap(), [21; 65], "{from} to {to}");
        }
    });
}

#[test]
fn a_launcher_keeps_its_gpu_alive() {
    let rt = runtime();
    let mut data = rt.shared_buffer(&[1u32; 3]).unwrap();
    let child = rt.gpu(1).unwrap().launcher::<add>().unwrap();
    let queue = rt.gpu(0).unwrap().queue().unwrap();
    drop(rt);
    run(queue.launch::<parent>((), (child, &mut data))).unwrap();
    assert_eq!(data.read().unwrap(), [3; 3]);
}

#[test]
fn a_wait_and_the_next_launch_both_come_after_the_grandchild() {
    let rt = runtime();
    let (a, b) = (rt.gpu(0).unwrap(), rt.gpu(1).unwrap());
    let (child, grandchild) = (b.launcher().unwrap(), a.launcher().unwrap());
    let (queue, mut data) = (a.queue().unwrap(), rt.shared_buffer(&[1u32; 65]).unwrap());
    run(queue.launch::<grandparent>((), (&child, &grandchild, &mut data))).unwrap();
    assert_eq!(data.read().unwrap(), [2; 65]);

    queue
        .launch::<grandparent>((), (&child, &grandchild, &mut data))
        .unwrap();
    run(queue.launch::<multiply>(Grid::linear(65, 64), (10, &mut data))).unwrap();
    assert_eq!(data.read().unwrap(), [30; 65]);
}

#[test]
fn a_kernel_decides_its_childs_grid() {
    let gpu = runtime().gpu(0).unwrap();
    let (queue, child) = (gpu.queue().unwrap(), gpu.launcher().unwrap());
    let keys = gpu
        .buffer(&Vec::from_iter((0..66).map(|index| u32::from(index > 0))))
        .unwrap();
    for (key, matches) in [(9, 0), (0, 1), (1, 65)] {
        let mut hits = gpu.buffer(&[0u32; 128]).unwrap();
        run(queue.launch::<count_then_launch>((), (key, &keys, &child, &mut hits))).unwrap();
        let expected = (0..128).map(|index| u32::from(index < matches));
        assert_eq!(hits.read().unwrap(), Vec::from_iter(expected));
    }
}

#[test]
fn every_lane_launches_for_lap_after_lap_of_two_rings() {
    at_both_wave_sizes(|builder| {
        let rt = builder.launch_ring(128).build().unwrap();
        let [even, odd] = [0, 1].map(|index| rt.gpu(index).unwrap().launcher::<add>().unwrap());
        let (queue, laps) = (rt.gpu(0).unwrap().queue().unwrap(), 20);
        let mut rows = rt.shared_buffer(&[[0u32; 3]; 100]).unwrap();
        for _ in 0..laps {
            run(queue.launch::<fan_out>(Grid::linear(100, 64), (&even, &odd, &mut rows))).unwrap();
        }
        assert_eq!(
            rows.read().unwrap(),
            Vec::from_iter((0..100).map(|row| [laps * row; 3]))
        );
    });
}

#[test]
fn a_kernel_launches_itself() {
    let gpu = runtime().gpu(0).unwrap();
    let mut data = gpu.buffer(&[0u32; 256]).unwrap();
    let args = (gpu.launcher().unwrap(), 0, &mut data);
    run(gpu.queue().unwrap().launch::<split>((), args)).unwrap();
    assert_eq!(data.read().unwrap(), [8; 256]);
}

#[test]
fn a_full_ring_spills_and_a_full_backlog_fails_the_tree() {
    let builder = Runtime::builder().launch_ring(64).backlog(200);
    let gpu = builder.build().unwrap().gpu(0).unwrap();
    let (queue, again) = (gpu.queue().unwrap(), gpu.launcher().unwrap());
    let flooded = run(queue.launch::<flood>((), (&again, 1, 300)));
    let parts = ["`flood`", "GPU 0", "Builder::backlog", "200"];
    assert_fails(flooded, ErrorKind::Exhausted, &parts);
    let report = run(queue.launch::<flood>((), (&again, 1, 100))).unwrap();
    assert_eq!(report.launches(), 101);
    // Slots that come back late can make the first launch spill too.
    let most = if slots_are_prompt() { 100 } else { 101 };
    assert!((36..=most).contains(&report.spilled()), "{report:?}");
}

#[test]
fn an_impossible_child_fails_the_tree() {
    let gpu = runtime().gpu(0).unwrap();
    let (queue, child) = (gpu.queue().unwrap(), gpu.launcher().unwrap());
    let mut data = gpu.buffer(&[0u32; 4]).unwrap();
    for (size, cause) in [(0, "at least 1"), (2048, "at most 1024")] {
        let failed = run(queue.launch::<launch_with_workgroup>((), (size, &child, &mut data)));
        assert_fails(
            failed,
            ErrorKind::InvalidInput,
            &["`launch_with_workgroup`", "`add`", cause],
        );
    }
    assert_eq!(data.read().unwrap(), [0; 4]);
}

#[test]
fn a_static_goes_to_a_child_on_its_own_gpu_alone() {
    let rt = runtime();
    let (queue, mut to) = (
        rt.gpu(0).unwrap().queue().unwrap(),
        rt.shared_buffer(&[0; 4]).unwrap(),
    );
    let mut hand_to = |gpu| {
        let args = (rt.gpu(gpu).unwrap().launcher().unwrap(), &mut to);
        run(queue.launch::<hand_on_a_static>((), args))
    };
    assert_fails(
        hand_to(1),
        ErrorKind::InvalidInput,
        &["`copy`", "GPU 1", "static"],
    );
    hand_to(0).unwrap();
    assert_eq!(to.read().unwrap(), [2, 3, 5, 7]);
}

#[test]
fn a_tree_with_a_peer_takes_only_buffers_that_the_peer_sees_writes_to() {
    let rt = runtime();
    let (a, b) = (rt.gpu(0).unwrap(), rt.gpu(1).unwrap());
    let (queue, child) = (a.queue().unwrap(), b.launcher().unwrap());
    let launch = |placement: Placement| {
        let mut data = placement.buffer(&[1u32]).unwrap();
        run(queue.launch::<parent>((), (&child, &mut data))).and_then(|_| data.read())
    };
    let on_a = Placement::on(&a);
    assert_fails(
        launch(on_a.clone()),
        ErrorKind::InvalidInput,
        &["GPU 1", "not open"],
    );
    assert_fails(
        launch(on_a.clone().open_to(&b)),
        ErrorKind::InvalidInput,
        &["coarse-grained"],
    );
    assert_eq!(launch(on_a.open_to(&b).grain(Grain::Fine)).unwrap(), [3]);
}

#[test]
fn stopping_a_tree_that_is_still_launching_faults_nothing() {
    let bystander = runtime();
    for _ in 0..3 {
        within_deadline(|| {
            let rt = runtime();
            let [a, b] = [0, 1].map(|index| rt.gpu(index).unwrap().launcher().unwrap());
            rt.gpu(0)
                .unwrap()
                .queue()
                .unwrap()
                .launch::<rally>((), (b, a))
                .unwrap();
        });
    }
    // On AMD's runtime, a write to a freed ring would have ended this one too.
    let (gpu, mut data) = (
        bystander.gpu(0).unwrap(),
        bystander.shared_buffer(&[0u32]).unwrap(),
    );
    run(gpu
        .queue()
        .unwrap()
        .launch::<add>(Grid::linear(1, 1), (1, &mut data)))
    .unwrap();
    assert_eq!(data.read().unwrap(), [1]);
}

#[test]
fn continuations_steps_and_tails_follow_what_they_wait_for() {
    let rt = Runtime::builder().frames(8).build().unwrap();
    let queue = rt.gpu(0).unwrap().queue().unwrap();
    for (a, b) in [(0, 0), (0, 1), (1, 0)].repeat(5) {
        let plus = rt.gpu(a).unwrap().launcher().unwrap();
        let times = rt.gpu(b).unwrap().launcher().unwrap();
        let mut data = rt.shared_buffer(&[[1, 2, 3]; 3]).unwrap();
        let report = run(queue.launch::<every_order>((), (plus, times, &mut data))).unwrap();
        assert_eq!(data.read().unwrap(), [[4, 6, 8]; 3]);
        assert_eq!((report.launches(), report.spilled()), (5, 0));
    }
}
