//! Typed host calls.
//!
//! The active lanes of a wave call together. They lock a [`Port`], write their arguments into it as
//! one stream of 64-bit words, and send one packet. The host writes the results over the arguments
//! and stores a [`Reply`]. Such an *exchange* moves at most a port's worth each way, so a long
//! stream takes several.
//!
//! A stream is made of *rows*, which hold one word for each lane in the order of their ranks, so
//! that the lanes' stores coalesce. A run of bytes is a row of lengths, then each lane's bytes in
//! turn, padded to whole words.
//!
//! The results are the rows of the function's value, and then, for each parameter that the handler
//! writes, a row of how many bytes it wrote and a run of those that fit.
//!
//! Each read across the bus is a round trip, so a lane reads its word of the first row along with
//! the reply, not after it. The host stores that row's words atomically, once each, and so a word
//! that is no longer what the lane wrote there is its result. Any other is read again.
//!
//! A wave rings the doorbell only once it has looked for its reply a few times. A thread that is
//! awake has answered by then, and the call has sent no atomic across the bus.
//!
//! A port has one packet in flight, and the ring has a slot for each port, so nobody checks for
//! room. No word here is read-modify-written by both sides, the doorbell aside.

use super::{MarkerId, TreeId};
use crate::{Address, AgentDispatch, PacketId, SignalHandle};
use bytemuck::{Pod, Zeroable};

/// The words that one exchange can carry.
pub const PORT_WORDS: usize = 512;

/// The words in a bulk buffer. Ports are many and so must be small, which would leave a long slice
/// waiting for replies most of the time.
pub const BULK_WORDS: usize = 4096;

/// How many bulk buffers a GPU has. Port `i` may use number `i % BULK_BUFFERS`, if that is free.
pub const BULK_BUFFERS: u32 = 64;

/// The most lanes in one call, and so the most words in a row.
pub const MAX_LANES: u32 = 64;

/// Where a GPU's host calls go.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct CallQueue {
    /// The number of ports, and of slots: a power of two.
    pub size: u64,
    /// The ring's first slot, in host memory.
    pub slots: Address,
    /// The first port, in host memory.
    pub ports: Address,
    /// The ring's write index, in GPU memory.
    pub write_index: Address,
    /// The first bulk buffer, in host memory.
    pub bulk: Address,
    /// A `u32` for each port and then for each bulk buffer, in GPU memory: 1 while a wave holds it.
    pub locks: Address,
    /// Rung quietly; null where the GPU cannot wake the host, which then polls.
    pub doorbell: SignalHandle,
}

/// One wave's window onto the host.
#[derive(Clone, Copy)]
#[repr(C, align(128))]
pub struct Port {
    /// The latest [`Reply`]; only the host writes it.
    pub reply: u64,
    unused: [u64; 15],
    /// The arguments, and then the results.
    pub words: [u64; PORT_WORDS],
}

/// What an exchange asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum CallOp {
    /// Keep these words: more arguments follow.
    Part = 1,
    /// These are the last arguments: run the function, and give the first results.
    Call = 2,
    /// Give the results from this word on.
    Results = 3,
    /// As `Call`, but give at once a row of tickets, one for each lane's result.
    Start = 4,
    /// As `Call`, but give nothing, at once.
    Post = 5,
    /// The arguments are a row of tickets for this function: give their results when there are some.
    Collect = 6,
    /// The arguments are a row of loans, which the lanes have done with.
    GiveBack = 7,
    /// The arguments are a row of tickets whose results are not wanted after all.
    Forget = 8,
    /// As `Part`, and then keep all of this port's bulk buffer.
    Bulk = 9,
}

/// The meaning of an agent dispatch on a [`CallQueue`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CallPacket {
    /// What is asked.
    pub op: CallOp,
    /// The function or print statement.
    pub marker: MarkerId,
    /// The caller's tree.
    pub tree: TreeId,
    /// The port that the caller holds.
    pub port: u32,
    /// How many lanes call.
    pub lanes: u8,
    /// The words in the port, or for [`CallOp::Results`] the first word wanted.
    pub words: u32,
}

impl CallPacket {
    /// The packet. `marker_address` goes into it only so that the build sees the marker used.
    #[inline(always)]
    pub fn encode(self, marker_address: Address) -> AgentDispatch {
        let place = u64::from(self.words) << 32 | u64::from(self.port);
        let function = u16::from_le_bytes([self.op as u8, self.lanes]);
        AgentDispatch::new(
            function,
            [self.marker.0, self.tree.0, place, marker_address.0],
        )
    }

    /// The port and the tree that `packet` names, whatever else is wrong with it.
    #[inline]
    pub fn sender(packet: &AgentDispatch) -> (u32, TreeId) {
        (packet.args[2] as u32, TreeId(packet.args[1]))
    }

    /// The [`words`](Self::words) that `packet` names.
    #[inline]
    pub fn words(packet: &AgentDispatch) -> u32 {
        (packet.args[2] >> 32) as u32
    }

    /// What `packet` asks, if its function code is known. The numbers are not checked.
    #[inline]
    pub fn decode(packet: &AgentDispatch) -> Option<Self> {
        use CallOp::*;
        let ops = [
            Call, Part, Results, Start, Post, Collect, GiveBack, Forget, Bulk,
        ];
        let (port, tree) = Self::sender(packet);
        let [code, lanes] = packet.function.to_le_bytes();
        Some(Self {
            op: ops.into_iter().find(|op| *op as u8 == code)?,
            marker: MarkerId(packet.args[0]),
            tree,
            port,
            lanes,
            words: Self::words(packet),
        })
    }
}

/// The host's answer to an exchange: which packet it is for, and whether it failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reply(pub u64);

impl Reply {
    /// Fails every exchange on its port, now and later: the host has stopped serving.
    pub const CLOSED: Self = Self(u64::MAX);

    const FAILED: u64 = 1;

    /// Success. The port holds as many of the results asked for as fit.
    #[inline(always)]
    pub fn done(id: PacketId) -> Self {
        // Plus one, so that a fresh port answers no packet.
        Self(id.0.wrapping_add(1) << 1)
    }

    /// The tree has failed, and the wave must end.
    pub fn failed(id: PacketId) -> Self {
        Self(Self::done(id).0 | Self::FAILED)
    }

    /// Whether this ends the wait for packet `id`.
    #[inline(always)]
    pub fn answers(self, id: PacketId) -> bool {
        self.0 & !Self::FAILED == Self::done(id).0 || self == Self::CLOSED
    }

    /// Whether the wave must end.
    #[inline(always)]
    pub fn is_failure(self) -> bool {
        self.0 & Self::FAILED != 0
    }
}
