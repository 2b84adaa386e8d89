//! What the tests of launch trees share.

use std::env;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Acquire;
use std::time::{Duration, Instant};

use aqlrt::{
    Args, Atomics, Backend, Buffer, Builder, ErrorKind, Kernel, Launcher, Queue, Report, Result,
    Runtime,
};
use aqlrt_tests::children::{count, stamped};
use bytemuck::Pod;

use crate::support::{PATIENCE, run, wave_sizes};

pub const SMALLEST_RING: u32 = 64;

/// Which GPU each entry of a table is of: one alone, a peer alone, and both.
pub const TABLES: [&[usize]; 3] = [&[0], &[1], &[0, 1]];

/// A runtime with the smallest ring, and a queue on its first GPU.
pub struct Rig {
    pub rt: Runtime,
    pub queue: Queue,
}

impl Rig {
    pub fn new(builder: Builder) -> Self {
        let rt = builder.launch_ring(SMALLEST_RING).build().unwrap();
        let queue = rt.gpu(0).unwrap().queue().unwrap();
        Self { rt, queue }
    }

    pub fn plain() -> Self {
        Self::new(Runtime::builder())
    }

    /// A machine's only GPU stands in for its own peer.
    pub fn on<K: Kernel>(&self, gpu: usize) -> Launcher<K> {
        let gpu = if self.rt.gpus().len() == 1 { 0 } else { gpu };
        self.rt.gpu(gpu).unwrap().launcher().unwrap()
    }

    pub fn table<K: Kernel>(&self, gpus: &[usize]) -> Vec<Launcher<K>> {
        gpus.iter().map(|gpu| self.on(*gpu)).collect()
    }

    pub fn shared<T: Pod>(&self, contents: &[T]) -> Buffer<T> {
        self.rt.shared_buffer(contents).unwrap()
    }

    pub fn counts(&self) -> Atomics<AtomicU32> {
        self.rt.shared_atomics(&[0u32; count::LEN]).unwrap()
    }

    pub fn run<K: Kernel>(&self, shape: K::Shape, args: impl Args<K::Params>) -> Result<Report> {
        run(self.queue.launch::<K>(shape, args))
    }
}

/// Runs `test` for each of `AQLRT_TEST_SEEDS` scheduler seeds, at alternate wave sizes. Under
/// `aqlrt emulate` the process has one seed, so there it repeats an eighth as often.
pub fn over_seeds(test: impl Fn(Builder, u32)) {
    let seeds = env::var("AQLRT_TEST_SEEDS").map_or(24, |text| text.parse::<u32>().unwrap());
    let seeds = match crate::support::runtime().backend() {
        Backend::Emu => seeds,
        _ => seeds.div_ceil(8).max(2),
    };
    for (seed, size) in (0..seeds).zip(wave_sizes().into_iter().cycle()) {
        eprintln!("seed {seed} at {size:?}");
        let builder = Runtime::builder().emulator_seed(seed.into());
        test(builder.wave_size(size), seed);
    }
}

/// What these stamps make of `value`.
pub fn after_stamps(value: u32, marks: impl IntoIterator<Item = u32>) -> u32 {
    marks.into_iter().fold(value, stamped)
}

/// Numbers that look random, and follow from `seed`.
pub fn numbers(seed: u32) -> impl Iterator<Item = u32> {
    let mut state = u64::from(seed);
    std::iter::repeat_with(move || {
        state = state
            .wrapping_mul(0x5851_f42d_4c95_7f2d)
            .wrapping_add(0x1405_7b7e_f767_814f);
        (state >> 33) as u32
    })
}

#[track_caller]
pub fn wait_until_at_least(word: &AtomicU32, least: u32) {
    let start = Instant::now();
    while word.load(Acquire) < least {
        assert!(start.elapsed() < PATIENCE, "{word:?} never came to {least}");
        std::thread::sleep(Duration::from_micros(200));
    }
}

/// Runs a tree that needs all of a pool. The last tree's share may come back only after its `wait`
/// has returned, so this tries again for a while; what has leaked never comes back.
#[track_caller]
pub fn with_the_whole_pool<T>(tree: impl Fn() -> Result<T>) -> T {
    for pause in 0..10 {
        match tree() {
            Err(error) if error.kind() == ErrorKind::Exhausted => {}
            ended => return ended.unwrap(),
        }
        std::thread::sleep(Duration::from_millis(1 << pause));
    }
    tree().unwrap()
}
