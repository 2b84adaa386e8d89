//! What kernels share in order to launch kernels. All of it lies in fine-grained host memory.
//!
//! A launch that cannot go into a ring yet waits in a [`Frame`], which counts what it waits for.
//! That one record is a spilled launch, a continuation, a step of a sequence and a tail:
//!
//! | Kind | Counts | Is counted by |
//! |---|---|---|
//! | Spilled | Nothing | The frame that counted its parent |
//! | Continuation | The launches joined to it, and its maker's hold | The same |
//! | Step | The step before | The step after, and the last by the parent's frame |
//! | Scope, which launches nothing | A kernel with tails, and that kernel's children | The first tail |
//! | Tail | The scope, or the tail before | The tail after, and the last by the parent's frame |
//!
//! A child is counted by whatever counts its parent, so a count covers all descendants, and a chain
//! that goes on through last steps or tails holds no frame of an earlier link. Every frame in use
//! also counts as one launch in its tree's signal.

use super::{CELL_BYTES, KernelTarget, LaunchHeader, Sizes};
use crate::{Address, KernelDispatch, RawPacket, SignalHandle};
use bytemuck::{Pod, Zeroable};

/// The kernel that `aqlrt-device` adds to each AMD code object.
pub const STEWARD_SYMBOL: &str = "aqlrt_steward";

/// What must be done for a kernel when it has ended, as its markers tell.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub struct Duties(pub u32);

impl Duties {
    /// Nothing.
    pub const NONE: Self = Self(0);
    /// It holds frames while the user's code runs, and a wave that fails there leaves them held.
    pub const HOLDS: Self = Self(1);
    /// It has tails, and so its children count in a scope of its own.
    pub const TAILS: Self = Self(2);

    /// Whether it has all of `other`.
    #[inline(always)]
    pub const fn contains(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }
}

/// The start of a cell, before the arguments.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct CellHead {
    /// Its tree, and its place there.
    pub header: LaunchHeader,
    /// The kernel's scope, once a wave has made one; an atomic.
    pub scope: Address,
    /// The arguments of a steward that has this cell, or that follows its root.
    pub errand: Errand,
}

static_assertions::const_assert_eq!(size_of::<CellHead>() as u64, LaunchHeader::ARGS_OFFSET);

/// A steward's arguments.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Errand {
    /// Its [`LaunchControl`]; after a root, the [`FramePool`] of frames.
    pub place: Address,
    /// A [`Post`](crate::protocol::launch_ring::Post), or a root's cell plus [`Self::AFTER_ROOT`].
    pub task: u64,
}

impl Errand {
    /// The bit that tells a root's cell from a post.
    pub const AFTER_ROOT: u64 = 1;

    /// The packet of a steward whose errand lies `at` that address. It is one wave at either size.
    #[inline(always)]
    pub fn packet(steward: &KernelTarget, at: Address) -> KernelDispatch {
        let (items, workgroup, lds) = ([32, 1, 1], [32, 1, 1], 0);
        let mut packet = steward.packet(
            Sizes {
                items,
                workgroup,
                lds,
            },
            at,
        );
        packet.header = packet.header.with_barrier(true);
        packet
    }
}

/// A launch that waits, with its own cell.
#[derive(Clone, Copy)]
#[repr(C, align(128))]
pub struct Frame {
    /// Its header names the frame that counts this one.
    pub cell: [u8; CELL_BYTES],
    /// What to enqueue.
    pub packet: RawPacket,
    /// What it still waits for; an atomic.
    pub count: u64,
    /// The [`LaunchControl`] of its ring; null for a scope.
    pub ring: Address,
    /// The [`FramePool`] that it belongs to.
    pub pool: Address,
    /// The cell of the kernel that holds one of its counts, or null; an atomic.
    pub holder: Address,
    /// In a scope, the latest tail, or the scope itself; an atomic.
    pub last: Address,
    /// Written only so that the build sees a marker used.
    pub marker: Address,
}

