//! One launch, from its acceptance to its end. What it takes then serves another.

use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use super::clock::Stamp;
use super::device::Device;
use super::owned::{Event, Kernel, Stream};
use super::traffic::{self, Backoff};
use crate::Result;
use crate::backend::{Completion, Timing};
use crate::error::error;
use crate::faults::Faults;
use crate::util::{Deadline, lock};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stage {
    /// The driver does not have it yet.
    Held,
    Submitted,
    Ended,
    /// It does not run and will never end: it faulted, or was withdrawn.
    Lost,
}

pub(super) struct Flight {
    name: String,
    device: &'static Device,
    kernel: Kernel,
    stage: Mutex<Stage>,
    end: Event,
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
            stage: Mutex::new(Stage::Lost),
            end: Event::new(device.context)?,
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
        self.stage = Mutex::new(Stage::Held);
        self.first_wait = OnceLock::new();
        Ok(())
    }

    /// Gives it to the driver, behind `after`, none of which is held.
    pub(super) fn submit(&self, stream: &Stream, after: &[Arc<Self>]) {
        let submit = || {
            after.iter().try_for_each(|it| stream.follow(&it.end))?;
            self.stamps
                .iter()
                .try_for_each(|it| it.start.take_on(stream))?;
            // SAFETY: promised to `board`.
            unsafe { stream.launch(&self.kernel)? };
            self.stamps
                .iter()
                .try_for_each(|it| it.end.take_on(stream))?;
            stream.record(&self.end)
        };
        let stage = submit().map_or_else(
            |cause| {
                let (name, gpu) = (&self.name, self.device.context.gpu);
                (self.faults).report(error!(Fault, "{gpu} could not start `{name}`: {cause}"));
                Stage::Lost
            },
            |()| Stage::Submitted,
        );
        *lock(&self.stage) = stage;
    }

    /// Says that it will never be submitted.
    pub(super) fn withdraw(&self) {
        *lock(&self.stage) = Stage::Lost;
    }

    /// Where it stands, which the driver is asked if need be.
    pub(super) fn poll(&self) -> Stage {
        let mut stage = lock(&self.stage);
        if *stage == Stage::Submitted {
            match self.end.has_happened() {
                Ok(false) => {}
                Ok(true) => *stage = Stage::Ended,
                Err(cause) => {
                    let (name, gpu) = (&self.name, self.device.context.gpu);
                    self.faults.report(error!(
                        Fault,
                        "{gpu} faulted in `{name}` or a kernel beside it: {cause}; the driver now \
                         refuses this process, so restart it, under `compute-sanitizer` to see where"
                    ));
                    *stage = Stage::Lost;
                }
            }
        }
        *stage
    }
}

impl Completion for Flight {
    fn wait(&self, timeout: Duration) -> bool {
        if timeout.is_zero() {
            return self.poll() == Stage::Ended;
        }
        let deadline = Deadline::after(timeout);
        loop {
            match self.poll() {
                Stage::Ended => return true,
                Stage::Lost => return false,
                _ if deadline.has_passed() => return false,
                Stage::Held => traffic::try_advance(),
                Stage::Submitted => {}
            }
            self.first_wait.get_or_init(Backoff::start).pause(deadline);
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
