//! Copies, fills and callbacks in a queue's order.

use std::fmt;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};

use bytemuck::Pod;

use super::Queue;
use crate::error::error;
use crate::memory::{Access, Use};
use crate::session::{Claims, Job, Session, Tree, What};
use crate::slice::{check_lengths, zeros};
use crate::util::lock;
use crate::{Launch, Result, Slice, SliceMut, transfer};

/// None of these waits: each returns a [`Launch`], and its buffers know of it as of a kernel's.
///
/// Each fails if work that wrote one of its buffers has failed and no wait has said so.
impl Queue {
    /// Copies between two buffers, or ranges of them, in any memory of this runtime.
    ///
    /// # Errors
    /// The lengths differ, a buffer is of another runtime, or `to` [is lent](crate::Buffer::is_lent).
    pub fn copy<'t, 'f, T: Pod>(
        &self,
        to: impl Into<SliceMut<'t, T>>,
        from: impl Into<Slice<'f, T>>,
    ) -> Result<Launch> {
        let (to, from) = (to.into().range, from.into());
        check_lengths("copy", from.len(), "to", to.len())?;
        let uses = [
            self.claim(to, Access::Write)?,
            self.claim(from, Access::Read)?,
        ];
        let platform = Arc::clone(&self.gpu.core.platform);
        self.on_host("copy", uses, move |[to, from], tree| {
            // SAFETY: they are this step's, equally long, and were borrowed apart.
            tree.while_running(|| unsafe { transfer::copy(&*platform, to, from) })
        })
    }

