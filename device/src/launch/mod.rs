//! Launching a kernel from a kernel.

mod checks;
mod child;
mod frame;
pub(crate) mod handed;
mod memory;
mod remote;
mod sequence;
mod steward;
mod table;

use core::marker::PhantomData;
use core::sync::atomic::Ordering::AcqRel;

use aqlrt_abi::Address;
use aqlrt_abi::protocol::Word;
use aqlrt_abi::typed::Kernel;
use aqlrt_abi::wire::{ArgSink, FailureCause, LaunchTarget};

use crate::arch::Lanes;
use crate::param::Passed;
use child::{Arguments, Child, Parent, WhenFull};
use frame::Frame;
use handed::{Handed, HandedArgs, way};
pub use remote::Remote;
pub use sequence::{Held, Sequence, in_order};
pub use table::Launchers;

/// Launches the kernel `K` on one GPU, this one or a peer. The host makes it, and kernels pass it on.
///
/// `'t` is the life of the tree: the host's launch and all its descendants. A child may outlive its
/// parent, so it can be given only what the parent itself was lent for `'t`.
///
/// No method waits for a child, and the host's `wait` covers them all. Each calling lane launches a
/// child of its own, which sees all that the lane wrote before. An empty grid launches nothing, and
/// nor does a tree that has failed or been cancelled. An impossible launch fails the tree.
///
/// # Panics
/// Every launch does if a slice for a [`Tiles`](crate::Tiles) is not whole rows of its width.
pub struct Launcher<'t, K> {
    target: &'t LaunchTarget,
    /// The continuation that waits for its launches, if it came from a [`Join`].
    joined: Frame,
    /// Invariant, or `'t` could shrink to the life of a local; not `Send`.
    invariant: PhantomData<*mut (&'t (), K)>,
}

impl<K> Clone for Launcher<'_, K> {
    #[inline(always)]
    fn clone(&self) -> Self {
        *self
    }
}

impl<K> Copy for Launcher<'_, K> {}

/// Arguments of the very types that `K` takes from a kernel.
struct Exact<'t, K: Kernel>(K::Passed<'t>);

impl<K: Kernel> Arguments for Exact<'_, K> {
    #[inline(always)]
    fn lower(&self, sink: &mut impl ArgSink) {
        K::lower(&self.0, sink);
    }
}

impl<'t, K: Kernel> Launcher<'t, K> {
    /// # Safety
    /// `target` describes `K`, and `'t` is the life of the running tree.
    #[inline(always)]
    pub(crate) unsafe fn new(target: &'t LaunchTarget) -> Self {
        let (joined, invariant) = (Frame::NONE, PhantomData);
        Self {
            target,
            joined,
            invariant,
        }
    }

    /// # Safety
    /// The running kernel holds `frame`, if there is one, for as long as the result is used. What
    /// is lent for `'j` goes to no one else until that frame is due.
    #[inline(always)]
    unsafe fn joined_to<'j>(self, frame: Frame) -> Launcher<'j, K>
    where
        't: 'j,
    {
        let (target, invariant) = (self.target, PhantomData);
        let joined = if frame.exists() { frame } else { self.joined };
        Launcher {
            target,
            joined,
            invariant,
        }
    }

    /// The number of the GPU that it launches on.
    #[inline(always)]
    pub fn gpu(self) -> usize {
        self.target.ring.gpu as usize
    }

    /// Launches `K`. If its ring is full, the launch waits in the backlog; if that is full too, the
    /// tree fails.
    #[inline(always)]
    pub fn launch(self, shape: K::Shape, args: K::Passed<'t>) {
        self.launch_now(shape, &Exact::<K>(args), WhenFull::Spill);
    }

