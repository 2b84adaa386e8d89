//! Signals, queues, packets and code objects exactly as HSA defines them.
//!
//! This layer works with kernels from any compiler. Making these objects is safe; enqueueing a packet
//! is not, since nothing checks what it points to. The `cuda` back end has only modules.
//!
//! ```
//! use aqlrt::raw::{BarrierAnd, HardwareQueue, Signal};
//! use std::time::Duration;
//!
//! let rt = aqlrt::Runtime::new()?;
//! let queue = HardwareQueue::new(&rt.gpu(0)?, 64)?;
//! let (gate, done) = (Signal::new(&rt, 1)?, Signal::new(&rt, 1)?);
//! let mut barrier = BarrierAnd::new([gate.handle()]);
//! barrier.completion_signal = done.handle();
//! // SAFETY: both signals outlive the packet.
//! unsafe { queue.enqueue(&barrier)? };
//! gate.store(0);
//! done.wait_for_zero(Duration::from_secs(10))?;
//! # Ok::<(), aqlrt::Error>(())
//! ```

mod agent;
pub(crate) mod arguments;
mod copy;
mod dispatch;
mod hardware_queue;
mod module;
mod options;
mod producer;
mod signal;
mod soft_queue;
#[cfg(all(test, feature = "emu"))]
mod tests;

pub use agent::AgentCall;
pub use aqlrt_abi::{
    Address, AgentDispatch, AmdSignal, BarrierAnd, BarrierOr, BarrierValue, Condition,
    DispatchError, FenceScope, Header, KernelDescription, KernelDispatch, KernelObject, Packet,
    PacketId, PacketType, QueueHandle, RawPacket, SignalHandle,
};
pub use copy::copy;
pub use dispatch::{Dispatch, DispatchBuilder};
pub use hardware_queue::HardwareQueue;
pub use module::{Module, ModuleKernel};
pub use options::QueueOptions;
pub use signal::Signal;
pub use soft_queue::SoftQueue;
