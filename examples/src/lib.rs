//! The kernels of the examples, a module for each.

#![no_std]

pub mod bfs;
pub mod call_storm;
pub mod file_stream;
pub mod hello;
pub mod host_calls;
pub mod jacobi;
pub mod matmul;
pub mod paged_table;
pub mod peer_dispatch;
pub mod pipeline;
pub mod quadrature;
pub mod quicksort;
pub mod reduce;
pub mod sample;
pub mod scheduler;
pub mod tour;
