//! What the host can pass for each kind of kernel parameter.

mod lowering;
mod staged;

use std::borrow::Borrow;

use aqlrt_abi::typed::{ByValue, Kernel, param};
use aqlrt_abi::{Address, KernelObject, QueueHandle, SignalHandle};
use bytemuck::Pod;

pub use lowering::Lowering;
pub(crate) use lowering::Note;
pub use staged::{RunArg, RunArgs};

use crate::memory::Access;
use crate::raw::{HardwareQueue, Signal, SoftQueue};
use crate::{Buffer, Launcher, Pinned, Result, Slice, SliceMut};

/// What the host can pass for the kernel parameter `P`. It is implemented only here.
///
/// | The kernel takes | The host passes |
/// |---|---|
/// | a number, an array or a raw handle | the value |
/// | `ByValue<T>` | the `T`, with or without the wrapper |
/// | `&[T]` | `&Buffer<T>` |
/// | `Each<T>`, `PerGroup<T>`, `Remote<T>`, `&mut [T]` | `&mut Buffer<T>` |
/// | `&[AtomicU32]`, and the other atomics | `&mut Buffer<u32>` or [`&Atomics<AtomicU32>`](crate::Atomics), and so on |
/// | `Tiles<T, W, H>` | `(&mut Buffer<T>, width)` |
/// | `Launcher<K>` | a [`Launcher<K>`], or a reference to one |
/// | `Launchers<K>` | a reference to a slice, an array or a `Vec` of them |
/// | any of those slices | also a [`Slice`] or a [`SliceMut`] of the buffer, or a [`Pinned`] |
/// | `*const T`, `*mut T` | what it would for `&[T]` or `&mut [T]`, or an [`Address`] |
/// | `SignalHandle`, `QueueHandle` | also a reference to the [`raw`](crate::raw) object, which then lasts as long as the launch |
#[diagnostic::on_unimplemented(
    message = "the kernel cannot be given `{Self}` here",
    label = "it takes `{P}`",
    note = "pass the value itself for `Value` and `Copies`, `&buffer` for `Reads` and `Pointer`, `&mut buffer` for `Writes`, `Updates`, `Passes` and `PointerMut`, \
            `(&mut buffer, width)` for `WritesRows`, \
            `gpu.launcher::<K>()?` for `Launches<K>`, and a slice of those for `LaunchesAny<K>`"
)]
pub trait Arg<P> {
    #[doc(hidden)]
    const LAUNCHES: bool = false;

