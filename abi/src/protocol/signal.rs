//! Writing a signal, and waking the host threads that wait for it.

use super::Word;
use crate::SignalKind;
use core::sync::atomic::Ordering::{self, Relaxed, Release};

/// The memory of a signal.
pub trait Signal {
    /// How the signal is written.
    fn kind(&self) -> SignalKind;
    /// The value of a user signal.
    fn value(&self) -> impl Word<u64>;
    /// The hardware word behind a doorbell signal.
    fn hardware_doorbell(&self) -> impl Word<u64>;
    /// A copy of the mailbox fields, if it has a mailbox. The copy outlives the signal.
    fn event(&self) -> Option<impl Event>;
}

/// The driver's event behind a signal.
pub trait Event {
    /// The number that the driver knows it by.
    fn id(&self) -> u32;
    /// The slot that tells the driver which event an interrupt is for.
    fn mailbox(&self) -> impl Word<u64>;
    /// A release fence.
    fn release_fence(&self);
    /// Interrupts the host.
    fn send_interrupt(&self);
}

/// A read-modify-write of a user signal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Update {
    /// Add, wrapping.
    Add(i64),
    /// Subtract, wrapping.
    Sub(i64),
    /// Bitwise and.
    And(i64),
    /// Bitwise or.
    Or(i64),
    /// Bitwise exclusive or.
    Xor(i64),
    /// Replace the value.
    Exchange(i64),
    /// Replace the value if it is the expected one.
    CompareAndSwap {
        /// What the signal must hold.
        expected: i64,
        /// What it then gets.
        new: i64,
    },
}

/// Wakes the host threads that wait for `event`.
#[inline(always)]
pub fn interrupt(event: &impl Event) {
    // Release: a thread that wakes sees the signal's new value.
    event.mailbox().store(event.id().into(), Release);
    // The interrupt is no memory access and would overtake the store; the driver would then find
    // the slot empty and wake nobody.
    event.release_fence();
    event.send_interrupt();
}

/// Stores to a signal of either kind.
#[inline(always)]
pub fn store(signal: &impl Signal, value: i64, order: Ordering) {
    if signal.kind() == SignalKind::USER {
        changing(
            signal,
            #[inline(always)]
            || (signal.value().store(value as u64, order), true),
        );
    } else {
        // Always release: the packet processor may act at once.
        signal.hardware_doorbell().store(value as u64, Release);
    }
}

/// Updates a user signal, and returns its old value.
#[inline(always)]
pub fn update(signal: &impl Signal, update: Update, order: Ordering) -> i64 {
    changing(
        signal,
        #[inline(always)]
        || {
            let old = update.apply(&signal.value(), order);
            let refused =
                matches!(update, Update::CompareAndSwap { expected, .. } if old != expected);
            (old, !refused)
        },
    )
}

impl Update {
    /// Updates a signal's value and wakes nobody. Returns the old value.
    #[inline(always)]
    pub fn apply(self, word: &impl Word<u64>, order: Ordering) -> i64 {
        let old = match self {
            Self::Add(n) => word.add(n as u64, order),
            Self::Sub(n) => word.add(n.wrapping_neg() as u64, order),
            Self::And(bits) => by_cas(word, order, |old| old & bits as u64),
            Self::Or(bits) => by_cas(word, order, |old| old | bits as u64),
            Self::Xor(bits) => by_cas(word, order, |old| old ^ bits as u64),
            Self::Exchange(new) => word.swap(new as u64, order),
            Self::CompareAndSwap { expected, new } => word.cas(expected as u64, new as u64, order),
        };
        old as i64
    }
}

/// PCIe has no and, or or xor.
#[inline(always)]
fn by_cas(word: &impl Word<u64>, order: Ordering, change: impl Fn(u64) -> u64) -> u64 {
    let mut old = word.load(Relaxed);
    loop {
        match word.cas(old, change(old), order) {
            seen if seen == old => return old,
            seen => old = seen,
        }
    }
}

/// Runs `change`, which writes the value and says whether anyone must be woken.
///
/// A `change` that captures an ordering must be inlined, or a GPU picks the atomic at run time.
#[inline(always)]
fn changing<T>(signal: &impl Signal, change: impl FnOnce() -> (T, bool)) -> T {
    // Read first: a waiter may destroy the signal as soon as it sees the new value.
    let event = signal.event();
    let (result, wake) = change();
    if let Some(event) = event.filter(|_| wake) {
        interrupt(&event);
    }
    result
}
