//! What a launch takes, gathered without allocating.

use std::sync::Arc;

use smallvec::SmallVec;

use super::{LoadedKernel, Watchers};
use crate::backend::{ArgBytes, GpuSet, MAX_ARGS};
use crate::buffer::{Access, Memory};

/// A list that allocates only past one item for each argument.
pub(crate) type PerArg<T> = SmallVec<[T; MAX_ARGS]>;

/// Something that must last until a tree ends.
pub(super) type Kept = Arc<dyn Send + Sync>;

/// A checked launch, less its grid.
pub(crate) struct Root {
    pub(crate) kernel: Arc<LoadedKernel>,
    pub(crate) args: ArgBytes,
    /// Where the tree's kernels may run.
    pub(crate) gpus: GpuSet,
    pub(crate) has_launchers: bool,
    pub(crate) buffers: PerArg<(Arc<Memory>, Access)>,
    pub(crate) kept: PerArg<Kept>,
    pub(crate) watched: PerArg<Arc<Watchers>>,
}

impl Root {
    pub(crate) fn new(kernel: Arc<LoadedKernel>) -> Self {
        Self {
            args: ArgBytes::new(),
            gpus: GpuSet::only(kernel.gpu),
            has_launchers: false,
            buffers: PerArg::new(),
            kept: PerArg::new(),
            watched: PerArg::new(),
            kernel,
        }
    }

    pub(super) fn may_call_host(&self) -> bool {
        self.has_launchers || self.kernel.needs.calls_host()
    }
}
