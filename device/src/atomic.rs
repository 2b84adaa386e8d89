//! Integer and float atomics with a scope.
//!
//! A kernel takes `&[Atomic<f32>]` where the host passes `&mut Buffer<f32>`, or makes one from a
//! mutable slice with [`view`].
//!
//! ```
//! use aqlrt_device::atomic::{Atomic, Ordering::Relaxed, Scope};
//!
//! fn deposit(bins: &[Atomic<f32>], bin: usize, weight: f32) {
//!     bins[bin].fetch_add(weight, Relaxed, Scope::Gpu);
//! }
//! ```
//!
//! Every operation is right in any memory. On AMD GPUs, those that some memory lacks are therefore
//! loops of compare-and-swap, so combine a wave's or a workgroup's values first where many meet.

use core::cell::UnsafeCell;
use core::fmt;
#[doc(no_inline)]
pub use core::sync::atomic::Ordering;
use core::sync::atomic::{AtomicI32, AtomicI64, AtomicU32, AtomicU64};

use crate::arch::{self, Update};
use crate::launch::handed::mark_makes_atomics;
use crate::number::Class;
pub use crate::number::{Integer, Number};

/// The work-items among which an access is atomic and ordered. A wider scope costs more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Scope {
    /// Those of this workgroup.
    Workgroup,
    /// Those of every kernel on this GPU.
    Gpu,
    /// Also other GPUs and the host.
    System,
}

impl Scope {
    #[inline(always)]
    fn code(self) -> arch::Scope {
        match self {
            Self::Workgroup => arch::Scope::Workgroup,
            Self::Gpu => arch::Scope::Agent,
            Self::System => arch::Scope::System,
        }
    }
}

/// As [`core::sync::atomic::fence`], within `scope`. A relaxed fence does nothing.
#[inline(always)]
pub fn fence(ordering: Ordering, scope: Scope) {
    arch::fence(ordering, scope.code());
}

/// A number that work-items share.
///
/// Name a scope that holds all who use it at once. Pass constants for the ordering and the scope.
/// The half of an ordering that an access lacks is ignored: an `AcqRel` load acquires.
#[repr(transparent)]
pub struct Atomic<T: Number>(UnsafeCell<T>);

// SAFETY: every access is atomic.
unsafe impl<T: Number> Sync for Atomic<T> {}

/// Calls the function for `T`'s width on `$cell`, with operands and a result of that width.
macro_rules! by_width {
    ($narrow:ident | $wide:ident($cell:expr $(, $operand:expr)*; $($rest:expr),*)) => {
        // SAFETY: an `Atomic` is aligned, never on a stack, and touched only through these.
        unsafe {
            if size_of::<T>() == 4 {
                arch::$narrow($cell.0.get().cast(), $($operand.bits() as u32,)* $($rest),*).into()
            } else {
                arch::$wide($cell.0.get().cast(), $($operand.bits(),)* $($rest),*)
            }
        }
    };
}

impl<T: Number> Atomic<T> {
    /// Its value.
    #[inline(always)]
    pub fn load(&self, ordering: Ordering, scope: Scope) -> T {
        T::of_bits(by_width!(load_u32 | load_u64(self; ordering, scope.code())))
    }

    /// Stores `value`.
    #[inline(always)]
    pub fn store(&self, value: T, ordering: Ordering, scope: Scope) {
        by_width!(store_u32 | store_u64(self, value; ordering, scope.code()));
    }

    /// Stores `value`, and returns the old one.
    #[inline(always)]
    pub fn swap(&self, value: T, ordering: Ordering, scope: Scope) -> T {
        T::of_bits(by_width!(swap_u32 | swap_u64(self, value; ordering, scope.code())))
    }

    /// Stores `new` if it holds the bits of `current`, and returns the old value.
    ///
    /// # Errors
    /// It held another value, which is returned. That is a load with `ordering`.
    #[inline(always)]
    pub fn compare_exchange(
        &self,
        current: T,
        new: T,
        ordering: Ordering,
        scope: Scope,
    ) -> Result<T, T> {
        let old: u64 = by_width!(cas_u32 | cas_u64(self, current, new; ordering, scope.code()));
        if old == current.bits() {
            Ok(T::of_bits(old))
        } else {
            Err(T::of_bits(old))
        }
    }

    /// Replaces its value by `change` of it, and returns the old one. `change` may run many times.
    #[inline(always)]
    pub fn update(&self, ordering: Ordering, scope: Scope, mut change: impl FnMut(T) -> T) -> T {
        let mut seen = self.load(Ordering::Relaxed, scope);
        loop {
            match self.compare_exchange(seen, change(seen), ordering, scope) {
                Ok(old) => return old,
                Err(newer) => seen = newer,
            }
        }
    }

