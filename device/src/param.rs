//! The types that a kernel's parameters can have, and how each becomes at most two scalars.

use core::slice;
use core::sync::atomic::{AtomicI32, AtomicI64, AtomicU32, AtomicU64};

use aqlrt_abi::typed::{Kernel, param as tag};
use aqlrt_abi::wire::{ArgSink, Extent, Fingerprint, Footprint, LaunchTarget, Scalar};
use aqlrt_abi::{Address, KernelObject, QueueHandle, SignalHandle};
use bytemuck::Pod;

use crate::atomic::{Atomic, Number};
use crate::launch::handed::Range;
use crate::{Each, Launcher, Launchers, PerGroup, Remote};

/// The family of all parameters but slices of `core`'s atomics.
pub enum Plain {}
/// The family of slices of `core`'s atomics.
pub enum Atomics {}

/// What a kernel passes for a parameter.
///
/// # Safety
/// `lower` gives the scalars that the parameter is raised from, and tells of every launcher.
pub unsafe trait Passed {
    /// Turns it into its scalars.
    fn lower(&self, sink: &mut impl ArgSink);

    /// Has the launchers in it count their launches in `frame`, unless that is null.
    ///
    /// # Safety
    /// The running kernel holds the frame for as long as this is used.
    #[inline(always)]
    unsafe fn join(&mut self, _frame: Address) {}
}

macro_rules! passed {
    ($([$($generics:tt)*] $passed:ty, |$it:ident, $sink:ident| $lower:expr;)*) => {$(
        // SAFETY: these are the scalars that `raise` takes, and none is a launcher.
        unsafe impl<$($generics)*> Passed for $passed {
            #[inline(always)]
            fn lower(&self, $sink: &mut impl ArgSink) {
                let $it = self;
                $lower;
            }
        }
    )*};
}

passed! {
    [T] &[T], |it, sink| sink.slice(Address(it.as_ptr() as u64), it.len());
    [T] &mut [T], |it, sink| sink.slice(Address(it.as_ptr() as u64), it.len());
    [T] Remote<'_, T>, |it, sink| it.0.as_remote(sink);
}

/// A parameter of a kernel whose tree lives for `'t`.
///
/// # Safety
/// `raise` gives back what `lower` took, and `Tag` says truly what the kernel can do with it.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot take `{Self}`",
    note = "take a `Pod` struct as `ByValue<T>`, and many values in a slice of a `Pod` type: \
            `&[T]` to read it, `Each<T>` to write it; `ByValue` and arrays cannot go by an alias"
)]
#[doc(hidden)]
pub unsafe trait Param<'t, Family> {
    /// What the host must pass.
    type Tag;
    /// What a kernel must pass.
    type Passed: Passed;
    /// The first scalar, or a reference to the words of a larger value.
    type First;
    /// The second scalar, or `()`.
    type Second: Scalar;
    /// What the host's build and the GPU's must agree on.
    const LAYOUT: Fingerprint;
    /// The same, short of the parameters of any kernel that it launches, which may lead back here.
    const OWN_LAYOUT: Fingerprint = Self::LAYOUT;
    /// The room that it takes among the arguments.
    const FOOTPRINT: Footprint = Footprint::of_scalars::<Self::First, Self::Second>();

    /// Turns an argument into its scalars.
    #[inline(always)]
    fn lower(passed: &Self::Passed, sink: &mut impl ArgSink) {
        passed.lower(sink);
    }

    /// Has the launchers in an argument count their launches in `frame`, unless that is null.
    ///
    /// # Safety
    /// The running kernel holds the frame for as long as the argument is used.
    #[inline(always)]
    unsafe fn join(passed: &mut Self::Passed, frame: Address) {
        // SAFETY: the caller's promise.
        unsafe { passed.join(frame) }
    }

    /// Turns the scalars into the parameter.
    ///
    /// # Safety
    /// They come from a launcher of this kernel, and each work-item raises them once.
    unsafe fn raise(first: Self::First, second: Self::Second) -> Self;
}

