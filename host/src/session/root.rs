//! What work on a stream takes, gathered without allocating.

use std::fmt;
use std::sync::Arc;

use smallvec::SmallVec;

use super::{LoadedKernel, Watchers};
use crate::backend::{ArgBytes, GpuId, GpuSet, MAX_ARGS};
use crate::memory::Use;

/// A list that allocates only past one item for each argument.
pub(crate) type PerArg<T> = SmallVec<[T; MAX_ARGS]>;

/// Something that must last until a tree ends.
pub(super) type Kept = Arc<dyn Send + Sync>;

/// What kind of work a tree is.
#[derive(Clone)]
pub(crate) enum What {
    Kernel(Arc<LoadedKernel>),
    /// This many launches.
    Batch(usize),
    /// What the host does, in a word.
    Host(&'static str),
}

impl What {
    pub(crate) fn name(&self) -> &str {
        match self {
            Self::Kernel(kernel) => &kernel.info.name,
            Self::Batch(_) => "batch",
            Self::Host(name) => name,
        }
    }

    pub(super) fn is_on_host(&self) -> bool {
        matches!(self, Self::Host(_))
    }

    pub(super) fn batched(&self) -> usize {
        if let Self::Batch(launches) = self {
            *launches
        } else {
            0
        }
    }
}

/// As the subject of a sentence.
impl fmt::Display for What {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Kernel(_) => write!(f, "the launch of `{}`", self.name()),
            _ => write!(f, "the {}", self.name()),
        }
    }
}

/// What some work uses and needs.
pub(crate) struct Claims {
    pub(crate) what: What,
    /// That of its queue.
    pub(crate) gpu: GpuId,
    /// Where its kernels may run.
    pub(crate) gpus: GpuSet,
    pub(crate) has_launchers: bool,
    pub(crate) may_call_host: bool,
    pub(crate) uses: PerArg<Use>,
    pub(crate) kept: PerArg<Kept>,
    pub(crate) watched: PerArg<Arc<Watchers>>,
}

impl Claims {
    pub(crate) fn new(what: What, gpu: GpuId) -> Self {
        Self {
            gpu,
            gpus: GpuSet::only(gpu),
            has_launchers: false,
            may_call_host: matches!(&what, What::Kernel(kernel) if kernel.needs.calls_host()),
            uses: PerArg::new(),
            kept: PerArg::new(),
            watched: PerArg::new(),
            what,
        }
    }

    /// Takes over what `other`, which has no launchers, uses and needs.
    pub(crate) fn absorb(&mut self, other: &mut Self) {
        self.may_call_host |= other.may_call_host;
        self.uses.append(&mut other.uses);
        self.kept.append(&mut other.kept);
        self.watched.append(&mut other.watched);
    }
}

/// A checked launch, less its grid.
pub(crate) struct Root {
    pub(crate) kernel: Arc<LoadedKernel>,
    pub(crate) args: ArgBytes,
    pub(crate) claims: Claims,
}

impl Root {
    pub(crate) fn new(kernel: Arc<LoadedKernel>) -> Self {
        Self {
            args: ArgBytes::new(),
            claims: Claims::new(What::Kernel(Arc::clone(&kernel)), kernel.gpu),
            kernel,
        }
    }
}
