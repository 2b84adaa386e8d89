//! How a kernel tells the host that its tree has failed. It takes no host call and no atomic on
//! host memory: the first wave to swap its tree's generation into the claim word, which is in GPU
//! memory, owns the record.

use crate::KernelObject;
use bytemuck::{Pod, Zeroable};

/// Why a kernel failed its tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub struct FailureCause(pub u32);

impl FailureCause {
    /// A panic. The text holds the file's name, then the message.
    pub const PANIC: Self = Self(1);
    /// A launch with a bad grid. The values are [`Grid::to_values`](crate::Grid::to_values).
    pub const BAD_GRID: Self = Self(2);
    /// A launch into a full ring, with the backlog full too.
    pub const BACKLOG_FULL: Self = Self(3);
    /// A launch that hands a slice of this GPU's copy of the module to a kernel outside it.
    pub const STATIC_TO_PEER: Self = Self(4);
    /// A launch that needs a frame when none is left.
    pub const NO_FRAMES: Self = Self(5);
    /// A launch that could take one GPU's memory to another. The first value is the owner.
    pub const OUT_OF_REACH: Self = Self(6);
    /// A tail through a launcher that a continuation waits for.
    pub const JOINED_TAIL: Self = Self(7);
    /// The host failed a call, and knows why but not which kernel made it.
    pub const HOST_CALL: Self = Self(8);
}

/// The part of a [`FailureRecord`] that is written before it is published.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct FailureSite {
    /// The kernel that failed; null where there is no dispatch packet.
    pub kernel: KernelObject,
    /// The kernel that it tried to launch.
    pub child: KernelObject,
    /// Numbers whose meaning the cause gives.
    pub values: [u64; 6],
    /// The failing workgroup.
    pub workgroup: [u32; 3],
    /// The failing work-item within it.
    pub work_item: [u32; 3],
    /// That work-item's lane.
    pub lane: u32,
    /// What went wrong.
    pub cause: FailureCause,
    /// A panic's line.
    pub line: u32,
    /// A panic's column.
    pub column: u32,
    /// The bytes of the text that are the file's name.
    pub file_len: u32,
    /// The GPU of `child`.
    pub child_gpu: u32,
}

/// The first failure of one tree on one GPU.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct FailureRecord {
    /// The tree's generation, stored with release once the site is written.
    pub generation: u32,
    /// The bytes of text so far, those that did not fit included; stored with release. It grows
    /// while a message is formatted, which may itself panic.
    pub text_len: u32,
    /// Where and why.
    pub site: FailureSite,
    /// UTF-8, possibly cut inside a character.
    pub text: [u8; FailureRecord::TEXT_BYTES],
}

static_assertions::const_assert_eq!(size_of::<FailureRecord>(), 1024);

impl FailureRecord {
    /// The room for text.
    pub const TEXT_BYTES: usize = 904;
    /// The most of it that a file's name takes; a longer one loses its start.
    pub const FILE_BYTES: usize = 256;
}
