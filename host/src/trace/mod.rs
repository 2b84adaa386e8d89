//! The timeline that `AQLRT_TRACE` asks for.
//!
//! Work is noted in a [`Recorder`] when it is known to have ended. One thread for each runtime looks
//! for work that nobody waits for, gathers the kernels' zones, and writes all that to the file.

mod file;
mod json;
mod lanes;
mod recorder;
mod sweeper;
mod timeline;
mod zones;

use std::path::Path;
use std::sync::{Arc, Mutex, Weak};
use std::time::Instant;

use aqlrt_abi::wire::{MarkerId, ZoneLog};

use crate::Result;
use crate::backend::{GpuId, Platform};
use crate::session::Session;
use crate::util::lock;
use file::TraceFile;
pub(crate) use recorder::Recorder;
use sweeper::{Round, Sweeper};
use timeline::Timeline;
use zones::Zones;

/// One runtime's part in a trace.
pub(crate) struct Trace {
    pub(crate) recorder: Arc<Recorder>,
    zones: Mutex<Zones>,
    session: Mutex<Weak<Session>>,
    sweeper: Arc<Sweeper>,
}

impl Trace {
    /// Nothing that can fail may follow this, since it replaces what the file held.
    pub(crate) fn start(path: &Path, platform: &Arc<dyn Platform>) -> Result<Arc<Self>> {
        let sweeper = Sweeper::start(platform.backend())?;
        let file = TraceFile::open(path).inspect_err(|_| sweeper.finish())?;
        let trace = Arc::new(Self {
            recorder: Arc::new(Recorder::new(Timeline::new(file, &**platform))),
            zones: Mutex::new(Zones::new(platform)),
            session: Mutex::default(),
            sweeper,
        });
        let swept = Arc::downgrade(&trace);
        (trace.sweeper).assign(move |round| swept.upgrade().iter().for_each(|it| it.sweep(round)));
        Ok(trace)
    }

    /// Says where the runtime's work is from now on.
    pub(crate) fn follow(&self, session: &Arc<Session>) {
        *lock(&self.session) = Arc::downgrade(session);
    }

    /// Where a module on `gpu` that has zones with these `names` records them.
    pub(crate) fn zone_log<'n>(
        &self,
        gpu: GpuId,
        names: impl Iterator<Item = &'n (MarkerId, String)>,
    ) -> Result<ZoneLog> {
        lock(&self.zones).log_for(gpu, names)
    }

    /// Writes what is left, and lets go of the file.
    pub(crate) fn finish(&self) {
        self.sweeper.finish();
    }

    fn sweep(&self, round: Round) {
        // What ends later is held back, so that a queue's slices are placed in their order.
        let horizon = Instant::now();
        let session = lock(&self.session).upgrade();
        session.inspect(|session| session.reap());
        let zones = lock(&self.zones).gather();
        zones.into_iter().for_each(|zone| self.recorder.add(zone));
        match round {
            Round::Routine => self.recorder.write(Some(horizon)),
            Round::Last => {
                let losses = lock(&self.zones).losses();
                losses.into_iter().for_each(|loss| self.recorder.add(loss));
                self.recorder.close();
            }
        }
    }
}
