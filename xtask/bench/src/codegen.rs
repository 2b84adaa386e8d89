//! Kernels whose machine code is compared with that of their twins in c/codegen.c.

#![cfg(not(target_arch = "nvptx64"))]

use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::Relaxed;

use aqlrt_device::ids;
use aqlrt_device::prelude::*;
use aqlrt_device::raw::{
    Address, AgentDispatch, KernelDispatch, KernelObject, QueueHandle, SignalHandle, queue,
};

/// Multiplies each element by `by`.
#[kernel]
pub fn scale(by: f32, data: Each<f32>) {
    if let Some(x) = data.mine() {
        *x *= by;
    }
}

/// Adds `a` times `x` to `y`.
#[kernel]
pub fn saxpy(a: f32, x: &[f32], y: Each<f32>) {
    if let Some(x) = x.get(y.index())
        && let Some(y) = y.mine()
    {
        *y += a * x;
    }
}

/// The outer product, on a grid as wide as `across` and as high as `down`.
#[kernel]
pub fn outer(across: &[f32], down: &[f32], product: Each<f32>) {
    let at = ids::global_id();
    if let Some(product) = product.mine()
        && let Some(a) = across.get(at.x as usize)
        && let Some(b) = down.get(at.y as usize)
    {
        *product = a * b;
    }
}

/// Counts each value in its bin, on a linear grid.
#[kernel]
pub fn histogram(values: &[u32], bins: &[AtomicU32]) {
    if let Some(&value) = values.get(ids::global_id().x as usize)
        && let Some(bin) = bins.get(value as usize)
    {
        bin.fetch_add(1, Relaxed);
    }
}

/// Adds two vectors, on a linear grid.
///
/// # Safety
/// Each pointer has `len` elements, and the grid is linear.
#[kernel]
pub unsafe fn add(sum: *mut f32, a: *const f32, b: *const f32, len: u32) {
    let at = ids::global_id().x;
    if at < len {
        let at = at as usize;
        // SAFETY: the caller's promise, and no other work-item has this index.
        unsafe { *sum.add(at) = *a.add(at) + *b.add(at) };
    }
}

/// Each lane enqueues an agent dispatch that holds its id.
///
/// # Safety
/// As for [`queue::enqueue`].
#[kernel]
pub unsafe fn enqueue_each(target: QueueHandle, done: SignalHandle, function: u16) {
    let mut packet = AgentDispatch::new(function, [ids::global_id().x.into(), 0, 0, 0]);
    packet.completion_signal = done;
    // SAFETY: the caller's promise.
    unsafe { queue::enqueue(target, &packet) };
}

/// One lane enqueues a kernel over `items` work-items.
///
/// # Safety
/// As for [`queue::enqueue`].
#[kernel(single)]
pub unsafe fn enqueue_one(
    target: QueueHandle,
    done: SignalHandle,
    child: KernelObject,
    arguments: Address,
    items: u32,
) {
    let mut packet = KernelDispatch::new(child, [items, 1, 1], [64, 1, 1]);
    (packet.kernarg_address, packet.completion_signal) = (arguments, done);
    // SAFETY: the caller's promise.
    unsafe { queue::enqueue(target, &packet) };
}
