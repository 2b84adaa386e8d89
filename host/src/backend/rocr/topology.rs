//! What ROCr says about the machine, and the handles that go with it.

use std::time::Duration;

use super::calls::{Calls, call, text_of};
use super::sys::{self, *};
use crate::backend::{GpuFacts, GpuId, GpuSet};
use crate::code::Target;
use crate::error::{bail, error};
use crate::info::{self, Access, AgentKind, Capabilities, GpuDetails, Limits, LinkKind};
use crate::{Backend, Grain, Result};

/// A place in [`info::System::agents`].
pub(super) type AgentIndex = usize;

/// The handles of one agent, in the order of its description.
pub(super) struct Handles {
    pub(super) agent: Agent,
    pub(super) pools: Vec<Pool>,
}

pub(super) struct Topology {
    pub(super) info: info::System,
    pub(super) handles: Vec<Handles>,
    pub(super) gpus: Vec<GpuFacts>,
    gpu_agents: Vec<AgentIndex>,
}

impl Topology {
    pub(super) fn read(calls: &Calls) -> Result<Self> {
        let handles = usable_agents(calls)?;
        let mut system = describe_system(calls)?;
        let mut gpu_agents = Vec::new();
        for index in 0..handles.len() {
            let agent = describe_agent(calls, &handles, index, gpu_agents.len())?;
            gpu_agents.extend(agent.gpu.as_ref().map(|_| index));
            system.agents.push(agent);
            for to in (0..handles.len()).filter(|to| *to != index) {
                system
                    .links
                    .extend(describe_link(calls, &handles, index, to)?);
            }
        }
        if gpu_agents.is_empty() {
            bail!(
                System,
                "ROCr found no GPU; check that this user can open /dev/dri/renderD*, that \
                 ROCR_VISIBLE_DEVICES hides none, and that this ROCm supports the card"
            );
        }
        let mut topology = Self {
            info: system,
            handles,
            gpus: Vec::new(),
            gpu_agents,
        };
        let gpus = GpuSet::first(topology.gpu_agents.len()).iter();
        topology.gpus = gpus.map(|gpu| topology.facts(gpu)).collect::<Result<_>>()?;
        Ok(topology)
    }

    pub(super) fn index_of(&self, gpu: GpuId) -> AgentIndex {
        self.gpu_agents[gpu.index()]
    }

    pub(super) fn agent(&self, gpu: GpuId) -> Agent {
        self.handles[self.index_of(gpu)].agent
    }

    pub(super) fn gpu_of(&self, agent: Agent) -> Option<GpuId> {
        (GpuSet::first(self.gpu_agents.len()).iter()).find(|gpu| self.agent(*gpu) == agent)
    }

    pub(super) fn details(&self, gpu: GpuId) -> &GpuDetails {
        let details = self.info.agents[self.index_of(gpu)].gpu.as_ref();
        details.expect("only GPUs are listed as such")
    }

    /// The CPUs, the nearest to `gpu` first. A NUMA node may have no memory.
    pub(super) fn cpus_near(&self, gpu: GpuId) -> impl Iterator<Item = AgentIndex> {
        let (agents, nearest) = (&self.info.agents, self.details(gpu).nearest_cpu);
        let is_other = move |it: &usize| *it != nearest && agents[*it].kind == AgentKind::Cpu;
        std::iter::once(nearest).chain((0..agents.len()).filter(is_other))
    }

    fn facts(&self, gpu: GpuId) -> Result<GpuFacts> {
        let (index, details) = (self.index_of(gpu), self.details(gpu));
        let agent = &self.info.agents[index];
        // The doorbell page is mapped to just those GPUs that may use the target's memory.
        let reaches = |target: &GpuId| {
            let mut pools = self.info.agents[self.index_of(*target)].pools.iter();
            *target == gpu || pools.any(|pool| pool.access[index] != Access::Never)
        };
        let has_atomics = |target: &GpuId| {
            let to_target =
                |link: &&info::Link| (link.from, link.to) == (index, self.index_of(*target));
            let link = self.info.links.iter().find(to_target);
            *target == gpu || link.is_some_and(|link| link.atomics_32 && link.atomics_64)
        };
        let all = GpuSet::first(self.gpu_agents.len());
        let unknown = || error!(System, "ROCr gives {gpu} the unknown ISA `{}`", details.isa);
        let product = Some(&agent.product).filter(|product| !product.is_empty());
        Ok(GpuFacts {
            name: product.unwrap_or(&agent.name).clone(),
            target: Target::parse(&details.isa).ok_or_else(unknown)?,
            resident_waves: agent.compute_units * details.limits.waves_per_compute_unit,
            host_atomics: details.capabilities.host_atomics,
            peer_atomics: all.iter().filter(has_atomics).collect(),
            reaches: all.iter().filter(reaches).collect(),
            memory_bytes: agent.pools.iter().filter_map(|pool| pool.bytes).max(),
            numa_node: agent.numa_node,
        })
    }
}

