//! Reading and writing a module's statics.

use std::sync::{Mutex, mpsc};
use std::time::Duration;

use aqlrt::{Backend, Buffer, ErrorKind, Gpu, Grid, Launch, Queue, Runtime, Unchecked};
use aqlrt_device::statics::Table;
use aqlrt_tests_trace::statics::*;
use aqlrt_tests_trace::traced::{bump, slow, stray};

use crate::support::{PATIENCE, assert_fails, run, runtime, within_deadline};

fn weights(gpu: &Gpu, queue: &Queue) -> Vec<u32> {
    let mut data = gpu.zeroed(6).unwrap();
    queue
        .launch::<weigh>(Grid::linear(6, 4), (&mut data,))
        .unwrap();
    data.read().unwrap()
}

#[test]
fn kernels_and_the_host_see_each_others_values() {
    within_deadline(|| {
        let gpu = runtime().gpu(0).unwrap();
        let queue = gpu.queue().unwrap();
        assert_eq!(queue.read_static(&TOTAL).unwrap(), -1);
        assert_eq!(weights(&gpu, &queue), [1, 2, 3, 4, 1, 2]);
        assert_eq!(queue.read_static(&TOTAL).unwrap(), 12);
        queue.write_static(&WEIGHTS, &[5, 6, 7, 8]).unwrap();
        queue.write_static(&TOTAL, &(1 << 40)).unwrap();
        assert_eq!(weights(&gpu, &queue), [5, 6, 7, 8, 5, 6]);
        assert_eq!(queue.read_static(&TOTAL).unwrap(), (1 << 40) + 37);
        assert_eq!(queue.read_static(&HITS).unwrap(), [[4, 4], [2, 2]]);

        let other = runtime().gpu(0).unwrap().queue().unwrap();
        assert_eq!(other.read_static(&WEIGHTS).unwrap(), [1, 2, 3, 4]);
    });
}

#[test]
fn any_size_works_even_if_no_kernel_uses_it() {
    within_deadline(|| {
        let gpu = runtime().gpu(0).unwrap();
        let (queue, mut out) = (gpu.queue().unwrap(), [0]);
        assert_eq!(queue.read_static(&BYTE).unwrap(), 9);
        queue.write_static(&BYTE, &200).unwrap();
        assert_eq!(queue.read_static(&BYTE).unwrap(), 200);
        run(queue.write_static(&NOTHING, &[])).unwrap();
        assert!(queue.read_static(&NOTHING).unwrap().is_empty());
        let large = std::array::from_fn(|index| index as u16);
        queue.write_static(&LARGE, &large).unwrap();
        queue.run::<last_of_large>((), (&mut out,)).unwrap();
        assert_eq!((out, queue.read_static(&LARGE).unwrap()), ([5000], large));
    });
}

/// `start` gives `weigh_late` a buffer, to run on GPU `target`.
fn check_order(target: usize, start: fn(&Runtime, &Queue, &mut Buffer<u32>) -> Launch) {
    within_deadline(move || {
        let (rt, (go, gate)) = (runtime(), mpsc::channel());
        let gate = Mutex::new(gate);
        rt.serve::<slow>(move |_| gate.lock().unwrap().recv_timeout(PATIENCE).unwrap());
        let (gpu, first) = (rt.gpu(target).unwrap(), rt.gpu(0).unwrap().queue().unwrap());
        let [second, third, fourth] = [(); 3].map(|()| gpu.queue().unwrap());
        let (mut early, mut late) = (rt.shared_buffer(&[0]).unwrap(), gpu.zeroed(1).unwrap());

        let held = start(&rt, &first, &mut early);
        let write = second.write_static(&WEIGHTS, &[50; 4]).unwrap();
        // What does not use that static waits for neither.
        run(third.launch::<bump>(Grid::linear(1, 1), (&mut late,))).unwrap();
        assert_eq!(third.read_static(&BYTE).unwrap(), 9);
        third
            .launch::<weigh>(Grid::linear(1, 1), (&mut late,))
            .unwrap();
        let early_end = write.wait_timeout(Duration::from_millis(50));
        assert_fails(early_end, ErrorKind::Timeout, &["write of a static"]);

        go.send(0).unwrap();
        assert_eq!(fourth.read_static(&TOTAL).unwrap(), 50);
        assert!(held.has_ended());
        assert_eq!([early.read().unwrap(), late.read().unwrap()], [[1], [50]]);
    });
}

