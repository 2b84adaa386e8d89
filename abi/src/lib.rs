//! The memory layouts that HSA agents share, bit for bit, for AMD GPUs from gfx9 on.
//!
//! Every layout is [`Pod`](bytemuck::Pod), and its size, alignment and offsets are asserted at
//! compile time.
#![no_std]

/// Asserts the size and alignment of a layout, and the offset of each field.
macro_rules! assert_layout {
    ($name:ty, size $size:expr, align $align:expr $(, $field:ident @ $offset:expr)* $(,)?) => {
        static_assertions::const_assert_eq!(size_of::<$name>(), $size);
        static_assertions::const_assert_eq!(align_of::<$name>(), $align);
        $(static_assertions::const_assert_eq!(core::mem::offset_of!($name, $field), $offset);)*
    };
}

mod description;
mod descriptor;
mod grid;
mod handle;
mod header;
mod implicit;
mod packet;
mod queue;
mod signal;

#[doc(hidden)]
pub mod protocol;
#[doc(hidden)]
pub mod typed;
#[doc(hidden)]
pub mod wire;

#[doc(hidden)]
pub use description::DispatchRules;
pub use description::{DispatchError, KernelDescription};
pub use descriptor::{KernelDescriptor, KernelProperties};
pub use grid::Grid;
pub use handle::{Address, KernelObject, PacketId, QueueHandle, SignalHandle};
pub use header::{FenceScope, Header, PacketType};
pub use implicit::{ImplicitArgs, ImplicitArgsV4};
pub use packet::{
    AgentDispatch, BarrierAnd, BarrierOr, BarrierValue, KernelDispatch, Packet, RawPacket,
};
pub use queue::{AmdQueue, HsaQueue};
pub use signal::{AmdSignal, Condition, SignalKind};
