//! What the protocols need from the agent that runs them.

use core::sync::atomic::Ordering;

/// One atomic word. It offers only what PCIe carries: load, store, swap, add and compare-and-swap.
pub trait Word<T> {
    /// Loads the word.
    fn load(&self, order: Ordering) -> T;
    /// Stores `value`.
    fn store(&self, value: T, order: Ordering);
    /// Stores `value` and returns what was there.
    fn swap(&self, value: T, order: Ordering) -> T;
    /// Adds `value`, wrapping, and returns what was there.
    fn add(&self, value: T, order: Ordering) -> T;
    /// Stores `new` if the word holds `expected`, and returns what was there.
    fn cas(&self, expected: T, new: T, order: Ordering) -> T;
}

/// The lanes that enqueue together: the active lanes of a wave, or one thread. All of them call
/// each method at the same place.
pub trait Team: Copy {
    /// How many lanes there are.
    fn count(self) -> u32;
    /// How many of them lie below this one. Rank 0 is the leader.
    fn rank(self) -> u32;
    /// The leader's `value`.
    fn share(self, value: u64) -> u64;
    /// Orders all that any lane did before the call before all that any lane does after it.
    fn sync(self);
    /// Lets others run for a moment. Unlike the rest, this is called by single lanes.
    fn pause(self);

    /// Runs `work` on the leader alone, and gives every lane its result and its view of memory.
    #[inline(always)]
    fn lead(self, work: impl FnOnce() -> u64) -> u64 {
        self.sync();
        let value = if self.rank() == 0 { work() } else { 0 };
        self.sync();
        self.share(value)
    }
}

#[cfg(not(any(target_arch = "amdgpu", target_arch = "nvptx64")))]
mod cpu {
    use super::{Ordering, Word};
    use core::sync::atomic::{AtomicU32, AtomicU64};

    macro_rules! words {
        ($($atomic:ty: $value:ty),*) => {$(
            impl Word<$value> for &$atomic {
                #[inline]
                fn load(&self, order: Ordering) -> $value {
                    <$atomic>::load(self, order)
                }
                #[inline]
                fn store(&self, value: $value, order: Ordering) {
                    <$atomic>::store(self, value, order);
                }
                #[inline]
                fn swap(&self, value: $value, order: Ordering) -> $value {
                    <$atomic>::swap(self, value, order)
                }
                #[inline]
                fn add(&self, value: $value, order: Ordering) -> $value {
                    self.fetch_add(value, order)
                }
                #[inline]
                fn cas(&self, expected: $value, new: $value, order: Ordering) -> $value {
                    let failure = match order {
                        Ordering::Release => Ordering::Relaxed,
                        Ordering::AcqRel => Ordering::Acquire,
                        other => other,
                    };
                    let (Ok(old) | Err(old)) = self.compare_exchange(expected, new, order, failure);
                    old
                }
            }
        )*};
    }

    words!(AtomicU32: u32, AtomicU64: u64);
}
