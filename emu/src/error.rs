//! Why the machine refused a call.

use crate::GpuId;
use crate::limits::{MAX_GPUS, MAX_SAMPLING_INTERVAL};

/// Why the machine refused a call. What goes wrong on a GPU is a [`Fault`](crate::Fault) instead.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message explains its variant and fields")]
pub enum Error {
    #[error("cannot emulate {0} GPUs; ask for 1 to {MAX_GPUS}")]
    GpuCount(u32),
    #[error("{name} is set to `{value}`: set it to {remedy}")]
    BadVariable {
        name: &'static str,
        value: String,
        remedy: &'static str,
    },
    #[error("there is no {gpu}; the emulator has {count}, numbered from 0")]
    NoSuchGpu { gpu: GpuId, count: u32 },
    #[error("cannot start the emulator's thread: {0}")]
    Thread(#[source] std::io::Error),
    #[error("cannot allocate {bytes} bytes aligned to {align}")]
    OutOfMemory { bytes: usize, align: usize },
    #[error("cannot map {bytes} bytes at {address:#x}: {reason}")]
    BadMapping {
        address: u64,
        bytes: usize,
        reason: &'static str,
    },
    #[error("no mapping starts at {0:#x}")]
    NotMapped(u64),
    #[error("cannot create the queue: {0}")]
    BadQueue(String),
    #[error("not a loadable AMDGPU code object: {0}")]
    BadCodeObject(String),
    #[error(
        "the code object is for another GPU (ELF machine flags {0:#04x}); build it for gfx1100"
    )]
    WrongTarget(u32),
    #[error("cannot sample every {0} instructions; ask for 1 to {MAX_SAMPLING_INTERVAL}")]
    SamplingInterval(u64),
}
