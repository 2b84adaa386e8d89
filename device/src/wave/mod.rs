//! The wave: the lanes that a GPU runs as one. NVIDIA calls it a warp.

mod lanes;

use bytemuck::Pod;

use crate::arch;
pub use lanes::Lanes;

/// The number of lanes in a wave, 32 or 64. The compiler knows it, so branching on it is free.
#[inline(always)]
pub fn size() -> u32 {
    arch::wave_size()
}

/// This work-item's lane, below [`size`].
#[inline(always)]
pub fn lane() -> u32 {
    arch::lane_id()
}

/// The lanes of this wave that have not returned from the kernel. All of those must reach this call.
///
/// If only some do, an AMD GPU gives those, but an NVIDIA GPU waits for the others.
#[inline(always)]
pub fn lanes() -> Lanes {
    Lanes::new(arch::Lanes::whole_wave())
}

/// Runs `work` in one of the calling lanes for each distinct `key`, all at once, and gives every
/// lane the result for its key. Those lanes also see what `work` wrote.
///
/// So lanes that need the same thing ask for it once, and the wave's requests share one host call.
#[inline(always)]
pub fn once_per_key<T: Pod>(key: u64, work: impl FnOnce() -> T) -> T {
    let (lanes, mut chosen) = (arch::Lanes::active(), false);
    lanes.for_each_distinct(key, |sharing, _| chosen = sharing.is_leader());
    let mut result = if chosen { work() } else { T::zeroed() };
    lanes.sync();
    // On NVIDIA a failure in `work` ends only its own lanes, which have told the host.
    if lanes.ballot(true) != lanes.mask() {
        arch::end_wave();
    }
    lanes.for_each_distinct(key, |sharing, _| {
        for part in bytemuck::bytes_of_mut(&mut result).chunks_mut(size_of::<u32>()) {
            let own = part
                .iter()
                .rfold(0, |word, byte| word << 8 | u32::from(*byte));
            let shared = sharing.first_u32(own).to_le_bytes();
            part.iter_mut()
                .zip(shared)
                .for_each(|(byte, new)| *byte = new);
        }
    });
    result
}
