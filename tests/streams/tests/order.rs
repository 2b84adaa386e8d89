//! Queues as streams: callbacks, events, timing and `synchronize`.

use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::Instant;

use aqlrt::raw::Address;
use aqlrt::{Backend, ErrorKind, Runtime, Unchecked};
use aqlrt_tests_streams::{affine, delegate, held, linger, spoil, store};

use crate::support::{PATIENCE, assert_fails, run, runtime, within_deadline};
use crate::{GLANCE, over, with_rig};

#[test]
fn kernels_and_callbacks_alternate_past_the_limit_of_work_in_flight() {
    const ROUNDS: u32 = 600;
    with_rig(|rig| {
        let mut data = rig.gpu.buffer(&[1u32; 3]).unwrap();
        for _ in 0..ROUNDS {
            rig.queue
                .launch::<affine>(over(3), (3, 0, &mut data))
                .unwrap();
            let add = |all: &mut [u32]| all.iter_mut().for_each(|x| *x = x.wrapping_add(1));
            rig.queue.callback_with(&mut data, add).unwrap();
        }
        let expected = (0..ROUNDS).fold(1u32, |x, _| x.wrapping_mul(3).wrapping_add(1));
        assert_eq!(data.read().unwrap(), [expected; 3]);
    });
}

#[test]
fn a_callback_follows_and_holds_up_unrelated_work_of_its_own_queue_alone() {
    with_rig(|rig| {
        let [mut before, mut after, mut beside] = [(); 3].map(|()| rig.gpu.zeroed(1).unwrap());
        let ((entered, is_in), (release, released)) = (mpsc::channel(), mpsc::channel::<()>());
        rig.queue.launch::<held>((), (&mut before,)).unwrap();
        let blocks = move || _ = (entered.send(()), released.recv());
        rig.queue.callback(blocks).unwrap();
        let later = rig
            .queue
            .launch::<affine>(over(1), (1, 1, &mut after))
            .unwrap();
        assert!(is_in.recv_timeout(GLANCE).is_err());
        rig.pass.send(()).unwrap();
        is_in.recv_timeout(PATIENCE).unwrap();
        let other = rig.gpu.queue().unwrap();
        other.fill(&mut beside, 4).unwrap();
        run(other.launch::<affine>(over(1), (2, 0, &mut beside))).unwrap();
        assert_fails(later.wait_timeout(GLANCE), ErrorKind::Timeout, &[]);
        drop(release);
        assert_eq!([after, beside].map(|it| it.read().unwrap()[0]), [1, 8]);
    });
}

#[test]
fn hsa_a_callback_follows_descendants() {
    with_rig(|rig| {
        let (peer, seen) = (rig.rt.gpu(1).unwrap().launcher().unwrap(), mpsc::channel());
        let mut data = rig.rt.shared_buffer(&[3]).unwrap();
        let tree = rig.queue.launch::<delegate>((), (peer, &mut data)).unwrap();
        rig.queue
            .callback(move || seen.0.send(tree.has_ended()).unwrap())
            .unwrap();
        assert_eq!(seen.1.recv_timeout(PATIENCE), Ok(true));
    });
}

#[test]
fn a_callback_that_panics_or_waits_for_itself_fails_and_the_queue_goes_on() {
    with_rig(|rig| {
        let panicked = run(rig.queue.callback(|| panic!("not today")));
        assert_fails(panicked, ErrorKind::HostCall, &["callback", "not today"]);
        assert_fails(rig.queue.synchronize(), ErrorKind::HostCall, &["not today"]);
        let (queue, (tell, told)) = (Arc::new(rig.queue), mpsc::channel());
        let theirs = Arc::clone(&queue);
        run(queue.callback(move || tell.send(theirs.synchronize()).unwrap())).unwrap();
        assert_fails(told.recv().unwrap(), ErrorKind::Deadlock, &["callback"]);
        queue.synchronize().unwrap();
    });
}

#[test]
fn a_cancelled_callback_does_not_run() {
    with_rig(|rig| {
        let (mut data, (ran, has_run)) = (rig.gpu.zeroed(1).unwrap(), mpsc::channel());
        rig.queue.launch::<held>((), (&mut data,)).unwrap();
        let callback = rig.queue.callback(move || ran.send(()).unwrap()).unwrap();
        callback.cancel();
        rig.pass.send(()).unwrap();
        rig.queue.synchronize().unwrap();
        assert_fails(callback.wait(), ErrorKind::Cancelled, &["callback"]);
        assert!(has_run.recv_timeout(PATIENCE).is_err());
    });
}

