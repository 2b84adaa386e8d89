//! What a kernel can hand to a child in place of the very type that the child's launcher takes.
//!
//! No reference is ever made to such memory: its parent may not be able to reach it, or other
//! kernels may be using it yet.

use core::marker::PhantomData;
use core::sync::atomic::{AtomicI32, AtomicI64, AtomicU32, AtomicU64};

use aqlrt_abi::Address;
use aqlrt_abi::wire::{ArgSink, Extent, Rows};

use super::child::Arguments;
use super::{Held, Remote};
use crate::atomic::Atomic;
use crate::param::Passed;
use crate::{Each, PerGroup, Tiles};

/// Some elements that are never touched here.
pub(crate) struct Range<T> {
    pub(crate) start: *mut T,
    pub(crate) extent: Extent,
}

impl<T> Range<T> {
    /// Elements that any GPU of the tree can reach.
    #[inline(always)]
    pub(crate) fn open(start: *mut T, len: usize) -> Self {
        let extent = Extent::new(len, None);
        Self { start, extent }
    }

    #[inline(always)]
    #[track_caller]
    pub(super) fn split_at(self, mid: usize) -> (Self, Self) {
        let (len, owner) = (self.extent.count(), self.extent.owner());
        assert!(mid <= len, "the range is out of bounds");
        let part = |start, len| Self {
            start,
            extent: Extent::new(len, owner),
        };
        (
            part(self.start, mid),
            part(self.start.wrapping_add(mid), len.wrapping_sub(mid)),
        )
    }

    /// Lowers it for a parameter that is a slice.
    #[inline(always)]
    fn as_slice(&self, sink: &mut impl ArgSink) {
        self.with_size(self.extent.count(), sink);
    }

    /// Lowers it for [`Tiles`]. A launch lowers its arguments to check them, so it panics before
    /// anything is reserved.
    #[inline(always)]
    pub(crate) fn as_rows(&self, width: usize, sink: &mut impl ArgSink) {
        let Some(rows) = Rows::new(self.extent.count(), width) else {
            panic!(
                "a slice for `Tiles` must be whole rows of the width given, \
                 with fewer than 2^32 rows and columns"
            );
        };
        self.with_size(rows.0, sink);
    }

    #[inline(always)]
    fn with_size(&self, size: usize, sink: &mut impl ArgSink) {
        sink.slice(Address(self.start as u64), size);
        if let Some(gpu) = self.extent.owner() {
            sink.confined_to(gpu);
        }
    }

    /// Lowers it for a slice of atomics.
    #[inline(always)]
    fn as_atomics(&self, sink: &mut impl ArgSink) {
        mark_makes_atomics();
        self.as_slice(sink);
    }

    /// Lowers it for a [`Remote`].
    #[inline(always)]
    pub(crate) fn as_remote(&self, sink: &mut impl ArgSink) {
        sink.scalar(self.start);
        sink.scalar(self.extent.0);
    }
}

/// Has the host check that the tree's GPUs have atomics to every slice that it can write.
#[inline(always)]
pub(crate) fn mark_makes_atomics() {
    let marker = crate::marker!(b"a").address;
    // SAFETY: a marker is a static with some bytes. Volatile, so that the build sees it used.
    unsafe { (marker.0 as *const u8).read_volatile() };
}

/// When a child starts, which decides what it can be lent.
pub mod way {
    /// At once.
    pub enum Now {}
    /// When its parent's grid and descendants have ended.
    pub enum Tail {}
    /// As a step of the sequence `'s`.
    pub struct Step<'s>(core::marker::PhantomData<*mut &'s ()>);
}

/// What can stand for `P`, for a child that starts in this `Way`.
///
/// # Safety
/// It lowers as a `P` would, and from when that child starts, what it names is as good as a `P`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be handed on as `{P}` here",
    note = "nothing coerces in this tuple; an `Each` goes only to a tail, and a `Held` only to a step of its own sequence"
)]
pub unsafe trait HandedArg<P, Way> {
    /// Turns it into the parameter's scalars.
    fn lower(&self, sink: &mut impl ArgSink);
}

// SAFETY: it is a `P`.
unsafe impl<P: Passed, Way> HandedArg<P, Way> for P {
    #[inline(always)]
    fn lower(&self, sink: &mut impl ArgSink) {
        Passed::lower(self, sink);
    }
}

