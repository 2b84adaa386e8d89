//! What a session keeps on one GPU. Each part is made when it is first needed.

use std::any::TypeId;
use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, OnceLock};

use super::failure::FailureMemory;
use super::launch_ring::LaunchRing;
use super::{LoadedKernel, LoadedModule, Session, Units};
use crate::Result;
use crate::backend::GpuId;
use crate::calls::CallQueue;
use crate::util::lock;

#[derive(Default)]
pub(super) struct Resident {
    /// That of all launchers without one of their own.
    pub(super) launch_ring: Lazy<LaunchRing>,
    pub(super) own_rings: Mutex<Vec<LaunchRing>>,
    /// By the address of their bundle, which is static.
    pub(super) modules: Mutex<HashMap<usize, Arc<LoadedModule>>>,
    /// The code of foreign kernels, by the address of their file.
    pub(super) bound: Mutex<HashMap<usize, Arc<Units>>>,
    /// The kernels of those modules that have passed the checks for a typed launch.
    pub(super) typed: Mutex<BTreeMap<TypeId, Arc<LoadedKernel>>>,
    /// Held while a module loads, which may wait for kernels whose handlers look in `modules`.
    pub(super) loading: Mutex<()>,
    pub(super) failures: Lazy<FailureMemory>,
    calls: Lazy<CallQueue>,
}

/// A value that is made once, by a maker that can fail.
pub(super) struct Lazy<T> {
    value: OnceLock<T>,
    making: Mutex<()>,
}

impl<T> Default for Lazy<T> {
    fn default() -> Self {
        Self {
            value: OnceLock::new(),
            making: Mutex::default(),
        }
    }
}

impl<T> Lazy<T> {
    pub(super) fn get(&self) -> Option<&T> {
        self.value.get()
    }

    pub(super) fn get_or_make(&self, make: impl FnOnce() -> Result<T>) -> Result<&T> {
        if let Some(value) = self.get() {
            return Ok(value);
        }
        let _making = lock(&self.making);
        match self.get() {
            Some(value) => Ok(value),
            None => make().map(|value| self.value.get_or_init(|| value)),
        }
    }
}

impl Resident {
    pub(super) fn calls_if_started(&self) -> Option<&CallQueue> {
        self.calls.get()
    }

    /// Releases the waves that wait for the host.
    pub(super) fn close_calls(&self) {
        self.calls.get().map(CallQueue::close);
    }

    /// Stops the kernels that kernels launched.
    pub(super) fn halt_launches(&self) {
        self.launch_ring.get().map(LaunchRing::halt);
        lock(&self.own_rings).iter().for_each(LaunchRing::halt);
    }
}

impl Session {
    pub(super) fn calls(&self, gpu: GpuId) -> Result<&CallQueue> {
        self.resident(gpu).calls.get_or_make(|| {
            let waves = self.platform.gpus()[gpu.index()].resident_waves;
            let size = self.settings.call_ring.unwrap_or(waves.next_power_of_two());
            let (services, trees, faults) = (&self.services, &self.trees, &self.faults);
            CallQueue::start(&self.platform, gpu, size, services, trees, faults)
        })
    }
}
