//! A GPU's steady counter, and how it lines up with the host's clock.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use super::checked::Context;
use super::owned::{Kernel, Module, Stream};
use super::sys;
use super::words::{Word, Words};
use crate::Result;
use crate::deadline::Deadline;
use crate::error::error;
use crate::util::lock;

/// Stores the counter that `aqlrt_device::clock::now` reads. It counts nanoseconds.
const STAMP: &str = "
.version 7.0
.target sm_70
.address_size 64
.visible .entry stamp(.param .u64 to) {
    .reg .b64 at, now;
    ld.param.u64 at, [to];
    mov.u64 now, %globaltimer;
    st.relaxed.sys.u64 [at], now;
    ret;
}";

/// The two clocks drift apart, so they are compared again after this long.
const ANCHOR_LIFE: Duration = Duration::from_secs(1);
const ANCHORS_KEPT: usize = 4096;
const TRIES: usize = 5;
/// How long to watch for a stamp before leaving the wait to the driver.
const WATCH: Duration = Duration::from_millis(1);

/// One moment on both clocks. The host's reading is late by a write across the bus.
#[derive(Clone, Copy)]
struct Anchor {
    ticks: u64,
    instant: Instant,
}

impl Anchor {
    fn convert(self, ticks: u64) -> Option<Instant> {
        let distance = Duration::from_nanos(ticks.abs_diff(self.ticks));
        match ticks >= self.ticks {
            true => self.instant.checked_add(distance),
            false => self.instant.checked_sub(distance),
        }
    }
}

pub(super) struct Clock {
    function: sys::Function,
    stream: Stream,
    /// Oldest first. A reading goes by the last one before it, so its instant never changes.
    anchors: Mutex<VecDeque<Anchor>>,
    words: Words,
    _module: Module,
}

/// A word of host memory for one reading. It must outlast the kernel that writes it.
pub(super) struct Stamp {
    clock: &'static Clock,
    word: Word,
}

impl Clock {
    pub(super) fn new(context: Context) -> Result<Self> {
        let module = Module::load(context, STAMP)?;
        Ok(Self {
            function: module.function("stamp")?,
            stream: Stream::new(context)?,
            anchors: Mutex::default(),
            words: Words::new(context),
            _module: module,
        })
    }

    pub(super) fn stamp(&'static self) -> Result<Stamp> {
        let word = self.words.take()?;
        Ok(Stamp { clock: self, word })
    }

    pub(super) fn is_stale(&self) -> bool {
        (lock(&self.anchors).back()).is_none_or(|last| last.instant.elapsed() > ANCHOR_LIFE)
    }

    /// Compares the clocks. It runs a kernel, so the GPU should be idle.
    pub(super) fn calibrate(&'static self) -> Result<()> {
        let mut best = self.compare()?;
        for _ in 1..TRIES {
            let next = self.compare()?;
            if next.convert(best.ticks) < Some(best.instant) {
                best = next;
            }
        }
        let mut anchors = lock(&self.anchors);
        if anchors.len() == ANCHORS_KEPT {
            anchors.pop_front();
        }
        anchors.push_back(best);
        Ok(())
    }

    fn compare(&'static self) -> Result<Anchor> {
        let stamp = self.stamp()?;
        stamp.take_on(&self.stream)?;
        let watch = Deadline::after(WATCH);
        while stamp.ticks() == 0 && !watch.has_passed() {}
        let seen = (stamp.ticks() != 0).then(Instant::now);
        self.stream.synchronize()?;
        Ok(Anchor {
            ticks: stamp.ticks(),
            instant: seen.unwrap_or_else(Instant::now),
        })
    }

    pub(super) fn instant(&self, ticks: u64) -> Result<Instant> {
        let anchors = lock(&self.anchors);
        let before = anchors.partition_point(|anchor| anchor.ticks <= ticks);
        let anchor = anchors.get(before.saturating_sub(1));
        let invalid = || error!(InvalidInput, "{ticks} is no reading of the GPU's counter");
        anchor.and_then(|it| it.convert(ticks)).ok_or_else(invalid)
    }
}

impl Stamp {
    /// Has `stream` read the counter once its earlier work has ended.
    pub(super) fn take_on(&self, stream: &Stream) -> Result<()> {
        let kernel = Kernel {
            function: self.clock.function,
            blocks: [1; 3],
            threads: [1; 3],
            shared_bytes: 0,
            parameters: self.word.address().0.to_ne_bytes()[..].into(),
        };
        // SAFETY: it takes one address, and neither the word nor the module is ever freed.
        unsafe { stream.launch(&kernel) }
    }

    fn ticks(&self) -> u64 {
        self.word.load()
    }

    /// When it was taken.
    pub(super) fn instant(&self) -> Option<Instant> {
        self.clock.instant(self.ticks()).ok()
    }
}
