//! Ranges, fills and copies, in every kind of memory.

use aqlrt::{Backend, Buffer, ErrorKind, Placement, Runtime};
use aqlrt_tests_streams::{affine, delegate, held, spoil, sum, turnstile};

use crate::support::{PATIENCE, assert_fails, run, runtime, within_deadline};
use crate::{over, with_rig};

fn placements(rt: &Runtime) -> Vec<Placement> {
    let each = |gpu| {
        [
            Placement::on(&gpu),
            Placement::host_near(&gpu),
            Placement::host_near(&gpu).closed(),
        ]
    };
    rt.gpus().flat_map(each).collect()
}

#[test]
fn copies_go_between_any_two_kinds_of_memory_and_touch_only_their_range() {
    const LEN: usize = 300_000;
    with_rig(|rig| {
        let numbers = Vec::from_iter(1..=LEN as u32);
        for (source, target) in placements(&rig.rt).iter().flat_map(|source| {
            placements(&rig.rt)
                .into_iter()
                .map(move |target| (source, target))
        }) {
            let (from, mut to) = (
                source.buffer(&numbers).unwrap(),
                target.filled(LEN, 0).unwrap(),
            );
            to.slice_mut(1..8)
                .unwrap()
                .copy_from(from.slice(3..10).unwrap())
                .unwrap();
            rig.queue
                .copy(to.slice_mut(9..).unwrap(), from.slice(..LEN - 9).unwrap())
                .unwrap();
            let expected = [&[0], &numbers[3..10], &[0], &numbers[..LEN - 9]].concat();
            assert!(to.read().unwrap() == expected, "{source:?} to {target:?}");
        }
    });
}

#[test]
fn a_fill_repeats_a_value_of_any_size_over_any_length() {
    with_rig(|rig| {
        for placement in &placements(&rig.rt)[..2] {
            for len in [0, 1, 5, 1_200_001] {
                let mut buffer = placement.filled(len + 2, [1u8, 2, 3]).unwrap();
                rig.queue
                    .fill(buffer.slice_mut(1..=len).unwrap(), [7, 8, 9])
                    .unwrap();
                let expected = [vec![[1, 2, 3]], vec![[7, 8, 9]; len], vec![[1, 2, 3]]].concat();
                assert!(buffer.read().unwrap() == expected, "{len} in {placement:?}");
            }
        }
        assert_eq!(rig.gpu.zeroed::<f64>(3).unwrap().read().unwrap(), [0.0; 3]);
    });
}

#[test]
fn a_kernel_takes_ranges_and_waits_only_for_those_that_overlap() {
    with_rig(|rig| {
        let (other, mut data) = (
            rig.gpu.queue().unwrap(),
            rig.gpu.buffer(&[1, 2, 3, 4, 5, 6]).unwrap(),
        );
        let stuck = rig
            .queue
            .launch::<held>((), (data.slice_mut(..2).unwrap(),))
            .unwrap();
        let (middle, mut end) = data.slice_mut(2..).unwrap().split_at(2).unwrap();
        run(other.launch::<sum>(over(2), (&middle, &middle, &mut end))).unwrap();
        assert_eq!(end.as_slice().read().unwrap(), [6, 8]);
        assert!(!stuck.has_ended());

        let behind = other.launch::<affine>(over(2), (10, 0, data.slice_mut(1..3).unwrap()));
        assert_fails(
            behind.unwrap().wait_timeout(crate::GLANCE),
            ErrorKind::Timeout,
            &[],
        );
        rig.pass.send(()).unwrap();
        assert_eq!(data.read().unwrap(), [2, 30, 30, 4, 6, 8]);
    });
}

