//! Launches that run one after another, over the same memory.

use core::marker::PhantomData;
use core::ops::{Bound, Index, IndexMut, RangeBounds};
use core::ptr;

use aqlrt_abi::typed::Kernel;
use aqlrt_abi::wire::{Extent, FailureCause};
use aqlrt_abi::{Address, BarrierAnd, FenceScope, Packet, RawPacket, SignalHandle};

use super::child::{Arguments, Child, Parent, WhenFull};
use super::frame::Frame;
use super::handed::{Handed, HandedArgs, Range, way};
use super::{Launcher, Remote};
use crate::arch::Lanes;

/// Launches the steps that `plan` gives, each once the one before and its descendants have ended.
///
/// It returns without waiting for them, and each calling lane has a sequence of its own.
///
/// ```ignore
/// in_order(|s| {
///     let (u, v) = (s.hold(u), s.hold(v));
///     s.then(sweep, grid, (&u[..], &mut v[..]));
///     s.then(sweep, grid, (&v[..], &mut u[..]));
/// });
/// ```
#[inline(always)]
pub fn in_order<'t>(plan: impl for<'s> FnOnce(&mut Sequence<'s, 't>)) {
    let mut sequence = Sequence {
        first: Frame::NONE,
        last: Frame::NONE,
        ring: Address::NULL,
        invariant: PhantomData,
    };
    plan(&mut sequence);
    if sequence.first.exists() {
        // SAFETY: `append` had the running kernel hold it, and every step launches something.
        unsafe { sequence.first.let_go(Lanes::active(), Parent::running().0) };
    }
}

/// The steps of one call of [`in_order`]. `'s` tells it from every other.
///
/// While steps launch nothing and share a ring, each goes straight there with the barrier bit. From
/// the first that cannot, they wait in a chain of frames.
pub struct Sequence<'s, 't> {
    /// The chain, which cannot start while we hold its first frame.
    first: Frame,
    last: Frame,
    /// The ring that the steps before the chain went to; null if there were none.
    ring: Address,
    invariant: PhantomData<*mut (&'s (), &'t ())>,
}

impl<'s, 't> Sequence<'s, 't> {
    /// Takes a `&'t mut [T]` or a [`Remote`], which any number of steps can then borrow in turn.
    #[inline(always)]
    pub fn hold<T: 'static>(&self, range: impl Into<Remote<'t, T>>) -> &'s mut Held<'s, T> {
        // SAFETY: the range has been given up for `'t`.
        unsafe { &mut *Held::over(range.into().0) }
    }

    /// Adds a step, which sees all that the steps before it wrote. An empty grid adds none.
    ///
    /// `args` are as for [`Launcher::launch_remote`]. Besides, a `&Held<T>` stands for `&[T]`, and a
    /// `&mut Held<T>` for whatever can write: `&mut [T]`, `Each`, `PerGroup`, `Remote` or atomics.
    #[inline(always)]
    pub fn then<K: Kernel>(
        &mut self,
        launcher: Launcher<'t, K>,
        shape: K::Shape,
        args: impl HandedArgs<K::Passed<'t>, way::Step<'s>>,
    ) {
        let args = Handed::new(args);
        // SAFETY: the arguments suit `K`. What is held goes to no one else until this step has ended.
        if let Some(child) = unsafe { Child::new::<K>(launcher.target, shape, &args) } {
            self.add(child, launcher.joined);
        }
    }

    #[inline(always)]
    fn add(&mut self, mut child: Child<impl Arguments>, joined: Frame) {
        let (join, ring) = (child.join(joined), child.ring().places().control);
        if !self.first.exists() {
            child.barrier = self.ring == ring;
            if !self.ring.is_null() && self.ring != ring {
                self.bridge(&child, join);
            } else if child.is_leaf() && child.launch(join, WhenFull::GiveUp) {
                self.ring = ring;
                return;
            }
        }
        let lanes = Lanes::active();
        self.append(lanes, child.defer(lanes, join), child.parent, join);
    }

    /// Starts the chain with an empty packet behind the steps that are in a ring already.
    #[inline(always)]
    fn bridge(&mut self, next: &Child<impl Arguments>, join: Frame) {
        let lanes = Lanes::active();
        let Some(frame) = next.parent.frame(lanes, next.frames(lanes), join) else {
            next.refuse(FailureCause::NO_FRAMES);
        };
        // SAFETY: the frame is this lane's, and the packet does nothing.
        unsafe { frame.aim(self.ring, bridge_packet(frame.cell().header().signal)) };
        self.append(lanes, frame, next.parent, join);
    }

    /// The frame's one count is our hold if it is the first, and else the step before it.
    #[inline(always)]
    fn append(&mut self, lanes: Lanes, frame: Frame, parent: Parent, join: Frame) {
        // SAFETY: the frame is this lane's, the chain is held, and the kernel keeps `join` above 0.
        unsafe {
            if let Some(starting) = lanes.filter(!self.first.exists()) {
                join.count_in(starting);
                frame.hold(starting, parent.0);
                self.first = frame;
            } else {
                self.last.precede(frame);
            }
        }
        self.last = frame;
    }
}

