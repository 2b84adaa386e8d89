//! Kernels for the tests of capture and replay, and of `aqlrt run`.

#![no_std]
#![allow(missing_docs, reason = "the tests say what they are for")]

#[path = "../../streams/src/common.rs"]
mod common;

use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::Relaxed;

use aqlrt_device::prelude::*;
use aqlrt_device::statics::{Counters, Table};
pub use common::*;

aqlrt_device::statics! {
    pub static WEIGHT: Table<u32> = 1;
    pub static TOTAL: Counters<u32> = 0;
    pub static UNREACHED: Table<u32> = 0;
}

#[kernel(single)]
pub fn mixed(a: u8, b: [u16; 7], c: u128, out: &mut [u32]) {
    out[0] = u32::from(a) + u32::from(b[6]) + (c >> 100) as u32;
}

#[kernel]
pub fn churn(laps: u32, data: Each<u32>) {
    if let Some(x) = data.mine() {
        for _ in 0..laps {
            *x = (*x ^ *x >> 7).wrapping_mul(*x | 1) ^ *x << 9; // hot
        }
    }
}

#[kernel]
pub fn weigh(data: Each<u32>) {
    if let Some(x) = data.mine() {
        *x *= *WEIGHT;
        TOTAL.fetch_add(*x, Relaxed);
    }
}

/// Writes the low bits of an address, or all of them.
#[kernel(single)]
pub fn locate(mask: u64, data: &[u8], out: &mut [u64]) {
    out[0] = data.as_ptr() as u64 & mask;
}

#[kernel(single)]
pub fn lanes(out: &mut [u32]) {
    out[0] = aqlrt_device::wave::size();
}

#[kernel(single)]
pub fn announce(limit: u32, data: &mut [u32]) {
    println!("the first is {}", data[0]);
    data[0] += 1;
    assert!(data[0] < limit, "past the limit");
}

#[kernel(single)]
pub fn held(data: &mut [u32]) {
    turnstile();
    data[0] += 1;
}

#[kernel(single)]
pub fn await_flag(flag: &[AtomicU32]) {
    while flag[0].load(Relaxed) == 0 {}
}

#[kernel(single)]
pub fn linger(flag: &[AtomicU32]) {
    println!("started");
    while flag[0].load(Relaxed) == 0 {}
}

/// Prints for ever, half a line at a time.
#[kernel(single)]
pub fn dawdle(ticks: u64) {
    let pause = || {
        let start = aqlrt_device::clock::now();
        while start.elapsed().0 < ticks {}
    };
    loop {
        pause();
        print!("a");
        pause();
        println!("b");
    }
}

/// # Safety
/// It faults, unless `at` can be written.
#[kernel(single)]
pub unsafe fn store(at: *mut u32) {
    // SAFETY: the caller's promise.
    unsafe { at.write_volatile(1) };
}

/// That of the same name in the C kernels of `aqlrt run`'s tests.
///
/// # Safety
/// `to` has an element, and the stack is deep enough.
#[kernel(extern, single, stack = 16384)]
pub unsafe fn recurse(to: *mut u32, depth: u32);

#[cfg(not(target_arch = "nvptx64"))]
#[kernel(single)]
pub fn take_handles(
    _signal: aqlrt_device::raw::SignalHandle,
    _queue: aqlrt_device::raw::QueueHandle,
) {
}