#[test]
fn slices_go_up_and_down_and_through_pinned_memory() {
    with_rig(|rig| {
        let (queue, mut data) = (&rig.queue, rig.gpu.zeroed(4).unwrap());
        queue.upload(&mut data, vec![1, 2, 3, 4]).unwrap();
        let before = queue.download(data.slice(1..).unwrap()).unwrap();
        queue.launch::<affine>(over(4), (2, 0, &mut data)).unwrap();
        let mut mine = [9; 6];
        let pinned = Placement::host_near(&rig.gpu).pin(&mut mine, |pinned| {
            queue.copy(pinned.slice_mut(1..5)?, &data)
        });
        pinned.unwrap().unwrap();
        assert_eq!(
            (mine, before.wait().unwrap()),
            ([9, 2, 4, 6, 8, 9], vec![2, 3, 4])
        );
        data.slice(2..).unwrap().read_into(&mut mine[..2]).unwrap();
        assert_eq!(mine[..2], [6, 8]);
    });
}

#[test]
fn a_blocking_launch_takes_the_hosts_own_slices_and_keeps_them_if_it_fails() {
    with_rig(|rig| {
        let (left, right, mut to) = (
            [1, 2, 3],
            rig.gpu.buffer(&[10, 20, 30]).unwrap(),
            vec![0; 4],
        );
        rig.queue
            .run::<sum>(over(3), (&left, &right, &mut to[1..]))
            .unwrap();
        assert_eq!(to, [0, 11, 22, 33]);
        assert_fails(
            rig.queue.run::<spoil>((), (&mut to,)),
            ErrorKind::Panic,
            &["spoilt"],
        );
        assert_eq!(to, [0, 11, 22, 33]);
        rig.queue
            .run::<affine>(over(0), (2, 2, &mut [0u32; 0]))
            .unwrap();
    });
}

#[test]
fn hsa_a_blocking_launch_can_hand_the_hosts_slice_to_a_peer() {
    with_rig(|rig| {
        let (peer, mut data) = (rig.rt.gpu(1).unwrap().launcher().unwrap(), [1, 2]);
        rig.queue.run::<delegate>((), (peer, &mut data)).unwrap();
        assert_eq!(data, [3, 5]);
    });
}

#[test]
fn empty_buffers_and_copies_work() {
    with_rig(|rig| {
        for placement in placements(&rig.rt) {
            let (from, mut to) = (
                placement.buffer::<u32>(&[]).unwrap(),
                rig.gpu.zeroed(0).unwrap(),
            );
            to.copy_from(&from).unwrap();
            run(rig.queue.copy(&mut to, &from)).unwrap();
            run(rig.queue.upload(&mut to, [])).unwrap();
            run(rig
                .queue
                .callback_with(&mut to, |all| assert!(all.is_empty())))
            .unwrap();
            assert!(rig.queue.download(&to).unwrap().wait().unwrap().is_empty());
        }
    });
}

#[test]
fn bad_lengths_ranges_and_owners_are_refused_with_the_figures() {
    with_rig(|rig| {
        let refused = |outcome: aqlrt::Result<()>, parts: &[&str]| {
            assert_fails(outcome, ErrorKind::InvalidInput, parts);
        };
        let (three, mut five) = (
            rig.gpu.zeroed::<u32>(3).unwrap(),
            rig.gpu.zeroed(5).unwrap(),
        );
        refused(five.copy_from(&three), &["3 elements", "of 5"]);
        refused(
            rig.queue.copy(&mut five, &three).map(drop),
            &["3 elements", "of 5"],
        );
        refused(
            rig.queue.upload(&mut five, [1, 2]).map(drop),
            &["2 elements", "of 5"],
        );
        refused(five.read_into(&mut [0; 6]), &["6 elements", "of 5"]);
        refused(five.slice(2..6).map(drop), &["2..6", "of 5"]);
        refused(five.slice(..=usize::MAX).map(drop), &["of 5"]);
        refused(
            five.slice_mut(1..).unwrap().split_at(5).map(drop),
            &["0..5", "of 4"],
        );
        let foreign: Buffer<u32> = runtime().shared_buffer(&[0; 5]).unwrap();
        refused(five.copy_from(&foreign), &["another runtime"]);
        refused(
            rig.queue.copy(&mut five, &foreign).map(drop),
            &["another runtime"],
        );
        rig.queue.synchronize().unwrap();
        assert_eq!(five.read().unwrap(), [0; 5]);
    });
}

