//! What differs between GPUs, behind one set of names.
//!
//! There are three back ends: AMD, PTX, and stubs that let kernel bodies type-check on the host.
//!
//! # Atomics
//!
//! `load_*`, `store_*`, `swap_*`, `add_*`, `update_*` and `cas_*` share one contract: the address is aligned,
//! valid for the access, not on a lane's stack, and touched only atomically and at this width
//! while it is shared. All but `store_*` return the value they found. Orderings and scopes should
//! be constants, so that they fold away. The half of an ordering that an access lacks is ignored:
//! an `AcqRel` load acquires, and a `Relaxed` fence is nothing.

#![allow(dead_code, reason = "each target uses only a part of this set")]

#[cfg_attr(target_arch = "amdgpu", path = "amdgpu.rs")]
#[cfg_attr(target_arch = "nvptx64", path = "nvptx.rs")]
#[cfg_attr(
    not(any(target_arch = "amdgpu", target_arch = "nvptx64")),
    path = "host.rs"
)]
mod backend;
mod lanes;

pub(crate) use backend::*;
pub(crate) use lanes::{Chunk, Lanes};

/// Whether a kernel can wake a host thread.
pub(crate) const CAN_INTERRUPT: bool = cfg!(target_arch = "amdgpu");

/// Only AMD's compiler gains from these hints.
#[cfg(not(target_arch = "amdgpu"))]
mod no_hints {
    #[inline(always)]
    pub(crate) fn assume_single() {}

    #[inline(always)]
    pub(crate) fn is_known_single() -> bool {
        false
    }

    #[inline(always)]
    pub(crate) fn global<T>(address: u64) -> *mut T {
        address as *mut T
    }

    #[inline(always)]
    pub(crate) fn per_lane<T>(at: *mut T) -> *mut T {
        at
    }
}
#[cfg(not(target_arch = "amdgpu"))]
pub(crate) use no_hints::*;

/// Which lanes an atomic or a fence synchronises with. The values are the shim's codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub(crate) enum Scope {
    Wave = 0,
    Workgroup = 1,
    /// Every kernel on this GPU.
    Agent = 2,
    /// Also the host, other GPUs and the packet processors.
    System = 3,
}

/// A read-modify-write that PCIe does not carry. The values are the shim's codes.
#[derive(Clone, Copy)]
#[repr(u32)]
pub(crate) enum Update {
    And = 0,
    Or = 1,
    Xor = 2,
    MinUnsigned = 3,
    MaxUnsigned = 4,
    MinSigned = 5,
    MaxSigned = 6,
    /// The operand and the result are a float's bits.
    AddFloat = 7,
}

/// How long [`sleep`](crate::sleep) stands aside. The lengths are rough and vary with the GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Pause {
    /// About 100 nanoseconds: between looks at something that another wave will soon change.
    Short,
    /// A few microseconds: between looks at something that the host or another GPU will change.
    Long,
}

/// How a grid is cut into workgroups along one axis.
#[derive(Clone, Copy)]
pub(crate) struct Tiling {
    pub(crate) full_groups: u32,
    pub(crate) group_size: u32,
    /// The size of a last, partial workgroup; 0 if there is none.
    pub(crate) remainder: u32,
}

/// One of a grid's three dimensions.
#[derive(Clone, Copy)]
pub(crate) enum Axis {
    X,
    Y,
    Z,
}
