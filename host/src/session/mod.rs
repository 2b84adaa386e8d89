//! All that typed launches share: streams, modules, rings and the trees in flight.
//!
//! A fault stops waves wherever they are, perhaps between reserving a slot and publishing it, which
//! would stall that ring for everyone. So a fault ends the whole session, with every tree in it, and
//! the runtime starts another. Buffers do not belong to a session.

mod deadlock;
mod escort;
mod failure;
mod foreign;
mod frames;
mod launch_ring;
mod module;
mod resident;
mod root;
mod states;
mod statics;
mod streams;
mod submit;
mod tree;
mod trees;
mod units;
mod waiting;

use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use aqlrt_abi::wire::TreeId;

pub(crate) use deadlock::Caller;
pub(crate) use escort::Job;
pub(crate) use foreign::Bindings;
pub(crate) use launch_ring::OwnRing;
pub(crate) use module::{LoadedKernel, LoadedModule};
pub(crate) use root::{Claims, PerArg, Root, What};
pub(crate) use states::Tally;
pub(crate) use statics::Written;
#[cfg(feature = "capture")]
pub(crate) use statics::managed;
pub(crate) use streams::{FirstFailure, Lease};
pub(crate) use submit::Member;
pub(crate) use tree::{Tree, Watchers};
pub(crate) use trees::Trees;
pub(crate) use units::{Found, Units};

use crate::backend::{GpuId, Platform};
use crate::calls::{self, Services};
use crate::deadline::Deadline;
use crate::error::error;
use crate::faults::{FaultMark, Faults};
use crate::util::lock;
use crate::{Error, WaveSize};
use resident::{Lazy, Resident};

/// How long kernels get to end once the runtime's last handle is gone.
const SHUTDOWN_GRACE: Duration = Duration::from_millis(250);

/// What the builder chose.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Settings {
    pub(crate) wave_size: Option<WaveSize>,
    pub(crate) launch_ring: u32,
    pub(crate) backlog: u32,
    pub(crate) frames: u32,
    pub(crate) call_ring: Option<u32>,
}

pub(crate) struct Session {
    /// Held while launching and while ending, so that no tree starts in a session that has ended.
    streams: Mutex<streams::Streams>,
    residents: Vec<Resident>,
    /// After the rings, whose kernels use them.
    frames: Lazy<frames::Frames>,
    pub(crate) trees: Arc<Trees>,
    /// The trees whose handlers or callbacks wait for room among those.
    crowded: Mutex<Vec<TreeId>>,
    /// Why it ended, once it has begun to.
    ended: OnceLock<Error>,
    /// What seals its launch headers; never 0.
    secret: u64,
    started: FaultMark,
    pub(crate) settings: Settings,
    pub(crate) written: Arc<Written>,
    bindings: Arc<Bindings>,
    services: Arc<Services>,
    faults: Arc<Faults>,
    platform: Arc<dyn Platform>,
}

impl Session {
    pub(crate) fn new(
        platform: &Arc<dyn Platform>,
        faults: &Arc<Faults>,
        services: &Arc<Services>,
        settings: Settings,
        written: Arc<Written>,
        bindings: Arc<Bindings>,
    ) -> Arc<Self> {
        let session = Arc::new(Self {
            streams: Mutex::default(),
            residents: platform
                .gpus()
                .iter()
                .map(|_| Resident::default())
                .collect(),
            frames: Lazy::default(),
            trees: Arc::default(),
            crowded: Mutex::default(),
            ended: OnceLock::new(),
            secret: RandomState::new().hash_one(0) | 1,
            started: faults.mark(),
            settings,
            written,
            bindings,
            services: Arc::clone(services),
            faults: Arc::clone(faults),
            platform: Arc::clone(platform),
        });
        (services.trace.as_ref()).inspect(|trace| trace.follow(&session));
        session
    }

    pub(crate) fn successor(&self) -> Arc<Self> {
        let (written, bindings) = (Arc::clone(&self.written), Arc::clone(&self.bindings));
        Self::new(
            &self.platform,
            &self.faults,
            &self.services,
            self.settings,
            written,
            bindings,
        )
    }

    #[cfg(feature = "capture")]
    pub(crate) fn wave_size(&self) -> Option<WaveSize> {
        self.settings.wave_size
    }

    fn resident(&self, gpu: GpuId) -> &Resident {
        &self.residents[gpu.index()]
    }

    /// Whether a GPU has faulted since it started. If so, it has ended by the time this returns.
    pub(crate) fn end_if_faulted(&self) -> bool {
        let fault = self.faults.since(self.started);
        fault.map(|fault| self.end(&fault)).is_some()
    }

    /// Releases what the trees that have ended held.
    pub(crate) fn reap(&self) {
        for tree in self.trees.iter() {
            self.try_finish(&tree);
        }
    }

    /// Fails the host calls whose handlers are running, and releases their waves.
    pub(crate) fn fail_running_calls(&self) {
        let queues = self.residents.iter().filter_map(Resident::calls_if_started);
        queues.for_each(|calls| calls.fail_running());
        let cause = calls::dropped();
        for tree in self.trees.all() {
            if let Some(ledger) = tree
                .ledger
                .get()
                .filter(|it| !it.settles_within(Duration::ZERO))
            {
                tree.fail_for(&cause);
                ledger.abandon(&cause);
            }
        }
        self.trees.untied_ledger.abandon(&cause);
    }

    pub(crate) fn shut_down(&self) {
        let deadline = Deadline::after(SHUTDOWN_GRACE);
        for tree in self.trees.all() {
            while !self.advance(&tree, deadline) && !deadline.has_passed() {}
        }
        self.end(&error!(Shutdown, "its runtime was dropped"));
    }

    fn end(&self, cause: &Error) {
        let mut streams = lock(&self.streams);
        if self.ended.set(cause.clone()).is_err() {
            return;
        }
        // First, since a wave whose host call is cut off ends as if all were well.
        let mut lost = self.trees.all();
        lost.retain(|tree| !self.try_finish(tree));
        for tree in &lost {
            let stopped = || cause.context(format!("{} was stopped", tree.what));
            tree.fail(self.recorded_failure(tree).unwrap_or_else(stopped));
            tree.ledger.get().inspect(|ledger| ledger.abandon(cause));
        }
        self.residents.iter().for_each(Resident::close_calls);
        streams.stop();
        self.residents.iter().for_each(Resident::halt_launches);
        // No kernel runs now, so their memory can go.
        for tree in lost {
            self.finish(&tree, None);
        }
    }
}
