//! A kernel whose waves hand each other a word through signals and queues.

#![cfg(not(target_arch = "nvptx64"))]

use core::sync::atomic::Ordering::Relaxed;

use aqlrt_device::prelude::*;
use aqlrt_device::raw::{Address, BarrierAnd, Condition, QueueHandle, SignalHandle, queue, signal};
use bytemuck::{Pod, Zeroable};

use crate::raw::ORDERINGS;

pub const MESSAGE: u32 = 0x600d;

/// What a lane does. With 0 it sits out.
pub mod role {
    pub const RECEIVE: u32 = 1;
    pub const STORE: u32 = 2;
    pub const ADD: u32 = 3;
    pub const AND: u32 = 4;
    /// The word is a packet's header, and the flag its queue's doorbell.
    pub const ENQUEUE: u32 = 5;
}

/// Both signals go from -1 to 0: `ready` once the receiver waits, and `flag` once `word` is written.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Party {
    pub role: u32,
    /// An index into [`ORDERINGS`].
    pub ordering: u32,
    pub ready: SignalHandle,
    pub flag: SignalHandle,
    pub word: Address,
    pub queue: QueueHandle,
    pub received: u64,
}

#[kernel]
pub unsafe fn hand_over(parties: Each<Party>) {
    let Some(party) = parties.mine().filter(|it| it.role != 0) else {
        return;
    };
    let order = ORDERINGS[party.ordering as usize % ORDERINGS.len()];
    let (flag, word) = (party.flag, party.word.0 as *mut u32);
    // SAFETY: the caller's promise.
    unsafe {
        if party.role == role::RECEIVE {
            signal::store(party.ready, 0, Relaxed);
            signal::wait(flag, Condition::Equal, 0, order);
            party.received = word.read().into();
            return;
        }
        signal::wait(party.ready, Condition::Equal, 0, Relaxed);
        if party.role == role::ENQUEUE {
            queue::enqueue(party.queue, &BarrierAnd::new([]));
            return;
        }
        word.write(MESSAGE);
        match party.role {
            role::STORE => signal::store(flag, 0, order),
            role::ADD => _ = signal::add(flag, 1, order),
            _ => _ = signal::and(flag, 0, order),
        }
    }
}
