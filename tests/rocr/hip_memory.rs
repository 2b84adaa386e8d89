//! HIP's memory in our kernels, and ours in HIP's.

use std::{ptr, thread};

use aqlrt::raw::{Address, Condition, Signal};
use aqlrt::{Buffer, ErrorKind, Gpu, Grid, Launch, Result, Runtime, Unchecked, hip};
use aqlrt_tests::basic::add;
use aqlrt_tests::faults::store_at;
use aqlrt_tests::panics::write_then_panic;
use aqlrt_tests::raw::{Call, FOR_EVER, wait_for_signal};
use aqlrt_tests::trees::parent;

use crate::hip_api::{COHERENT, Hip, NON_COHERENT};
use crate::isolation::alone;
use crate::raw_support::{GLANCE, ONE};
use crate::support::{assert_fails, run, runtime};

fn on(topology: &str, test: impl FnOnce(Runtime, Gpu, Hip)) {
    alone(&[("AQLRT_EMU_TOPOLOGY", topology)], || {
        let rt = runtime();
        let gpu = hip::gpu(&rt, 0).unwrap();
        test(rt, gpu, Hip::start());
    });
}

fn add_ten(gpu: &Gpu, data: &mut Buffer<u32>) -> Result<Launch> {
    let grid = Grid::linear(data.len(), 64);
    gpu.queue()?.launch::<add>(grid, (10, data))
}

/// Has a kernel of `from` double `data`, and hand it to one of `to`, which adds 1.
fn hand_over(from: &Gpu, to: &Gpu, data: &mut Buffer<u32>) -> Result<Vec<u32>> {
    let args = (to.launcher()?, &mut *data);
    run(from.queue()?.launch::<parent>((), args))?;
    data.read()
}

/// Adds 10 to `data` in a launch that is held back until a moment after `wait` has begun.
fn add_ten_late<T>(rt: &Runtime, mut data: Buffer<u32>, wait: impl FnOnce(Buffer<u32>) -> T) -> T {
    let (gate, queue) = (
        Signal::new(rt, 1).unwrap(),
        rt.gpu(0).unwrap().queue().unwrap(),
    );
    let call = Call {
        handle: gate.handle().0,
        operation: Condition::Equal as u32,
        operands: [0, FOR_EVER],
        ..Call::default()
    };
    let mut call = rt.shared_buffer(&[call]).unwrap();
    // SAFETY: the signal outlives the launch, which is waited for below.
    let held = queue.launch::<wait_for_signal>(unsafe { Unchecked::new(ONE) }, (&mut call,));
    let grid = Grid::linear(data.len(), 64);
    queue.launch::<add>(grid, (10, &mut data)).unwrap();
    let result = thread::scope(|scope| {
        scope.spawn(|| {
            thread::sleep(10 * GLANCE);
            gate.store(0);
        });
        wait(data)
    });
    run(held).unwrap();
    result
}

fn use_the_middle_of_each_kind(rt: Runtime, gpu: Gpu, api: Hip) {
    let [fine, coarse] = [COHERENT, NON_COHERENT].map(|flags| api.host_malloc(6, flags));
    for start in [api.malloc(6), fine, coarse] {
        // SAFETY: each step has ended before the next, and the buffer goes before its memory.
        unsafe {
            api.copy(start, [1, 2, 3, 4, 5, 6].as_ptr(), 6);
            let mut middle = hip::borrow(&rt, start.add(1), 3).unwrap();
            add_ten(&gpu, &mut middle).unwrap();
            assert_eq!(middle.read().unwrap(), [12, 13, 14]);
            middle.write(&[7, 8, 9]).unwrap();
            drop(middle);
            assert_eq!(api.read(start, 6), [1, 7, 8, 9, 5, 6]);
            // Had we freed it, ROCr would not know it.
            assert_eq!(hip::borrow(&rt, start, 6).unwrap().len(), 6);
            api.free(start);
        }
    }
}

#[test]
fn our_kernels_use_the_middle_of_hips_allocations() {
    on("", use_the_middle_of_each_kind);
}

#[test]
fn they_do_so_where_the_host_cannot_map_gpu_memory() {
    on("pcie,small-bar", use_the_middle_of_each_kind);
}

fn lend_our_buffers(rt: Runtime, _: Gpu, api: Hip) {
    for gpu in rt.gpus() {
        api.set_device(hip::device(&gpu).unwrap());
        let theirs = api.malloc(3);
        for buffer in [gpu.buffer(&[1, 2, 3]), gpu.shared_buffer(&[1, 2, 3])] {
            let mut buffer = buffer.unwrap();
            add_ten(&gpu, &mut buffer).unwrap();
            let ours = hip::pointer(&buffer).unwrap();
            // SAFETY: each step has ended before the next, and stays within three elements.
            unsafe {
                api.square(ours, 3);
                api.copy(theirs, ours, 3);
                assert_eq!(api.read(theirs, 3), [121, 144, 169]);
                api.copy(ours.add(1), theirs, 2);
            }
            add_ten(&gpu, &mut buffer).unwrap();
            assert_eq!(buffer.read().unwrap(), [131, 131, 154]);
        }
    }
}

#[test]
fn hips_kernels_and_copies_use_our_buffers() {
    on("", lend_our_buffers);
}

#[test]
fn hips_do_so_where_the_host_cannot_map_gpu_memory() {
    on("pcie,small-bar", lend_our_buffers);
}