/// The words of a [`Pool`](crate::protocol::pool::Pool) of frames.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct FramePool {
    /// The first frame.
    pub frames: Address,
    /// How many there are.
    pub count: u64,
    /// The list of free ones.
    pub free: Address,
    /// Its entries: a power of two, and no fewer than the frames.
    pub capacity: u64,
    /// The frames that nobody has claimed.
    pub available: u64,
    /// The entries read so far.
    pub taken: u64,
    /// The entries written so far.
    pub returned: u64,
}

/// What kernels and the host know of a tree in flight. All are atomics.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct TreeState {
    /// The tree's generation, once it has failed or been cancelled.
    pub stopped: u64,
    /// The kernels that kernels have put into rings.
    pub launches: u64,
    /// The launches that found their ring full.
    pub spilled: u64,
    unused: [u64; 5],
}

/// Where the parts of a launch ring are. It never changes.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct RingPlaces {
    /// The number of its GPU.
    pub gpu: u32,
    /// Its slots.
    pub size: u32,
    /// The first slot.
    pub slots: Address,
    /// Its [`AmdQueue`](crate::AmdQueue).
    pub queue: Address,
    /// Its doorbell.
    pub doorbell: SignalHandle,
    /// Its [`LaunchControl`].
    pub control: Address,
    /// One cell for each slot.
    pub cells: Address,
    /// For each slot, 0 or the cell that the steward must see to: plus 1 if that is a frame's.
    pub notes: Address,
    /// The entries of its [`Inbox`](crate::protocol::inbox::Inbox).
    pub inbox: Address,
    /// The frames that the steward has taken from there, oldest first.
    pub backlog: Address,
    /// The entries in each of those two: a power of two, and no fewer than all frames.
    pub capacity: u64,
    /// The [`FramePool`] for spilled launches, which all rings share.
    pub spills: Address,
    /// The [`FramePool`] for all else.
    pub frames: Address,
    /// The steward, as loaded on its GPU.
    pub steward: KernelTarget,
}

/// What a launcher points to. It never changes.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct LaunchTarget {
    /// The kernel, as loaded on the GPU that will run it.
    pub kernel: KernelTarget,
    /// Its duties, in the first word.
    pub duties: [Duties; 2],
    /// A copy, which saves a read across the bus.
    pub ring: RingPlaces,
}

/// The words that a [`LaunchRing`](crate::protocol::launch_ring::LaunchRing) adds to a queue. Each
/// array is one atomic, on its own cache line.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct LaunchControl {
    /// The next ticket.
    pub next_ticket: [u64; 8],
    /// Whose turn it is.
    pub turn: [u64; 8],
    /// The id of the latest steward to have run.
    pub settled: [u64; 8],
    /// The chores that no steward on call has written off.
    pub chores: [u64; 8],
    /// The frames ever put into the inbox.
    pub posted: [u64; 8],
    /// The frames ever taken from it. Only stewards use this word and the next two.
    pub collected: u64,
    /// The frames in the backlog.
    pub depth: u64,
    /// The chores done and not yet written off.
    pub done: u64,
    /// For those who know only this block.
    pub places: RingPlaces,
}

/// Who may be handed a range of memory, in the top byte of its length.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extent(pub usize);

impl Extent {
    const OWNER_SHIFT: u32 = usize::BITS - 8;

    /// `len` elements that only `owner` can reach, or with `None` any GPU of the tree.
    #[inline(always)]
    pub fn new(len: usize, owner: Option<u32>) -> Self {
        Self(len | owner.map_or(0, |gpu| gpu.wrapping_add(1) as usize) << Self::OWNER_SHIFT)
    }

    /// How many elements there are.
    #[inline(always)]
    pub fn count(self) -> usize {
        self.0 & !(usize::MAX << Self::OWNER_SHIFT)
    }

    /// The one GPU that can reach them, if not all can.
    #[inline(always)]
    pub fn owner(self) -> Option<u32> {
        ((self.0 >> Self::OWNER_SHIFT) as u32).checked_sub(1)
    }
}
