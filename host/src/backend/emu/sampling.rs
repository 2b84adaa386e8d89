//! The emulator samples itself, and loses nothing.

use std::sync::{Arc, Mutex};

use aqlrt_emu::{Machine, limits};

use super::refusal;
use crate::Result;
use crate::backend::{Counts, GpuId, Sampling};
use crate::profile::{Interval, Offer};
use crate::util::lock;

const OFFER: Offer = Offer {
    unit: Interval::Instructions,
    counts: 1..=limits::MAX_SAMPLING_INTERVAL as u64,
    only_powers_of_two: false,
};

pub(super) struct EmuSampling {
    machine: Arc<Machine>,
    gpu: GpuId,
    interval: Interval,
    counts: Arc<Mutex<Counts>>,
}

impl EmuSampling {
    pub(super) fn start(
        machine: &Arc<Machine>,
        gpu: GpuId,
        wanted: Option<Interval>,
    ) -> Result<Self> {
        let (_, interval) = Offer::choose([&OFFER].into_iter(), gpu, wanted)?;
        let counts = Arc::new(Mutex::new(Counts::default()));
        let shared = Arc::clone(&counts);
        let count = move |pc| lock(&shared).add(pc);
        (machine.start_sampling(gpu.into(), interval.count(), count)).map_err(refusal)?;
        Ok(Self {
            machine: Arc::clone(machine),
            gpu,
            interval,
            counts,
        })
    }
}

impl Sampling for EmuSampling {
    fn interval(&self) -> Interval {
        self.interval
    }

    fn stop(self: Box<Self>) -> Result<Counts> {
        let counts = Arc::clone(&self.counts);
        drop(self);
        Ok(std::mem::take(&mut lock(&counts)))
    }
}

impl Drop for EmuSampling {
    fn drop(&mut self) {
        self.machine.stop_sampling(self.gpu.into());
    }
}
