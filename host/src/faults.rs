//! The faults that a runtime's GPUs have reported.

use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Release};

use crate::Error;
use crate::util::lock;

/// A log that back ends write to from any thread, and that every wait looks at.
#[derive(Default)]
pub(crate) struct Faults {
    log: Mutex<Vec<Error>>,
    len: AtomicUsize,
}

/// A place in the log.
#[derive(Clone, Copy, Debug)]
pub(crate) struct FaultMark(usize);

impl Faults {
    pub(crate) fn report(&self, fault: Error) {
        tracing::error!(target: "aqlrt", %fault, "a GPU has faulted");
        let mut log = lock(&self.log);
        log.push(fault);
        self.len.store(log.len(), Release);
    }

    pub(crate) fn mark(&self) -> FaultMark {
        FaultMark(self.len.load(Acquire))
    }

    /// The first fault since `mark`.
    pub(crate) fn since(&self, mark: FaultMark) -> Option<Error> {
        (self.len.load(Acquire) > mark.0).then(|| lock(&self.log)[mark.0].clone())
    }
}
