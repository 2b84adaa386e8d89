//! The NVIDIA GPUs, as `Runtime::info` gives them.

use super::device::{Device, WARP};
use super::sys::DeviceAttribute::*;
use crate::info::{
    Access, Agent, AgentKind, Cache, Capabilities, GpuDetails, Limits, Link, LinkKind, Pool, System,
};
use crate::{Backend, Grain, Result};

/// The host's place among the agents; GPU `i` follows it at `i + 1`.
const HOST: usize = 0;
/// `%globaltimer` counts nanoseconds.
const COUNTER_HZ: u64 = 1_000_000_000;

pub(super) fn system(devices: &[Device]) -> Result<System> {
    let pools = |owner| {
        let open = |user| user == owner || owner == HOST;
        let access = |user| {
            if open(user) {
                Access::Always
            } else {
                Access::Never
            }
        };
        vec![Pool {
            grain: Grain::Fine,
            kernarg: false,
            bytes: None,
            access: (0..=devices.len()).map(access).collect(),
        }]
    };
    let (mut agents, mut links) = (vec![Agent::host(pools(HOST))], Vec::new());
    for (index, device) in devices.iter().enumerate() {
        agents.push(gpu(index, device, pools(index + 1))?);
        links.push(Link {
            from: index + 1,
            to: HOST,
            kind: LinkKind::Other,
            hops: 1,
            atomics_32: device.facts.host_atomics,
            atomics_64: device.facts.host_atomics,
        });
    }
    Ok(System {
        backend: Backend::Cuda,
        runtime: "NVIDIA's driver".to_owned(),
        timestamp_hz: COUNTER_HZ,
        longest_wait: None,
        svm: false,
        extensions: Vec::new(),
        agents,
        links,
    })
}

fn gpu(index: usize, device: &Device, pools: Vec<Pool>) -> Result<Agent> {
    let (facts, ask) = (&device.facts, |which| device.context.attribute(which));
    let (domain, bus, slot) = (ask(PciDomain)?, ask(PciBus)?, ask(PciDevice)?);
    let grid = |axis: usize| device.max_blocks[axis].saturating_mul(device.max_threads[axis]);
    Ok(Agent {
        kind: AgentKind::Gpu,
        name: facts.target.to_string(),
        product: facts.name.clone(),
        uuid: None,
        compute_units: ask(Multiprocessors)?,
        clock_mhz: None,
        numa_node: None,
        caches: vec![Cache {
            level: 2,
            bytes: ask(L2Bytes)?.into(),
        }],
        pools,
        gpu: Some(GpuDetails {
            index,
            isa: format!("nvptx64-nvidia-cuda--{}", facts.target),
            pci_address: Some(format!("{domain:04x}:{bus:02x}:{slot:02x}.0")),
            wave_size: WARP,
            counter_hz: COUNTER_HZ,
            nearest_cpu: HOST,
            limits: Limits {
                workgroup_items: ask(MaxThreadsPerBlock)?,
                workgroup: device.max_threads,
                grid: [0, 1, 2].map(grid),
                lds_bytes: device.max_shared_bytes,
                waves_per_compute_unit: ask(ThreadsPerMultiprocessor)? / WARP,
                queues: None,
                queue_packets: None,
            },
            // Every GPU from sm_70 on has these.
            capabilities: Capabilities {
                f16: true,
                f64: true,
                i64_atomics: true,
                f32_atomic_add: true,
                f64_atomic_add: true,
                host_atomics: facts.host_atomics,
            },
        }),
    })
}