    /// Launches `K` if its ring has room.
    ///
    /// # Errors
    /// It has none, and these are the arguments. Lanes that share a ring mostly share the outcome.
    #[inline(always)]
    pub fn try_launch(self, shape: K::Shape, args: K::Passed<'t>) -> Result<(), K::Passed<'t>> {
        let args = Exact::<K>(args);
        match self.launch_now(shape, &args, WhenFull::GiveUp) {
            true => Ok(()),
            false => Err(args.0),
        }
    }

    /// As [`launch`](Self::launch), but a [`Remote`] can stand for a slice.
    ///
    /// If that is one GPU's own memory, the tree fails unless this launcher, and every launcher
    /// among `args`, is of that GPU.
    #[inline(always)]
    pub fn launch_remote(self, shape: K::Shape, args: impl HandedArgs<K::Passed<'t>, way::Now>) {
        self.launch_now(shape, &Handed::new(args), WhenFull::Spill);
    }

    #[inline(always)]
    fn launch_now(self, shape: K::Shape, args: &impl Arguments, when_full: WhenFull) -> bool {
        // SAFETY: every caller's `args` suit `K`, and are given up unless this returns false.
        let child = unsafe { Child::new::<K>(self.target, shape, args) };
        child.is_none_or(
            #[inline(always)]
            |child| child.launch(child.join(self.joined), when_full),
        )
    }

    /// Lends `args` to the launches that `lend` makes, and launches `K` with them when those and all
    /// their descendants have ended.
    ///
    /// `lend` runs at once. It launches through [`Join::on`], or through the launchers in `args`.
    ///
    /// ```ignore
    /// merge.launch_after((), (data, spare), |join, (data, spare)| {
    ///     let (left, right) = data.split_at_mut(data.len() / 2);
    ///     join.on(sort).launch((), (left,));
    ///     join.on(sort).launch((), (right,));
    /// });
    /// ```
    #[inline(always)]
    pub fn launch_after(
        self,
        shape: K::Shape,
        args: K::Passed<'t>,
        lend: impl for<'j> FnOnce(Join<'j, 't>, K::Passed<'j>),
    ) {
        let (args, mut frame) = (Exact::<K>(args), Frame::NONE);
        // SAFETY: `lend` cannot keep the arguments, and the frame counts all that it hands them to.
        // The frame's first count is our hold, and the running kernel keeps `join` above 0.
        unsafe {
            if let Some(child) = Child::new::<K>(self.target, shape, &args) {
                let (join, lanes) = (child.join(self.joined), Lanes::active());
                frame = child.defer(lanes, join);
                join.count_in(lanes);
                frame.hold(lanes, child.parent.0);
            }
        }
        let (Exact(mut args), invariant) = (args, PhantomData);
        // SAFETY: we hold the frame until `lend` has returned.
        unsafe { K::join(&mut args, frame.0) };
        lend(Join { frame, invariant }, args);
        if frame.exists() {
            // SAFETY: it was held above.
            unsafe { frame.let_go(Lanes::active(), Parent::running().0) };
        }
    }

    /// Launches `K` when the running kernel's whole grid, its descendants and its earlier tails have
    /// ended. It sees all that they wrote. A chain of tails takes no more memory than one.
    ///
    /// `args` are as for [`launch_remote`](Self::launch_remote). Besides, a reference to an
    /// [`Each`](crate::Each), a [`PerGroup`](crate::PerGroup) or [`Tiles`](crate::Tiles) stands for
    /// the whole slice.
    ///
    /// A tail also waits for the kernel's continuations, so one from a [`Join`] fails the tree.
    ///
    /// ```ignore
    /// if data.index() == 0 {
    ///     total.launch_tail((), (&data, sum));
    /// }
    /// if let Some(x) = data.mine() { *x *= 2.0; }
    /// ```
    #[inline(always)]
    pub fn launch_tail(self, shape: K::Shape, args: impl HandedArgs<K::Passed<'t>, way::Tail>) {
        let args = Handed::new(args);
        // SAFETY: the scope counts the grid and its descendants, so nothing in the chain is due while
        // a wave runs. The new tail's one count is the link before it, whose place it takes.
        unsafe {
            let Some(child) = Child::new::<K>(self.target, shape, &args) else {
                return;
            };
            if self.joined.exists() {
                child.refuse(FailureCause::JOINED_TAIL);
            }
            let (scope, lanes) = (child.scope(), Lanes::active());
            let tail = child.defer(lanes, child.parent.join());
            (*tail.fields()).marker = crate::marker!(b"t").address;
            // AcqRel: a link is filled before the next one's maker writes to it.
            Frame(Address(scope.last().swap(tail.0.0, AcqRel))).precede(tail);
        }
    }
}

// SAFETY: a launcher is the address of its target. A child's launches count wherever the child does.
unsafe impl<K: Kernel> Passed for Launcher<'_, K> {
    #[inline(always)]
    fn lower(&self, sink: &mut impl ArgSink) {
        sink.scalar(core::ptr::from_ref(self.target));
        sink.launches(core::slice::from_ref(self.target));
    }

    #[inline(always)]
    unsafe fn join(&mut self, frame: Address) {
        // SAFETY: the caller's promise.
        *self = unsafe { self.joined_to(Frame(frame)) };
    }
}

/// Makes launchers whose launches a continuation waits for. `'j` is how long it lends its arguments.
#[derive(Clone, Copy)]
pub struct Join<'j, 't: 'j> {
    /// None if there is no continuation after all.
    frame: Frame,
    invariant: PhantomData<*mut &'j &'t ()>,
}

impl<'j, 't> Join<'j, 't> {
    /// `launcher`, able to hand on what is lent for `'j`.
    #[inline(always)]
    #[must_use]
    pub fn on<K: Kernel>(self, launcher: Launcher<'t, K>) -> Launcher<'j, K> {
        // SAFETY: `launch_after` holds the frame for as long as anything with `'j` can be used.
        unsafe { launcher.joined_to(self.frame) }
    }

    /// The same for a table.
    #[inline(always)]
    #[must_use]
    pub fn on_all<K: Kernel>(self, launchers: Launchers<'t, K>) -> Launchers<'j, K> {
        // SAFETY: as above.
        unsafe { launchers.joined_to(self.frame) }
    }
}
