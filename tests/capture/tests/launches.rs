//! What a capture holds, and that a replay gives the same.

use std::sync::{Mutex, mpsc};
use std::time::Duration;

use aqlrt::capture::{Capture, Outcome};
use aqlrt::raw::Address;
use aqlrt::{Backend, ErrorKind, Grid, Runtime, Unchecked, WaveSize};
use aqlrt_tests_capture::*;
use serde_json::json;

use crate::isolation::alone;
use crate::support::{PATIENCE, assert_fails};
use crate::{Bench, on_bench};

#[test]
fn a_capture_holds_the_shape_the_values_and_the_buffer_before_and_after() {
    on_bench(|it| {
        let mut data = it.gpu.buffer(&[1u32, 2, 3]).unwrap();
        let grid = Grid::of(3).with_lds(48);
        let recording = it.queue.capture::<affine>(grid, (10, 0x105, &mut data));
        recording.unwrap().save(&it.folder).unwrap();

        assert_eq!(data.read().unwrap(), [271, 281, 291]);
        assert_eq!(it.words("buffer0.before"), [1, 2, 3]);
        assert_eq!(it.words("buffer0.after"), [271, 281, 291]);
        let manifest = it.manifest();
        let shape = ["kernel", "grid", "workgroup", "lds"].map(|key| &manifest[key]);
        assert_eq!(json!(shape), json!(["affine", [3, 1, 1], [4, 1, 1], 48]));
        let arguments = json!([
            {"value": "0a000000"},
            {"value": "05010000"},
            {"pointer": {"buffer": 0, "offset": 0}},
            {"value": "0300000000000000"},
        ]);
        assert_eq!(manifest["arguments"], arguments);
        it.assert_replays(&["buffer 0 (argument 2)"]);
    });
}

#[test]
fn values_of_every_layout_and_an_empty_slice_are_replayed() {
    on_bench(|it| {
        let mut out = it.gpu.shared_buffer(&[0u32]).unwrap();
        let args = (1, [0, 0, 0, 0, 0, 0, 20], 300 << 100, &mut out);
        let recording = it.queue.capture::<mixed>((), args).unwrap();
        recording.save(&it.folder).unwrap();
        assert_eq!(it.words("buffer0.after"), [321]);
        it.assert_replays(&["buffer 0 (argument 5)"]);

        let mut none = it.gpu.buffer::<u32>(&[]).unwrap();
        let recording = it.queue.capture::<affine>(Grid::of(1), (1, 1, &mut none));
        recording.unwrap().save(&it.folder).unwrap();
        it.assert_replays(&["buffer 0 (argument 2)"]);
    });
}

#[test]
fn ranges_that_overlap_share_a_buffer_and_the_rest_is_left_out() {
    on_bench(|it| {
        let mut all = it.gpu.buffer(&Vec::from_iter(0..100u32)).unwrap();
        let (from, mut to) = all.slice_mut(..).unwrap().split_at(50).unwrap();
        let [left, right] = [12..15, 10..13].map(|range| from.as_slice().slice(range).unwrap());
        let args = (left, right, to.slice_mut(..3).unwrap());
        let recording = it.queue.capture::<sum>(Grid::of(3), args).unwrap();
        recording.save(&it.folder).unwrap();

        assert_eq!(it.words("buffer0.before"), [10, 11, 12, 13, 14]);
        assert_eq!(it.words("buffer1.after"), [22, 24, 26]);
        let manifest = it.manifest();
        assert_eq!(manifest["arguments"][0]["pointer"]["offset"], 8);
        assert_eq!(manifest["buffers"][0]["after"]["file"], "buffer0.before");
        it.assert_replays(&["buffer 0 (arguments 0, 2)", "buffer 1 (argument 4)"]);
    });
}

#[test]
fn a_replayed_range_is_as_misaligned_as_the_captured_one() {
    on_bench(|it| {
        let data = it.gpu.zeroed::<u8>(1000).unwrap();
        let mut out = it.gpu.zeroed(1).unwrap();
        let args = (255, data.slice(259..).unwrap(), &mut out);
        let recording = it.queue.capture::<locate>((), args).unwrap();
        recording.save(&it.folder).unwrap();
        assert_eq!(it.words("buffer1.after"), [3, 0]);
        it.assert_replays(&["buffer 0 (argument 1)", "buffer 1 (argument 3)"]);
    });
}

#[test]
fn a_capture_sees_earlier_work_of_any_queue_and_no_later_work() {
    on_bench(|it| {
        let (open, gate) = mpsc::channel::<()>();
        let gate = Mutex::new(gate);
        it.rt
            .serve::<turnstile>(move |()| _ = gate.lock().unwrap().recv_timeout(PATIENCE));
        let (other, mut data) = (it.gpu.queue().unwrap(), it.gpu.buffer(&[1u32]).unwrap());
        other.launch::<held>((), (&mut data,)).unwrap();
        std::thread::spawn(move || {
            std::thread::sleep(Duration::from_millis(50));
            drop(open);
        });
        let recording = it.queue.capture::<affine>(Grid::of(1), (10, 0, &mut data));
        (other.launch::<affine>(Grid::of(1), (1, 5, &mut data))).unwrap();
        assert_eq!(data.read().unwrap(), [25]);

        recording.unwrap().save(&it.folder).unwrap();
        assert_eq!(it.words("buffer0.before"), [2]);
        assert_eq!(it.words("buffer0.after"), [20]);
    });
}

