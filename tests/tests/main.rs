//! End-to-end tests, on the back end that `AQLRT_BACKEND` names.

mod support;

mod allocations;
mod arguments;
mod atomics;
mod buffers;
mod calls;
mod codegen;
mod corruption;
mod cuda;
#[cfg(feature = "cuda")]
mod cuda_driver;
mod exchanges;
mod handlers;
mod ids;
mod isolation;
mod lds;
mod memory;
mod misuse;
mod panics;
mod print;
mod processes;
mod quick_calls;
mod raw_batches;
mod raw_c_producer;
mod raw_described;
mod raw_faults;
mod raw_foreign;
mod raw_loading;
mod raw_options;
mod raw_queues;
mod raw_signals;
mod raw_soft_queue;
mod raw_support;
mod recovery;
mod service_hazards;
mod trees;
