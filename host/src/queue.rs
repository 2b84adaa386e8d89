//! Launching kernels from the host.

use std::fmt;
use std::sync::{Arc, Mutex};

use aqlrt_abi::typed::{Kernel, Shape};

use crate::args::Lowering;
use crate::backend::Timing;
use crate::session::Lease;
use crate::util::lock;
use crate::{Args, Gpu, Launch, Result};

/// Runs launches on one GPU, each after the one before and all its descendants have ended.
///
/// Dropping it does not stop them.
pub struct Queue {
    /// Before the GPU, which keeps the runtime alive.
    lease: Mutex<Arc<Lease>>,
    timing: Timing,
    gpu: Gpu,
}

impl Queue {
    pub(crate) fn new(gpu: &Gpu, timing: Timing) -> Result<Self> {
        let lease = gpu.core.session().lease(gpu.id, timing)?;
        Ok(Self {
            lease: Mutex::new(Arc::new(lease)),
            timing,
            gpu: gpu.clone(),
        })
    }

    /// Launches the kernel `K`, and returns without waiting for it.
    ///
    /// `shape` is a [`Grid`](crate::Grid), or `()` for a `#[kernel(single)]`; an empty grid launches
    /// nothing. `args` is a tuple with an [`Arg`](crate::Arg) for each parameter. With 1,024 launches
    /// in flight in the runtime, or conflicting ones on more than 15 queues, this first waits for one
    /// to end.
    ///
    /// # Errors
    /// Nothing runs if the kernel has no code for this GPU, the grid is impossible, a buffer is
    /// closed to a GPU that would get it, or a host function that it can call has no handler.
    pub fn launch<K: Kernel>(&self, shape: K::Shape, args: impl Args<K::Params>) -> Result<Launch> {
        let session = self.gpu.core.session();
        let kernel = session.kernel::<K>(self.gpu.id)?;
        let sizes = kernel.info.sizes(shape.grid())?;
        let mut lowering = Lowering::new(&self.gpu, &session, kernel);
        args.lower(&mut lowering)?;
        let root = lowering.finish()?;

        let mut current = lock(&self.lease);
        if !current.is_of(&session) {
            *current = Arc::new(session.lease(self.gpu.id, self.timing)?);
        }
        let lease = Arc::clone(&current);
        drop(current);
        let tree = sizes.map(|sizes| session.launch(&lease, sizes, root));
        Ok(Launch::new(&self.gpu.core, tree.transpose()?))
    }
}

impl fmt::Debug for Queue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut queue = f.debug_struct("Queue");
        queue.field("gpu", &self.gpu).finish_non_exhaustive()
    }
}