/// A packet that only completes.
#[inline(always)]
pub(super) fn bridge_packet(signal: SignalHandle) -> RawPacket {
    let mut packet = BarrierAnd::new([]);
    packet.header = packet.header.with_acquire(FenceScope::None);
    packet.completion_signal = signal;
    packet.to_raw()
}

/// A slice that the steps of a [`Sequence`] borrow. The kernel that plans them can take parts of it,
/// as in `&held[..mid]`, but cannot read or write it.
///
/// # Panics
/// Indexing does if the range is not within it.
#[repr(transparent)]
pub struct Held<'s, T> {
    invariant: PhantomData<*mut (&'s (), T)>,
    /// It covers no bytes: a reference is only the range's address and its [`Extent`].
    extent: [()],
}

impl<T> Held<'_, T> {
    #[inline(always)]
    fn over(range: Range<T>) -> *mut Self {
        ptr::slice_from_raw_parts_mut(range.start.cast::<()>(), range.extent.0) as *mut Self
    }

    #[inline(always)]
    pub(super) fn range(&self) -> Range<T> {
        let start = ptr::with_exposed_provenance_mut(self.extent.as_ptr().addr());
        let extent = Extent(self.extent.len());
        Range { start, extent }
    }

    /// How many elements it has.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.range().extent.count()
    }

    /// Whether it has none.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Divides it into the elements before `mid` and the rest.
    ///
    /// # Panics
    /// If `mid` is past its end.
    #[inline(always)]
    #[track_caller]
    pub fn split_at_mut(&mut self, mid: usize) -> (&mut Self, &mut Self) {
        let (left, right) = self.range().split_at(mid);
        // SAFETY: the parts do not overlap, and borrow the whole.
        unsafe { (&mut *Self::over(left), &mut *Self::over(right)) }
    }

    #[inline(always)]
    #[track_caller]
    fn part(&self, bounds: impl RangeBounds<usize>) -> *mut Self {
        let start = match bounds.start_bound() {
            Bound::Included(start) => *start,
            Bound::Excluded(before) => before.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match bounds.end_bound() {
            Bound::Included(last) => last.saturating_add(1),
            Bound::Excluded(end) => *end,
            Bound::Unbounded => self.len(),
        };
        Self::over(self.range().split_at(end).0.split_at(start).1)
    }
}

impl<T, R: RangeBounds<usize>> Index<R> for Held<'_, T> {
    type Output = Self;

    #[inline(always)]
    fn index(&self, bounds: R) -> &Self {
        // SAFETY: it is a part of what is borrowed.
        unsafe { &*self.part(bounds) }
    }
}

impl<T, R: RangeBounds<usize>> IndexMut<R> for Held<'_, T> {
    #[inline(always)]
    fn index_mut(&mut self, bounds: R) -> &mut Self {
        // SAFETY: it is a part of what is borrowed.
        unsafe { &mut *self.part(bounds) }
    }
}