#[test]
fn hip_copies_between_our_buffers_and_ordinary_memory() {
    on("", |_, gpu, api| {
        for buffer in [gpu.buffer(&[1, 2, 3]), gpu.shared_buffer(&[1, 2, 3])] {
            let buffer = buffer.unwrap();
            let ours = hip::pointer(&buffer).unwrap();
            // SAFETY: nothing else uses the buffer, whose memory the host can map.
            unsafe {
                assert_eq!(api.read(ours.add(1), 2), [2, 3]);
                api.copy(ours.add(2), &5, 1);
            }
            assert_eq!(buffer.read().unwrap(), [1, 2, 5]);
        }
    });
}

#[test]
fn dropping_a_borrowed_buffer_and_taking_a_pointer_wait_for_launches() {
    on("", |rt, _, api| {
        let start = api.host_malloc(1, COHERENT);
        // SAFETY: the memory is never freed, and is read only after each wait.
        unsafe {
            start.write(1);
            let after_drop = add_ten_late(&rt, hip::borrow(&rt, start, 1).unwrap(), |data| {
                drop(data);
                start.read()
            });
            let ours = rt.shared_buffer(&[2]).unwrap();
            let through_pointer = add_ten_late(&rt, ours, |it| hip::pointer(&it).unwrap().read());
            assert_eq!((after_drop, through_pointer), (11, 12));
        }
    });
}

#[test]
fn a_buffer_whose_writer_failed_gives_the_failure_before_its_pointer() {
    on("", |_, gpu, _| {
        let mut data = gpu.buffer(&[0u32]).unwrap();
        let queue = gpu.queue().unwrap();
        queue.launch::<write_then_panic>((), (&mut data,)).unwrap();
        assert_fails(hip::pointer(&data), ErrorKind::Panic, &["write_then_panic"]);
        hip::pointer(&data).unwrap();
    });
}

#[test]
fn a_borrowed_buffer_has_the_access_and_the_grain_that_hip_gave_it() {
    on("", |rt, a, api| {
        let (b, kind) = (hip::gpu(&rt, 1).unwrap(), ErrorKind::InvalidInput);
        let borrow = |start| {
            // SAFETY: it is never freed, and HIP does not use it.
            let mut buffer = unsafe { hip::borrow(&rt, start, 2) }.unwrap();
            buffer.write(&[1, 2]).unwrap();
            buffer
        };
        let private = api.malloc(2);
        assert_fails(
            add_ten(&b, &mut borrow(private)),
            kind,
            &["GPU 1", "not open"],
        );
        api.set_device(1);
        api.enable_peer(0);
        let mut opened = borrow(private);
        add_ten(&b, &mut opened).unwrap();
        assert_eq!(opened.read().unwrap(), [11, 12]);

        for mut coarse in [opened, borrow(api.host_malloc(2, NON_COHERENT))] {
            assert_fails(hand_over(&a, &b, &mut coarse), kind, &["coarse-grained"]);
        }
        let mut fine = borrow(api.host_malloc(2, COHERENT));
        assert_eq!(hand_over(&a, &b, &mut fine).unwrap(), [3, 5]);
    });
}

#[test]
fn bad_pointers_are_refused_with_the_cause() {
    on("", |rt, gpu, api| {
        // SAFETY: nothing that is accepted is freed or used.
        let borrow = |start: *mut u32, len| unsafe { hip::borrow(&rt, start, len) };
        let (ours, mut ordinary) = (gpu.buffer(&[0u32; 4]).unwrap(), vec![0; 4]);
        let registered = api.register(vec![0; 4096].leak());
        let [start, freed] = [1024; 2].map(|len| api.malloc(len));
        // SAFETY: it is only looked up after this.
        unsafe { api.free(freed) };
        let at = |index| start.wrapping_add(index);
        let held = borrow(at(10), 10).unwrap();
        for (start, len, cause) in [
            (ptr::null_mut(), 1, "null"),
            (start.wrapping_byte_add(2), 1, "aligned to 4"),
            (ordinary.as_mut_ptr(), 4, "no allocation"),
            (ptr::without_provenance_mut(!3), 1, "no allocation"),
            (freed, 1, "no allocation"),
            (registered, 1, "registered"),
            (at(1020), 5, "ends after 16"),
            (at(20), usize::MAX / 4, "ends after"),
            (at(20), usize::MAX, "so large"),
            (at(10), 10, "overlap"),
            (at(0), 11, "overlap"),
            (at(19), 2, "overlap"),
            (hip::pointer(&ours).unwrap(), 4, "overlap"),
        ] {
            let parts = [&format!("{start:p}"), cause];
            assert_fails(borrow(start, len), ErrorKind::InvalidInput, &parts);
        }
        let neighbours = [borrow(at(0), 10), borrow(at(20), 1004)].map(Result::unwrap);
        drop((held, neighbours));
        borrow(start, 1024).unwrap();
        assert!(borrow(api.malloc(0), 0).unwrap().read().unwrap().is_empty());
    });
}

#[test]
fn beside_hip_a_memory_fault_is_still_an_error() {
    on("", |rt, gpu, api| {
        // SAFETY: it is never freed, and HIP does not use it.
        let mut data = unsafe { hip::borrow(&rt, api.malloc(1), 1) }.unwrap();
        let queue = gpu.queue().unwrap();
        // SAFETY: it is not, but nothing is mapped there.
        let faulty = queue.launch::<store_at>(unsafe { Unchecked::new(()) }, (Address(0x1000),));
        let behind = queue.launch::<add>(ONE, (1, &mut data));
        drop(data);
        assert_fails(run(faulty), ErrorKind::Fault, &["`store_at`"]);
        assert_fails(run(behind), ErrorKind::Fault, &["memory fault"]);
    });
}
