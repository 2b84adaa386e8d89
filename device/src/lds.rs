//! LDS: the fast memory that a workgroup shares. NVIDIA calls it shared memory.
//!
//! [`lds!`](crate::lds!) declares some of a fixed size, and [`dynamic`] gives what the launch asked
//! for. Both give zeroed [`Cell`]s, which any work-item may read and write.
//!
//! ```
//! use aqlrt_device::{barrier, ids, lds};
//!
//! /// The `value` of the work-item at the other end of a workgroup of 256.
//! fn mirrored(value: f32) -> f32 {
//!     let (row, mine) = (lds!([f32; 256]), ids::workitem_id().x as usize);
//!     row[mine].set(value);
//!     barrier();
//!     row[255 - mine].get()
//! }
//! ```

use core::marker::PhantomData;
use core::sync::atomic::Ordering::Relaxed;
use core::{fmt, slice};

use crate::atomic::{Atomic, Integer, Number, Scope::Workgroup};
use crate::{arch, workgroup};

/// A number in LDS.
///
/// Each method is one relaxed atomic access, so a race gives an old value or a new one. To be sure
/// of another work-item's write, put a [`barrier`](crate::barrier) between. [`get`](Self::get) and
/// [`set`](Self::set) are plain loads and stores.
///
/// It means nothing in another workgroup, so it cannot get into a static or a launch:
///
/// ```compile_fail,E0277
/// static KEPT: Option<&aqlrt_device::lds::Cell<u32>> = None;
/// ```
#[repr(transparent)]
pub struct Cell<T: Number>(Atomic<T>, PhantomData<*mut ()>);

macro_rules! forward {
    ($($(#[$doc:meta])* $name:ident = $atomic:ident;)*) => {$(
        $(#[$doc])*
        #[inline(always)]
        pub fn $name(&self, value: T) -> T {
            self.0.$atomic(value, Relaxed, Workgroup)
        }
    )*};
}

impl<T: Number> Cell<T> {
    /// Its value.
    #[inline(always)]
    pub fn get(&self) -> T {
        self.0.load(Relaxed, Workgroup)
    }

    /// Stores `value`.
    #[inline(always)]
    pub fn set(&self, value: T) {
        self.0.store(value, Relaxed, Workgroup);
    }

    /// Stores `new` if it holds the bits of `current`.
    ///
    /// # Errors
    /// It held another value, which is returned.
    #[inline(always)]
    pub fn compare_exchange(&self, current: T, new: T) -> Result<T, T> {
        self.0.compare_exchange(current, new, Relaxed, Workgroup)
    }

    forward! {
        /// Stores `value`, and returns the old one.
        swap = swap;
        /// See [`Atomic::fetch_add`].
        fetch_add = fetch_add;
        /// See [`Atomic::fetch_sub`].
        fetch_sub = fetch_sub;
        /// See [`Atomic::fetch_min`].
        fetch_min = fetch_min;
        /// See [`Atomic::fetch_max`].
        fetch_max = fetch_max;
    }
}

impl<T: Integer> Cell<T> {
    forward! {
        /// See [`Atomic::fetch_and`].
        fetch_and = fetch_and;
        /// See [`Atomic::fetch_or`].
        fetch_or = fetch_or;
        /// See [`Atomic::fetch_xor`].
        fetch_xor = fetch_xor;
    }
}

impl<T: Number + fmt::Debug> fmt::Debug for Cell<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.get().fmt(f)
    }
}

mod sealed {
    pub trait Sealed {}
}

/// What LDS can hold: a [`Number`], or an array of what it can hold.
#[diagnostic::on_unimplemented(
    message = "LDS cannot hold `{Self}`",
    note = "it holds 32- and 64-bit integers and floats, and arrays of those; declare an array for each field of a struct"
)]
pub trait Shape: sealed::Sealed {
    /// The same shape, with a [`Cell`] for each number.
    type Cells: 'static;
}

impl<T: Number> sealed::Sealed for T {}
impl<T: Number> Shape for T {
    type Cells = Cell<T>;
}

impl<T: Shape, const N: usize> sealed::Sealed for [T; N] {}
impl<T: Shape, const N: usize> Shape for [T; N] {
    type Cells = [T::Cells; N];
}

