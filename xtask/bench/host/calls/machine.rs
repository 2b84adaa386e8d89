//! The GPU that is measured, and the CPUs that serve it.

use std::{env, fmt, fs};

use aqlrt::{Backend, Builder, Runtime};

use crate::Result;

/// The work-items of a workgroup, where there are that many.
pub const WORKGROUP: u32 = 128;

/// A program built for NVIDIA uses it, unless `AQLRT_BACKEND` says otherwise.
pub fn builder() -> Builder {
    if cfg!(feature = "cuda") && env::var_os("AQLRT_BACKEND").is_none() {
        return Runtime::builder().backend(Backend::Cuda);
    }
    Runtime::builder()
}

/// GPU 0, and the sizes of job that suit it. The emulator's are small: it only checks answers.
pub struct Machine {
    pub backend: Backend,
    /// On the `emu` back end, or under `aqlrt emulate`.
    pub emulated: bool,
    pub product: String,
    runtime: String,
    node: Option<u32>,
    pub counter_hz: u64,
    pub wave: u32,
    pub many_lanes: u32,
    pub full_lanes: u32,
}

impl Machine {
    /// Also confines this thread to the GPU's NUMA node. The threads and programs that it starts
    /// inherit that, so every contender runs and allocates on the same CPUs.
    pub fn find() -> Result<Self> {
        let system = builder().build()?.info()?;
        let (agent, gpu) = (system.agents.iter())
            .find_map(|agent| Some((agent, agent.gpu.as_ref()?)))
            .ok_or("there is no GPU")?;
        let from_sysfs = || {
            let address = gpu.pci_address.as_ref()?.to_lowercase();
            let node = fs::read_to_string(format!("/sys/bus/pci/devices/{address}/numa_node"));
            node.ok()?.trim().parse().ok()
        };
        let waves = agent.compute_units * gpu.limits.waves_per_compute_unit;
        let emulated = agent.product.contains("emulated");
        Ok(Self {
            backend: system.backend,
            emulated,
            product: agent.product.clone(),
            runtime: system.runtime.clone(),
            node: (agent.numa_node.or_else(from_sysfs)).filter(|node| move_to(*node).is_some()),
            counter_hz: gpu.counter_hz,
            wave: gpu.wave_size,
            many_lanes: if emulated { 256 } else { 4096 },
            full_lanes: if emulated {
                1024
            } else {
                waves * gpu.wave_size / WORKGROUP * WORKGROUP
            },
        })
    }
}

impl fmt::Display for Machine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}, on the {} back end ({}). ",
            self.product, self.backend, self.runtime
        )?;
        match self.node {
            Some(node) => write!(f, "All threads run on NUMA node {node}."),
            None => write!(
                f,
                "The GPU's NUMA node is unknown, so no thread is confined."
            ),
        }
    }
}

fn move_to(node: u32) -> Option<()> {
    let list = fs::read_to_string(format!("/sys/devices/system/node/node{node}/cpulist")).ok()?;
    // SAFETY: zeros are an empty set.
    let [mut allowed, mut chosen]: [libc::cpu_set_t; 2] = unsafe { std::mem::zeroed() };
    // SAFETY: the size is the set's.
    unsafe { libc::sched_getaffinity(0, size_of_val(&allowed), &mut allowed) };
    for part in list.trim().split(',') {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        let last = last
            .parse::<usize>()
            .ok()?
            .min(libc::CPU_SETSIZE as usize - 1);
        for cpu in first.parse().ok()?..=last {
            // SAFETY: `cpu` is within both sets.
            unsafe {
                if libc::CPU_ISSET(cpu, &allowed) {
                    libc::CPU_SET(cpu, &mut chosen);
                }
            }
        }
    }
    // SAFETY: the size is the set's.
    (unsafe { libc::sched_setaffinity(0, size_of_val(&chosen), &chosen) } == 0).then_some(())
}
