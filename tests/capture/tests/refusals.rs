//! Launches that cannot be captured say why, and do not run.

use std::sync::atomic::AtomicU32;

use aqlrt::ErrorKind::Unsupported;
use aqlrt::raw::{HardwareQueue, QueueHandle, Signal, SignalHandle};
use aqlrt::{Grid, Unchecked};
use aqlrt_tests_capture::*;

use crate::on_bench;
use crate::support::assert_fails;

#[test]
fn a_host_function_a_raw_pointer_and_an_empty_grid_are_refused() {
    on_bench(|it| {
        it.rt.serve::<turnstile>(|()| ());
        let mut data = it.gpu.buffer(&[0u32]).unwrap();
        let refused = it.queue.capture::<held>((), (&mut data,));
        assert_fails(
            refused,
            Unsupported,
            &["cannot capture `held`", "turnstile"],
        );

        // SAFETY: the buffer outlives the queue's work.
        let shape = unsafe { Unchecked::new(()) };
        let refused = it.queue.capture::<store>(shape, (data.address(),));
        assert_fails(refused, Unsupported, &["argument 0 is a raw pointer"]);

        let refused = it.queue.capture::<affine>(Grid::of(0), (1, 1, &mut data));
        assert_fails(refused, Unsupported, &["its grid is empty"]);
        it.queue.synchronize().unwrap();
        assert_eq!(data.read().unwrap(), [0]);
    });
}

#[test]
fn launchers_shared_atomics_signals_and_queues_are_refused_on_hsa() {
    on_bench(|it| {
        let (child, mut data) = (it.gpu.launcher().unwrap(), it.gpu.buffer(&[0u32]).unwrap());
        let refused = it.queue.capture::<delegate>((), (child, &mut data));
        assert_fails(refused, Unsupported, &["argument 0 is a launcher"]);

        let flag = it.rt.shared_atomics::<AtomicU32>(&[1]).unwrap();
        let refused = it.queue.capture::<await_flag>((), (&flag,));
        assert_fails(refused, Unsupported, &["the host shares live"]);

        let signal = Signal::new(&it.rt, 0).unwrap();
        let queue = HardwareQueue::new(&it.gpu, 64).unwrap();
        let refused = (it.queue).capture::<take_handles>((), (&signal, QueueHandle(0)));
        assert_fails(refused, Unsupported, &["argument 0 is a signal"]);
        let refused = (it.queue).capture::<take_handles>((), (SignalHandle(0), &queue));
        assert_fails(refused, Unsupported, &["argument 1 is a queue"]);
        let refused = (it.queue).capture::<take_handles>((), (signal.handle(), &queue));
        assert_fails(refused, Unsupported, &["argument 0 is a raw pointer"]);
    });
}

#[test]
fn an_address_in_a_value_or_a_buffer_is_refused() {
    on_bench(|it| {
        let elsewhere = it.gpu.zeroed::<u8>(64).unwrap();
        let mut out = it.gpu.buffer(&[5u64]).unwrap();
        let inside = elsewhere.address().0 + 16;
        let refused = (it.queue).capture::<locate>((), (inside, &elsewhere, &mut out));
        assert_fails(refused, Unsupported, &["argument 0 holds an address"]);

        let table = it.gpu.buffer::<u8>(bytemuck::bytes_of(&[0, inside]));
        let refused = (it.queue).capture::<locate>((), (0, &table.unwrap(), &mut out));
        let words = ["the buffer of argument 1 holds an address at byte 8"];
        assert_fails(refused, Unsupported, &words);
        assert_eq!(out.read().unwrap(), [5]);
    });
}

#[test]
fn a_kernel_that_writes_an_address_is_not_saved() {
    on_bench(|it| {
        let (data, mut out) = (it.gpu.zeroed(64).unwrap(), it.gpu.zeroed(1).unwrap());
        let recording = it.queue.capture::<locate>((), (u64::MAX, &data, &mut out));
        let words = ["after it, buffer 1 holds an address at byte 0"];
        assert_fails(recording.unwrap().save(&it.folder), Unsupported, &words);
        assert!(!it.folder.exists());
    });
}