/// A parameter that every work-item of a grid can hold at once.
#[diagnostic::on_unimplemented(
    message = "every work-item of a grid would hold this `{Self}`",
    note = "take `Each<T>`, which gives each its own element, or make this a `#[kernel(single)]`"
)]
pub trait InGridKernel {}

/// A parameter that makes sense without a grid.
#[diagnostic::on_unimplemented(
    message = "a `#[kernel(single)]` cannot take `{Self}`",
    note = "it has no grid to share a slice among, so take `&mut [T]`"
)]
pub trait InSingleKernel {}

/// Compiles only if a grid kernel can take `P`.
#[inline(always)]
pub fn in_grid_kernel<P: InGridKernel>() {}

/// Compiles only if a single kernel can take `P`.
#[inline(always)]
pub fn in_single_kernel<P: InSingleKernel>() {}

macro_rules! in_any_kernel {
    ($([$($generics:tt)*] $param:ty;)*) => {$(
        impl<$($generics)*> InGridKernel for $param {}
        impl<$($generics)*> InSingleKernel for $param {}
    )*};
}

in_any_kernel! {
    [T: ?Sized] &T;
    [K] Launcher<'_, K>;
    [K] Launchers<'_, K>;
}
impl<T> InGridKernel for Each<'_, T> {}
impl<T> InGridKernel for PerGroup<'_, T> {}
impl<T> InSingleKernel for &mut [T] {}
impl<T> InSingleKernel for Remote<'_, T> {}

macro_rules! scalars {
    ($([$($generics:tt)*] $scalar:ty => $tag:ty;)*) => {$(
        in_any_kernel!([$($generics)*] $scalar;);
        passed!([$($generics)*] $scalar, |it, sink| sink.scalar(*it););

        // SAFETY: the scalar is the parameter.
        #[diagnostic::do_not_recommend]
        unsafe impl<$($generics)*> Param<'_, Plain> for $scalar {
            type Tag = $tag;
            type Passed = Self;
            type First = Self;
            type Second = ();
            const LAYOUT: Fingerprint = Fingerprint::of_layout::<Self>(stringify!($scalar));

            #[inline(always)]
            unsafe fn raise(first: Self, (): ()) -> Self {
                first
            }
        }
    )*};
    ($($value:ty),*) => { scalars!($([] $value => tag::Value<Self>;)*); };
}

scalars!(u8, u16, u32, u64, usize, i8, i16, i32, i64, isize, f32, f64);
scalars!(Address, KernelObject, QueueHandle, SignalHandle);
scalars! {
    [T] *const T => tag::Pointer<T>;
    [T] *mut T => tag::PointerMut<T>;
}

macro_rules! wide_integers {
    ($($wide:ty),*) => {$(
        in_any_kernel!([] $wide;);
        passed!([] $wide, |it, sink| {
            sink.scalar(*it as u64);
            sink.scalar((*it >> 64) as u64)
        };);

        // SAFETY: the scalars are its low half and its high half.
        #[diagnostic::do_not_recommend]
        unsafe impl Param<'_, Plain> for $wide {
            type Tag = tag::Value<Self>;
            type Passed = Self;
            type First = u64;
            type Second = u64;
            const LAYOUT: Fingerprint = Fingerprint::of(stringify!($wide));

            #[inline(always)]
            unsafe fn raise(low: u64, high: u64) -> Self {
                Self::from(low) | Self::from(high) << 64
            }
        }
    )*};
}

wide_integers!(u128, i128);

