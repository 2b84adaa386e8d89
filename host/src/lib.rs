//! Launch Rust kernels that call the host and launch kernels themselves.
//!
//! A [`Runtime`] finds the [`Gpu`]s. A [`Queue`] launches kernels written with `aqlrt-device` over
//! [`Buffer`]s, and a [`Launcher`] lets one kernel launch another. [`Runtime::serve`] gives a body to
//! each function that kernels call on the host.
//!
//! ```
//! let rt = aqlrt::Runtime::new()?;
//! let mut data = rt.gpu(0)?.buffer(&[1.0f32; 4])?;
//! data.write(&[2.0; 4])?;
//! assert_eq!(data.read()?, [2.0; 4]);
//! # Ok::<(), aqlrt::Error>(())
//! ```
//!
//! Under all this lies [`raw`]: signals, queues and packets exactly as HSA defines them.

#![cfg_attr(any(target_arch = "amdgpu", target_arch = "nvptx64"), no_std)]
#![cfg(not(any(target_arch = "amdgpu", target_arch = "nvptx64")))]

mod args;
mod atomics;
mod backend;
mod bind;
mod buffer;
mod builder;
mod calls;
#[cfg(feature = "capture")]
pub mod capture;
pub mod code;
mod error;
mod faults;
mod gpu;
#[cfg(feature = "hip")]
pub mod hip;
pub mod info;
mod launch;
mod launcher;
mod loan;
mod memory;
mod numa;
mod pinned;
mod placement;
mod pool;
mod print;
pub mod profile;
mod queue;
pub mod raw;
mod registry;
mod runtime;
mod serve;
mod session;
mod slice;
mod trace;
mod transfer;
mod util;

pub use aqlrt_abi::Grid;
pub use aqlrt_abi::typed::{HostFn, Kernel, Static, Unchecked};
pub use args::{Arg, Args, RunArg, RunArgs};
pub use atomics::{Atomic, Atomics};
pub use buffer::Buffer;
pub use builder::{Backend, Builder, EmulatorChecks, WaveSize};
pub use calls::{HandlerArgs, HandlerResult, OutputStream};
pub use error::{Error, ErrorKind, KernelPanic, Result};
pub use gpu::Gpu;
pub use launch::{Launch, Report};
pub use launcher::Launcher;
pub use loan::Loan;
pub use pinned::Pinned;
pub use placement::{Grain, Placement};
pub use queue::{Batch, Download, Event, Queue};
pub use runtime::Runtime;
pub use slice::{Slice, SliceMut};