/// The CPUs, and as many GPUs as a runtime can have. Other accelerators take no AQL of ours.
fn usable_agents(calls: &Calls) -> Result<Vec<Handles>> {
    // SAFETY: `collect` gives a visitor and its data.
    let iterate = |visit, data| unsafe { (calls.api.hsa_iterate_agents)(visit, data) };
    let (mut usable, mut gpus) = (Vec::new(), 0);
    for agent in calls.collect(iterate, "hsa_iterate_agents")? {
        match calls.get(agent, HSA_AGENT_INFO_DEVICE)? {
            HSA_DEVICE_TYPE_CPU => {}
            HSA_DEVICE_TYPE_GPU if gpus < GpuSet::CAPACITY => gpus += 1,
            _ => continue,
        }
        let mut pools = Vec::new();
        for pool in pools_in(calls, agent, HSA_AMD_SEGMENT_GLOBAL)? {
            if calls.get(pool, HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_ALLOWED)? != 0 {
                pools.push(pool);
            }
        }
        usable.push(Handles { agent, pools });
    }
    Ok(usable)
}

fn pools_in(calls: &Calls, agent: Agent, segment: u32) -> Result<Vec<Pool>> {
    let function = calls.api.hsa_amd_agent_iterate_memory_pools;
    // SAFETY: `collect` gives a visitor and its data.
    let iterate = |visit, data| unsafe { function(agent, visit, data) };
    let mut pools = Vec::new();
    for pool in calls.collect(iterate, "hsa_amd_agent_iterate_memory_pools")? {
        if calls.get(pool, HSA_AMD_MEMORY_POOL_INFO_SEGMENT)? == segment {
            pools.push(pool);
        }
    }
    Ok(pools)
}

fn describe_system(calls: &Calls) -> Result<info::System> {
    let get = |key| calls.get(System, key);
    let timestamp_hz = calls
        .get(System, HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY)?
        .max(1);
    let longest = calls.get(System, HSA_SYSTEM_INFO_SIGNAL_MAX_WAIT)?;
    let mask = calls.get(System, HSA_SYSTEM_INFO_EXTENSIONS)?;
    // The loader's bit is never set, though its table was found.
    let has = |id: &u16| {
        mask[usize::from(id / 8)] >> (id % 8) & 1 != 0 || *id == HSA_EXTENSION_AMD_LOADER
    };
    let name = |id| (calls.extension_name(id)).unwrap_or_else(|| format!("extension {id:#x}"));
    Ok(info::System {
        backend: Backend::Rocr,
        runtime: format!(
            "HSA {}.{}, AMD extensions {}.{}, in {}",
            get(HSA_SYSTEM_INFO_VERSION_MAJOR)?,
            get(HSA_SYSTEM_INFO_VERSION_MINOR)?,
            get(HSA_AMD_SYSTEM_INFO_EXT_VERSION_MAJOR)?,
            get(HSA_AMD_SYSTEM_INFO_EXT_VERSION_MINOR)?,
            calls.library.path.display()
        ),
        timestamp_hz,
        longest_wait: (longest != u64::MAX).then(|| duration(longest, timestamp_hz)),
        svm: calls.get(System, HSA_AMD_SYSTEM_INFO_SVM_SUPPORTED)? != 0,
        extensions: (0..8 * mask.len() as u16).filter(has).map(name).collect(),
        agents: Vec::new(),
        links: Vec::new(),
    })
}

/// How long `ticks` take at `hz`, which is not 0.
pub(super) fn duration(ticks: u64, hz: u64) -> Duration {
    let nanos = u128::from(ticks % hz) * 1_000_000_000 / u128::from(hz);
    Duration::new(ticks / hz, nanos as u32)
}

