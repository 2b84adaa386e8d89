//! The rings through which kernels launch kernels.

use std::sync::Arc;

use aqlrt_abi::wire::{CELL_BYTES, Duties, KernelTarget, LaunchControl, LaunchTarget, RingPlaces};
use aqlrt_abi::{Address, AmdQueue};

use super::{LoadedKernel, Session};
use crate::Result;
use crate::backend::aql::{HardwareQueue, ProducerCount, QueueSpec};
use crate::backend::{GpuId, HostBlock, Place, Timing};
use crate::error::error;
use crate::util::lock;

pub(super) struct LaunchRing {
    /// First, so that its kernels stop before their arguments go.
    queue: Box<dyn HardwareQueue>,
    places: RingPlaces,
    /// Counts its [`OwnRing`]s.
    leased: Arc<()>,
    _memory: (
        HostBlock<LaunchControl>,
        HostBlock<[u8; CELL_BYTES]>,
        HostBlock<u64>,
    ),
}

/// A hold on a ring that no other launcher has.
///
/// The ring lasts as long as the session, and then goes to the next launcher that wants one: its
/// steward may still be giving frames back after the last tree has ended.
pub(crate) struct OwnRing {
    places: RingPlaces,
    _count: Arc<()>,
}

impl LaunchRing {
    /// Stops its kernels. The ring stays, since kernels elsewhere may be writing to it.
    pub(super) fn halt(&self) {
        self.queue.halt();
    }
}

impl Session {
    fn new_ring(&self, gpu: GpuId, steward: KernelTarget) -> Result<LaunchRing> {
        let aql = Arc::clone(&self.platform).aql();
        let aql = &*aql.ok_or_else(|| error!(Unsupported, "{gpu} has no HSA queues"))?;
        let frames = self.frames(gpu)?;
        let queue = aql.queue(QueueSpec {
            gpu,
            packets: self.settings.launch_ring,
            producers: ProducerCount::Many,
            timing: Timing::Off,
            on_fault: None,
        })?;
        let address = Address(queue.handle().0);
        // SAFETY: a handle is the address of its queue, and nobody writes this part.
        let described = unsafe { (*(address.0 as *const AmdQueue)).hsa_queue };
        let (size, capacity) = (described.size as usize, frames.list_capacity());
        let (shared, kernarg) = (Place::shared(aql, gpu), Place::kernarg(aql, gpu));
        let control = HostBlock::<LaunchControl>::new(aql, 1, shared, "launch ring's counters")?;
        let cells = HostBlock::new(aql, size, kernarg, "kernel arguments")?;
        let lists = HostBlock::new(aql, size + 2 * capacity, shared, "launch ring's lists")?;
        let places = RingPlaces {
            gpu: gpu.0,
            size: described.size,
            slots: described.base_address,
            queue: address,
            doorbell: described.doorbell_signal,
            control: control.address(0),
            cells: cells.address(0),
            notes: lists.address(0),
            inbox: lists.address(size),
            backlog: lists.address(size + capacity),
            capacity: capacity as u64,
            spills: frames.spills.address(),
            frames: frames.others.address(),
            steward,
        };
        // SAFETY: nobody else knows the block yet.
        unsafe { (*control.pointer(0)).places = places };
        Ok(LaunchRing {
            queue,
            places,
            leased: Arc::default(),
            _memory: (control, cells, lists),
        })
    }

    /// The steward of `kernel`'s module or, for a foreign kernel, of any on its GPU: they are all alike.
    fn steward_beside(&self, kernel: &LoadedKernel) -> Result<KernelTarget> {
        kernel.steward().or_else(|none| {
            let modules = lock(&self.resident(kernel.gpu).modules);
            let mut firsts = modules.values().filter_map(|it| it.kernels().next());
            firsts.find_map(|it| it.steward().ok()).ok_or(none)
        })
    }

    /// A ring on the GPU of `kernel` that no other launcher holds.
    pub(crate) fn own_ring(&self, kernel: &LoadedKernel) -> Result<OwnRing> {
        self.reap();
        let mut rings = lock(&self.resident(kernel.gpu).own_rings);
        let spare = (rings.iter()).position(|ring| Arc::strong_count(&ring.leased) == 1);
        if spare.is_none() {
            rings.push(self.new_ring(kernel.gpu, self.steward_beside(kernel)?)?);
        }
        let ring = &rings[spare.unwrap_or(rings.len() - 1)];
        Ok(OwnRing {
            places: ring.places,
            _count: Arc::clone(&ring.leased),
        })
    }

    /// What launches `kernel` through `own`, or else through its GPU's common ring.
    pub(crate) fn target(
        &self,
        kernel: &LoadedKernel,
        own: Option<&OwnRing>,
    ) -> Result<LaunchTarget> {
        let common = &self.resident(kernel.gpu).launch_ring;
        let make = || self.new_ring(kernel.gpu, self.steward_beside(kernel)?);
        Ok(LaunchTarget {
            kernel: kernel.info.target,
            duties: [kernel.needs.duties(), Duties::NONE],
            ring: match own {
                Some(own) => own.places,
                None => common.get_or_make(make)?.places,
            },
        })
    }

    /// A copy of `targets` that every GPU can read.
    pub(crate) fn publish(
        &self,
        near: GpuId,
        targets: &[LaunchTarget],
    ) -> Result<HostBlock<LaunchTarget>> {
        let place = Place::shared(&*self.platform, near);
        let block =
            HostBlock::<LaunchTarget>::new(&*self.platform, targets.len(), place, "launchers")?;
        for (index, target) in targets.iter().enumerate() {
            // SAFETY: nobody else knows the block yet.
            unsafe { block.pointer(index).write(*target) };
        }
        Ok(block)
    }

    /// What a launcher of `kernel` with no ring of its own points to, for as long as the session lasts.
    pub(crate) fn common_target(&self, kernel: &LoadedKernel) -> Result<Address> {
        let make = || self.publish(kernel.gpu, &[self.target(kernel, None)?]);
        Ok(kernel.launch_target.get_or_make(make)?.address(0))
    }
}
