//! The host uses shared atomics while trees run.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicI32, AtomicI64, AtomicU32, AtomicU64};
use std::thread;
use std::time::Instant;

use aqlrt::{Atomics, Backend, ErrorKind, Grain, Grid, Placement, Runtime};
use aqlrt_tests::atomics::{OPERATIONS, answer, contend, delegate, make_atomics, update_all};
use aqlrt_tests::basic::never_ends;

use crate::raw_support::GLANCE;
use crate::support::{PATIENCE, assert_fails, run, runtime};

fn words(rt: &Runtime, len: usize) -> Atomics<AtomicU32> {
    rt.shared_atomics(&vec![0; len]).unwrap()
}

fn wait_until(word: &AtomicU32, value: u32) {
    let start = Instant::now();
    while word.load(Acquire) != value {
        assert!(start.elapsed() < PATIENCE, "no kernel stored {value}");
        thread::yield_now();
    }
}

#[test]
fn the_host_talks_with_a_running_child_on_a_peer() {
    let rt = runtime();
    let words = words(&rt, 3);
    let args = (rt.gpu(1).unwrap().launcher().unwrap(), 20, &words);
    let launch = (rt.gpu(0).unwrap().queue().unwrap()).launch::<delegate>((), args);
    for round in 1..=20 {
        words[2].store(100 + round, Relaxed);
        words[0].store(round, Release);
        wait_until(&words[1], round);
        assert_eq!(words[2].load(Relaxed), 200 + 2 * round);
    }
    run(launch).unwrap();
}

#[test]
fn launches_that_share_atomics_are_not_ordered_by_them() {
    let rt = runtime();
    let (gpu, words) = (rt.gpu(0).unwrap(), words(&rt, 3));
    let waiting = gpu.queue().unwrap().launch::<never_ends>((), (&words,));
    // It is given the same words, and ends while the first launch still waits.
    run(gpu.queue().unwrap().launch::<answer>((), (0, &words))).unwrap();
    let waiting = waiting.unwrap();
    assert_fails(waiting.wait_timeout(GLANCE), ErrorKind::Timeout, &[]);
    words[0].store(1, Release);
    run(Ok(waiting)).unwrap();
}

#[test]
fn the_memory_outlives_its_handle_while_a_launch_has_it() {
    let rt = runtime();
    let (queue, gate, words) = (
        rt.gpu(0).unwrap().queue().unwrap(),
        words(&rt, 1),
        words(&rt, 3),
    );
    words[0].store(1, Relaxed);
    queue.launch::<never_ends>((), (&gate,)).unwrap();
    let behind = queue.launch::<answer>((), (1, &words));
    drop(words);
    // Were it freed, the kernel would fault, or wait on these zeros.
    let _others = [(); 8].map(|()| self::words(&rt, 3));
    gate[0].store(1, Release);
    run(behind).unwrap();
}

/// The emulator faults on an atomic that PCIe does not carry.
#[test]
fn no_update_is_lost_between_the_host_and_two_gpus() {
    const ITEMS: u32 = 70;
    let rt = runtime();
    let make = || {
        (
            rt.shared_atomics::<AtomicU32>(&[0xffff_0000; OPERATIONS])
                .unwrap(),
            rt.shared_atomics::<AtomicI32>(&[-0x1_0000; OPERATIONS])
                .unwrap(),
            rt.shared_atomics::<AtomicU64>(&[0xf_ffff_0000; OPERATIONS])
                .unwrap(),
            rt.shared_atomics::<AtomicI64>(&[-0x1_0000; OPERATIONS])
                .unwrap(),
        )
    };
    let (shared, alone) = (make(), make());
    let args = (&shared.0, &shared.1, &shared.2, &shared.3);
    let launches = [0, 1].map(|gpu| {
        let queue = rt.gpu(gpu).unwrap().queue().unwrap();
        let grid = Grid::linear(ITEMS as usize - gpu, 64);
        queue.launch::<contend>(grid, args).unwrap()
    });
    let (start, mut ids) = (Instant::now(), ITEMS..ITEMS);
    for launch in launches {
        while let Err(error) = launch.wait_timeout(GLANCE / 300) {
            assert!(
                error.kind() == ErrorKind::Timeout && start.elapsed() < PATIENCE,
                "{error}"
            );
            update_all(ids.end, args.0, args.1, args.2, args.3);
            ids.end += 1;
        }
    }
    for id in (0..ITEMS).chain(0..ITEMS - 1).chain(ids) {
        update_all(id, &alone.0, &alone.1, &alone.2, &alone.3);
    }
    macro_rules! compare {
        ($($field:tt)*) => {$(
            let [shared_words, alone_words] = [&shared.$field, &alone.$field].map(|words| {
                let mut words = Vec::from_iter(words.iter().map(|it| it.load(Relaxed)));
                let swapped_out = words.pop().unwrap();
                words[8] = words[8].wrapping_add(swapped_out);
                words
            });
            assert_eq!(shared_words, alone_words);
        )*};
    }
    compare!(0 1 2 3);
}

#[test]
fn there_may_be_none() {
    let rt = runtime();
    let none = words(&rt, 0);
    assert!(none.is_empty());
    run((rt.gpu(0).unwrap().queue().unwrap()).launch::<answer>((), (1, &none))).unwrap();
}

#[test]
fn another_runtimes_and_a_gpu_without_host_atomics_are_refused() {
    let builder = Runtime::builder().backend(Backend::Emu);
    let rt = builder.emulate_no_host_atomics(1).build().unwrap();
    let launch = |gpu, words: &Atomics<AtomicU32>| {
        run((rt.gpu(gpu).unwrap().queue().unwrap()).launch::<answer>((), (0, words)))
    };
    let parts = ["`answer`", "GPU 1", "PCIe atomics"];
    assert_fails(launch(1, &words(&rt, 3)), ErrorKind::Unsupported, &parts);
    launch(0, &words(&rt, 3)).unwrap();
    let foreign = launch(0, &words(&runtime(), 3));
    assert_fails(foreign, ErrorKind::InvalidInput, &["another runtime"]);
}

#[test]
fn atomics_that_a_kernel_makes_need_a_link_that_has_them() {
    let builder = Runtime::builder().backend(Backend::Emu);
    let rt = builder.emulate_no_host_atomics(1).build().unwrap();
    let gpu = rt.gpu(0).unwrap();
    let (queue, child) = (gpu.queue().unwrap(), gpu.launcher().unwrap());
    let count_on = |home| {
        let placement = Placement::on(&rt.gpu(home).unwrap()).grain(Grain::Fine);
        let mut words = placement.open_to(&gpu).buffer(&[0u32]).unwrap();
        run(queue.launch::<make_atomics>((), (&child, &mut words))).and_then(|_| words.read())
    };
    assert_eq!(count_on(0).unwrap(), [5]);
    let parts = ["`make_atomics`", "GPU 0", "no atomics across that link"];
    assert_fails(count_on(1), ErrorKind::Unsupported, &parts);
}