fn describe_agent(
    calls: &Calls,
    all: &[Handles],
    index: AgentIndex,
    gpus_before: usize,
) -> Result<info::Agent> {
    let Handles { agent, ref pools } = all[index];
    let is_gpu = calls.get(agent, HSA_AGENT_INFO_DEVICE)? == HSA_DEVICE_TYPE_GPU;
    let kind = if is_gpu {
        AgentKind::Gpu
    } else {
        AgentKind::Cpu
    };
    let gpu = is_gpu.then(|| describe_gpu(calls, all, index, gpus_before));
    let gpu = gpu.transpose()?;
    let cpu = gpu.as_ref().map_or(agent, |gpu| all[gpu.nearest_cpu].agent);
    let uuid = text_of(&calls.get(agent, HSA_AMD_AGENT_INFO_UUID)?);
    let describe = |pool: &Pool| describe_pool(calls, all, *pool);
    Ok(info::Agent {
        kind,
        name: text_of(&calls.get(agent, HSA_AGENT_INFO_NAME)?),
        product: text_of(&calls.get(agent, HSA_AMD_AGENT_INFO_PRODUCT_NAME)?),
        uuid: Some(uuid).filter(|uuid| !uuid.ends_with("-XX")),
        compute_units: calls.get(agent, HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT)?,
        clock_mhz: Some(calls.get(agent, HSA_AMD_AGENT_INFO_MAX_CLOCK_FREQUENCY)?)
            .filter(|it| *it > 0),
        // The driver numbers CPU nodes as Linux does, unless Linux's numbers have gaps.
        numa_node: Some(calls.get(cpu, HSA_AMD_AGENT_INFO_DRIVER_NODE_ID)?),
        caches: describe_caches(calls, agent, kind)?,
        pools: pools.iter().map(describe).collect::<Result<_>>()?,
        gpu,
    })
}

fn describe_gpu(
    calls: &Calls,
    all: &[Handles],
    at: AgentIndex,
    index: usize,
) -> Result<GpuDetails> {
    let agent = all[at].agent;
    let nearest = calls.get(agent, HSA_AMD_AGENT_INFO_NEAREST_CPU)?;
    let nearest_cpu = all.iter().position(|it| it.agent == nearest).unwrap_or(0);
    // Any CPU will do where the nearest has no pool to ask about.
    let mut host_atomics = false;
    for cpu in std::iter::once(nearest_cpu).chain(0..all.len()) {
        if calls.get(all[cpu].agent, HSA_AGENT_INFO_DEVICE)? == HSA_DEVICE_TYPE_CPU
            && let Some(link) = describe_link(calls, all, at, cpu)?
        {
            host_atomics = link.atomics_32 && link.atomics_64;
            break;
        }
    }
    let lds = pools_in(calls, agent, HSA_AMD_SEGMENT_GROUP)?;
    let lds = lds
        .first()
        .map(|it| calls.get(*it, HSA_AMD_MEMORY_POOL_INFO_SIZE));
    let get = |key| calls.get(agent, key);
    let (domain, place) = (
        get(HSA_AMD_AGENT_INFO_DOMAIN)?,
        get(HSA_AMD_AGENT_INFO_BDFID)?,
    );
    let (bus, device, function) = (place >> 8 & 0xff, place >> 3 & 0x1f, place & 7);
    let name = text_of(&calls.get(agent, HSA_AGENT_INFO_NAME)?);
    Ok(GpuDetails {
        index,
        isa: isa_name(calls, agent)?,
        pci_address: Some(format!("{domain:04x}:{bus:02x}:{device:02x}.{function}")),
        wave_size: get(HSA_AGENT_INFO_WAVEFRONT_SIZE)?,
        counter_hz: calls.get(agent, HSA_AMD_AGENT_INFO_TIMESTAMP_FREQUENCY)?,
        nearest_cpu,
        limits: Limits {
            workgroup_items: get(HSA_AGENT_INFO_WORKGROUP_MAX_SIZE)?,
            workgroup: (calls.get(agent, HSA_AGENT_INFO_WORKGROUP_MAX_DIM)?).map(u32::from),
            grid: calls.get(agent, HSA_AGENT_INFO_GRID_MAX_DIM)?,
            lds_bytes: lds.transpose()?.unwrap_or(0) as u32,
            waves_per_compute_unit: get(HSA_AMD_AGENT_INFO_MAX_WAVES_PER_CU)?,
            queues: Some(get(HSA_AGENT_INFO_QUEUES_MAX)?),
            queue_packets: Some(
                get(HSA_AGENT_INFO_QUEUE_MIN_SIZE)?..=get(HSA_AGENT_INFO_QUEUE_MAX_SIZE)?,
            ),
        },
        capabilities: Capabilities::of_amd(&name, host_atomics),
    })
}