    /// Sets every element of `to` to `value`.
    ///
    /// # Errors
    /// As for [`copy`](Self::copy).
    pub fn fill<'t, T: Pod>(&self, to: impl Into<SliceMut<'t, T>>, value: T) -> Result<Launch> {
        let uses = [self.claim(to.into().range, Access::Write)?];
        let (platform, value) = (
            Arc::clone(&self.gpu.core.platform),
            bytemuck::bytes_of(&value).to_vec(),
        );
        self.on_host("fill", uses, move |[to], tree| {
            // SAFETY: it is this step's, and holds whole elements, which are not empty.
            tree.while_running(|| unsafe { transfer::fill(&*platform, to, &value) })
        })
    }

    /// Copies `from`, such as a `Vec` or an `Arc<[T]>`, to `to`. To upload a slice that is only
    /// borrowed, [pin](crate::Placement::pin) it and [`copy`](Self::copy).
    ///
    /// # Errors
    /// As for [`copy`](Self::copy).
    pub fn upload<'t, T: Pod>(
        &self,
        to: impl Into<SliceMut<'t, T>>,
        from: impl AsRef<[T]> + Send + 'static,
    ) -> Result<Launch> {
        let (to, given) = (to.into().range, from.as_ref().len());
        check_lengths("upload", given, "to", to.len())?;
        self.on_host(
            "upload",
            [self.claim(to, Access::Write)?],
            move |[to], tree| {
                let from = from.as_ref();
                check_lengths("upload", from.len(), "to", given)?;
                // SAFETY: it is this step's, and the lengths are equal.
                tree.while_running(|| unsafe { to.write(bytemuck::cast_slice(from)) })
            },
        )
    }

    /// Copies `from` to a new `Vec`.
    ///
    /// # Errors
    /// It is of another runtime, or the host has no room.
    pub fn download<'f, T: Pod + Send>(
        &self,
        from: impl Into<Slice<'f, T>>,
    ) -> Result<Download<T>> {
        let (from, arrived) = (from.into(), Arc::new(Mutex::new(None)));
        let (mut contents, theirs) = (zeros::<T>(from.len())?, Arc::clone(&arrived));
        let launch = self.on_host(
            "download",
            [self.claim(from, Access::Read)?],
            move |[from], tree| {
                // SAFETY: it is this step's, and the lengths are equal.
                tree.while_running(|| unsafe {
                    from.read(bytemuck::cast_slice_mut(&mut contents))
                })?;
                *lock(&theirs) = Some(contents);
                Ok(())
            },
        )?;
        Ok(Download { launch, arrived })
    }

    /// Runs `work` on a host thread once the queue's earlier work has ended. Later work waits for it.
    ///
    /// It may block, and use other queues. Waiting there for itself or for what follows it is an
    /// error, and a panic fails its launch.
    ///
    /// # Errors
    /// No thread can be started.
    pub fn callback(&self, work: impl FnOnce() + Send + 'static) -> Result<Launch> {
        self.on_host("callback", [], move |[], _| {
            work();
            Ok(())
        })
    }

    /// As [`callback`](Self::callback), giving `work` a copy of `range`, which is then written back.
    ///
    /// # Errors
    /// Also as for [`copy`](Self::copy).
    pub fn callback_with<'t, T: Pod>(
        &self,
        range: impl Into<SliceMut<'t, T>>,
        work: impl FnOnce(&mut [T]) + Send + 'static,
    ) -> Result<Launch> {
        let range = range.into().range;
        let len = range.len();
        // A copy, since a fault ends a step whose callback still runs, and frees the buffer for others.
        self.on_host(
            "callback",
            [self.claim(range, Access::Write)?],
            move |[range], tree| {
                let mut contents = zeros::<T>(len)?;
                // SAFETY: it is this step's, and the lengths are equal.
                tree.while_running(|| unsafe {
                    range.read(bytemuck::cast_slice_mut(&mut contents))
                })?;
                work(&mut contents);
                // SAFETY: as above.
                tree.while_running(|| unsafe { range.write(bytemuck::cast_slice(&contents)) })
            },
        )
    }

    fn claim<T>(&self, range: Slice<'_, T>, access: Access) -> Result<Use> {
        self.gpu
            .core
            .check_owns(&range.buffer.core, "queue work on a buffer")?;
        range.claim(access)
    }

    pub(super) fn on_host<const N: usize>(
        &self,
        name: &'static str,
        uses: [Use; N],
        work: impl FnOnce(&[Use; N], &Tree) -> Result<()> + Send + 'static,
    ) -> Result<Launch> {
        self.on_host_in(&self.gpu.core.session(), name, uses, work)
    }

    pub(super) fn on_host_in<const N: usize>(
        &self,
        session: &Arc<Session>,
        name: &'static str,
        uses: [Use; N],
        work: impl FnOnce(&[Use; N], &Tree) -> Result<()> + Send + 'static,
    ) -> Result<Launch> {
        let claimed = uses.clone();
        let job = Box::new(move |tree: &Tree| {
            (uses.iter()).try_for_each(|used| used.memory.take_failure(tree))?;
            work(&uses, tree)
        });
        self.run_on_host(session, name, claimed, job)
    }

    /// Runs `job` whether or not earlier work on its buffers has failed.
    pub(crate) fn run_on_host(
        &self,
        session: &Arc<Session>,
        name: &'static str,
        uses: impl IntoIterator<Item = Use>,
        job: Job,
    ) -> Result<Launch> {
        let mut claims = Claims::new(What::Host(name), self.gpu.id);
        claims.uses.extend(uses);
        let tree = session.run_on_host(&*self.lease(session)?, &mut claims, job)?;
        Ok(Launch::new(&self.gpu.core, Some(tree)))
    }
}

/// The contents of a buffer, on their way to the host. It is also a [`Future`].
#[must_use = "wait for it, or nothing was gained"]
pub struct Download<T> {
    launch: Launch,
    arrived: Arc<Mutex<Option<Vec<T>>>>,
}

impl<T> Download<T> {
    /// Waits for the contents.
    ///
    /// # Errors
    /// As for [`Launch::wait`].
    pub fn wait(self) -> Result<Vec<T>> {
        self.launch.wait().and_then(|_| self.take())
    }

    /// The copy itself: to wait with a timeout, or to learn when it ran.
    pub fn launch(&self) -> &Launch {
        &self.launch
    }

    fn take(&self) -> Result<Vec<T>> {
        let again = || {
            error!(
                InvalidInput,
                "the download has given its contents already; await it once"
            )
        };
        lock(&self.arrived).take().ok_or_else(again)
    }
}

impl<T> Future for Download<T> {
    type Output = Result<Vec<T>>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let ended = Pin::new(&mut self.launch).poll(context);
        ended.map(|outcome| outcome.and_then(|_| self.take()))
    }
}

impl<T> fmt::Debug for Download<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Download").finish_non_exhaustive()
    }
}
