//! Reading and writing a kernel crate's statics in a queue's order.

use std::sync::{Arc, Mutex};

use super::Queue;
use crate::memory::Use;
use crate::session::Session;
use crate::util::lock;
use crate::{Launch, Result, Static};

/// A [`Static`] has a copy on each GPU, and these reach that of the queue's. Each follows the launches
/// that can use it and were given before, to any queue; later ones follow it.
///
/// After a fault, a static holds what the host last wrote to it, or else its initial value.
impl Queue {
    /// Sets `to` to a copy of `value`, without waiting.
    ///
    /// # Errors
    /// Its crate has no code for this GPU, or that code lacks it.
    pub fn write_static<S: Static>(&self, to: &S, value: &S::Value) -> Result<Launch> {
        let (session, gpu, site) = (self.gpu.core.session(), self.gpu.id, to.site());
        let uses = [self.claim_static(&session, to)?];
        let (bytes, written) = (
            bytemuck::bytes_of(value).to_vec(),
            Arc::clone(&session.written),
        );
        self.on_host_in(&session, "write of a static", uses, move |[to], tree| {
            tree.while_running(|| {
                // SAFETY: it is this step's, and the lengths are equal.
                unsafe { to.write(&bytes)? };
                written.note(gpu, site, bytes);
                Ok(())
            })
        })
    }

    /// Waits for the queue's earlier work, and gives the value of `from`.
    ///
    /// # Errors
    /// As for [`write_static`](Self::write_static) and [`Launch::wait`].
    pub fn read_static<S: Static>(&self, from: &S) -> Result<S::Value> {
        let session = self.gpu.core.session();
        let uses = [self.claim_static(&session, from)?];
        let bytes = Arc::new(Mutex::new(vec![0; size_of::<S::Value>()]));
        let theirs = Arc::clone(&bytes);
        let read = self.on_host_in(&session, "read of a static", uses, move |[from], tree| {
            // SAFETY: it is this step's, and the lengths are equal.
            tree.while_running(|| unsafe { from.read(&mut lock(&theirs)) })
        })?;
        read.wait()?;
        Ok(bytemuck::pod_read_unaligned(&lock(&bytes)))
    }

    fn claim_static<S: Static>(&self, session: &Session, declared: &S) -> Result<Use> {
        Ok(Use {
            bytes: 0..size_of::<S::Value>(),
            ..session.claim_static(self.gpu.id, declared.site())?
        })
    }
}
