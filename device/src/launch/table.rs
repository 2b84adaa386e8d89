//! Tables of launchers.

use core::marker::PhantomData;

use aqlrt_abi::Address;
use aqlrt_abi::typed::Kernel;
use aqlrt_abi::wire::{ArgSink, LaunchTarget};

use super::Launcher;
use super::frame::Frame;
use crate::param::Passed;

/// Several launchers of `K`, such as one for each GPU. The host passes a slice of its own.
pub struct Launchers<'t, K> {
    targets: &'t [LaunchTarget],
    joined: Frame,
    /// As for a [`Launcher`].
    invariant: PhantomData<*mut (&'t (), K)>,
}

impl<K> Clone for Launchers<'_, K> {
    #[inline(always)]
    fn clone(&self) -> Self {
        *self
    }
}

impl<K> Copy for Launchers<'_, K> {}

impl<'t, K: Kernel> Launchers<'t, K> {
    /// # Safety
    /// As for [`Launcher::new`], for each target.
    #[inline(always)]
    pub(crate) unsafe fn new(targets: &'t [LaunchTarget]) -> Self {
        let (joined, invariant) = (Frame::NONE, PhantomData);
        Self {
            targets,
            joined,
            invariant,
        }
    }

    /// # Safety
    /// As for [`Launcher::joined_to`].
    #[inline(always)]
    pub(super) unsafe fn joined_to<'j>(self, joined: Frame) -> Launchers<'j, K>
    where
        't: 'j,
    {
        let (targets, invariant) = (self.targets, PhantomData);
        let joined = if joined.exists() { joined } else { self.joined };
        Launchers {
            targets,
            joined,
            invariant,
        }
    }

    /// How many there are.
    #[inline(always)]
    pub fn len(self) -> usize {
        self.targets.len()
    }

    /// Whether there are none.
    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.targets.is_empty()
    }

    /// Launcher `index`, if there is one.
    #[inline(always)]
    pub fn get(self, index: usize) -> Option<Launcher<'t, K>> {
        self.targets.get(index).map(|target| self.launcher(target))
    }

    /// All of them, in order.
    #[inline(always)]
    pub fn iter(self) -> impl ExactSizeIterator<Item = Launcher<'t, K>> {
        self.targets.iter().map(move |target| self.launcher(target))
    }

    #[inline(always)]
    fn launcher(self, target: &'t LaunchTarget) -> Launcher<'t, K> {
        // SAFETY: it is one of the table's, and keeps its join.
        unsafe { Launcher::new(target).joined_to(self.joined) }
    }
}

// SAFETY: a table is the start and the length of its targets.
unsafe impl<K: Kernel> Passed for Launchers<'_, K> {
    #[inline(always)]
    fn lower(&self, sink: &mut impl ArgSink) {
        sink.scalar(self.targets.as_ptr());
        sink.scalar(self.targets.len());
        sink.launches(self.targets);
    }

    #[inline(always)]
    unsafe fn join(&mut self, frame: Address) {
        // SAFETY: the caller's promise.
        *self = unsafe { self.joined_to(Frame(frame)) };
    }
}