#[test]
fn an_event_orders_queues_that_share_no_buffer_on_any_gpus() {
    with_rig(|rig| {
        for gpu in rig.rt.gpus() {
            let (mut first, mut second) = (rig.gpu.zeroed(1).unwrap(), gpu.zeroed(1).unwrap());
            let (other, third) = (gpu.queue().unwrap(), gpu.queue().unwrap());
            run(other.launch::<affine>(over(1), (1, 0, &mut second))).unwrap();
            rig.queue.launch::<held>((), (&mut first,)).unwrap();
            let event = rig.queue.record().unwrap();
            other.wait_for(&event).unwrap();
            let follower = other
                .launch::<affine>(over(1), (1, 1, &mut second))
                .unwrap();
            // A queue with no work of its own passes a wait on.
            third.wait_for(&event).unwrap();
            let passed_on = third.record().unwrap();
            assert_fails(follower.wait_timeout(GLANCE), ErrorKind::Timeout, &[]);
            assert!(!event.is_reached() && !passed_on.is_reached());
            rig.pass.send(()).unwrap();
            passed_on.wait_timeout(PATIENCE).unwrap();
            assert!(event.is_reached());
            assert_eq!(second.read().unwrap(), [1]);
        }
        let foreign = runtime().gpu(0).unwrap().queue().unwrap().record().unwrap();
        assert_fails(
            rig.queue.wait_for(&foreign),
            ErrorKind::InvalidInput,
            &["another runtime"],
        );
    });
}

#[test]
fn events_and_spans_tell_when_work_ran_however_late_they_are_asked() {
    with_rig(|rig| {
        for queue in [rig.gpu.queue().unwrap(), rig.gpu.timed_queue().unwrap()] {
            let (mut data, mut copy) = (rig.gpu.zeroed(9).unwrap(), rig.gpu.zeroed(9).unwrap());
            let start = queue.record().unwrap();
            queue.launch::<held>((), (&mut data,)).unwrap();
            let end = queue.record().unwrap();
            let copying = queue.copy(&mut copy, &data).unwrap();
            thread::sleep(GLANCE);
            rig.pass.send(()).unwrap();
            let span = copying.wait().unwrap().span().unwrap();
            let finished = Instant::now();
            thread::sleep(GLANCE);
            assert!(end.duration_since(&start).unwrap() >= GLANCE * 9 / 10);
            assert!(end.wait().unwrap() < finished + GLANCE / 2);
            assert!(start.wait().unwrap() + GLANCE <= span.start && span.end <= finished);
            assert!(start.duration_since(&end).unwrap().is_zero());
        }
    });
}

#[test]
fn synchronize_waits_for_everything_and_tells_of_the_first_failure_once() {
    with_rig(|rig| {
        let [mut spoilt, mut fine] = [(); 2].map(|()| rig.gpu.zeroed(1).unwrap());
        rig.queue.launch::<spoil>((), (&mut spoilt,)).unwrap();
        let last = rig
            .queue
            .launch::<affine>(over(1), (1, 1, &mut fine))
            .unwrap();
        assert_fails(rig.queue.synchronize(), ErrorKind::Panic, &["`spoil`"]);
        assert!(last.has_ended());
        rig.queue.synchronize().unwrap();
    });
}

#[test]
fn synchronize_takes_the_failure_that_it_tells_of_and_no_other() {
    with_rig(|rig| {
        let [mut first, mut second] = [(); 2].map(|()| rig.gpu.zeroed(1).unwrap());
        let earlier = rig.queue.launch::<spoil>((), (&mut first,)).unwrap();
        while !earlier.has_ended() {}
        rig.queue.launch::<spoil>((), (&mut second,)).unwrap();
        assert_fails(rig.queue.synchronize(), ErrorKind::Panic, &["`spoil`"]);
        assert_eq!(first.read().unwrap(), [13]);
        assert_fails(second.read(), ErrorKind::Panic, &["`spoil`"]);
    });
}

