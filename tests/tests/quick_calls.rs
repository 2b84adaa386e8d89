//! The short cuts of a call: results that come with the reply, a kept handler, and shared copies.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::Duration;

use aqlrt::{ErrorKind, Grid};
use aqlrt_tests::calls::{chain, echo};
use aqlrt_tests::exchanges::{Bytes, part_of, scramble, scramble_all};

use crate::support::{PATIENCE, assert_fails, at_both_wave_sizes, run, runtime, within_deadline};

#[test]
fn a_result_may_equal_its_argument_and_come_early_or_late() {
    let answer = |value: u64| value + value % 2;
    at_both_wave_sizes(|builder| {
        let rt = builder.build().unwrap();
        for delay in [0, 200].map(Duration::from_micros) {
            rt.serve_batch_quick::<echo>(move |all| {
                thread::sleep(delay);
                all.into_iter().map(answer).collect()
            });
            let mut values = rt.shared_buffer(&Vec::from_iter(0..200)).unwrap();
            let queue = rt.gpu(0).unwrap().queue().unwrap();
            run(queue.launch::<chain>(Grid::linear(200, 64), (3, &mut values))).unwrap();
            assert_eq!(values.read().unwrap(), Vec::from_iter((0..200).map(answer)));
        }
    });
}

#[test]
fn a_handler_that_is_replaced_amid_a_crowd_of_calls_serves_no_later_one() {
    let (rt, was_called) = (Arc::new(runtime()), AtomicBool::new(false));
    let theirs = Arc::downgrade(&rt);
    rt.serve_batch_quick::<echo>(move |all| {
        // The other waves' packets gather meanwhile, and the next call's handler is kept for them.
        thread::sleep(Duration::from_millis(50));
        if was_called.swap(true, Relaxed) {
            theirs.upgrade().unwrap().serve_quick::<echo>(|_| 2);
        }
        vec![1; all.len()]
    });
    let mut values = rt.shared_buffer(&[0; 8]).unwrap();
    let queue = rt.gpu(0).unwrap().queue().unwrap();
    run(queue.launch::<chain>(Grid::linear(8, 1), (1, &mut values))).unwrap();
    let mut values = values.read().unwrap();
    values.sort_unstable();
    assert_eq!(values, [1, 1, 2, 2, 2, 2, 2, 2]);
}

#[test]
fn a_handler_is_not_kept_once_the_calls_have_stopped() {
    let (rt, witness) = (runtime(), Arc::new(7));
    let theirs = Arc::clone(&witness);
    rt.serve_quick::<echo>(move |_| *theirs);
    let mut values = rt.shared_buffer(&[0; 8]).unwrap();
    let queue = rt.gpu(0).unwrap().queue().unwrap();
    run(queue.launch::<chain>(Grid::linear(8, 1), (3, &mut values))).unwrap();
    assert_eq!(values.read().unwrap(), [7; 8]);
    drop(rt);
    assert_eq!(Arc::strong_count(&witness), 1);
}

#[test]
fn dropping_the_runtime_releases_a_wave_whose_quick_handler_is_stuck() {
    within_deadline(|| {
        let (rt, (entered, is_in)) = (runtime(), mpsc::channel());
        let (release, released) = mpsc::channel::<()>();
        let released = Mutex::new(released);
        rt.serve_quick::<echo>(move |_| {
            entered.send(()).unwrap();
            let _ = released.lock().unwrap().recv();
            7
        });
        let mut values = rt.shared_buffer(&[0]).unwrap();
        let queue = rt.gpu(0).unwrap().queue().unwrap();
        let launch = queue.launch::<chain>(Grid::linear(1, 1), (1, &mut values));
        is_in.recv_timeout(PATIENCE).unwrap();
        drop(rt);
        assert_fails(run(launch), ErrorKind::Shutdown, &["runtime was dropped"]);
        drop(release);
        assert_eq!(values.read().unwrap(), [0]);
    });
}

#[test]
fn long_slices_travel_both_ways_from_any_alignment_and_from_the_stack() {
    const LANES: usize = 70;
    let fresh =
        |lane: usize| -> Bytes { std::array::from_fn(|at| (at * 7 + at / 256 + lane) as u8) };
    at_both_wave_sizes(|builder| {
        let rt = builder.build().unwrap();
        // Not the same for each byte, so that one in the wrong place shows.
        let change = |bytes: &mut [u8]| {
            (0u32..)
                .zip(bytes)
                .for_each(|(at, it)| *it ^= (at % 251) as u8 + 1)
        };
        rt.serve_quick::<scramble>(change);
        let gpu = rt.gpu(0).unwrap();
        let mut all = gpu.buffer(&Vec::from_iter((0..LANES).map(fresh))).unwrap();
        let queue = gpu.queue().unwrap();
        run(queue.launch::<scramble_all>(Grid::linear(LANES, 64), (&mut all,))).unwrap();
        for (lane, got) in all.read().unwrap().into_iter().enumerate() {
            let mut expected = fresh(lane);
            if lane % 7 != 6 {
                change(&mut expected[part_of(lane)]);
            }
            assert!(got == expected, "lane {lane}");
        }
    });
}
