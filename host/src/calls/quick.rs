//! The quick call that the service thread is running.
//!
//! It takes no lock and leaves its port's stage idle, since each locked instruction would wait for
//! the last reply to leave the processor. Whoever takes it from here owes its wave the reply.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use aqlrt_abi::PacketId;
use aqlrt_abi::wire::TreeId;

use super::ports::Exchange;

/// Only host threads use these words.
#[derive(Default)]
#[repr(align(128))]
pub(super) struct QuickCall {
    /// One more than its packet's id; 0 if there is none.
    number: AtomicU64,
    port: AtomicU64,
    tree: AtomicU64,
}

impl QuickCall {
    /// Only the service thread calls this, and only after [`Self::take`] for the call before.
    #[inline]
    pub(super) fn begin(&self, exchange: Exchange) {
        // Release: whoever reads one of these also sees that the call before has been taken.
        self.port.store(exchange.port.into(), Release);
        self.tree.store(exchange.tree.0, Release);
        self.number.store(exchange.id.0 + 1, Release);
    }

    /// Whether `exchange` was still here.
    #[inline]
    pub(super) fn take(&self, exchange: Exchange) -> bool {
        // Relaxed: it only picks who replies.
        let number = exchange.id.0 + 1;
        (self.number.compare_exchange(number, 0, Relaxed, Relaxed)).is_ok()
    }

    /// Takes whichever call is running, for another thread.
    pub(super) fn steal(&self) -> Option<Exchange> {
        let exchange = Exchange {
            id: PacketId(self.number.load(Acquire).checked_sub(1)?),
            port: self.port.load(Acquire) as u32,
            tree: TreeId(self.tree.load(Acquire)),
        };
        self.take(exchange).then_some(exchange)
    }
}
