//! The frames in which launches from kernels wait. Only kernels touch them once they are made.

use aqlrt_abi::Address;
use aqlrt_abi::wire::{Frame, FramePool};

use super::Session;
use crate::Result;
use crate::backend::{GpuId, HostBlock, Place, Platform};

/// A session's two pools, which all its rings share.
pub(super) struct Frames {
    pub(super) spills: Pool,
    pub(super) others: Pool,
}

pub(super) struct Pool {
    described: HostBlock<FramePool>,
    _memory: (HostBlock<Frame>, HostBlock<Address>),
    count: usize,
}

impl Pool {
    /// `label` names it, and the setting for its size, if memory runs out.
    fn new(platform: &dyn Platform, near: GpuId, count: usize, label: &str) -> Result<Self> {
        let (shared, capacity) = (Place::shared(platform, near), count.next_power_of_two());
        let frames = HostBlock::new(platform, count, Place::kernarg(platform, near), label)?;
        let free = HostBlock::<Address>::new(platform, capacity, shared, label)?;
        let described = HostBlock::<FramePool>::new(platform, 1, shared, label)?;
        // SAFETY: nobody else knows the blocks yet.
        unsafe {
            (0..count).for_each(|index| free.pointer(index).write(frames.address(index)));
            described.pointer(0).write(FramePool {
                frames: frames.address(0),
                count: count as u64,
                free: free.address(0),
                capacity: capacity as u64,
                available: count as u64,
                taken: 0,
                returned: count as u64,
            });
        }
        let _memory = (frames, free);
        Ok(Self {
            described,
            _memory,
            count,
        })
    }

    pub(super) fn address(&self) -> Address {
        self.described.address(0)
    }
}

impl Frames {
    /// The entries of a list that could hold every frame.
    pub(super) fn list_capacity(&self) -> usize {
        (self.spills.count + self.others.count).next_power_of_two()
    }
}

impl Session {
    /// Made near the first GPU that needs them.
    pub(super) fn frames(&self, near: GpuId) -> Result<&Frames> {
        self.frames.get_or_make(|| {
            let pool = |count: u32, label| Pool::new(&*self.platform, near, count as usize, label);
            Ok(Frames {
                spills: pool(self.settings.backlog, "backlog (`Builder::backlog`)")?,
                others: pool(self.settings.frames, "frames (`Builder::frames`)")?,
            })
        })
    }
}
