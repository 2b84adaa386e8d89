//! The process's NVIDIA GPUs, which all its runtimes share.

use std::sync::OnceLock;

use super::checked::Context;
use super::clock::Clock;
use super::owned::Stream;
use super::sys::{Api, DeviceAttribute::*};
use super::words::Words;
use crate::Result;
use crate::backend::{GpuFacts, GpuId, GpuSet};
use crate::code::Target;
use crate::error::bail;

pub(super) const WARP: u32 = 32;
/// Host calls need PTX's memory model and `nanosleep`.
const LEAST_CAPABILITY: u32 = 70;

pub(super) struct Device {
    pub(super) context: Context,
    pub(super) facts: GpuFacts,
    /// The most blocks in a grid, and threads in a block, along each axis.
    pub(super) max_blocks: [u32; 3],
    pub(super) max_threads: [u32; 3],
    /// The most shared memory in a block.
    pub(super) max_shared_bytes: u32,
    /// Carries nothing that could wait for a kernel.
    pub(super) copies: Stream,
    /// The same, for copies to the host, which can overlap those from it.
    pub(super) downloads: Stream,
    pub(super) clock: Clock,
    /// Where GPUs say that a launch has ended.
    pub(super) flags: Words,
}

impl Device {
    /// Opens them all at the first call, when none of our kernels can be running.
    pub(super) fn all() -> Result<&'static [Self]> {
        static DEVICES: OnceLock<Result<Vec<Device>>> = OnceLock::new();
        let open_all = || {
            let api: &Api = Box::leak(Box::new(Api::load()?));
            let open = |(device, gpu)| {
                let opened = Context::retain(api, device, gpu).and_then(Self::open);
                opened.map_err(|cause| cause.context(format!("cannot open {gpu}")))
            };
            let ids = (0..GpuSet::CAPACITY).map(GpuId);
            api.devices()?.into_iter().zip(ids).map(open).collect()
        };
        DEVICES
            .get_or_init(open_all)
            .as_deref()
            .map_err(Clone::clone)
    }

    fn open(context: Context) -> Result<Self> {
        let (name, ask) = (context.name()?, |which| context.attribute(which));
        let capability = 10 * ask(CapabilityMajor)? + ask(CapabilityMinor)?;
        if capability < LEAST_CAPABILITY || ask(UnifiedAddressing)? == 0 {
            bail!(
                Unsupported,
                "{name} is sm_{capability}, and aqlrt needs sm_{LEAST_CAPABILITY} with unified \
                 addressing; hide it with CUDA_VISIBLE_DEVICES"
            );
        }
        Ok(Self {
            context,
            facts: GpuFacts {
                name,
                target: Target::Nvidia(capability),
                resident_waves: ask(Multiprocessors)? * ask(ThreadsPerMultiprocessor)? / WARP,
                host_atomics: ask(HostAtomics)? != 0,
                peer_atomics: GpuSet::only(context.gpu),
                reaches: GpuSet::only(context.gpu),
                memory_bytes: Some(context.memory_bytes()?),
                numa_node: None,
            },
            max_blocks: [ask(MaxGridX)?, ask(MaxGridY)?, ask(MaxGridZ)?],
            max_threads: [ask(MaxBlockX)?, ask(MaxBlockY)?, ask(MaxBlockZ)?],
            max_shared_bytes: ask(SharedBytesPerBlock)?,
            copies: Stream::new(context)?,
            downloads: Stream::new(context)?,
            clock: Clock::new(context)?,
            flags: Words::new(context),
        })
    }
}
