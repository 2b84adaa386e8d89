//! Fixed properties of the emulated GPUs.

/// The instruction set.
pub const TARGET: &str = "gfx1100";
/// The most GPUs in one machine.
pub const MAX_GPUS: u32 = 64;
/// The rate of the steady counter and of profiling timestamps.
pub const TICKS_PER_SECOND: u64 = 100_000_000;
/// The most work-items in one workgroup.
pub const MAX_WORKGROUP_SIZE: u32 = 1024;
/// The most LDS for one workgroup, in bytes.
pub const MAX_LDS_BYTES: u32 = 64 << 10;
/// The most scratch for one wave, in bytes: its lanes share it equally.
pub const MAX_WAVE_SCRATCH_BYTES: u32 = 0x7fff * 256;
/// The most kernels that one queue runs at a time.
pub const MAX_RUNNING_DISPATCHES: usize = 32;
/// How many freed allocations keep their addresses from being used again.
pub const QUARANTINED_ALLOCATIONS: usize = 1024;
/// The most address space that they hold between them, unless the latest alone is larger.
pub const QUARANTINED_BYTES: u64 = 1 << 30;
/// Upper half of the flat addresses that mean LDS.
pub const SHARED_APERTURE_HI: u32 = crate::wave::SHARED_APERTURE_HI;
/// Upper half of the flat addresses that mean scratch.
pub const PRIVATE_APERTURE_HI: u32 = crate::wave::PRIVATE_APERTURE_HI;
/// Every byte of fresh memory, LDS, scratch and registers.
pub const POISON: u8 = 0xa5;
/// The most instructions that a sample can stand for.
pub const MAX_SAMPLING_INTERVAL: u32 = 1 << 30;

pub(crate) const POISON_WORD: u32 = u32::from_ne_bytes([POISON; 4]);
