//! Time, as a kernel sees it.

use crate::arch;

/// A count of the steady counter's ticks: a reading, or the span between two.
///
/// The rate is a property of the GPU, which the host can ask for. Many AMD GPUs count at 100 MHz,
/// and NVIDIA GPUs count nanoseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub struct Ticks(pub u64);

impl Ticks {
    /// The ticks that have passed since this reading was taken.
    #[inline(always)]
    #[must_use]
    pub fn elapsed(self) -> Ticks {
        Ticks(now().0.wrapping_sub(self.0))
    }
}

/// Reads the GPU's steady counter, whose rate does not follow the shader clock.
#[inline(always)]
pub fn now() -> Ticks {
    Ticks(arch::steady_counter())
}
