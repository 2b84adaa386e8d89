//! Serving what kernels ask of the host. `aqlrt_abi::wire` describes the exchanges.

mod arguments;
mod doorbell;
mod handler;
mod intake;
mod ledger;
mod lookahead;
mod port_memory;
mod ports;
mod queue;
mod quick;
mod receive;
mod results;
mod server;
mod services;
#[cfg(all(test, feature = "emu"))]
mod tests;
pub(crate) mod workers;

pub use arguments::HandlerArgs;
pub(crate) use doorbell::{Doorbell, ServiceThread};
pub use handler::OutputStream;
pub(crate) use handler::{ArgsOf, Handler, Output, Pace, ResultOf};
pub(crate) use ledger::Ledger;
pub(crate) use queue::CallQueue;
pub use results::HandlerResult;
pub(crate) use services::{Needs, Services, dropped};
