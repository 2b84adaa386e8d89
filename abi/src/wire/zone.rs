//! How kernels tell the host of the zones that they have been through.
//!
//! A wave takes a ticket in its GPU's memory, and stores a record in the host's, over whatever was
//! in that ticket's slot. So it never waits, fences or reads across the bus, and needs no atomics
//! there. The host scans all slots, and tells a whole record from a torn one by its seal.

use bytemuck::{Pod, Zeroable};

use super::TreeId;
use crate::Address;

/// How many records a GPU's log holds.
pub const ZONE_SLOTS: usize = 1 << 16;

/// One GPU's log of zones; all zeros unless there is a trace.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct ZoneLog {
    /// In GPU memory, a `u64` that counts the tickets taken.
    pub tickets: Address,
    /// In host memory, [`ZONE_SLOTS`] of [`ZoneRecord`], whose words are all atomics.
    pub records: Address,
}

/// One wave's pass through one zone.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct ZoneRecord {
    /// Its ticket, plus 1.
    pub number: u64,
    /// The id of the marker that holds its name.
    pub name: u64,
    /// The steady counter on the way in.
    pub start: u64,
    /// The same on the way out.
    pub end: u64,
    /// The wave's tree.
    pub tree: TreeId,
    /// The wave's workgroup.
    pub workgroup: [u32; 3],
    /// Part of the marker's address. Storing it is what makes the kernel reach the marker.
    pub marker: u32,
    /// A hash of all the above.
    pub seal: u64,
}

impl ZoneRecord {
    /// Its size in words.
    pub const WORDS: usize = size_of::<Self>() / size_of::<u64>();

    /// Its words, with the seal that they should have.
    #[inline(always)]
    pub fn sealed(self) -> [u64; Self::WORDS] {
        let [a, b, c, d, e, f, g, _]: [u64; Self::WORDS] = bytemuck::cast(self);
        let mix = |hash: u64, word: u64| {
            (hash.rotate_left(29) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15)
        };
        let seal = mix(mix(mix(mix(mix(mix(mix(1, a), b), c), d), e), f), g);
        [a, b, c, d, e, f, g, seal]
    }
}
