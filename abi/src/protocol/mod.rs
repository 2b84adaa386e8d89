//! The ring, signal and wake-up protocols. The GPU, the host and loom all run this code, each
//! through its own implementation of a few small traits. It is no part of the promised API.
//!
//! Every ordering here has system scope, unless the trait method that hands out the [`Word`] says
//! that a narrower one will do.

mod agent;
pub mod inbox;
pub mod launch_ring;
pub mod pool;
pub mod ring;
pub mod signal;
pub mod wake;

pub use agent::{Team, Word};
