//! Statics that the host can read and write. [`statics!`](crate::statics!) declares them.

use core::cell::UnsafeCell;
use core::fmt;
use core::ops::Deref;
use core::sync::atomic::{AtomicI32, AtomicI64, AtomicU32, AtomicU64};

use aqlrt_abi::typed::{Static, StaticSite};
use bytemuck::Pod;

/// Declares statics that kernels use by name, and the host through `Queue::read_static` and
/// `Queue::write_static`. Each is a [`Table`](crate::statics::Table) or some
/// [`Counters`](crate::statics::Counters), and each GPU has its own copy.
///
/// ```ignore
/// use aqlrt_device::statics::{Counters, Table};
///
/// aqlrt_device::statics! {
///     pub static WEIGHTS: Table<[f32; 4]> = [0.25; 4];
///     pub static MISSES: Counters<u32> = 0;
/// }
///
/// #[kernel(single)]
/// pub fn look_up(index: usize, out: &mut [f32]) {
///     match WEIGHTS.get(index) {
///         Some(weight) => out[0] = *weight,
///         None => _ = MISSES.fetch_add(1, Relaxed),
///     }
/// }
/// ```
///
/// No two in a crate may share a name, and only that crate's kernels may use them.
#[macro_export]
macro_rules! statics {
    ($($(#[$attribute:meta])* $visibility:vis static $name:ident: $type:ty = $value:expr;)*) => {$(
        $(#[$attribute])*
        $visibility static $name: $type = $crate::stored_static!($name, $type, $value);
    )*};
}

/// Defines the memory of the static `$name`, and gives a `$type` for it.
#[doc(hidden)]
#[macro_export]
macro_rules! stored_static {
    ($name:ident, $type:ty, $value:expr) => {{
        const __TEXT: &[u8] =
            ::core::concat!("s", ::core::module_path!(), "::", ::core::stringify!($name)).as_bytes();
        type __Stored = $crate::__private::Stored<
            <$type as $crate::Static>::Value,
            { $crate::__private::marker_len(__TEXT) },
        >;
        #[cfg_attr(
            aqlrt_entries,
            unsafe(export_name = ::core::concat!("aqlrt_static_", ::core::stringify!($name)))
        )]
        // A dependency's is exported too, or its value would be folded and its marker lost.
        #[cfg_attr(
            all(any(target_arch = "amdgpu", target_arch = "nvptx64"), not(aqlrt_entries)),
            unsafe(export_name = ::core::concat!(
                "aqlrt_foreign_", ::core::env!("CARGO_CRATE_NAME"), "_", ::core::stringify!($name)
            ))
        )]
        static __STORED: __Stored = __Stored::new($value, $crate::__private::marker_bytes(__TEXT));
        let site = $crate::__private::StaticSite {
            name: ::core::stringify!($name),
            stored_bytes: ::core::mem::size_of::<__Stored>(),
            #[cfg(not(any(target_arch = "amdgpu", target_arch = "nvptx64")))]
            code: || $crate::embedded_code!(),
        };
        // SAFETY: the site describes that memory, which nothing else can name.
        unsafe { <$type>::new(&__STORED, site) }
    }};
}

/// A static's memory. A kernel that reaches the value reaches the marker too, and so the host knows
/// which launches to order with its own accesses.
#[doc(hidden)]
#[repr(C)]
pub struct Stored<T, const MARKER: usize> {
    value: UnsafeCell<T>,
    marker: [u8; MARKER],
}

// SAFETY: kernels only read the value, or else only use it as atomics.
unsafe impl<T: Pod, const MARKER: usize> Sync for Stored<T, MARKER> {}

impl<T, const MARKER: usize> Stored<T, MARKER> {
    pub const fn new(value: T, marker: [u8; MARKER]) -> Self {
        let value = UnsafeCell::new(value);
        Self { value, marker }
    }
}

/// A static that only the host changes. In a kernel it dereferences to its value; on the host that
/// panics.
///
/// ```compile_fail,E0594
/// fn change(table: &mut aqlrt_device::statics::Table<[u32; 2]>) {
///     table[0] = 1;
/// }
/// ```
pub struct Table<T>(Handle<T>);

/// A static integer, or an array of them, that kernels change too. In a kernel it dereferences to
/// atomics of the same shape; on the host that panics.
///
/// ```compile_fail,E0608
/// fn first(counters: &aqlrt_device::statics::Counters<[u8; 2]>) {
///     let _ = &counters[0];
/// }
/// ```
pub struct Counters<T>(Handle<T>);

struct Handle<T> {
    value: *mut T,
    site: StaticSite,
}

// SAFETY: as for `Stored`, into which it points.
unsafe impl<T: Pod + Sync> Sync for Handle<T> {}

impl<T> Handle<T> {
    #[inline(always)]
    #[track_caller]
    fn value(&self) -> *mut T {
        if cfg!(not(any(target_arch = "amdgpu", target_arch = "nvptx64"))) {
            let name = self.site.name;
            panic!("the static `{name}` lies on a GPU; on the host, use `Queue::read_static`");
        }
        self.value
    }
}

macro_rules! kind {
    ($kind:ident: $bound:ident => $target:ty) => {
        impl<T: $bound> $kind<T> {
            /// # Safety
            /// `site` describes `stored`, which has no other handle.
            #[doc(hidden)]
            pub const unsafe fn new<const MARKER: usize>(
                stored: &'static Stored<T, MARKER>,
                site: StaticSite,
            ) -> Self {
                let value = stored.value.get();
                Self(Handle { value, site })
            }
        }

        impl<T: $bound> Deref for $kind<T> {
            type Target = $target;

            #[inline(always)]
            #[track_caller]
            fn deref(&self) -> &Self::Target {
                // SAFETY: the target is laid out as the value, which the host leaves alone while a
                // tree that can reach it runs.
                unsafe { &*self.0.value().cast() }
            }
        }

        // SAFETY: `new`'s caller vouched for the site.
        unsafe impl<T: $bound> Static for $kind<T> {
            type Value = T;

            fn site(&self) -> StaticSite {
                self.0.site
            }
        }

        impl<T> fmt::Debug for $kind<T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_tuple(stringify!($kind))
                    .field(&self.0.site.name)
                    .finish()
            }
        }
    };
}

kind!(Table: Pod => T);
kind!(Counters: Count => T::Atomic);

mod sealed {
    pub trait Sealed {}
}

/// What [`Counters`] can hold: an integer of 32 or 64 bits, or an array of these.
#[diagnostic::on_unimplemented(
    message = "`Counters` cannot hold `{Self}`",
    note = "use `u32`, `i32`, `u64`, `i64` or an array of them; or a `Table`, if kernels only read it"
)]
pub trait Count: Pod + sealed::Sealed {
    /// What kernels see it as.
    type Atomic;
}

macro_rules! counts {
    ($($integer:ty => $atomic:ty),*) => {$(
        impl sealed::Sealed for $integer {}

        impl Count for $integer {
            type Atomic = $atomic;
        }
    )*};
}

counts!(u32 => AtomicU32, i32 => AtomicI32, u64 => AtomicU64, i64 => AtomicI64);

impl<T: Count, const LEN: usize> sealed::Sealed for [T; LEN] {}

impl<T: Count, const LEN: usize> Count for [T; LEN] {
    type Atomic = [T::Atomic; LEN];
}