/// As many `T`s as fit in the LDS that the launch asked for with `Grid::with_lds`, zeroed.
///
/// Like a [`barrier`](crate::barrier), the whole workgroup must reach it. Every call gives the same
/// memory and zeroes it again, so call it once and split the slice.
#[inline(always)]
pub fn dynamic<T: Shape>() -> &'static [T::Cells] {
    const { assert!(size_of::<T>() != 0, "dynamic LDS cannot hold empty arrays") };
    let (start, bytes) = arch::dynamic_lds();
    let len = bytes as usize / size_of::<T>();
    // SAFETY: the workgroup has these bytes to its end, they are aligned to 16, and safe code
    // touches them only atomically. Cells cannot leave their work-item.
    unsafe {
        zero(start, len.wrapping_mul(size_of::<T>()) as u32);
        slice::from_raw_parts(start.cast(), len)
    }
}

/// A declaration's function from its size to its memory. Only AMD's compiler is given one.
#[doc(hidden)]
pub struct Site(unsafe extern "C" fn(u32) -> *mut u8);

impl Site {
    /// # Safety
    /// On an AMD GPU, `memory` is a function that the build makes for a declaration.
    #[inline(always)]
    pub const unsafe fn new(memory: unsafe extern "C" fn(u32) -> *mut u8) -> Self {
        Self(memory)
    }

    /// For targets that need none.
    #[cfg(not(target_arch = "amdgpu"))]
    pub const UNUSED: Self = {
        extern "C" fn nothing(_: u32) -> *mut u8 {
            core::ptr::null_mut()
        }
        Self(nothing)
    };

    /// What `lds!` expands to.
    #[inline(always)]
    pub fn zeroed<T: Shape, const SITE: u64>(self) -> &'static T::Cells {
        let start = self.memory::<T, SITE>();
        // SAFETY: the build gives the declaration this many bytes, aligned to 16, which safe code
        // touches only atomically. Cells cannot leave their work-item.
        unsafe {
            zero(start, size_of::<T>() as u32);
            &*start.cast()
        }
    }

    #[inline(always)]
    fn memory<T, const SITE: u64>(self) -> *mut u8 {
        const {
            assert!(
                size_of::<T>() <= 64 << 10,
                "this takes more than the 65536 bytes of LDS that a workgroup can have"
            );
        }
        // SAFETY: `new`'s promise, and the build has a variable of this size.
        unsafe { arch::static_lds::<T, SITE>(self.0) }
    }
}

/// Names the function that the build makes for a declaration.
#[cfg(target_arch = "amdgpu")]
#[doc(hidden)]
#[macro_export]
macro_rules! lds_site {
    ($symbol:literal) => {{
        unsafe extern "C" {
            #[link_name = $symbol]
            fn memory(bytes: u32) -> *mut u8;
        }
        // SAFETY: only `lds!` names this macro, with a symbol that the build defines.
        unsafe { $crate::lds::Site::new(memory) }
    }};
}

/// Other targets need no function.
#[cfg(not(target_arch = "amdgpu"))]
#[doc(hidden)]
#[macro_export]
macro_rules! lds_site {
    ($symbol:literal) => {
        $crate::lds::Site::UNUSED
    };
}

/// Room for a `T`, not zeroed, and the same for every `T` of that size.
#[inline(always)]
pub(crate) fn for_collectives<T>() -> *mut u8 {
    lds_site!("aqlrt_static_lds_0000000000000000").memory::<T, 0>()
}

/// Has the whole workgroup zero `bytes`, a multiple of 4.
///
/// # Safety
/// They are in LDS, aligned, and touched only atomically.
#[inline(always)]
unsafe fn zero(start: *mut u8, bytes: u32) {
    // In a loop, others may still be reading what the last round left.
    arch::workgroup_barrier();
    let (mut word, step) = (workgroup::index(), workgroup::size());
    while word < bytes / 4 {
        // SAFETY: the caller's promise.
        unsafe { (*start.cast::<Cell<u32>>().add(word as usize)).set(0) };
        word = word.wrapping_add(step);
    }
    arch::workgroup_barrier();
}
