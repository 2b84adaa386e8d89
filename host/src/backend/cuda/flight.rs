//! One launch, from its acceptance to its end. What it takes then serves another.

use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use super::clock::Stamp;
use super::device::Device;
use super::owned::{Event, Kernel, Stream};
use super::traffic::{self, Backoff};
use super::words::Word;
use crate::backend::{Completion, Timing};
use crate::deadline::Deadline;
use crate::error::error;
use crate::faults::Faults;
use crate::util::lock;
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stage {
    /// The driver does not have it yet.
    Held,
    Submitted,
    Ended,
    /// It does not run and will never end: it faulted, or was withdrawn.
    Lost,
}

/// What first tells the host that a launch has ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Herald {
    Event,
    /// A word of host memory, which spares the driver's slow queries. It says nothing of faults and
    /// no stream can follow it, so the event is still recorded if either is needed.
    Flag,
}

struct Progress {
    stage: Stage,
    /// The stream whose last launch this is, while its event has yet to be recorded there.
    unrecorded_on: Option<Stream>,
}

impl Progress {
    fn at(stage: Stage) -> Self {
        let unrecorded_on = None;
        Self {
            stage,
            unrecorded_on,
        }
    }
}

pub(super) struct Flight {
    name: String,
    device: &'static Device,
    kernel: Kernel,
    progress: Mutex<Progress>,
    end: Event,
    flag: Word,
    stamps: Option<Range<Stamp>>,
    first_wait: OnceLock<Backoff>,
    faults: Arc<Faults>,
}

impl Flight {
    /// One with no launch yet.
    pub(super) fn new(device: &'static Device, faults: &Arc<Faults>) -> Result<Self> {
        Ok(Self {
            name: String::new(),
            device,
            kernel: Kernel::default(),
            progress: Mutex::new(Progress::at(Stage::Lost)),
            end: Event::new(device.context)?,
            flag: device.flags.take()?,
            stamps: None,
            first_wait: OnceLock::new(),
            faults: Arc::clone(faults),
        })
    }

    /// Makes it stand for a new launch, which is held.
    ///
    /// # Safety
    /// As for [`Stream::launch`].
    pub(super) unsafe fn board(
        &mut self,
        name: &str,
        kernel: Kernel,
        timing: Timing,
    ) -> Result<()> {
        let clock = &self.device.clock;
        self.stamps = None;
        if timing == Timing::On {
            self.stamps = Some(clock.stamp()?..clock.stamp()?);
        }
        name.clone_into(&mut self.name);
        self.kernel = kernel;
        self.progress = Mutex::new(Progress::at(Stage::Held));
        self.first_wait = OnceLock::new();
        Ok(())
    }

    /// Gives it to the driver, behind `after`, none of which is held.
    pub(super) fn submit(&self, stream: &Stream, after: &[Arc<Self>], herald: Herald) {
        let submit = || -> Result<_> {
            for earlier in after {
                earlier.record_end();
                stream.follow(&earlier.end)?;
            }
            (self.stamps.iter()).try_for_each(|it| it.start.take_on(stream))?;
            // SAFETY: promised to `board`.
            unsafe { stream.launch(&self.kernel)? };
            (self.stamps.iter()).try_for_each(|it| it.end.take_on(stream))?;
            // Only now, since its cache miss would hold the kernel up.
            self.flag.clear();
            // SAFETY: its lane keeps it, and so the flag, until it has ended.
            let flagged = herald == Herald::Flag && unsafe { stream.raise(self.flag.address()) };
            if !flagged {
                stream.record(&self.end)?;
            }
            Ok(Progress {
                stage: Stage::Submitted,
                unrecorded_on: flagged.then_some(*stream),
            })
        };
        let progress = self.device.context.batch(submit).unwrap_or_else(|cause| {
            let (name, gpu) = (&self.name, self.device.context.gpu);
            (self.faults).report(error!(Fault, "{gpu} could not start `{name}`: {cause}"));
            Progress::at(Stage::Lost)
        });
        *lock(&self.progress) = progress;
    }

    /// Makes it stand for work of the host's, which launches can be held for.
    pub(super) fn shut(&mut self) -> Result<()> {
        self.progress = Mutex::new(Progress::at(Stage::Held));
        Ok(())
    }

    /// Says that the host's work has ended.
    pub(super) fn end_unflown(&self) {
        *lock(&self.progress) = Progress::at(Stage::Ended);
    }

    /// Says that it will never be submitted.
    pub(super) fn withdraw(&self) {
        *lock(&self.progress) = Progress::at(Stage::Lost);
    }

    /// Records its event, if that was put off. This comes before any other use of its stream.
    pub(super) fn record_end(&self) {
        self.record(&mut lock(&self.progress));
    }

    fn record(&self, progress: &mut Progress) {
        if let Some(stream) = progress.unrecorded_on.take()
            && let Err(cause) = stream.record(&self.end)
        {
            progress.stage = self.lost_to(&cause);
        }
    }

    fn lost_to(&self, cause: &Error) -> Stage {
        let (name, gpu) = (&self.name, self.device.context.gpu);
        self.faults.report(error!(
            Fault,
            "{gpu} faulted in `{name}` or a kernel beside it: {cause}; the driver now \
             refuses this process, so restart it, under `compute-sanitizer` to see where"
        ));
        Stage::Lost
    }

    fn is_flagged(&self) -> bool {
        self.flag.load() != 0
    }

    /// Where it stood when it was last polled, having been submitted. This waits for nothing.
    pub(super) fn last_seen(&self) -> Stage {
        (self.progress.try_lock()).map_or(Stage::Submitted, |it| it.stage)
    }

    /// Where it stands, which the driver is asked if need be.
    pub(super) fn poll(&self) -> Stage {
        let mut progress = lock(&self.progress);
        if progress.stage == Stage::Submitted && self.is_flagged() {
            *progress = Progress::at(Stage::Ended);
        }
        self.record(&mut progress);
        if progress.stage == Stage::Submitted {
            progress.stage = match self.end.has_happened() {
                Ok(false) => Stage::Submitted,
                Ok(true) => Stage::Ended,
                Err(cause) => self.lost_to(&cause),
            };
        }
        progress.stage
    }

    /// Watches its flag, if nothing else would tell of its end yet.
    fn watch(&self, timeout: Duration) {
        if lock(&self.progress).unrecorded_on.is_some() {
            let deadline = Deadline::after(timeout);
            while !self.is_flagged() && !deadline.has_passed() {
                std::hint::spin_loop();
            }
        }
    }
}

impl Completion for Flight {
    fn wait(&self, timeout: Duration) -> bool {
        if timeout.is_zero() {
            return self.poll() == Stage::Ended;
        }
        let deadline = Deadline::after(timeout);
        let backoff = self.first_wait.get_or_init(Backoff::start);
        self.watch(timeout.min(backoff.spin_left()));
        loop {
            match self.poll() {
                Stage::Ended => return true,
                Stage::Lost => return false,
                _ if deadline.has_passed() => return false,
                Stage::Held => traffic::try_advance(),
                Stage::Submitted => {}
            }
            backoff.pause(deadline);
        }
    }

    fn span(&self) -> Option<Range<Instant>> {
        let stamps = self.stamps.as_ref()?;
        Some(stamps.start.instant()?..stamps.end.instant()?)
    }

    fn handle(&self) -> u64 {
        std::ptr::from_ref(self).addr() as u64
    }
}