macro_rules! slices {
    ($(
        [$($generics:tt)*] $family:ty, $param:ty, from $passed:ty, as $tag:ty, $element:ty, $raise:path;
    )*) => {$(
        // SAFETY: a slice is its start and its length, and only `&[T]` of `Pod` is tagged as read.
        #[diagnostic::do_not_recommend]
        unsafe impl<'t, $($generics)*> Param<'t, $family> for $param {
            type Tag = $tag;
            type Passed = $passed;
            type First = *mut $element;
            type Second = usize;
            const LAYOUT: Fingerprint = Fingerprint::of_layout::<$element>(stringify!($param));

            #[inline(always)]
            unsafe fn raise(start: *mut $element, len: usize) -> Self {
                // SAFETY: the launcher gave up this slice, or shared it, for the tree's life.
                // No slice starts at null; untold, LLVM tests for that wherever it makes an `Option`.
                unsafe {
                    core::hint::assert_unchecked(!start.is_null());
                    $raise(start, len)
                }
            }
        }
    )*};
    ($($atomic:ty: $value:ty),*) => {
        slices!($(
            [] Atomics, &'t [$atomic], from Self, as tag::Updates<$value>, $atomic, slice::from_raw_parts;
        )*);
    };
}

slices! {
    [T: Pod] Plain, &'t [T], from Self, as tag::Reads<T>, T, slice::from_raw_parts;
    [T: Number] Plain, &'t [Atomic<T>], from Self, as tag::Updates<T>, Atomic<T>, slice::from_raw_parts;
    [T: Pod] Plain, &'t mut [T], from Self, as tag::Writes<T>, T, slice::from_raw_parts_mut;
    [T: Pod] Plain, Each<'t, T>, from &'t mut [T], as tag::Writes<T>, T, Each::new;
    [T: Pod] Plain, PerGroup<'t, T>, from &'t mut [T], as tag::Writes<T>, T, PerGroup::new;
}
slices!(AtomicU32: u32, AtomicI32: i32, AtomicU64: u64, AtomicI64: i64);

// SAFETY: a launcher is the address of its target.
#[diagnostic::do_not_recommend]
unsafe impl<'t, K: Kernel> Param<'t, Plain> for Launcher<'t, K> {
    type Tag = tag::Launches<K>;
    type Passed = Self;
    type First = *const LaunchTarget;
    type Second = ();
    const LAYOUT: Fingerprint = K::SIGNATURE;
    const OWN_LAYOUT: Fingerprint = K::SOURCE;

    #[inline(always)]
    unsafe fn raise(target: *const LaunchTarget, (): ()) -> Self {
        // SAFETY: the host made the target for `K`, and keeps it for the tree's life.
        unsafe { Launcher::new(&*target) }
    }
}

// SAFETY: a table is the start and the length of its targets.
#[diagnostic::do_not_recommend]
unsafe impl<'t, K: Kernel> Param<'t, Plain> for Launchers<'t, K> {
    type Tag = tag::LaunchesAny<K>;
    type Passed = Self;
    type First = *const LaunchTarget;
    type Second = usize;
    const LAYOUT: Fingerprint = K::SIGNATURE;
    const OWN_LAYOUT: Fingerprint = K::SOURCE.and(Fingerprint::of("table"));

    #[inline(always)]
    unsafe fn raise(first: *const LaunchTarget, len: usize) -> Self {
        // SAFETY: the host made the targets for `K`, and keeps them for the tree's life.
        unsafe { Launchers::new(slice::from_raw_parts(first, len)) }
    }
}

// SAFETY: it is a start and an extent, and kernels get to write it.
#[diagnostic::do_not_recommend]
unsafe impl<'t, T: Pod> Param<'t, Plain> for Remote<'t, T> {
    type Tag = tag::Passes<T>;
    type Passed = Self;
    type First = *mut T;
    type Second = usize;
    const LAYOUT: Fingerprint = Fingerprint::of_layout::<T>("remote");

    #[inline(always)]
    unsafe fn raise(start: *mut T, extent: usize) -> Self {
        let extent = Extent(extent);
        // SAFETY: the launcher gave up this range for the tree's life.
        unsafe { Remote::new(Range { start, extent }) }
    }
}