#[test]
fn callbacks_that_find_no_room_for_their_work_do_not_wait_for_each_other() {
    with_rig(|rig| {
        let (spare, (tell, told)) = (Arc::new(rig.gpu.queue().unwrap()), mpsc::channel());
        let queues = [(); 2].map(|()| rig.gpu.queue().unwrap());
        let releases = queues.each_ref().map(|queue| {
            let (spare, tell) = (Arc::clone(&spare), tell.clone());
            let (release, released) = mpsc::channel::<()>();
            let give = move || _ = (released.recv(), tell.send(spare.callback(|| ())));
            queue.callback(give).unwrap();
            (1..512).for_each(|_| drop(queue.callback(|| ()).unwrap()));
            release
        });
        drop(releases);
        let outcomes = [(); 2].map(|()| told.recv_timeout(PATIENCE).unwrap());
        let refused = outcomes.into_iter().find(Result::is_err).unwrap();
        assert_fails(refused, ErrorKind::Deadlock, &["1024"]);
        queues.iter().for_each(|it| it.synchronize().unwrap());
    });
}

#[test]
fn waits_behind_a_failed_launch_that_still_runs_give_its_failure() {
    with_rig(|rig| {
        let (other, mut data) = (rig.gpu.queue().unwrap(), rig.gpu.zeroed(1).unwrap());
        let stuck = rig.queue.launch::<linger>(over(128), ()).unwrap();
        other.wait_for(&rig.queue.record().unwrap()).unwrap();
        other.launch::<affine>(over(1), (1, 1, &mut data)).unwrap();
        let (event, download) = (other.record().unwrap(), other.download(&data).unwrap());
        let parts = ["waits for work that has failed", "lingering"];
        let awaited = crate::futures::block_on(download.launch().clone());
        assert_fails(awaited, ErrorKind::Panic, &parts);
        assert_fails(download.launch().wait(), ErrorKind::Panic, &parts);
        assert_fails(event.wait(), ErrorKind::Panic, &parts);
        assert_fails(other.synchronize(), ErrorKind::Panic, &parts);
        rig.pass.send(()).unwrap();
        while !stuck.has_ended() {}
        assert_eq!(download.wait().unwrap(), [1]);
        assert_fails(stuck.wait(), ErrorKind::Panic, &["lingering"]);
    });
}

#[test]
fn threads_share_a_queue() {
    with_rig(|rig| {
        let log = Arc::new(Mutex::new(Vec::new()));
        let work = |thread: u32| {
            let mut data = rig.gpu.buffer(&[thread]).unwrap();
            for _ in 0..20 {
                rig.queue
                    .launch::<affine>(over(1), (1, 10, &mut data))
                    .unwrap();
            }
            let log = Arc::clone(&log);
            rig.queue
                .callback_with(&mut data, move |it| log.lock().unwrap().push(it[0]))
                .unwrap();
        };
        thread::scope(|scope| (0..4).for_each(|thread| _ = scope.spawn(move || work(thread))));
        rig.queue.synchronize().unwrap();
        log.lock().unwrap().sort_unstable();
        assert_eq!(*log.lock().unwrap(), [200, 201, 202, 203]);
    });
}

#[test]
fn hsa_a_fault_ends_the_hosts_work_too_and_the_queue_serves_again() {
    within_deadline(|| {
        let gpu = Runtime::builder()
            .backend(Backend::Emu)
            .build()
            .unwrap()
            .gpu(0)
            .unwrap();
        let (queue, mut data) = (gpu.queue().unwrap(), gpu.zeroed(1).unwrap());
        let (release, released) = mpsc::channel::<()>();
        queue.callback(move || _ = released.recv()).unwrap();
        // SAFETY: the emulator stops at the store.
        queue
            .launch::<store>(unsafe { Unchecked::new(()) }, (Address(8),))
            .unwrap();
        let filling = queue.fill(&mut data, 7u32).unwrap();
        drop(release);
        assert_fails(filling.wait(), ErrorKind::Fault, &["the fill was stopped"]);
        assert_fails(queue.synchronize(), ErrorKind::Fault, &["`store`"]);
        assert_eq!(data.read().unwrap(), [0]);
        run(queue.fill(&mut data, 8)).unwrap();
        assert_eq!(data.read().unwrap(), [8]);
    });
}
