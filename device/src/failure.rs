//! Failing the running kernel's tree.

use core::mem::offset_of;
use core::sync::atomic::Ordering::{Relaxed, Release};

use aqlrt_abi::protocol::{Team, Word};
use aqlrt_abi::wire::{FailureCause, FailureRecord, FailureSite, TreeId};
use aqlrt_abi::{Address, KernelDispatch, KernelObject};

use crate::arch::{self, Lanes, Scope};
use crate::context::{context, tree};
use crate::ids;
use crate::raw::memory::ScopedWord;
use crate::tree::State;

/// The failure record of this tree on this GPU, held by the lane that claimed it.
pub(crate) struct Report {
    record: *mut FailureRecord,
    tree: TreeId,
    text_len: u32,
}

impl Report {
    /// Where and why. What belongs to the cause is the caller's to fill.
    #[inline(always)]
    pub(crate) fn site(&mut self) -> &mut FailureSite {
        // SAFETY: the claim made the record ours, and the host reads it only once it is published.
        unsafe { &mut (*self.record).site }
    }

    /// Adds to the text as much of `bytes` as fits.
    #[cfg(any(target_arch = "amdgpu", target_arch = "nvptx64"))]
    #[inline(always)]
    pub(crate) fn append(&mut self, bytes: &[u8]) {
        // SAFETY: the record is live.
        let text = unsafe { &raw mut (*self.record).text }.cast::<u8>();
        for byte in bytes {
            if (self.text_len as usize) < FailureRecord::TEXT_BYTES {
                // SAFETY: in bounds, and past what the host has been told to read. Volatile keeps
                // this a small loop: an inlined `memcpy` would cost every kernel registers.
                unsafe { text.add(self.text_len as usize).write_volatile(*byte) };
            }
            self.text_len = self.text_len.saturating_add(1);
        }
    }

    /// Lets the host see the site and the text so far.
    #[inline(always)]
    pub(crate) fn publish(&self) {
        let word = |offset: usize| {
            let at = Address(self.record as u64).offset(offset as u64);
            // SAFETY: both offsets below are of `u32` fields that both sides treat as atomics.
            unsafe { ScopedWord::<u32>::new(at, Scope::System) }
        };
        word(offset_of!(FailureRecord, text_len)).store(self.text_len, Release);
        word(offset_of!(FailureRecord, generation)).store(self.tree.generation(), Release);
    }
}

/// Fails the tree and ends the wave. If this is the tree's first failure on this GPU, one lane runs
/// `describe`, which must publish. With no tree to tell, the kernel traps.
#[inline(always)]
pub(crate) fn fail(cause: FailureCause, describe: impl FnOnce(&mut Report)) -> ! {
    let tree = tree();
    if tree == TreeId::NONE {
        arch::trap();
    }
    // `lead` gathers the lanes again, so that none ends the wave before the leader has written.
    Lanes::active().lead(|| {
        State::of(tree).stop();
        if let Some(mut report) = claim(tree) {
            let site = report.site();
            site.cause = cause;
            site.kernel = running_kernel();
            site.workgroup = ids::workgroup_id().into();
            site.work_item = ids::workitem_id().into();
            site.lane = arch::lane_id();
            describe(&mut report);
        }
        0
    });
    arch::end_wave()
}

#[inline(always)]
fn claim(tree: TreeId) -> Option<Report> {
    let context = context();
    let claim = (context.failure_claims.0 as *mut u32).wrapping_add(tree.index());
    // SAFETY: there is a claim word for each index, used only by this GPU's kernels.
    let claim = unsafe { ScopedWord::<u32>::new(Address(claim as u64), Scope::Agent) };
    // Relaxed: it only picks a winner, and the losers touch nothing.
    (claim.swap(tree.generation(), Relaxed) != tree.generation()).then(|| Report {
        record: (context.failure_records.0 as *mut FailureRecord).wrapping_add(tree.index()),
        tree,
        text_len: 0,
    })
}

#[inline(always)]
fn running_kernel() -> KernelObject {
    if cfg!(target_arch = "nvptx64") {
        return KernelObject::NULL;
    }
    // SAFETY: the runtime does not reuse a dispatch's slot before it completes.
    unsafe { (*arch::dispatch_packet().cast::<KernelDispatch>()).kernel_object }
}
