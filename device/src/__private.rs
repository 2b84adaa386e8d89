//! What the macros' output names. None of it is promised.

pub use aqlrt_abi::typed::{StaticSite, codec};
pub use aqlrt_abi::wire::{
    ArgSink, Attributes, Declared, Fingerprint, Footprint, ForeignParam, MarkerId, Scalar,
    marker_bytes, marker_len,
};

pub use crate::by_value::{Place, Slot, Slots, Word, Words, check_size};
pub use crate::call::{Answer, Call, Marker, Results};
pub use crate::param::{Atomics, Param, Plain, in_grid_kernel, in_single_kernel};
#[cfg(target_arch = "nvptx64")]
pub use crate::ptx::enter;

/// What print statements name.
pub mod print {
    pub use crate::print::{Address, Buffer, FormatHere, Room, SendRaw, Value, count, send};
}
pub use crate::entry::enter_single;
pub use crate::statics::Stored;
