//! The host's handle to what lets a kernel launch a kernel.

use std::fmt;
use std::marker::PhantomData;
use std::sync::{Arc, Mutex, Weak};

use aqlrt_abi::typed::Kernel;
use aqlrt_abi::wire::LaunchTarget;

use crate::backend::HostBlock;
use crate::session::{OwnRing, Session};
use crate::util::lock;
use crate::{Gpu, Result};

/// Pass it to a kernel that takes an `aqlrt_device::Launcher<K>`, to let it launch `K` on the GPU
/// that this was made from. A slice of them is a `Launchers<K>` there.
pub struct Launcher<K> {
    pub(crate) gpu: Gpu,
    /// Replaced after a fault, when the session is. A foreign kernel's is made at its first use.
    own: Option<Arc<Mutex<Option<Arc<OwnTarget>>>>>,
    kernel: PhantomData<fn() -> K>,
}

/// A launcher's own ring, and the target that names it.
pub(crate) struct OwnTarget {
    session: Weak<Session>,
    pub(crate) ring: OwnRing,
    pub(crate) target: HostBlock<LaunchTarget>,
}

impl OwnTarget {
    fn new<K: Kernel>(session: &Arc<Session>, gpu: &Gpu) -> Result<Arc<Self>> {
        let kernel = session.kernel::<K>(gpu.id)?;
        let ring = session.own_ring(&kernel)?;
        Ok(Arc::new(Self {
            session: Arc::downgrade(session),
            target: session.publish(gpu.id, &[session.target(&kernel, Some(&ring))?])?,
            ring,
        }))
    }
}

impl<K: Kernel> Launcher<K> {
    pub(crate) fn new(gpu: &Gpu) -> Result<Self> {
        gpu.core.aql("launches from kernels")?;
        // Now, so that the error comes from the call that is at fault.
        let session = gpu.core.session();
        let kernel = session.kernel::<K>(gpu.id)?;
        match K::IS_FOREIGN {
            // A ring needs a Rust module on its GPU, which only the parent's launch brings.
            true => kernel.info.check_as_child()?,
            false => _ = session.common_target(&kernel)?,
        }
        Ok(Self {
            gpu: gpu.clone(),
            own: None,
            kernel: PhantomData,
        })
    }

    /// A launcher of the same kernel and GPU, with a ring that only it and its clones use.
    ///
    /// A child that runs long holds up all that come after it in its ring, of any tree. Give such a
    /// kernel a ring of its own.
    ///
    /// # Errors
    /// The GPU has no more hardware queues.
    pub fn with_own_ring(self) -> Result<Self> {
        let own = Some(Arc::default());
        let launcher = Self { own, ..self };
        if !K::IS_FOREIGN {
            launcher.own_target(&launcher.gpu.core.session())?;
        }
        Ok(launcher)
    }

    /// Its own ring in `session`, if it is to have one.
    pub(crate) fn own_target(&self, session: &Arc<Session>) -> Result<Option<Arc<OwnTarget>>> {
        let Some(mut own) = self.own.as_deref().map(lock) else {
            return Ok(None);
        };
        if (own.as_ref()).is_none_or(|own| own.session.as_ptr() != Arc::as_ptr(session)) {
            *own = Some(OwnTarget::new::<K>(session, &self.gpu)?);
        }
        Ok(own.clone())
    }
}

impl<K> Clone for Launcher<K> {
    fn clone(&self) -> Self {
        Self {
            gpu: self.gpu.clone(),
            own: self.own.clone(),
            kernel: PhantomData,
        }
    }
}

impl<K: Kernel> fmt::Debug for Launcher<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Launcher")
            .field("kernel", &K::NAME)
            .field("gpu", &self.gpu)
            .field("own_ring", &self.own.is_some())
            .finish()
    }
}
