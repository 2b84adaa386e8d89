//! Once it is warm, launching and waiting allocate nothing.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Release;
use std::thread;
use std::time::Duration;

use aqlrt::{Buffer, Gpu, Grid, Launch, Queue};
use aqlrt_abi::wire::MAX_TREES;
use aqlrt_tests::arguments::add_last;
use aqlrt_tests::basic::{add, copy, never_ends, nothing};
use aqlrt_tests::trees::parent;

use crate::support::{run, runtime, within_deadline};

thread_local! {
    static ALLOCATIONS: Cell<u64> = const { Cell::new(0) };
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: every call goes to `System` as it is.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promise.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(memory, layout) }
    }
}

fn allocations_in(work: impl FnOnce()) -> u64 {
    let before = ALLOCATIONS.get();
    work();
    ALLOCATIONS.get() - before
}

const WARM_UP: u32 = 4;
const ROUNDS: u32 = 20;

fn assert_settles(mut round: impl FnMut()) {
    let warming = allocations_in(|| (0..WARM_UP).for_each(|_| round()));
    assert_ne!(warming, 0, "the counter sees nothing");
    assert_eq!(allocations_in(|| (0..ROUNDS).for_each(|_| round())), 0);
}

/// Holds a queue up, so that every round has the same launches in flight at once.
struct Gate(Buffer<u32>);

impl Gate {
    fn new(gpu: &Gpu) -> Self {
        Self(gpu.shared_buffer(&[0]).unwrap())
    }

    fn flag(&self) -> &AtomicU32 {
        // SAFETY: it is host memory, which the kernel only reads, as an atomic.
        unsafe { AtomicU32::from_ptr(self.0.address().0 as *mut u32) }
    }

    fn shut(&mut self, queue: &Queue) -> Launch {
        self.flag().store(0, Release);
        queue.launch::<never_ends>((), (&mut self.0,)).unwrap()
    }

    fn open(&self) {
        self.flag().store(1, Release);
    }
}

/// Launches on two queues, ordered by their buffers. It gives what they computed.
pub fn conflicting_launches(gpu: &Gpu, second: &Queue) -> u32 {
    let (first, mut gate, grid) = (gpu.queue().unwrap(), Gate::new(gpu), Grid::linear(1, 1));
    let [mut x, mut y] = [(); 2].map(|()| gpu.buffer(&[0u32]).unwrap());
    assert_settles(|| {
        let launches = [
            Ok(gate.shut(&first)),
            first.launch::<add>(grid, (1, &mut x)),
            second.launch::<copy>(grid, (&x, &mut y)),
            first.launch::<add>(grid, (1, &mut y)),
        ];
        gate.open();
        for launch in launches {
            run(launch).unwrap();
        }
    });
    y.read().unwrap()[0]
}

#[test]
fn launches_that_conflict_across_plain_and_timed_queues() {
    let gpu = runtime().gpu(0).unwrap();
    for second in [gpu.queue().unwrap(), gpu.timed_queue().unwrap()] {
        assert_eq!(conflicting_launches(&gpu, &second), WARM_UP + ROUNDS + 1);
    }
}

#[test]
fn launches_with_the_largest_arguments() {
    let gpu = runtime().gpu(0).unwrap();
    let (queue, mut sum) = (gpu.queue().unwrap(), gpu.buffer(&[0]).unwrap());
    assert_settles(|| _ = run(queue.launch::<add_last>((), ([1; 172], &mut sum))).unwrap());
    assert_eq!(sum.read().unwrap(), [WARM_UP + ROUNDS]);
}

#[test]
fn launches_with_a_launcher() {
    let gpu = runtime().gpu(0).unwrap();
    let (queue, child) = (gpu.queue().unwrap(), gpu.launcher::<add>().unwrap());
    let mut data = gpu.buffer(&[0u32]).unwrap();
    assert_settles(|| _ = run(queue.launch::<parent>((), (&child, &mut data))).unwrap());
    assert_eq!(data.read().unwrap(), [(1 << (WARM_UP + ROUNDS)) - 1]);
}

#[test]
fn launches_that_nobody_waits_for_and_that_wait_for_room() {
    within_deadline(|| {
        let gpu = runtime().gpu(0).unwrap();
        let (queue, mut gate) = (gpu.queue().unwrap(), Gate::new(&gpu));
        let launch = || queue.launch::<nothing>((), ()).unwrap();
        gate.shut(&queue);
        let mut warm = Vec::from_iter((1..MAX_TREES).map(|_| launch()));
        gate.open();
        warm.extend((0..8).map(|_| launch()));
        warm.into_iter().for_each(|it| _ = it.wait().unwrap());

        gate.shut(&queue);
        (1..MAX_TREES).for_each(|_| drop(launch()));
        thread::scope(|scope| {
            scope.spawn(|| {
                thread::sleep(Duration::from_millis(50));
                gate.open();
            });
            assert_eq!(allocations_in(|| (0..100).for_each(|_| drop(launch()))), 0);
        });
        launch().wait().unwrap();
    });
}