macro_rules! stand_ins {
    ($([$($generics:tt)*] $given:ty => $param:ty, $way:ty, |$it:ident| $range:expr, $lower:ident $(($width:expr))?;)*) => {$(
        // SAFETY: what is given up for `'t` is the child's. A tail runs when its parent's grid and all
        // else that the parent launched has ended, and a step when no other step of its sequence runs.
        unsafe impl<'t, $($generics)*> HandedArg<$param, $way> for $given {
            #[inline(always)]
            fn lower(&self, sink: &mut impl ArgSink) {
                let $it = self;
                $range.$lower($($width,)? sink);
            }
        }
    )*};
    (whole $([$($generics:tt)*] $shared_out:ty),*) => {$(stand_ins! {
        [$($generics)*] &mut $shared_out => &'t mut [T], way::Tail, |it| it.whole(), as_slice;
        [$($generics)*] &mut $shared_out => &'t [T], way::Tail, |it| it.whole(), as_slice;
        [$($generics)*] &$shared_out => &'t [T], way::Tail, |it| it.whole(), as_slice;
        [$($generics)*] (&mut $shared_out, usize) => (&'t mut [T], usize), way::Tail, |it| it.0.whole(), as_rows(it.1);
    })*};
    (atomics $($atomic:ty: $value:ty),*) => {$(stand_ins! {
        ['s] &mut Held<'s, $value> => &'t [$atomic], way::Step<'s>, |it| it.range(), as_atomics;
        [W] Remote<'t, $value> => &'t [$atomic], W, |it| it.0, as_atomics;
    })*};
}

stand_ins! {
    [T, W] &'t mut [T] => &'t [T], W, |it| Range::open(it.as_ptr().cast_mut(), it.len()), as_slice;
    [T, W] Remote<'t, T> => &'t mut [T], W, |it| it.0, as_slice;
    [T, W] Remote<'t, T> => &'t [T], W, |it| it.0, as_slice;
    ['s, T] &mut Held<'s, T> => &'t mut [T], way::Step<'s>, |it| it.range(), as_slice;
    ['s, T] &mut Held<'s, T> => &'t [T], way::Step<'s>, |it| it.range(), as_slice;
    ['s, T] &Held<'s, T> => &'t [T], way::Step<'s>, |it| it.range(), as_slice;
    ['s, T] &mut Held<'s, T> => Remote<'t, T>, way::Step<'s>, |it| it.range(), as_remote;
    [T, W] (Remote<'t, T>, usize) => (&'t mut [T], usize), W, |it| it.0.0, as_rows(it.1);
    ['s, T] (&mut Held<'s, T>, usize) => (&'t mut [T], usize), way::Step<'s>, |it| it.0.range(), as_rows(it.1);
}
stand_ins!(whole [T] Each<'t, T>, [T] PerGroup<'t, T>, [T, const W: usize, const H: usize] Tiles<'t, T, W, H>);
stand_ins!(atomics AtomicU32: u32, AtomicI32: i32, AtomicU64: u64, AtomicI64: i64);
stand_ins!(atomics Atomic<u32>: u32, Atomic<i32>: i32, Atomic<f32>: f32);
stand_ins!(atomics Atomic<u64>: u64, Atomic<i64>: i64, Atomic<f64>: f64);

/// A tuple with something that can stand for each of the arguments `P`.
///
/// # Safety
/// As for [`HandedArg`], for each in turn.
#[diagnostic::on_unimplemented(
    message = "these arguments do not match the kernel's parameters",
    label = "it takes `{P}`",
    note = "pass a tuple with one argument for each; a tuple of one is written `(x,)`"
)]
pub unsafe trait HandedArgs<P, Way> {
    /// Lowers each in turn.
    fn lower(&self, sink: &mut impl ArgSink);
}

macro_rules! tuples {
    () => { tuples!(@one); };
    ($arg:ident $param:ident $($rest:ident)*) => {
        tuples!(@one $arg $param $($rest)*);
        tuples!($($rest)*);
    };
    (@one $($arg:ident $param:ident)*) => {
        // SAFETY: each part's promise.
        unsafe impl<Way, $($param, $arg: HandedArg<$param, Way>),*> HandedArgs<($($param,)*), Way> for ($($arg,)*) {
            #[allow(non_snake_case)]
            #[inline(always)]
            fn lower(&self, _sink: &mut impl ArgSink) {
                let ($($arg,)*) = self;
                $($arg.lower(_sink);)*
            }
        }
    };
}

tuples!(A0 P0 A1 P1 A2 P2 A3 P3 A4 P4 A5 P5 A6 P6 A7 P7 A8 P8 A9 P9 A10 P10 A11 P11 A12 P12 A13 P13
    A14 P14 A15 P15 A16 P16 A17 P17 A18 P18 A19 P19 A20 P20 A21 P21 A22 P22 A23 P23);

/// Such a tuple, with what it stands for.
pub(super) struct Handed<A, P, Way>(A, PhantomData<fn() -> (P, Way)>);

impl<A, P, Way> Handed<A, P, Way> {
    #[inline(always)]
    pub(super) fn new(args: A) -> Self {
        Self(args, PhantomData)
    }
}

impl<A: HandedArgs<P, Way>, P, Way> Arguments for Handed<A, P, Way> {
    #[inline(always)]
    fn lower(&self, sink: &mut impl ArgSink) {
        self.0.lower(sink);
    }
}
