//! AMD's PC sampling extension. Its functions are found by name, because ROCr 6.3 gives no table
//! of them.

use std::ffi::c_void;
use std::sync::{Arc, Mutex};

use bytemuck::Zeroable;

use super::calls::call;
use super::process::Hsa;
use super::sys::*;
use crate::backend::{Counts, GpuId, Sampling};
use crate::error::error;
use crate::profile::{Interval, Offer};
use crate::util::lock;
use crate::{Error, Result};

/// ROCr wants an even number of samples, and gives each of the GPU's two buffers half of them.
const BUFFER_BYTES: usize = (1 << 16) * size_of::<Sample>();
/// The version of AMD's extensions in ROCm 7.0. ROCr 6.3 lists the stochastic method if the driver
/// does, but has no buffers for it.
const STOCHASTIC_SINCE: (u16, u16) = (1, 11);

pub(super) struct RocrSampling {
    extension: Extension,
    session: SamplingSession,
    interval: Interval,
    /// ROCr's thread uses it until the session is destroyed.
    counts: Arc<Mutex<Counts>>,
}

/// What [`call!`] takes.
struct Extension {
    api: SamplingApi,
    hsa: &'static Hsa,
}

impl Extension {
    fn check(&self, status: Status, call: &str) -> Result<()> {
        self.hsa.calls.check(status, call)
    }

    /// Those that can be used, best first. ROCr answers with an error where there are none.
    fn configurations(&self, agent: Agent) -> Result<Vec<(Configuration, Offer)>> {
        unsafe extern "C" fn push(item: *const Configuration, list: *mut c_void) -> Status {
            // SAFETY: the item lasts for the call, and nothing else touches the list meanwhile.
            unsafe { (*list.cast::<Vec<Configuration>>()).push(*item) };
            HSA_STATUS_SUCCESS
        }
        let mut listed = Vec::<Configuration>::new();
        // SAFETY: `push` is given the list that it expects.
        unsafe {
            call!(
                self,
                hsa_ven_amd_pcs_iterate_configuration(agent, push, (&raw mut listed).cast())
            )?
        };
        let get = |key| self.hsa.calls.get(System, key);
        let version = (
            get(HSA_AMD_SYSTEM_INFO_EXT_VERSION_MAJOR)?,
            get(HSA_AMD_SYSTEM_INFO_EXT_VERSION_MINOR)?,
        );
        listed.retain(|it| match it.method {
            HSA_VEN_AMD_PCS_METHOD_HOSTTRAP_V1 => true,
            HSA_VEN_AMD_PCS_METHOD_STOCHASTIC_V1 => version >= STOCHASTIC_SINCE,
            _ => false,
        });
        listed.sort_by_key(|it| it.method != HSA_VEN_AMD_PCS_METHOD_HOSTTRAP_V1);
        let with_offer = |it| Some((it, offer(&it)?));
        Ok(listed.into_iter().filter_map(with_offer).collect())
    }
}

fn offer(listed: &Configuration) -> Option<Offer> {
    Some(Offer {
        unit: match listed.units {
            HSA_VEN_AMD_PCS_INTERVAL_UNITS_MICRO_SECONDS => Interval::Microseconds,
            HSA_VEN_AMD_PCS_INTERVAL_UNITS_CLOCK_CYCLES => Interval::Cycles,
            HSA_VEN_AMD_PCS_INTERVAL_UNITS_INSTRUCTIONS => Interval::Instructions,
            _ => return None,
        },
        counts: listed.min_interval as u64..=listed.max_interval as u64,
        only_powers_of_two: listed.flags & HSA_VEN_AMD_PCS_CONFIGURATION_FLAGS_INTERVAL_POWER_OF_2
            != 0,
    })
}

