//! The fragments that run on the host, each with the variables that it assumes. None is run.

#![allow(
    unused,
    unnameable_test_items,
    clippy::all,
    reason = "a page shows only what makes its point"
)]

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use aqlrt::raw::{AmdSignal, KernelDispatch, Module, Signal};
use aqlrt::*;
use aqlrt_build::ForeignKernels;
use aqlrt_tests_manual::assumed::*;
use aqlrt_tests_manual::{first_kernel as hello, fragment};

macro_rules! given {
    ($($page:ident::$name:ident($($variables:tt)*);)*) => {$(
        const _: () = {
            async fn host($($variables)*) -> std::result::Result<(), Box<dyn std::error::Error>> {
                fragment!($page::$name);
                Ok(())
            }
        };
    )*};
}

given! {
    capture::capturing_from_a_program(queue: Queue, mut data: Buffer<f32>);
    capture::launches_that_fail(queue: Queue, grid: Grid, mut data: Buffer<f32>);
    compiling::at_run_time(gpu: Gpu, queue: Queue, mut data: Buffer<f32>);
    compiling::in_a_build_script(gpu: Gpu);
    dispatch::launching_from_a_kernel(gpu: Gpu, queue: Queue, mut data: Buffer<f32>);
    foreign::by_its_metadata(gpu: Gpu, queue: Queue, x: Buffer<f32>, mut y: Buffer<f32>);
    foreign::with_a_rust_signature(rt: Runtime, gpu: Gpu, queue: Queue, image: Vec<f32>, mut blurred: Vec<f32>);
    host_calls::host_calls(rt: Runtime, tables: HashMap<String, Vec<f32>>);
    host_calls::lending(rt: Runtime, table: Buffer<f32>);
    interop::hip_in_the_same_process(rt: Runtime, from_hip_malloc: *mut f32, len: usize);
    kernels::tiles(queue: Queue, mut image: Buffer<u32>, width: usize, height: usize);
    launching::buffers_and_queues(gpu: Gpu);
    launching::families(queue: Queue, n: usize, mut data: Buffer<f64>);
    launching::workgroup_and_stack_size(queue: Queue, width: usize, height: usize, image: Buffer<f32>, mut out: Buffer<f32>);
    loading::loading(gpu: Gpu);
    memory::copies(on_a: Buffer<u8>, on_b: Buffer<u8>, bytes: usize, ready: Signal, done: Signal, timeout: Duration);
    memory::memory(a: Gpu, b: Gpu);
    memory::pinning(gpu: Gpu, queue: Queue);
    memory::shared_atomics(rt: Runtime, queue: Queue);
    profiling::from_a_program(gpu: Gpu, queue: Queue, grid: Grid, mut data: Buffer<u32>);
    queues::batches(queue: Queue, grid: Grid, mut tiles: Vec<Buffer<f32>>);
    queues::buffers_and_queues(gpu: Gpu, queue: Queue, grid: Grid, n: usize, samples: Vec<f32>);
    queues::statics(queue: Queue, grid: Grid, mut image: Buffer<f32>);
    raw_layer::signals_in_gpu_memory(gpu: Gpu, mut packet: KernelDispatch);
    raw_layer::the_raw_layer(rt: Runtime);
}

// Those that assume nothing.
include!(concat!(env!("OUT_DIR"), "/plain.rs"));
