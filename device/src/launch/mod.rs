//! Launching a kernel from a kernel.

mod ring;

use core::marker::PhantomData;

use aqlrt_abi::typed::{Kernel, Shape};
use aqlrt_abi::wire::{ArgSink, FailureCause, LaunchTarget, Scalar, Sizes};
use aqlrt_abi::{Address, Grid};

use crate::arch::{self, Lanes};
use crate::context::{context, launch_header};
use crate::failure::fail;

/// Launches the kernel `K` on one GPU, this one or a peer. The host makes it, and kernels pass it on.
///
/// `'t` is the life of the tree: the host's launch and all its descendants. A child may outlive its
/// parent, so it can be given only what the parent itself was lent for `'t`.
pub struct Launcher<'t, K> {
    target: &'t LaunchTarget,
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

impl<'t, K: Kernel> Launcher<'t, K> {
    /// # Safety
    /// `target` describes `K`, and `'t` is the life of the running tree.
    #[inline(always)]
    pub(crate) unsafe fn new(target: &'t LaunchTarget) -> Self {
        let invariant = PhantomData;
        Self { target, invariant }
    }

    #[inline(always)]
    pub(crate) fn target(self) -> &'t LaunchTarget {
        self.target
    }

    /// Launches `K`, and returns without waiting for it. The host's `wait` covers it.
    ///
    /// The child sees all that this work-item wrote before. Each calling lane launches a child of
    /// its own, and an empty grid launches nothing. The tree fails if the grid is impossible or the
    /// GPU's ring has no room.
    #[inline(always)]
    pub fn launch(self, shape: K::Shape, args: K::Passed<'t>) {
        let Some(parent) = launch_header() else {
            arch::trap();
        };
        let (target, grid) = (self.target, shape.grid());
        let Ok(sizes) = Sizes::check(grid, &target.kernel) else {
            refuse(target, FailureCause::BAD_GRID, grid);
        };
        let mut statics = FindStatics(false);
        K::lower(&args, &mut statics);
        // Another module could not tell the slice from a buffer, and might hand it on to a peer.
        if statics.0 && !is_in_image(Address(target.kernel.object.0)) {
            refuse(target, FailureCause::STATIC_TO_PEER, grid);
        }
        let Some(sizes) = sizes else { return };
        let lower = |writer: &mut _| K::lower(&args, writer);
        // SAFETY: `args` suit the target's kernel, and are given up for the life of the tree.
        if unsafe { ring::launch(Lanes::active(), target, parent, sizes, lower) }.is_err() {
            refuse(target, FailureCause::RING_FULL, grid);
        }
    }
}

#[inline(always)]
fn refuse(target: &LaunchTarget, cause: FailureCause, grid: Grid) -> ! {
    fail(cause, |report| {
        let site = report.site();
        (site.child, site.child_gpu) = (target.kernel.object, target.gpu);
        site.values = grid.to_values();
        report.publish();
    })
}

/// Whether `address` lies in this GPU's copy of the running module.
#[inline(always)]
fn is_in_image(address: Address) -> bool {
    let context = context();
    address.0.wrapping_sub(context.image_start.0) < context.image_bytes
}

/// Notes whether any slice lies in this GPU's copy of the module, which a peer cannot reach.
struct FindStatics(bool);

impl ArgSink for FindStatics {
    #[inline(always)]
    fn scalar<S: Scalar>(&mut self, _: S) {}

    #[inline(always)]
    fn slice(&mut self, start: Address, len: usize) {
        self.0 |= len != 0 && is_in_image(start);
    }
}