#[test]
fn exhausted_memory_gives_the_size_and_the_limit_and_harms_nothing() {
    with_rig(|rig| {
        for placement in &placements(&rig.rt)[..2] {
            for (len, bytes) in [
                (1 << 48, "2251799813685248 bytes"),
                (usize::MAX, "147573952589676412920"),
            ] {
                assert_fails(
                    placement.filled(len, 0u64),
                    ErrorKind::Exhausted,
                    &[bytes, "in all"],
                );
            }
        }
        let mut data = [1];
        rig.queue.run::<affine>(over(1), (2, 0, &mut data)).unwrap();
        assert_eq!(data, [2]);
    });
}

#[test]
fn a_failure_follows_its_data_through_a_copy() {
    with_rig(|rig| {
        let (mut data, mut copy) = (
            rig.gpu.zeroed(2).unwrap(),
            rig.rt.shared_buffer(&[5; 2]).unwrap(),
        );
        rig.queue.launch::<spoil>((), (&mut data,)).unwrap();
        let copying = rig.queue.copy(&mut copy, &data).unwrap();
        assert_fails(copy.read(), ErrorKind::Panic, &["the copy", "`spoil`"]);
        assert_fails(
            copying.wait_timeout(PATIENCE),
            ErrorKind::Panic,
            &["`spoil`"],
        );
        assert_eq!(
            (copy.read().unwrap(), data.read().unwrap()),
            (vec![5, 5], vec![13, 0])
        );
    });
}

#[test]
fn a_failure_reaches_a_copy_or_a_fill_that_does_not_come_straight_after_it() {
    with_rig(|rig| {
        for is_read in [true, false] {
            let [mut first, mut data, mut copy] = [(); 3].map(|()| rig.gpu.zeroed(1).unwrap());
            let queue = &rig.queue;
            queue.launch::<held>((), (&mut first,)).unwrap();
            queue.launch::<spoil>((), (&mut data,)).unwrap();
            queue.launch::<affine>(over(1), (1, 1, &mut first)).unwrap();
            let step = match is_read {
                true => queue.copy(&mut copy, &data),
                false => queue.fill(&mut data, 1),
            };
            rig.pass.send(()).unwrap();
            assert_fails(run(step), ErrorKind::Panic, &["`spoil`"]);
        }
    });
}

#[test]
fn pinned_memory_waits_for_cancelled_work_to_reach_its_turn() {
    with_rig(|rig| {
        let (mut data, mut mine) = (rig.gpu.zeroed(1).unwrap(), [7]);
        let slow = rig.queue.launch::<held>((), (&mut data,)).unwrap();
        let pinned = Placement::host_near(&rig.gpu).pin(&mut mine, |pinned| {
            rig.queue.copy(pinned, &data).unwrap().cancel();
            std::thread::spawn(move || {
                // Longer than failed work gets to end.
                std::thread::sleep(std::time::Duration::from_millis(2500));
                rig.pass.send(()).unwrap();
            });
        });
        pinned.unwrap();
        slow.wait().unwrap();
        assert_eq!((mine, data.read().unwrap()), ([7], vec![1]));
    });
}

#[test]
fn hsa_pinning_gives_up_on_a_cancelled_kernel_that_never_ends() {
    within_deadline(|| {
        let rt = Runtime::builder().backend(Backend::Emu).build().unwrap();
        rt.serve::<turnstile>(|()| std::thread::sleep(10 * PATIENCE));
        let gpu = rt.gpu(0).unwrap();
        let pinned = Placement::host_near(&gpu).pin(&mut [7], |pinned| {
            let launch = gpu.queue().unwrap().launch::<held>((), (pinned,)).unwrap();
            assert_fails(launch.wait_timeout(crate::GLANCE), ErrorKind::Timeout, &[]);
            launch.cancel();
        });
        assert_fails(pinned, ErrorKind::Cancelled, &["still runs"]);
    });
}
