//! A crate that knows nothing of GPUs.

#![no_std]

static FACTORS: [u32; 3] = if cfg!(feature = "metric") {
    [1, 100, 100_000]
} else {
    [1, 12, 63_360]
};

/// How many of the smallest unit of length make the unit `rank`.
#[inline(never)]
pub fn factor(rank: usize) -> u32 {
    FACTORS[rank]
}
