//! Signals, queues and packets exactly as HSA defines them.
//!
//! This layer works with kernels and hosts written in C. It checks nothing: a handle is an address,
//! and each function's contract says what must lie there.
//!
//! Every atomic here has system scope and takes its [`Ordering`](core::sync::atomic::Ordering) from
//! the caller. The half of an ordering that an access lacks is ignored: an `AcqRel` load acquires.
//!
//! Any set of lanes may make a call, each with its own handles and values.

mod dispatch;
pub(crate) mod memory;
pub mod queue;
pub mod signal;

pub use aqlrt_abi::{
    Address, AgentDispatch, AmdSignal, BarrierAnd, BarrierOr, BarrierValue, Condition,
    DispatchError, FenceScope, Header, ImplicitArgs, KernelDescription, KernelDispatch,
    KernelObject, Packet, PacketId, PacketType, QueueHandle, RawPacket, SignalHandle,
};
pub use dispatch::{dispatch_id, dispatch_packet, dispatch_queue, dynamic_lds, implicit_args};
