//! Named stretches of a kernel, for the host's trace.

use core::sync::atomic::Ordering::Relaxed;

use aqlrt_abi::Address;
use aqlrt_abi::protocol::Word;
use aqlrt_abi::wire::{ZONE_SLOTS, ZoneRecord};

use crate::arch::{self, Lanes, Scope};
use crate::call::Marker;
use crate::context::{context, tree};
use crate::ids;
use crate::raw::memory::ScopedWord;

/// Starts a [`Zone`] with this name, which is a literal or a `concat!`.
///
/// ```
/// fn total(values: &[f32]) -> f32 {
///     let _zone = aqlrt_device::zone!("add up");
///     values.iter().sum()
/// }
/// # assert_eq!(total(&[1.0, 2.0]), 3.0);
/// ```
#[macro_export]
macro_rules! zone {
    ($name:expr $(,)?) => {
        $crate::Zone::enter($crate::marker!(::core::concat!("z", $name).as_bytes()))
    };
}

/// A stretch of a kernel, from [`zone!`] until this is dropped. If the host writes a trace, each
/// wave's pass through it is a slice there.
///
/// Without a trace, and on the host, it only tests one word at each end. It never waits, and lanes
/// need not reach it together.
#[must_use = "the zone ends when this is dropped; keep it with `let _zone = ...`"]
pub struct Zone {
    name: Marker,
    start: u64,
}

#[inline(always)]
fn is_traced() -> bool {
    context().zones.records != Address::NULL
}

impl Zone {
    #[doc(hidden)]
    #[inline(always)]
    pub fn enter(name: Marker) -> Self {
        let start = if is_traced() {
            arch::steady_counter()
        } else {
            0
        };
        Self { name, start }
    }

    #[inline(always)]
    fn record(&self, end: u64) {
        let log = context().zones;
        // SAFETY: the host keeps the log as long as the module, and only this GPU uses the count.
        let tickets = unsafe { ScopedWord::<u64>::new(log.tickets, Scope::Agent) };
        // Relaxed, here and below: the seal tells the host when a record is whole.
        let ticket = tickets.add(1, Relaxed);
        let record = ZoneRecord {
            number: ticket.wrapping_add(1),
            name: self.name.id.0,
            start: self.start,
            end,
            tree: tree(),
            workgroup: ids::workgroup_id().into(),
            marker: self.name.address.0 as u32,
            seal: 0,
        };
        let slot = (ticket % ZONE_SLOTS as u64).wrapping_mul(size_of::<ZoneRecord>() as u64);
        let mut at = log.records.offset(slot);
        for word in record.sealed() {
            // SAFETY: it lies within the log, all of whose words are atomics.
            unsafe { ScopedWord::<u64>::new(at, Scope::System) }.store(word, Relaxed);
            at = at.offset(size_of::<u64>() as u64);
        }
    }
}

impl Drop for Zone {
    #[inline(always)]
    fn drop(&mut self) {
        if is_traced() {
            let (end, lanes) = (arch::steady_counter(), Lanes::active());
            if lanes.is_leader() {
                self.record(end);
            }
            // Or NVIDIA's lanes would stay apart, and the next zone count this wave twice.
            lanes.sync();
        }
    }
}

impl core::fmt::Debug for Zone {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.debug_struct("Zone").finish_non_exhaustive()
    }
}
