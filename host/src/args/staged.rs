//! The arguments of a blocking launch, which may be the host's own slices.

use aqlrt_abi::typed::param;
use bytemuck::Pod;

use super::{Arg, Lowering};
use crate::{Buffer, Result, Slice};

/// What [`Queue::run`](crate::Queue::run) takes for the kernel parameter `P`: any [`Arg`], or a
/// reference to a slice, an array or a `Vec` in place of one to a buffer. It is implemented only here.
#[diagnostic::on_unimplemented(
    message = "the kernel cannot be given `{Self}` here",
    label = "it takes `{P}`",
    note = "pass what `launch` takes, `&slice` for `Reads` and `Pointer`, or `&mut slice` for `Writes`, `Updates` and `PointerMut`"
)]
pub trait RunArg<P> {
    /// What is kept until the launch has ended.
    #[doc(hidden)]
    type Staged;

    #[doc(hidden)]
    const LAUNCHES: bool = false;

    #[doc(hidden)]
    fn stage(self, lowering: &mut Lowering<'_>, is_shared: bool) -> Result<Self::Staged>;

    #[doc(hidden)]
    fn copy_back(_staged: Self::Staged) -> Result<()> {
        Ok(())
    }
}

impl<P, A: Arg<P>> RunArg<P> for A {
    type Staged = ();

    const LAUNCHES: bool = A::LAUNCHES;

    fn stage(self, lowering: &mut Lowering<'_>, _: bool) -> Result<()> {
        self.lower(lowering)
    }
}

macro_rules! host_slices {
    ($([$($generics:tt)*] $owner:ty;)*) => {$(
        host_slices!(@in [$($generics)*] &$owner, Reads);
        host_slices!(@in [$($generics)*] &mut $owner, Reads);
        host_slices!(@in [$($generics)*] &$owner, Pointer);
        host_slices!(@out [$($generics)*] $owner, PointerMut);
        host_slices!(@out [$($generics)*] $owner, Writes);
        host_slices!(@out [$($generics)*] $owner, Updates);
        host_slices!(@out [$($generics)*] $owner, Passes);

        impl<'a, T: Pod, $($generics)*> RunArg<param::WritesRows<T>> for (&'a mut $owner, usize) {
            type Staged = (&'a mut [T], Buffer<T>);

            fn stage(self, lowering: &mut Lowering<'_>, is_shared: bool) -> Result<Self::Staged> {
                let buffer = lowering.staging(&self.0[..], is_shared)?;
                lowering.rows(Slice::from(&buffer), self.1)?;
                Ok((&mut self.0[..], buffer))
            }

            fn copy_back((slice, buffer): Self::Staged) -> Result<()> {
                buffer.read_into(slice)
            }
        }
    )*};
    (@in [$($generics:tt)*] $reference:ty, $tag:ident) => {
        impl<T: Pod, $($generics)*> RunArg<param::$tag<T>> for $reference {
            type Staged = ();

            fn stage(self, lowering: &mut Lowering<'_>, is_shared: bool) -> Result<()> {
                let buffer = lowering.staging(&self[..], is_shared)?;
                Arg::<param::$tag<T>>::lower(&buffer, lowering)
            }
        }
    };
    (@out [$($generics:tt)*] $owner:ty, $tag:ident) => {
        impl<'a, T: Pod, $($generics)*> RunArg<param::$tag<T>> for &'a mut $owner {
            type Staged = (&'a mut [T], Buffer<T>);

            fn stage(self, lowering: &mut Lowering<'_>, is_shared: bool) -> Result<Self::Staged> {
                let mut buffer = lowering.staging(&self[..], is_shared)?;
                Arg::<param::$tag<T>>::lower(&mut buffer, lowering)?;
                Ok((&mut self[..], buffer))
            }

            fn copy_back((slice, buffer): Self::Staged) -> Result<()> {
                buffer.read_into(slice)
            }
        }
    };
}

host_slices! {
    [] [T];
    [] Vec<T>;
    [const N: usize] [T; N];
}

/// A tuple with a [`RunArg`] for each of the parameters `P`.
#[diagnostic::on_unimplemented(
    message = "these arguments do not match the kernel's parameters",
    label = "it takes `{P}`",
    note = "pass a tuple with one argument for each; a tuple of one is written `(x,)`"
)]
pub trait RunArgs<P> {
    /// Lowers them, runs `launch`, and copies back what that wrote if it succeeds.
    #[doc(hidden)]
    fn around<'a, R>(
        self,
        lowering: Lowering<'a>,
        launch: impl FnOnce(Lowering<'a>) -> Result<R>,
    ) -> Result<R>;
}

macro_rules! tuples {
    () => { tuples!(@one); };
    ($arg:ident $param:ident $($rest:ident)*) => {
        tuples!(@one $arg $param $($rest)*);
        tuples!($($rest)*);
    };
    (@one $($arg:ident $param:ident)*) => {
        impl<$($param, $arg: RunArg<$param>),*> RunArgs<($($param,)*)> for ($($arg,)*) {
            #[allow(non_snake_case, unused_mut)]
            fn around<'a, R>(self, mut lowering: Lowering<'a>, launch: impl FnOnce(Lowering<'a>) -> Result<R>) -> Result<R> {
                // A tree that launches may hand its slices to a peer.
                let _is_shared = false $(|| $arg::LAUNCHES)*;
                let ($($arg,)*) = self;
                $(let $param = $arg.stage(&mut lowering, _is_shared)?;)*
                let outcome = launch(lowering)?;
                $($arg::copy_back($param)?;)*
                Ok(outcome)
            }
        }
    };
}

tuples!(A0 P0 A1 P1 A2 P2 A3 P3 A4 P4 A5 P5 A6 P6 A7 P7 A8 P8 A9 P9 A10 P10 A11 P11 A12 P12 A13 P13
    A14 P14 A15 P15 A16 P16 A17 P17 A18 P18 A19 P19 A20 P20 A21 P21 A22 P22 A23 P23);
