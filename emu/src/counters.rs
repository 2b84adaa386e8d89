//! What a machine counts.

use std::ops::{Add, AddAssign, Sub};

/// What the GPUs of a machine have done so far. One reading less an earlier one is what they did
/// in between.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counters {
    /// Packets completed.
    pub packets: u64,
    /// Waves started.
    pub waves: u64,
    /// All that waves have done.
    pub total: Effort,
    /// The part of `total` that went on waiting: whatever lies between two looks at memory by one
    /// instruction, if the wave slept and changed no memory meanwhile. A look is a flat or global
    /// load that misses the caches, or an atomic that returns.
    pub polling: Effort,
    /// The part of [`work`](Self::work) done by kernels whose packets have the barrier bit.
    pub behind_barriers: Effort,
    /// Times that a wave ran `s_sleep`.
    pub sleeps: u64,
    /// Interrupts raised by kernels and by packet processors.
    pub interrupts: u64,
    /// Times that the machine's thread slept, because all its work was waiting or there was none.
    pub naps: u64,
}

impl Counters {
    /// What waves would have done had each wait ended at its first look.
    pub fn work(&self) -> Effort {
        self.total - self.polling
    }
}

/// What waves have done. Packet processors add nothing to it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Effort {
    /// Instructions run, counted once per wave.
    pub instructions: u64,
    /// Read-modify-writes that left their GPU, for the host's memory or a peer's, counted per lane.
    pub system_atomics: u64,
    /// Requests to host memory, none of which is cached: one for each lane of an atomic, and one for
    /// each 64-byte line that 32 lanes of a load or store touch.
    pub host_transactions: u64,
    /// Those of `host_transactions` that are loads.
    pub host_loads: u64,
    /// Compare-and-swaps among `system_atomics`, whether they succeed or not.
    pub system_compare_swaps: u64,
    /// Stores to a mapping that holds a hardware queue's doorbell, counted per lane.
    pub doorbells: u64,
}

/// Arithmetic field by field. It wraps: a lap becomes polling only at its end, so a difference
/// between readings can have more polling than total.
macro_rules! by_field {
    ($($trait:ident::$method:ident, $wrapping:ident;)*) => {$(
        impl $trait for Effort {
            type Output = Self;

            #[inline]
            fn $method(self, other: Self) -> Self {
                Self {
                    instructions: self.instructions.$wrapping(other.instructions),
                    system_atomics: self.system_atomics.$wrapping(other.system_atomics),
                    host_transactions: self.host_transactions.$wrapping(other.host_transactions),
                    host_loads: self.host_loads.$wrapping(other.host_loads),
                    system_compare_swaps: (self.system_compare_swaps)
                        .$wrapping(other.system_compare_swaps),
                    doorbells: self.doorbells.$wrapping(other.doorbells),
                }
            }
        }
    )*};
}

by_field! {
    Add::add, wrapping_add;
    Sub::sub, wrapping_sub;
}

impl AddAssign for Effort {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sub for Counters {
    type Output = Self;

    fn sub(self, earlier: Self) -> Self {
        Self {
            packets: self.packets - earlier.packets,
            waves: self.waves - earlier.waves,
            total: self.total - earlier.total,
            polling: self.polling - earlier.polling,
            behind_barriers: self.behind_barriers - earlier.behind_barriers,
            sleeps: self.sleeps - earlier.sleeps,
            interrupts: self.interrupts - earlier.interrupts,
            naps: self.naps - earlier.naps,
        }
    }
}
