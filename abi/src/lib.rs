//! The memory layouts that HSA agents share, bit for bit, for AMD GPUs from gfx9 on.
//!
//! Every layout is [`Pod`](bytemuck::Pod), and its size, alignment and offsets are asserted at
//! compile time. `aqlrt::raw` and `aqlrt_device::raw` have those that programs need most, so few
//! depend on this crate.
//!
//! | For | See |
//! |---|---|
//! | Packets | [`KernelDispatch`], [`AgentDispatch`], [`BarrierAnd`], [`BarrierOr`], [`BarrierValue`], and their [`Header`] |
//! | Queues and signals | [`HsaQueue`], [`AmdQueue`], [`AmdSignal`] |
//! | Kernels | [`KernelDescriptor`], [`ImplicitArgs`], [`ImplicitArgsV4`] |
//!
//! [`Grid`], [`KernelDescription`] and [`typed`] are aqlrt's own. They are here because the host and
//! kernels both use them. What these pages do not show is not promised.
#![no_std]
#![warn(
    clippy::missing_errors_doc,
    clippy::missing_panics_doc,
    clippy::missing_safety_doc,
    clippy::return_self_not_must_use
)]

/// Asserts the size and alignment of a layout, and the offset of each field. A layout with fields
/// also gets its [`shape::Shape`].
macro_rules! assert_layout {
    ($name:ty, size $size:expr, align $align:expr) => {
        static_assertions::const_assert_eq!(size_of::<$name>(), $size);
        static_assertions::const_assert_eq!(align_of::<$name>(), $align);
    };
    ($name:ty, size $size:expr, align $align:expr $(, $field:ident @ $offset:expr)+ $(,)?) => {
        assert_layout!($name, size $size, align $align);
        $(static_assertions::const_assert_eq!(core::mem::offset_of!($name, $field), $offset);)+

        impl $crate::shape::Shaped for $name {
            const SHAPE: $crate::shape::Shape = $crate::shape::Shape::Struct {
                name: stringify!($name),
                size: $size,
                align: $align,
                fields: &[$(
                    $crate::shape::Field::new(stringify!($field), $offset, |it: &Self| &it.$field)
                ),+],
            };
        }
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
pub mod shape;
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