    /// Adds `value`, and returns the old one. Integers wrap. NVIDIA GPUs may take a subnormal `f32`
    /// for zero.
    #[inline(always)]
    pub fn fetch_add(&self, value: T, ordering: Ordering, scope: Scope) -> T {
        if T::CLASS == Class::Float {
            return self.apply(Update::AddFloat, value, ordering, scope);
        }
        T::of_bits(by_width!(add_u32 | add_u64(self, value; ordering, scope.code())))
    }

    /// Subtracts `value` as [`fetch_add`](Self::fetch_add) adds it.
    #[inline(always)]
    pub fn fetch_sub(&self, value: T, ordering: Ordering, scope: Scope) -> T {
        self.fetch_add(value.negated(), ordering, scope)
    }

    /// Keeps the lesser of its value and `value`, and returns the old one. A NaN loses to a number.
    #[inline(always)]
    pub fn fetch_min(&self, value: T, ordering: Ordering, scope: Scope) -> T {
        match T::CLASS {
            Class::Unsigned => self.apply(Update::MinUnsigned, value, ordering, scope),
            Class::Signed => self.apply(Update::MinSigned, value, ordering, scope),
            Class::Float => self.update(ordering, scope, |old| old.lesser(value)),
        }
    }

    /// Keeps the greater of its value and `value`, and returns the old one. A NaN loses to a number.
    #[inline(always)]
    pub fn fetch_max(&self, value: T, ordering: Ordering, scope: Scope) -> T {
        match T::CLASS {
            Class::Unsigned => self.apply(Update::MaxUnsigned, value, ordering, scope),
            Class::Signed => self.apply(Update::MaxSigned, value, ordering, scope),
            Class::Float => self.update(ordering, scope, |old| old.greater(value)),
        }
    }

    #[inline(always)]
    fn apply(&self, update: Update, value: T, ordering: Ordering, scope: Scope) -> T {
        T::of_bits(by_width!(update_u32 | update_u64(self, value; update, ordering, scope.code())))
    }
}

impl<T: Integer> Atomic<T> {
    /// Clears the bits that `value` lacks, and returns the old value.
    #[inline(always)]
    pub fn fetch_and(&self, value: T, ordering: Ordering, scope: Scope) -> T {
        self.apply(Update::And, value, ordering, scope)
    }

    /// Sets the bits of `value`, and returns the old value.
    #[inline(always)]
    pub fn fetch_or(&self, value: T, ordering: Ordering, scope: Scope) -> T {
        self.apply(Update::Or, value, ordering, scope)
    }

    /// Flips the bits of `value`, and returns the old value.
    #[inline(always)]
    pub fn fetch_xor(&self, value: T, ordering: Ordering, scope: Scope) -> T {
        self.apply(Update::Xor, value, ordering, scope)
    }
}

impl<T: Number + fmt::Debug> fmt::Debug for Atomic<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.load(Ordering::Relaxed, Scope::System).fmt(f)
    }
}

mod sealed {
    pub trait Sealed {}
}

/// An atomic that holds a `T`: [`Atomic<T>`], or `core`'s for an integer.
pub trait Holds<T>: sealed::Sealed {}

impl<T: Number> sealed::Sealed for Atomic<T> {}
impl<T: Number> Holds<T> for Atomic<T> {}

macro_rules! from_core {
    ($($atomic:ty: $value:ty),*) => {$(
        impl sealed::Sealed for $atomic {}
        impl Holds<$value> for $atomic {}
    )*};
}

from_core!(AtomicU32: u32, AtomicI32: i32, AtomicU64: u64, AtomicI64: i64);

/// Views `slice` as atomics, to share among the children of a kernel that has it to itself.
///
/// The host then checks that the tree's GPUs have atomics to every slice that it can write.
///
/// ```compile_fail,E0506
/// use aqlrt_device::atomic::{self, Atomic};
///
/// fn both(slice: &mut [f32]) -> &[Atomic<f32>] {
///     let atomics = atomic::view(slice);
///     slice[0] = 1.0;
///     atomics
/// }
/// ```
///
/// # Panics
/// The slice is on the stack, where GPUs have no atomics.
#[inline(always)]
#[track_caller]
pub fn view<A: Holds<T>, T>(slice: &mut [T]) -> &[A] {
    const { assert!(align_of::<A>() == align_of::<T>()) };
    assert!(
        !arch::is_on_stack(slice.as_ptr().cast()),
        "a slice on the stack cannot be viewed as atomics"
    );
    mark_makes_atomics();
    // SAFETY: the layouts are the same, and nothing else can touch the slice meanwhile.
    unsafe { core::slice::from_raw_parts(slice.as_mut_ptr().cast(), slice.len()) }
}
