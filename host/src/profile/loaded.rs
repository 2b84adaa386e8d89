//! The code that a runtime has loaded, in which samples are looked up.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use crate::Result;
use crate::backend::{Code, GpuId};
use crate::error::bail;
use crate::util::lock;

#[derive(Default)]
pub(crate) struct LoadedCode(Mutex<HashMap<GpuId, OnGpu>>);

#[derive(Default)]
struct OnGpu {
    known: Vec<Weak<dyn Code>>,
    /// While the GPU is sampled nothing is unloaded, so that each address means one instruction.
    held: Option<Vec<Arc<dyn Code>>>,
}

impl LoadedCode {
    pub(crate) fn add(&self, gpu: GpuId, code: &Arc<dyn Code>) {
        let mut gpus = lock(&self.0);
        let OnGpu { known, held } = gpus.entry(gpu).or_default();
        if known.len() == known.capacity() {
            known.retain(|it| it.strong_count() > 0);
        }
        known.push(Arc::downgrade(code));
        if let Some(held) = held {
            held.push(Arc::clone(code));
        }
    }

    /// Keeps all that is or will be on `gpu` loaded, until [`Self::release`].
    pub(super) fn hold(&self, gpu: GpuId) -> Result<()> {
        let mut gpus = lock(&self.0);
        let OnGpu { known, held } = gpus.entry(gpu).or_default();
        if held.is_some() {
            bail!(
                InvalidInput,
                "{gpu} is being sampled already; stop or drop that sampler first"
            );
        }
        *held = Some(known.iter().filter_map(Weak::upgrade).collect());
        Ok(())
    }

    pub(super) fn held(&self, gpu: GpuId) -> Vec<Arc<dyn Code>> {
        let held = lock(&self.0).get(&gpu).and_then(|it| it.held.clone());
        held.unwrap_or_default()
    }

    pub(super) fn release(&self, gpu: GpuId) {
        let held = lock(&self.0).get_mut(&gpu).and_then(|it| it.held.take());
        // After the lock, since this may unload them.
        drop(held);
    }
}