impl RocrSampling {
    pub(super) fn start(hsa: &'static Hsa, gpu: GpuId, wanted: Option<Interval>) -> Result<Self> {
        hsa.check_alive()?;
        let (agent, name) = (
            hsa.topology.agent(gpu),
            &hsa.topology.gpus[gpu.index()].name,
        );
        let has_none = |reason: &str| {
            error!(
                Unsupported,
                "{gpu} ({name}) has no PC sampling: {reason}; profile on the emulator, with \
                 AQLRT_BACKEND=emu"
            )
        };
        let api = SamplingApi::find(&hsa.calls.library);
        let api = api.map_err(|_| has_none("this ROCr lacks the extension"))?;
        let extension = Extension { api, hsa };
        let listed = extension.configurations(agent).unwrap_or_default();
        if listed.is_empty() {
            return Err(has_none("ROCr lists no usable configuration for it"));
        }
        let (place, interval) = Offer::choose(listed.iter().map(|it| &it.1), gpu, wanted)?;
        let Configuration { method, units, .. } = listed[place].0;

        let refused = |cause: Error| {
            cause.context(format!(
                "cannot sample {gpu}, which another profiler may have"
            ))
        };
        let (counts, mut session) = (Arc::<Mutex<Counts>>::default(), SamplingSession(0));
        let (count, latency) = (interval.count() as usize, 0);
        // SAFETY: the GPU lists these settings, and the counts outlive the session.
        unsafe {
            call!(
                extension,
                hsa_ven_amd_pcs_create(
                    agent,
                    method,
                    units,
                    count,
                    latency,
                    BUFFER_BYTES,
                    on_samples,
                    Arc::as_ptr(&counts).cast_mut().cast(),
                    &mut session
                )
            )
            .map_err(refused)?
        };
        let sampling = Self {
            extension,
            session,
            interval,
            counts,
        };
        // SAFETY: the session is live.
        unsafe { call!(sampling.extension, hsa_ven_amd_pcs_start(session)).map_err(refused)? };
        Ok(sampling)
    }
}

unsafe extern "C" fn on_samples(
    counts: *mut c_void,
    bytes: usize,
    lost: usize,
    copy: CopySamples,
    source: *mut c_void,
) {
    let (mut samples, mut lost) = (Vec::new(), lost as u64);
    if bytes > 0 {
        samples.resize(bytes.div_ceil(size_of::<Sample>()), Sample::zeroed());
        // All at once: ROCr refuses the copies in parts that its header allows.
        // SAFETY: there is room for that many bytes.
        let status = unsafe { copy(source, bytes, samples.as_mut_ptr().cast()) };
        let whole = match status {
            HSA_STATUS_SUCCESS => bytes / size_of::<Sample>(),
            _ => 0,
        };
        lost = lost.saturating_add((samples.len() - whole) as u64);
        samples.truncate(whole);
    }
    // SAFETY: these are the counts that the session was made with, which outlive it.
    let mut counts = lock(unsafe { &*counts.cast::<Mutex<Counts>>() });
    samples.iter().for_each(|sample| counts.add(sample.pc));
    counts.lost = counts.lost.saturating_add(lost);
}

impl Sampling for RocrSampling {
    fn interval(&self) -> Interval {
        self.interval
    }

    fn stop(self: Box<Self>) -> Result<Counts> {
        self.extension.hsa.check_alive()?;
        // SAFETY: the session is live.
        unsafe {
            call!(self.extension, hsa_ven_amd_pcs_stop(self.session))?;
            call!(self.extension, hsa_ven_amd_pcs_flush(self.session))?;
        }
        Ok(std::mem::take(&mut lock(&self.counts)))
    }
}

impl Drop for RocrSampling {
    fn drop(&mut self) {
        // SAFETY: the session is ours, and is not used again.
        let destroy = || unsafe { call!(self.extension, hsa_ven_amd_pcs_destroy(self.session)) };
        // ROCr waits for the GPU in there, and after a fatal fault would do so for ever.
        if self
            .extension
            .hsa
            .check_alive()
            .and_then(|()| destroy())
            .is_err()
        {
            // Its thread may yet bring samples.
            std::mem::forget(Arc::clone(&self.counts));
        }
    }
}
