//! Kernels that send batches, and build dispatches of kernels that the host has described. Each has
//! the contract of the calls that it makes.

#![cfg(not(target_arch = "nvptx64"))]

use core::sync::atomic::Ordering::{Acquire, Relaxed};

use aqlrt_device::prelude::*;
use aqlrt_device::raw::{
    Address, BarrierAnd, Condition, DispatchError, KernelDescription, KernelDispatch, Packet,
    PacketId, QueueHandle, RawPacket, SignalHandle, queue, signal,
};
use bytemuck::{Pod, Zeroable};

use crate::raw::UNSENT;

/// One lane's share of some packets.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Batch {
    pub queue: QueueHandle,
    pub start: usize,
    pub end: usize,
    /// 1 to wait for room, and 0 to try.
    pub waits: u64,
    /// [`UNSENT`] until it is sent.
    pub first: PacketId,
}

#[kernel]
pub unsafe fn send_batches(packets: &[RawPacket], batches: Each<Batch>) {
    let Some(batch) = batches.mine() else { return };
    let (to, packets) = (batch.queue, &packets[batch.start..batch.end]);
    // SAFETY: the caller's promise.
    batch.first = unsafe {
        match batch.waits {
            0 => queue::try_enqueue_batch(to, packets).unwrap_or(UNSENT),
            _ => queue::enqueue_batch(to, packets),
        }
    };
}

/// One lane's dispatch of a kernel that takes `words` words.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Order {
    pub kernel: KernelDescription,
    pub items: [usize; 3],
    pub lds: usize,
    pub workgroup: [u32; 3],
    pub words: u32,
    pub args: [u64; 3],
    pub kernarg: Address,
    /// What the kernel made of it.
    pub packet: KernelDispatch,
    /// 0, or one more than the refusal's place in [`REFUSALS`].
    pub refusal: usize,
}

pub const REFUSALS: [DispatchError; 6] = [
    DispatchError::EmptyGrid,
    DispatchError::GridTooLarge,
    DispatchError::Workgroup,
    DispatchError::TooMuchLds,
    DispatchError::Arguments,
    DispatchError::Misaligned,
];

/// Builds each lane's packet, and sends it unless it is refused.
#[kernel]
pub unsafe fn build_and_send(to: QueueHandle, done: SignalHandle, orders: Each<Order>) {
    let Some(order) = orders.mine() else { return };
    let grid = Grid::new(order.items, order.workgroup).with_lds(order.lds);
    // SAFETY: the caller's promise.
    unsafe {
        let packet = match order.words {
            0 => order.kernel.prepare(grid, order.kernarg, ()),
            1 => order.kernel.prepare(grid, order.kernarg, order.args[0]),
            _ => order.kernel.prepare(grid, order.kernarg, order.args),
        };
        match packet {
            Ok(mut packet) => {
                packet.completion_signal = done;
                signal::add(done, 1, Relaxed);
                queue::enqueue(to, &packet);
                order.packet = packet;
            }
            Err(cause) => {
                order.refusal = 1 + REFUSALS.iter().take_while(|it| **it != cause).count()
            }
        }
    }
}

/// The arguments of [`add`](crate::basic::add) and [`multiply`](crate::basic::multiply).
#[derive(Clone, Copy)]
#[repr(C)]
struct Arithmetic {
    operand: u32,
    start: *mut u32,
    len: usize,
}

/// Adds 3 on one queue and then multiplies by 5 on another, sending the second step first. It waits
/// for both, and returns the sum in the last word. `kernels` are those two, and `between` and `done`
/// are signals that it arms itself.
#[kernel(single)]
#[allow(
    clippy::too_many_arguments,
    reason = "a kernel takes its handles one by one"
)]
pub unsafe fn pipeline(
    kernels: &[KernelDescription],
    kernargs: Address,
    first: QueueHandle,
    second: QueueHandle,
    between: SignalHandle,
    done: SignalHandle,
    data: &mut [u32],
) {
    let (sum, data) = data.split_last_mut().unwrap();
    let (start, len) = (data.as_mut_ptr(), data.len());
    // SAFETY: the caller's promise.
    unsafe {
        let step = |kernel: &KernelDescription, offset: usize, operand, signal| {
            let (grid, args) = (
                Grid::linear(len, 64),
                Arithmetic {
                    operand,
                    start,
                    len,
                },
            );
            let mut packet = (kernel.prepare(grid, kernargs.offset(offset as u64), args))
                .ok()
                .unwrap();
            signal::store(signal, 1, Relaxed);
            packet.completion_signal = signal;
            packet.to_raw()
        };
        let add = step(&kernels[0], 0, 3, between);
        let multiply = step(&kernels[1], kernels[0].kernarg_bytes(), 5, done);
        queue::enqueue_batch(second, &[BarrierAnd::new([between]).to_raw(), multiply]);
        queue::enqueue(first, &add);
        signal::wait(done, Condition::Equal, 0, Acquire);
        *sum = (0..len).map(|index| start.add(index).read()).sum();
    }
}
