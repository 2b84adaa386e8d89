//! Samples of the instructions that a GPU runs.

use crate::limits::MAX_SAMPLING_INTERVAL;
use crate::random::Random;
use crate::{Error, GpuId, Machine};

/// Counts one GPU's instructions over all its waves, so that turns do not matter to it.
pub(crate) struct Sampler {
    pub(crate) gpu: GpuId,
    interval: u32,
    /// Its own, so that sampling leaves the order of waves alone.
    random: Random,
    /// How many instructions pass before the next one that is sampled.
    gap: u32,
    on_sample: Box<dyn FnMut(u64) + Send>,
}

impl Sampler {
    pub(crate) fn gap(&self) -> u32 {
        self.gap
    }

    /// Counts `count` instructions that have run. Their `addresses` are read only as far as the
    /// last sample among them.
    pub(crate) fn count(&mut self, mut count: u32, mut addresses: impl Iterator<Item = u64>) {
        while self.gap < count {
            if let Some(address) = addresses.nth(self.gap as usize) {
                (self.on_sample)(address);
            }
            count -= self.gap + 1;
            self.draw_gap();
        }
        self.gap -= count;
    }

    /// A fixed gap would fall on the same few instructions of a loop in every lap.
    fn draw_gap(&mut self) {
        self.gap = self.random.below(2 * self.interval - 1);
    }
}

impl Machine {
    /// Gives `on_sample` the address of one in `interval` of the instructions that `gpu` runs, on
    /// average, in place of any earlier handler. It is called with the machine locked, so it must
    /// not use the machine.
    pub fn start_sampling(
        &self,
        gpu: GpuId,
        interval: u64,
        on_sample: impl FnMut(u64) + Send + 'static,
    ) -> Result<(), Error> {
        self.shared.check_gpu(gpu)?;
        if !(1..=MAX_SAMPLING_INTERVAL.into()).contains(&interval) {
            return Err(Error::SamplingInterval(interval));
        }
        let mut sampler = Sampler {
            gpu,
            interval: interval as u32,
            random: Random::new(!self.shared.config.seed),
            gap: 0,
            on_sample: Box::new(on_sample),
        };
        sampler.draw_gap();
        self.stop_sampling(gpu);
        self.shared.lock().samplers.push(sampler);
        Ok(())
    }

    /// Drops the handler of `gpu`'s samples, which has had them all.
    pub fn stop_sampling(&self, gpu: GpuId) {
        let mut core = self.shared.lock();
        let stopped = Vec::from_iter(core.samplers.extract_if(.., |it| it.gpu == gpu));
        // The lock first, since a handler may own memory of the machine.
        drop((core, stopped));
    }
}
