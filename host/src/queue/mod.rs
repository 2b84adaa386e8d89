//! Queues, and launching kernels from the host.

mod batch;
mod event;
mod host_work;
mod statics;

use std::fmt;
use std::sync::{Arc, Mutex};

use aqlrt_abi::typed::{Kernel, Shape};
use aqlrt_abi::wire::Sizes;

use crate::args::Lowering;
use crate::backend::Timing;
use crate::deadline::Deadline;
use crate::session::{FirstFailure, Lease, LoadedKernel, Session};
use crate::util::lock;
use crate::{Args, Gpu, Launch, Report, Result, RunArgs};
pub use batch::Batch;
pub use event::Event;
pub use host_work::Download;

/// Runs kernels on one GPU, and copies and callbacks, each after the one before has ended: a kernel
/// with all its descendants.
///
/// Dropping it does not stop them.
pub struct Queue {
    /// Before the GPU, which keeps the runtime alive.
    lease: Mutex<Arc<Lease>>,
    failure: Arc<FirstFailure>,
    timing: Timing,
    pub(crate) gpu: Gpu,
}

impl Queue {
    pub(crate) fn new(gpu: &Gpu, timing: Timing) -> Result<Self> {
        let is_traced = gpu.core.services.trace.is_some();
        let timing = if is_traced { Timing::On } else { timing };
        let failure = Arc::default();
        let lease = gpu.core.session().lease(gpu.id, timing, &failure)?;
        Ok(Self {
            lease: Mutex::new(Arc::new(lease)),
            failure,
            timing,
            gpu: gpu.clone(),
        })
    }

    /// Its hold on a stream of `session`.
    fn lease(&self, session: &Arc<Session>) -> Result<Arc<Lease>> {
        let mut current = lock(&self.lease);
        if !current.is_of(session) {
            *current = Arc::new(session.lease(self.gpu.id, self.timing, &self.failure)?);
        }
        Ok(Arc::clone(&current))
    }

    /// `K` on this GPU, and its checked grid unless that is empty.
    pub(crate) fn shaped<K: Kernel>(
        &self,
        session: &Session,
        shape: K::Shape,
    ) -> Result<(Arc<LoadedKernel>, Option<Sizes>)> {
        let kernel = session.kernel::<K>(self.gpu.id)?;
        let sizes = kernel.info.sizes(shape.grid())?;
        Ok((kernel, sizes))
    }

    pub(crate) fn submit(
        &self,
        session: &Arc<Session>,
        sizes: Option<Sizes>,
        lowering: &mut Lowering<'_>,
    ) -> Result<Launch> {
        let (root, lease) = (lowering.finish()?, self.lease(session)?);
        let tree = sizes.map(|sizes| session.launch(&lease, sizes, root));
        Ok(Launch::new(&self.gpu.core, tree.transpose()?))
    }

    /// Gives the events that it waits for some work to hold up, if none has come since.
    fn honour_waits(&self, session: &Session, lease: &Lease) -> Result<()> {
        if session.awaits(lease) {
            self.on_host("wait", [], |[], _| Ok(()))?;
        }
        Ok(())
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
        let (kernel, sizes) = self.shaped::<K>(&session, shape)?;
        let mut lowering = Lowering::of::<K>(&self.gpu, &session, kernel);
        args.lower(&mut lowering)?;
        self.submit(&session, sizes, &mut lowering)
    }

    /// Launches `K` and waits for it. Where [`launch`](Self::launch) takes a buffer, this also takes a
    /// slice, an array or a `Vec` of the host's, which is copied there and, if it is written, back.
    ///
    /// # Errors
    /// As for `launch` and [`Launch::wait`]. The host's slices are then as they were.
    pub fn run<K: Kernel>(&self, shape: K::Shape, args: impl RunArgs<K::Params>) -> Result<Report> {
        let session = self.gpu.core.session();
        let (kernel, sizes) = self.shaped::<K>(&session, shape)?;
        let lowering = Lowering::of::<K>(&self.gpu, &session, kernel);
        args.around(lowering, |mut lowering| {
            self.submit(&session, sizes, &mut lowering)?.wait()
        })
    }

    /// Waits for all the work that it has been given.
    ///
    /// # Errors
    /// The first failure of its work since the last call, even if a wait has told of that already.
    /// Cancelling is none. Also if its work waits for a launch that has failed and cannot end.
    pub fn synchronize(&self) -> Result<()> {
        let session = self.gpu.core.session();
        let lease = self.lease(&session)?;
        self.honour_waits(&session, &lease)?;
        let pending = session.pending(&lease);
        (pending.iter()).try_for_each(|tree| tree.wait_for_turn_and_end(Deadline::NEVER))?;
        // Later failures are left for their buffers and for stderr.
        self.failure.take()
    }
}

impl fmt::Debug for Queue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut queue = f.debug_struct("Queue");
        queue.field("gpu", &self.gpu).finish_non_exhaustive()
    }
}
