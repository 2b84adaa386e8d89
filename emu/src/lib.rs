//! A gfx1100 machine on the CPU: memory, packet processors and waves.
//!
//! A [`Machine`] is hardware. Its host maps memory, loads code, builds a queue out of an
//! `amd_queue_t`, a ring and a doorbell word, and from then on speaks AQL:
//!
//! 1. [`Machine::allocate`] or [`Machine::map`] for rings, signals, arguments and data.
//! 2. [`Machine::load`] for each GPU that is to run a code object.
//! 3. [`Machine::create_queue`].
//! 4. Write a packet, store its id to the doorbell, and call [`Machine::wake`].
//! 5. Wait for the completion signal. If it has a mailbox, [`Config::on_interrupt`] is called; if the
//!    packet fails, the queue's handler gets a [`Fault`].

mod alu;
mod check;
mod config;
mod counters;
pub mod disassembly;
mod environment;
mod error;
mod exec;
mod fault;
pub mod limits;
mod loader;
mod machine;
mod memory;
mod queue;
mod random;
mod sampling;
mod scheduler;
mod source;
mod wave;

pub use check::{Race, StallAlarm, WaitCounts, Waits};
pub use config::{
    Checks, CodeObjectFinder, Config, EventId, GpuId, GpuSet, InterruptHandler, SlotRelease,
};
pub use counters::{Counters, Effort};
pub use error::Error;
pub use fault::{Access, Cause, Fault, Nearest, Operation, Service, Site};
pub use loader::{Image, Symbol};
pub use machine::Machine;
pub use memory::{Allocation, Attributes, Grain, Home, Missing, StaleRead, Writer};
pub use queue::{Queue, QueueLayout};
pub use source::{DebugInfo, SourceLine};
pub use wave::WaveSize;
