//! Holding a port, and exchanging its contents with the host.

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use aqlrt_abi::protocol::{Team, Word};
use aqlrt_abi::wire::{
    BULK_BUFFERS, BULK_WORDS, CallOp, CallPacket, CallQueue, FailureCause, Port, Reply, TreeId,
};
use aqlrt_abi::{Address, PacketId};

use super::{Marker, ring};
use crate::arch::{self, Lanes, Pause, Scope};
use crate::context::{context, tree};
use crate::failure::fail;
use crate::ids;
use crate::raw::memory::ScopedWord;
use crate::raw::signal::ring_quietly;

/// How often a wave looks for its reply before it rings the doorbell, stops reading its results
/// along with the reply, and starts to sleep between looks.
const EAGER_LOOKS: u32 = 2;

/// A port, locked by some lanes of a wave.
pub(super) struct HeldPort {
    pub(super) lanes: Lanes,
    index: u32,
    marker: Marker,
    tree: TreeId,
}

#[inline(always)]
fn queue() -> &'static CallQueue {
    &context().calls
}

/// Whether a host serves this module's calls.
#[inline(always)]
pub(super) fn is_served() -> bool {
    queue().size != 0
}

#[inline(always)]
fn lock(index: u32) -> ScopedWord<u32> {
    let at = queue()
        .locks
        .offset(u64::from(index) * size_of::<u32>() as u64);
    // SAFETY: every index is a port's or a bulk buffer's, and only this GPU's kernels use the locks.
    unsafe { ScopedWord::new(at, Scope::Agent) }
}

/// A number that stays the same for a wave and mostly differs between waves, so that a wave finds
/// the same free port each time.
#[inline(always)]
fn wave_hash() -> u32 {
    let (group, item) = (ids::workgroup_id(), ids::workitem_id());
    let parts = [group.z, group.y, item.z, item.y, item.x / 32];
    let spread = |hash: u32, part: u32| hash.wrapping_mul(0x9e37_79b1).wrapping_add(part);
    spread(parts.into_iter().fold(0, spread), group.x)
}

impl HeldPort {
    /// Locks a free port for the active lanes, waiting if there is none.
    ///
    /// # Safety
    /// [`is_served`] holds.
    #[inline(always)]
    pub(super) unsafe fn lock(marker: Marker) -> Self {
        let lanes = Lanes::active();
        let index = lanes.lead(|| {
            let last = (queue().size as u32).wrapping_sub(1);
            let mut index = wave_hash() & last;
            // Acquire: the last holder's reads of the port come before our writes.
            while lock(index).swap(1, Acquire) != 0 {
                // An odd step visits every port, and a long one leaves a crowd of neighbours.
                index = index.wrapping_add(0x9e37_79b1) & last;
                arch::sleep(Pause::Short);
            }
            index.into()
        }) as u32;
        Self {
            lanes,
            index,
            marker,
            tree: tree(),
        }
    }

    #[inline(always)]
    fn port(&self) -> *mut Port {
        (queue().ports.0 as *mut Port).wrapping_add(self.index as usize)
    }

    /// The first of the port's words.
    #[inline(always)]
    pub(super) fn words(&self) -> *mut u64 {
        // SAFETY: the port is live.
        unsafe { &raw mut (*self.port()).words }.cast()
    }

    #[inline(always)]
    fn bulk_lock(&self) -> ScopedWord<u32> {
        lock(queue().size as u32 + self.index % BULK_BUFFERS)
    }

    /// Locks this port's bulk buffer if it is free, until the next exchange, which must be
    /// [`CallOp::Bulk`].
    #[inline(always)]
    pub(super) fn try_bulk(&self) -> Option<*mut u64> {
        // Acquire: the last holder saw the host finish reading it.
        let was_held = self.lanes.lead(|| self.bulk_lock().swap(1, Acquire).into());
        let first = (self.index % BULK_BUFFERS) as usize * BULK_WORDS;
        (was_held == 0).then(|| (queue().bulk.0 as *mut u64).wrapping_add(first))
    }

    /// Sends one packet and waits for its reply. If the host fails it, the wave ends.
    #[inline(always)]
    pub(super) fn exchange(&self, op: CallOp, words: usize) {
        self.exchange_watching(op, words, None);
    }

    /// As [`Self::exchange`]. Given what this lane `wrote` in the port's first row, it may return
    /// what the host has put there instead.
    #[inline(always)]
    pub(super) fn exchange_watching(
        &self,
        op: CallOp,
        words: usize,
        wrote: Option<u64>,
    ) -> Option<u64> {
        let packet = CallPacket {
            op,
            marker: self.marker.id,
            tree: self.tree,
            port: self.index,
            lanes: self.lanes.count() as u8,
            words: words as u32,
        };
        // SAFETY: the host keeps the queue as long as the module, and every exchange is waited for.
        let send = || unsafe { ring::send(queue(), packet, self.marker.address) }.0;
        let id = PacketId(self.lanes.lead(send));
        let (reply, seen) = self.wait(id, wrote);
        if op == CallOp::Bulk {
            self.release(self.bulk_lock());
        }
        if reply.is_failure() {
            self.unlock();
            // On NVIDIA the caller can only be the root.
            if cfg!(target_arch = "amdgpu") && self.tree != TreeId::NONE {
                fail(FailureCause::HOST_CALL, |report| report.publish());
            }
            arch::end_wave();
        }
        seen.filter(|_| seen != wrote)
    }

    /// Returns the reply and, if this lane `wrote` a word of the first row, what it last saw there.
    #[inline(always)]
    fn wait(&self, id: PacketId, wrote: Option<u64>) -> (Reply, Option<u64>) {
        // SAFETY: the port is live, and the host stores the reply and the first row atomically.
        let (reply, mine) = unsafe {
            let word = |at: *mut u64| ScopedWord::<u64>::new(Address(at as u64), Scope::System);
            let mine = self.words().add(self.lanes.rank() as usize);
            (word(&raw mut (*self.port()).reply), word(mine))
        };
        // On AMD each acquire empties caches that other waves use; on NVIDIA a fence costs more.
        let acquire_each_look = cfg!(target_arch = "nvptx64");
        let (mut seen, mut looks) = (wrote, 0u32);
        arch::let_host_answer();
        loop {
            if wrote.is_some() && looks < EAGER_LOOKS {
                seen = Some(mine.load(Relaxed));
            }
            let found = reply.load(if acquire_each_look { Acquire } else { Relaxed });
            let found = Reply(self.lanes.first_u64(found));
            if found.answers(id) {
                if !acquire_each_look {
                    arch::fence(Acquire, Scope::System);
                }
                self.lanes.sync();
                return (found, seen);
            }
            looks = looks.saturating_add(1);
            if looks == EAGER_LOOKS {
                self.ring(id);
            }
            if looks >= EAGER_LOOKS {
                arch::back_off(looks - EAGER_LOOKS);
            }
        }
    }

    #[inline(always)]
    fn ring(&self, id: PacketId) {
        let doorbell = queue().doorbell;
        if arch::CAN_INTERRUPT && !doorbell.is_null() && self.lanes.is_leader() {
            // SAFETY: the host keeps the doorbell as long as the module.
            unsafe { ring_quietly(doorbell, id) };
        }
    }

    /// Gives the port back. It must not be used after this.
    #[inline(always)]
    pub(super) fn unlock(&self) {
        self.release(lock(self.index));
    }

    #[inline(always)]
    fn release(&self, lock: ScopedWord<u32>) {
        self.lanes.lead(|| {
            lock.store(0, Release);
            0
        });
    }
}
