//! Starting and stopping.

use std::fmt;

use super::{Interval, Profile, attribution};
use crate::backend::Sampling;
use crate::{Gpu, Result};

/// Samples of one GPU, as they are being taken. Dropping it discards them.
#[must_use = "sampling ends when this is dropped"]
pub struct Sampler {
    sampling: Box<dyn Sampling>,
    /// After the sampling, so that the next sampler cannot start before this one has stopped.
    hold: Hold,
}

/// The sole right to sample a GPU, which keeps its code loaded.
struct Hold(Gpu);

impl Drop for Hold {
    fn drop(&mut self) {
        self.0.core.services.code.release(self.0.id);
    }
}

impl Gpu {
    /// Starts to [sample](crate::profile) all that this GPU runs. With `None`, the interval is a
    /// moderate one of those that it offers. Its modules stay loaded until sampling ends.
    ///
    /// # Errors
    /// [`Unsupported`](crate::ErrorKind::Unsupported): it has no PC sampling.
    /// [`InvalidInput`](crate::ErrorKind::InvalidInput): it is being sampled already; or it does
    /// not offer this interval, and the error lists those that it does.
    pub fn start_sampling(&self, interval: impl Into<Option<Interval>>) -> Result<Sampler> {
        self.core.services.code.hold(self.id)?;
        let hold = Hold(self.clone());
        let sampling = self.core.platform.sample(self.id, interval.into())?;
        Ok(Sampler { sampling, hold })
    }
}

impl Sampler {
    /// Stops at once, without waiting for any kernel, and finds where the samples fell.
    ///
    /// # Errors
    /// The vendor's library fails, or a fault has ended the process's use of the GPU.
    pub fn stop(self) -> Result<Profile> {
        let (Hold(gpu), interval) = (&self.hold, self.sampling.interval());
        let counts = self.sampling.stop()?;
        let code = gpu.core.services.code.held(gpu.id);
        Ok(attribution::profile(gpu.facts(), &code, interval, counts))
    }
}

impl fmt::Debug for Sampler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sampler")
            .field("gpu", &self.hold.0)
            .field("interval", &self.sampling.interval())
            .finish()
    }
}
