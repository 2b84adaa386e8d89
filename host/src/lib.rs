//! Launch Rust kernels that call the host and launch kernels themselves.
//!
//! This is the host's side. Kernels are written with `aqlrt-device` in a package's library, and its
//! `build.rs` compiles them with `aqlrt-build`; `aqlrt new` makes such a package. On a machine with
//! no AMD GPU they run on an emulator, in this process.
//!
//! ```
//! use aqlrt::{Grid, Runtime};
//! # use aqlrt::{Args, Buffer, Kernel};
//! # #[allow(non_camel_case_types)]
//! # fn example<scale: Kernel<Shape = Grid>>() -> aqlrt::Result<()>
//! # where for<'a> (f32, &'a mut Buffer<f32>): Args<scale::Params> {
//!
//! // In the library: #[kernel] pub fn scale(by: f32, data: Each<f32>) { … }
//! let rt = Runtime::new()?;
//! let gpu = rt.gpu(0)?;
//! let mut data = gpu.buffer(&[1.0f32; 4])?;
//! gpu.queue()?.launch::<scale>(Grid::of(4), (2.0, &mut data))?.wait()?;
//! assert_eq!(data.read()?, [2.0; 4]);
//! # Ok(()) }
//! ```
//!
//! | To | See |
//! |---|---|
//! | Find GPUs, and choose a back end | [`Runtime`], [`Gpu`], [`Builder`], [`info`] |
//! | Hold data | [`Buffer`] and its [`Slice`]s; [`Placement`] for other kinds of memory; [`Atomics`] |
//! | Launch a kernel, and wait for it | [`Queue::launch`] or [`Queue::run`], [`Grid`], [`Arg`], [`Launch`] |
//! | Order and time work | [`Event`], [`Queue::batch`], [`Gpu::timed_queue`] |
//! | Answer a kernel's calls | [`Runtime::serve`], [`HandlerArgs`], [`Buffer::lend`] |
//! | Let a kernel launch kernels | [`Launcher`] |
//! | Run C, OpenCL C and HIP kernels | [`Runtime::bind`], [`raw::Module`], [`code`] |
//! | Use signals, queues and packets as HSA defines them | [`raw`] |
//! | Find where time goes | [`Builder::trace`], [`profile`] |
//!
//! A launch from the host and all that it launches in turn form a *tree*, which ends and fails as
//! one. A buffer knows the trees that use it, so work that conflicts runs in the order it was given.
//!
//! # Errors
//!
//! Every failure is an [`Error`] of some [`ErrorKind`]. One on a GPU, such as a kernel's panic or a
//! fault, comes back from [`Launch::wait`].
//!
//! # Features
//!
//! | Feature | Adds |
//! |---|---|
//! | `emu`, the default | The gfx1100 emulator |
//! | `cuda` | Launches and host calls on NVIDIA GPUs |
//! | `hip` | The module `hip`, which shares GPUs and memory with HIP |
//! | `capture` | The module `capture`, which saves a launch and runs it again |
//! | `f16` | The `f16` of `half` 2 as an argument |
//!
//! What goes to a GPU is [`Pod`](bytemuck::Pod). To derive that for a struct, depend on `bytemuck` 1.

#![cfg_attr(any(target_arch = "amdgpu", target_arch = "nvptx64"), no_std)]
#![cfg(not(any(target_arch = "amdgpu", target_arch = "nvptx64")))]
#![warn(
    clippy::missing_errors_doc,
    clippy::missing_panics_doc,
    clippy::missing_safety_doc,
    clippy::return_self_not_must_use
)]

mod args;
mod atomics;
mod backend;
mod bind;
mod buffer;
mod builder;
mod calls;
#[cfg(feature = "capture")]
pub mod capture;
mod choices;
pub mod code;
mod deadline;
mod environment;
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
pub use builder::Builder;
pub use calls::{HandlerArgs, HandlerResult, OutputStream};
pub use choices::{Backend, EmulatorChecks, WaveSize};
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