/// The first, which is the most specific.
fn isa_name(calls: &Calls, agent: Agent) -> Result<String> {
    // SAFETY: `collect` gives a visitor and its data.
    let iterate = |visit, data| unsafe { (calls.api.hsa_agent_iterate_isas)(agent, visit, data) };
    let Some(&isa) = calls.collect(iterate, "hsa_agent_iterate_isas")?.first() else {
        return Ok(String::new());
    };
    // One more, for releases whose length leaves out the NUL that they write.
    let mut name = vec![0u8; calls.get(isa, HSA_ISA_INFO_NAME_LENGTH)? as usize + 1];
    // SAFETY: the name fits.
    unsafe {
        call!(
            calls,
            hsa_isa_get_info_alt(isa, HSA_ISA_INFO_NAME, name.as_mut_ptr().cast())
        )?
    };
    Ok(text_of(&name))
}

fn describe_caches(calls: &Calls, agent: Agent, kind: AgentKind) -> Result<Vec<info::Cache>> {
    // The header says bytes, but ROCr passes on a GPU's sizes as the driver has them, in KiB.
    let unit = match kind {
        AgentKind::Gpu => 1024,
        AgentKind::Cpu => 1,
    };
    // SAFETY: `collect` gives a visitor and its data.
    let iterate = |visit, data| unsafe { (calls.api.hsa_agent_iterate_caches)(agent, visit, data) };
    let mut caches = Vec::new();
    for cache in calls.collect::<sys::Cache>(iterate, "hsa_agent_iterate_caches")? {
        let level = calls.get(cache, HSA_CACHE_INFO_LEVEL)?;
        caches.push((level, calls.get(cache, HSA_CACHE_INFO_SIZE)?));
    }
    // It lists every instance of each.
    caches.sort_unstable();
    caches.dedup();
    let describe = |(level, size): (u8, u32)| info::Cache {
        level: level.into(),
        bytes: u64::from(size) * unit,
    };
    Ok(caches.into_iter().map(describe).collect())
}

fn describe_pool(calls: &Calls, all: &[Handles], pool: Pool) -> Result<info::Pool> {
    let flags = calls.get(pool, HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS)?;
    let access = |user: &Handles| {
        Ok(
            match calls.get((user.agent, pool), HSA_AMD_AGENT_MEMORY_POOL_INFO_ACCESS)? {
                HSA_AMD_MEMORY_POOL_ACCESS_ALLOWED_BY_DEFAULT => Access::Always,
                HSA_AMD_MEMORY_POOL_ACCESS_DISALLOWED_BY_DEFAULT => Access::OnRequest,
                _ => Access::Never,
            },
        )
    };
    Ok(info::Pool {
        grain: if flags & HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_EXTENDED_SCOPE_FINE_GRAINED != 0 {
            Grain::Extended
        } else if flags & HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED != 0 {
            Grain::Fine
        } else {
            Grain::Coarse
        },
        kernarg: flags & HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT != 0,
        bytes: Some(calls.get(pool, HSA_AMD_MEMORY_POOL_INFO_SIZE)? as u64),
        access: all.iter().map(access).collect::<Result<_>>()?,
    })
}

/// ROCr reports a link only through a pool that it opens.
fn describe_link(
    calls: &Calls,
    all: &[Handles],
    from: AgentIndex,
    to: AgentIndex,
) -> Result<Option<info::Link>> {
    let (agent, key) = (all[from].agent, HSA_AMD_AGENT_MEMORY_POOL_INFO_LINK_INFO);
    for &pool in &all[to].pools {
        let hops = calls.get((agent, pool), HSA_AMD_AGENT_MEMORY_POOL_INFO_NUM_LINK_HOPS)?;
        if hops == 0 {
            continue;
        }
        let mut path = vec![LinkInfo::default(); hops as usize];
        let room = path.as_mut_ptr().cast();
        // SAFETY: there is room for each hop.
        unsafe {
            call!(
                calls,
                hsa_amd_agent_memory_pool_get_info(agent, pool, key, room)
            )?
        };
        // It fills only the first, with what holds for the whole path.
        let link = path[0];
        return Ok(Some(info::Link {
            from,
            to,
            kind: match link.link_type {
                HSA_AMD_LINK_INFO_TYPE_PCIE => LinkKind::Pcie,
                HSA_AMD_LINK_INFO_TYPE_XGMI => LinkKind::Xgmi,
                _ => LinkKind::Other,
            },
            hops,
            atomics_32: link.atomic_support_32bit != 0,
            atomics_64: link.atomic_support_64bit != 0,
        }));
    }
    Ok(None)
}