#[test]
fn the_host_takes_its_turn_among_the_launches_of_all_queues() {
    check_order(0, |_, queue, out| {
        queue.launch::<weigh_late>((), (out,)).unwrap()
    });
}

#[test]
fn the_host_takes_its_turn_among_batches() {
    check_order(0, |_, queue, out| {
        queue
            .batch(|batch| batch.launch::<weigh_late>((), (out,)))
            .unwrap()
    });
}

#[test]
fn hsa_the_host_takes_its_turn_among_children_on_a_peer() {
    check_order(1, |rt, queue, out| {
        let child = rt.gpu(1).unwrap().launcher().unwrap();
        queue.launch::<delegate>((), (child, out)).unwrap()
    });
}

#[test]
fn each_gpu_has_its_own_and_a_fault_keeps_what_the_host_wrote() {
    within_deadline(|| {
        let rt = Runtime::builder().backend(Backend::Emu).build().unwrap();
        let (gpu, peer) = (rt.gpu(0).unwrap(), rt.gpu(1).unwrap());
        let (queue, other) = (gpu.queue().unwrap(), peer.queue().unwrap());
        queue.write_static(&WEIGHTS, &[7; 4]).unwrap();
        queue.write_static(&TOTAL, &100).unwrap();
        for _ in 0..2 {
            assert_eq!(weights(&gpu, &queue), [7; 6]);
            assert_eq!(weights(&peer, &other), [1, 2, 3, 4, 1, 2]);
            assert_eq!(queue.read_static(&TOTAL).unwrap(), 142);
            assert_eq!(other.read_static(&TOTAL).unwrap(), 12);
            // SAFETY: the emulator stops the store.
            let faulty = queue.launch::<stray>(unsafe { Unchecked::new(()) }, (8,));
            assert_fails(run(faulty), ErrorKind::Fault, &[]);
        }
    });
}

#[test]
fn a_handler_cannot_read_what_its_caller_uses() {
    within_deadline(|| {
        let rt = runtime();
        let (gpu, (tell, told)) = (rt.gpu(0).unwrap(), mpsc::channel());
        let (queue, other) = (gpu.queue().unwrap(), gpu.queue().unwrap());
        rt.serve::<slow>(move |_| tell.send(other.read_static(&TOTAL)).map_or(0, |()| 1));
        queue.run::<weigh_late>((), (&mut [0],)).unwrap();
        assert_fails(
            told.recv().unwrap(),
            ErrorKind::Deadlock,
            &["read of a static"],
        );
    });
}

#[test]
fn a_static_that_the_code_does_not_have_is_refused() {
    aqlrt_device::statics! {
        static ONLY_HERE: Table<u32> = 0;
    }
    let queue = runtime().gpu(0).unwrap().queue().unwrap();
    let (absent, resized) = (
        queue.read_static(&ONLY_HERE),
        queue.write_static(&SHIFTING, &[1; 8]),
    );
    assert_fails(absent, ErrorKind::Load, &["`ONLY_HERE`", "library"]);
    assert_fails(resized, ErrorKind::Load, &["`SHIFTING`", "`cfg`"]);
}

#[test]
#[should_panic = "the static `BYTE` lies on a GPU"]
fn the_host_cannot_mistake_its_own_copy_for_a_gpus() {
    std::hint::black_box(*BYTE);
}
