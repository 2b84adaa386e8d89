//! What aqlrt's own kernels and its host agree on. Both are always built from one version of this
//! crate, so nothing here is promised or stored.

mod args;
mod attributes;
mod call;
mod context;
mod failure;
mod fingerprint;
mod foreign;
mod launch;
mod marker;
pub mod print;
mod tree;
mod zone;

pub use args::{ArgSink, ArgWriter, Footprint, MAX_EXPLICIT_ARG_BYTES, Rows, Scalar};
pub use attributes::Attributes;
pub use call::{
    BULK_BUFFERS, BULK_WORDS, CallOp, CallPacket, CallQueue, MAX_LANES, PORT_WORDS, Port, Reply,
};
pub use context::{CONTEXT_SYMBOL, Context, LaunchHeader, MAX_TREES, TreeId};
pub use failure::{FailureCause, FailureRecord, FailureSite};
pub use fingerprint::Fingerprint;
pub use foreign::{Declared, ForeignParam, Gives, Quirks};
pub use launch::{CELL_BYTES, GridError, KernelTarget, Sizes};
pub use marker::{MarkerId, MarkerKind, marker_bytes, marker_len};
pub use tree::{
    CellHead, Duties, Errand, Extent, Frame, FramePool, LaunchControl, LaunchTarget, RingPlaces,
    STEWARD_SYMBOL, TreeState,
};
pub use zone::{ZONE_SLOTS, ZoneLog, ZoneRecord};
