//! What an aqlrt kernel calls.
//!
//! A kernel crate is an ordinary `no_std` library whose `build.rs` calls `aqlrt-build`. It also
//! compiles on the host, over stubs, so editors, clippy and error messages work as usual.
//!
//! ```ignore
//! #![no_std]
//! use aqlrt_device::prelude::*;
//!
//! #[kernel]
//! pub fn scale(by: f32, data: Each<f32>) {
//!     if let Some(x) = data.mine() {
//!         *x *= by;
//!     }
//! }
//! ```
//!
//! | To | See |
//! |---|---|
//! | Write a kernel, and know what it can take | [`macro@kernel`] |
//! | Share out a mutable slice | [`Each`], [`PerGroup`], [`Tiles`], and [`ids`] for the rest |
//! | Call the host, or print | [`macro@host_fn`], [`println!`] |
//! | Launch kernels | [`Launcher`], and [`in_order`] for one after another |
//! | Work together | [`wave`], [`workgroup`], [`mod@lds`], [`atomic`] |
//! | Compute with floats | [`math`] |
//! | Keep data between launches | [`statics!`] |
//! | Time a part of a kernel | [`zone!`], [`clock`] |
//! | Use signals, queues and packets as HSA defines them | [`raw`] |
//!
//! A launch from the host and all that it launches in turn form a *tree*. The lifetime `'t` in these
//! types is that tree's. What crosses between agents is [`Pod`](bytemuck::Pod), from `bytemuck` 1.
//! The feature `f16` adds that type of `half` 2, as a parameter and to [`math`].
//!
//! # Panics
//!
//! A panic in a kernel ends its wave, fails its tree, and comes back from the host's `wait` as an
//! error. Whatever here needs a GPU panics if the host calls it.

#![no_std]
#![cfg_attr(target_arch = "amdgpu", feature(stdarch_amdgpu, abi_gpu_kernel))]
#![cfg_attr(target_arch = "nvptx64", feature(stdarch_nvptx, asm_experimental_arch))]
#![cfg_attr(
    any(target_arch = "amdgpu", target_arch = "nvptx64"),
    feature(core_intrinsics, allow_internal_unstable, link_llvm_intrinsics),
    cfg_attr(feature = "f16", feature(f16)),
    allow(internal_features)
)]
#![warn(
    clippy::missing_errors_doc,
    clippy::missing_panics_doc,
    clippy::missing_safety_doc,
    clippy::return_self_not_must_use
)]

#[doc(hidden)]
pub mod __private;
mod arch;
pub mod atomic;
mod by_value;
mod call;
pub mod clock;
mod context;
mod debug;
mod each;
mod embed;
mod entry;
mod failure;
pub mod ids;
mod launch;
pub mod lds;
pub mod math;
#[cfg(any(target_arch = "amdgpu", target_arch = "nvptx64"))]
mod mem;
mod number;
#[cfg(any(target_arch = "amdgpu", target_arch = "nvptx64"))]
mod panic;
mod param;
mod per_group;
mod print;
#[cfg(target_arch = "nvptx64")]
mod ptx;
pub mod raw;
mod sleep;
pub mod statics;
mod tiles;
mod tree;
pub mod wave;
mod words;
pub mod workgroup;
mod zone;

pub use aqlrt_abi::Grid;
pub use aqlrt_abi::typed::{ByValue, HostFn, Kernel, Static, Unchecked};
pub use aqlrt_macros::{eprint, eprintln, host_fn, kernel, lds, print, println};
pub use arch::Pause;
pub use call::{Lent, Out, Pending};
pub use each::Each;
pub use launch::{Held, Join, Launcher, Launchers, Remote, Sequence, in_order};
pub use per_group::PerGroup;
pub use sleep::sleep;
pub use tiles::{Tile, Tiles};
pub use tree::is_cancelled;
pub use workgroup::barrier;
pub use zone::Zone;

/// What most kernels need.
pub mod prelude {
    pub use crate::dbg;
    pub use crate::{
        ByValue, Each, Grid, Launcher, Launchers, Lent, Out, Pending, PerGroup, Remote, host_fn,
        in_order, kernel,
    };
    pub use aqlrt_macros::{eprint, eprintln, print, println};
}
