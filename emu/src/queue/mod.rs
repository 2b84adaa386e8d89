//! Hardware queues.

mod checks;
mod dispatch;
mod launch;
mod loaded_image;
mod packet;
mod port;
mod processor;
mod report;
mod resident;
mod ring;
mod scratch;
mod services;
mod slots;
mod waits;

use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

pub(crate) use processor::Processor;
pub(crate) use resident::RegisterPool;

use crate::machine::Shared;
use crate::{Error, Fault, GpuId, Machine};

/// Where the parts of a hardware queue are. The caller makes them all.
#[derive(Clone, Copy, Debug)]
pub struct QueueLayout {
    /// The GPU that drains the queue. It needs access to `descriptor` and `ring`.
    pub gpu: GpuId,
    /// The guest address of the `amd_queue_t`, aligned to 64. The machine reads its write index and
    /// properties, and owns its read index, which gives the id of the first packet.
    pub descriptor: u64,
    /// The guest address of the ring, aligned to 64. Free slots have INVALID headers.
    pub ring: u64,
    /// How many packets the ring holds: a power of two.
    pub packets: u32,
    /// The doorbell word, in the host's address space. Map it too if kernels are to ring it. The
    /// machine keeps it at all ones; any other value makes it run packets up to the write index.
    pub doorbell: NonNull<AtomicU64>,
}

/// Hears of the fault that stopped a queue.
pub(crate) type FaultHandler = Box<dyn FnOnce(Fault) + Send>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct QueueId(u64);

/// A hardware queue. Dropping it stops its waves, even in mid-packet; after that the machine does
/// not touch the queue's memory.
pub struct Queue {
    machine: Arc<Shared>,
    id: QueueId,
}

impl Machine {
    /// Starts a packet processor on a queue.
    ///
    /// A fault stops the queue for good: its waves are dropped, its packets stay incomplete, and
    /// `on_fault` is called. That happens on the scheduler's thread, where it may call the machine
    /// but must not wait for a GPU, and it may overlap the dropping of the queue.
    ///
    /// # Safety
    /// `layout.doorbell` must stay valid until the queue or the machine is dropped.
    pub unsafe fn create_queue(
        &self,
        layout: QueueLayout,
        on_fault: impl FnOnce(Fault) + Send + 'static,
    ) -> Result<Queue, Error> {
        self.shared.check_gpu(layout.gpu)?;
        let mut core = self.shared.lock();
        let id = QueueId(core.queues_created);
        core.queues_created += 1;
        // SAFETY: the caller's promise; `Queue::drop` retires the processor.
        let mut processor =
            unsafe { Processor::new(id, layout, &self.shared.config, &mut core.memory)? };
        processor.on_fault = Some(Box::new(on_fault));
        core.queues.push(processor);
        drop(core);
        self.wake();
        Ok(Queue {
            machine: Arc::clone(&self.shared),
            id,
        })
    }
}

impl Queue {
    /// Freezes the queue's packets and waves, or lets them go on.
    pub fn set_suspended(&self, suspended: bool) {
        let mut core = self.machine.lock();
        if let Some(processor) = core.queues.iter_mut().find(|queue| queue.id == self.id) {
            processor.suspended = suspended;
            let gpu = processor.gpu;
            core.memory.settle(gpu);
        }
        self.machine.wake();
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        let mut core = self.machine.lock();
        let place = core.queues.iter().position(|queue| queue.id == self.id);
        let on_fault = place.map(|place| core.queues.remove(place).retire(&mut core.memory));
        // The handler may own allocations, which take the lock as they are dropped.
        drop(core);
        drop(on_fault);
    }
}