#[test]
fn the_statics_that_a_kernel_reaches_are_captured() {
    on_bench(|it| {
        let mut data = it.gpu.buffer(&[1u32, 2]).unwrap();
        it.queue.write_static(&WEIGHT, &7).unwrap();
        it.queue.write_static(&UNREACHED, &9).unwrap();
        it.queue.launch::<weigh>(Grid::of(2), (&mut data,)).unwrap();
        let recording = it.queue.capture::<weigh>(Grid::of(2), (&mut data,));
        it.queue.write_static(&TOTAL, &0).unwrap();
        recording.unwrap().save(&it.folder).unwrap();

        assert_eq!(it.words("variable0.before")[0], 21);
        assert_eq!(it.words("variable0.after")[0], 21 + 147);
        it.assert_replays(&[
            "buffer 0 (argument 0)",
            "variable `aqlrt_static_TOTAL`",
            "variable `aqlrt_static_WEIGHT`",
        ]);
    });
}

#[test]
fn a_launch_that_panics_is_saved_and_panics_again() {
    on_bench(|it| {
        let mut data = it.gpu.buffer(&[4u32]).unwrap();
        let recording = it.queue.capture::<announce>((), (5, &mut data)).unwrap();
        let words = ["`announce`", "past the limit"];
        assert_fails(recording.save(&it.folder), ErrorKind::Panic, &words);
        let capture = Capture::open(&it.folder).unwrap();
        assert_eq!(capture.outcome(), Outcome::Panicked);
        assert_eq!(it.words("buffer0.before"), [4]);
        assert_fails(it.replay(), ErrorKind::Panic, &words);
        assert_eq!(data.read().unwrap(), [5]);
    });
}

#[test]
fn a_panic_that_nobody_asks_the_recording_about_reaches_the_buffer() {
    on_bench(|it| {
        let mut data = it.gpu.buffer(&[4u32]).unwrap();
        drop(it.queue.capture::<announce>((), (5, &mut data)).unwrap());
        assert_fails(data.read(), ErrorKind::Panic, &["past the limit"]);
    });
}

/// A process cannot use an AMD or an NVIDIA GPU after a bad access.
#[test]
fn a_launch_that_faults_is_saved_and_faults_again_on_the_emulator() {
    let test = |it: &Bench| {
        // SAFETY: a store to null faults.
        let shape = unsafe { Unchecked::new(()) };
        let recording = it.queue.capture::<store>(shape, (Address::NULL,)).unwrap();
        assert_fails(recording.save(&it.folder), ErrorKind::Fault, &["`store`"]);
        let capture = Capture::open(&it.folder).unwrap();
        assert_eq!(capture.outcome(), Outcome::Faulted);

        let emulator = Runtime::builder().backend(Backend::Emu).build().unwrap();
        // SAFETY: as above.
        let replay = unsafe { capture.replay(&emulator.gpu(0).unwrap(), Some(PATIENCE)) };
        assert_fails(replay, ErrorKind::Fault, &["`store`"]);
    };
    if let Some(stderr) = alone(&[], || on_bench(test)) {
        assert!(!stderr.contains("nobody waited"), "{stderr}");
    }
}

#[test]
fn a_launch_that_never_ends_can_be_saved_on_hsa() {
    on_bench(|it| {
        let mut flag = it.gpu.buffer(&[0u32]).unwrap();
        let recording = it.queue.capture::<await_flag>((), (&mut flag,)).unwrap();
        let capture = recording.into_capture().unwrap();
        assert_eq!(capture.outcome(), Outcome::Unfinished);
        // SAFETY: it only reads its buffer.
        let replay = unsafe { capture.replay(&it.gpu, Some(Duration::from_millis(50))) };
        assert_fails(replay, ErrorKind::Timeout, &["`await_flag`"]);
    });
}

#[test]
fn a_capture_holds_every_target_and_a_replay_finds_the_first_difference_on_hsa() {
    on_bench(|it| {
        let rt = Runtime::builder().wave_size(WaveSize::Wave64).build();
        let gpu = rt.unwrap().gpu(0).unwrap();
        let mut out = gpu.zeroed::<u32>(2).unwrap();
        let recording = gpu.queue().unwrap().capture::<lanes>((), (&mut out,));
        recording.unwrap().save(&it.folder).unwrap();
        let wave_size = Capture::open(&it.folder).unwrap().wave_size();
        assert_eq!(wave_size, Some(WaveSize::Wave64));

        let found = it.replay().unwrap()[0].difference.unwrap();
        let found = (found.offset, found.captured, found.replayed, found.count);
        assert_eq!(found, (0, 64, 32, 1));
    });
}