    #[doc(hidden)]
    fn lower(self, lowering: &mut Lowering<'_>) -> Result<()>;
}

/// A tuple with an [`Arg`] for each of the parameters `P`, of which there can be 24.
#[diagnostic::on_unimplemented(
    message = "these arguments do not match the kernel's parameters",
    label = "it takes `{P}`",
    note = "pass a tuple with one argument for each; a tuple of one is written `(x,)`"
)]
pub trait Args<P> {
    #[doc(hidden)]
    fn lower(self, lowering: &mut Lowering<'_>) -> Result<()>;
}

macro_rules! tuples {
    () => { tuples!(@one); };
    ($arg:ident $param:ident $($rest:ident)*) => {
        tuples!(@one $arg $param $($rest)*);
        tuples!($($rest)*);
    };
    (@one $($arg:ident $param:ident)*) => {
        impl<$($param, $arg: Arg<$param>),*> Args<($($param,)*)> for ($($arg,)*) {
            #[allow(non_snake_case)]
            fn lower(self, _lowering: &mut Lowering<'_>) -> Result<()> {
                let ($($arg,)*) = self;
                $($arg.lower(_lowering)?;)*
                Ok(())
            }
        }
    };
}

tuples!(A0 P0 A1 P1 A2 P2 A3 P3 A4 P4 A5 P5 A6 P6 A7 P7 A8 P8 A9 P9 A10 P10 A11 P11 A12 P12 A13 P13
    A14 P14 A15 P15 A16 P16 A17 P17 A18 P18 A19 P19 A20 P20 A21 P21 A22 P22 A23 P23);

macro_rules! args {
    ($([$($generics:tt)*] $arg:ty => $param:ty, |$value:ident, $lowering:ident| $lower:expr;)*) => {$(
        impl<$($generics)*> Arg<$param> for $arg {
            fn lower(self, $lowering: &mut Lowering<'_>) -> Result<()> {
                let $value = self;
                $lower
            }
        }
    )*};
    ($($scalar:ty),*) => {
        args!($([] $scalar => param::Value<$scalar>, |value, to| to.scalar(value);)*);
    };
}

args!(u8, u16, u32, u64, usize, i8, i16, i32, i64, isize, f32, f64);
#[cfg(feature = "f16")]
args!(half::f16);
args! {
    [] Address => param::Value<Address>, |it, to| to.raw(it.0);
    [] KernelObject => param::Value<KernelObject>, |it, to| to.raw(it.0);
    [] QueueHandle => param::Value<QueueHandle>, |it, to| to.raw(it.0);
    [] SignalHandle => param::Value<SignalHandle>, |it, to| to.raw(it.0);
    [] u128 => param::Value<u128>, |value, to| to.halves(value);
    [] i128 => param::Value<i128>, |value, to| to.halves(value as u128);
    [T: Pod] T => param::Copies<T>, |value, to| to.value(&value);
    [T: Pod] ByValue<T> => param::Copies<T>, |value, to| to.value(&value.0);
    [T] Address => param::Pointer<T>, |address, to| to.raw(address.0);
    [T] Address => param::PointerMut<T>, |address, to| to.raw(address.0);
    [] &Signal => param::Value<SignalHandle>, |signal, to| signal.lend(to);
    [] &HardwareQueue => param::Value<QueueHandle>, |queue, to| queue.lend(to);
    [] &SoftQueue => param::Value<QueueHandle>, |queue, to| queue.lend(to);
}

macro_rules! ranges {
    (read $($arg:ty),*) => {$(args! {
        [T: Pod] $arg => param::Reads<T>, |it, to| to.buffer(Slice::from(it), Access::Read);
        [T: Pod] $arg => param::Pointer<T>, |it, to| to.start_of(Slice::from(it), Access::Read);
    })*};
    (write $($arg:ty),*) => {$(args! {
        [T: Pod] $arg => param::Reads<T>, |it, to| to.buffer(SliceMut::from(it).range, Access::Read);
        [T: Pod] $arg => param::Writes<T>, |it, to| to.buffer(SliceMut::from(it).range, Access::Write);
        [T: Pod] $arg => param::Pointer<T>, |it, to| to.start_of(SliceMut::from(it).range, Access::Read);
        [T: Pod] $arg => param::PointerMut<T>, |it, to| to.start_of(SliceMut::from(it).range, Access::Write);
        [T: Pod] ($arg, usize) => param::WritesRows<T>, |it, to| to.rows(SliceMut::from(it.0).range, it.1);
        [T: Pod] $arg => param::Updates<T>, |it, to| to.atomics(SliceMut::from(it).range);
        [T: Pod] $arg => param::Passes<T>, |it, to| to.remote(SliceMut::from(it).range);
    })*};
}

ranges!(read &Buffer<T>, &Pinned<'_, T>, Slice<'_, T>, &SliceMut<'_, T>);
ranges!(write &mut Buffer<T>, &mut Pinned<'_, T>, SliceMut<'_, T>, &mut SliceMut<'_, T>);

macro_rules! launchers {
    ($([$($generics:tt)*] $arg:ty => $tag:ident, $lower:ident($($borrow:tt)*);)*) => {$(
        impl<K: Kernel, $($generics)*> Arg<param::$tag<K>> for $arg {
            const LAUNCHES: bool = true;

            fn lower(self, lowering: &mut Lowering<'_>) -> Result<()> {
                lowering.$lower(self$($borrow)*)
            }
        }
    )*};
}

launchers! {
    [] Launcher<K> => Launches, launcher(.borrow());
    [] &Launcher<K> => Launches, launcher();
    [] &[Launcher<K>] => LaunchesAny, launchers();
    [] &Vec<Launcher<K>> => LaunchesAny, launchers();
    [const N: usize] &[Launcher<K>; N] => LaunchesAny, launchers();
}
