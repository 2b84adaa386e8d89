//! Kernels for the tests of buffers and queues.

#![no_std]
#![allow(missing_docs, reason = "the tests say what they are for")]

mod common;

use aqlrt_device::prelude::*;
pub use common::*;

/// Waits for the test, and then adds 1 to every element.
#[kernel(single)]
pub fn held(data: &mut [u32]) {
    turnstile();
    data.iter_mut().for_each(|x| *x += 1);
}

#[kernel(single)]
pub fn spoil(data: &mut [u32]) {
    data[0] = 13;
    panic!("spoilt");
}

/// Writes its own packet's header.
#[cfg(not(target_arch = "nvptx64"))]
#[kernel(single)]
pub fn own_header(_reads: &[u32], header: &mut [u32]) {
    header[0] = aqlrt_device::raw::dispatch_packet().header.bits().into();
}

/// # Safety
/// It faults, unless `at` can be written.
#[kernel(single)]
pub unsafe fn store(at: *mut u32) {
    // SAFETY: the caller's promise.
    unsafe { at.write_volatile(1) };
}

/// Its first workgroup fails, and its second runs on until the test lets it end.
#[kernel]
pub fn linger() {
    if aqlrt_device::ids::global_id().x >= 64 {
        let leader = aqlrt_device::ids::global_id().x == 64;
        leader.then(turnstile);
    } else {
        panic!("lingering");
    }
}
