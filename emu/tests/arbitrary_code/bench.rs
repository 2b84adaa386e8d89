//! A machine that runs damaged code, and what became of it.

use std::collections::BTreeMap;
use std::ptr::NonNull;
use std::sync::mpsc::Sender;
use std::time::{Duration, Instant};

use aqlrt_emu::{Attributes, Cause, Config, Fault, Image};

use crate::rig::{GPU, Launch, Rig, wait_until};

/// A kernel that gets this far, or takes this long, is stopped.
const ENDLESS_INSTRUCTIONS: u64 = 200_000;
const ENDLESS_TIME: Duration = Duration::from_millis(250);

/// Memory lies at low offsets from 0 and from 2^32, where arbitrary code is likely to point.
pub const PRIVATE: u64 = 0x100;
pub const SHARED: u64 = 1 << 32 | PRIVATE;
pub const MEMORY_BYTES: usize = 16 << 10;

const GUARD: u64 = 0x0123_4567_89ab_cdef;

/// How many runs came to each kind of end.
pub type Tally = BTreeMap<String, u32>;

pub struct Bench {
    pub rig: Rig,
    /// Two mapped parts, each between guards. It is dropped after the machine.
    memory: Vec<u64>,
    tally: Tally,
    progress: Sender<()>,
}

impl Bench {
    /// It tells `progress` of every run.
    pub fn new(config: Config, progress: Sender<()>) -> Self {
        let rig = Rig::with(config);
        let mut memory = vec![GUARD; 5 * MEMORY_BYTES / 8];
        let start = NonNull::from(&mut memory[..]).cast::<u8>();
        for (part, address, attributes) in [
            (1, PRIVATE, Attributes::private(GPU, "private")),
            (3, SHARED, Attributes::shared("shared")),
        ] {
            // SAFETY: the part lies inside `memory`, which outlives the machine, and which nothing
            // else uses until the machine is gone.
            unsafe {
                let host = start.add(part * MEMORY_BYTES);
                let host = NonNull::slice_from_raw_parts(host, MEMORY_BYTES);
                rig.machine.map(address, host, attributes).unwrap();
            }
        }
        Self {
            rig,
            memory,
            tally: Tally::new(),
            progress,
        }
    }

    /// Runs `launch` on a queue of its own, with `contents` in place of its image's.
    pub fn run(&mut self, image: &Image, contents: &[u8], launch: &Launch) -> Option<Fault> {
        let (machine, start) = (&self.rig.machine, image.memory().as_ptr().as_ptr());
        assert_eq!(contents.len(), image.memory().size());
        // SAFETY: the lengths are equal, and no queue exists.
        unsafe { start.copy_from_nonoverlapping(contents.as_ptr(), contents.len()) };
        machine.invalidate_code();

        let instructions = || machine.counters().total.instructions;
        let (last, started) = (instructions() + ENDLESS_INSTRUCTIONS, Instant::now());
        let ring = self.rig.ring(GPU, 4);
        ring.submit(launch.packet);
        wait_until(|| {
            let is_endless = instructions() > last || started.elapsed() > ENDLESS_TIME;
            launch.done.value() == 0 || ring.fault().is_some() || is_endless
        });
        let fault = ring.fault().cloned();
        drop(ring);

        let end = match &fault {
            Some(fault) => {
                let report = fault.to_string();
                assert!(!matches!(fault.cause, Cause::Internal(_)), "{report}");
                let cause = format!("{:?}", fault.cause);
                cause.split(['(', ' ']).next().unwrap().to_owned()
            }
            None if launch.done.value() == 0 => "ended".to_owned(),
            None => "stopped".to_owned(),
        };
        *self.tally.entry(end).or_default() += 1;
        self.progress.send(()).unwrap();
        fault
    }

    /// Checks that the machine still works, and that kernels wrote the mapped memory alone.
    pub fn finish(self) -> Tally {
        self.rig.settle();
        drop(self.rig);
        let parts = self.memory.chunks(MEMORY_BYTES / 8);
        let written = parts.map(|part| part.iter().any(|&word| word != GUARD));
        assert_eq!(Vec::from_iter(written), [false, true, false, true, false]);
        self.tally
    }
}
