//! ROCr's hardware queues.

use std::ffi::c_void;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{ptr, thread};

use aqlrt_abi::{AmdQueue, HsaQueue, PacketId, QueueHandle, SignalHandle};

use super::calls::call;
use super::process::Hsa;
use super::sys::*;
use crate::backend::aql::{FaultHandler, HardwareQueue, HostRing, QueueSpec};
use crate::backend::{GpuId, Timing};
use crate::error::error;
use crate::faults::Faults;
use crate::util::lock;
use crate::{ErrorKind, Result};

/// Tells ROCr to size scratch and LDS by the packets that come.
const SIZE_UNKNOWN: u32 = u32::MAX;

/// How long a queue that has failed gets to come to rest, and then to be destroyed.
const DESTROY_PATIENCE: Duration = Duration::from_secs(1);

/// What a queue's inactive signal holds while ROCr's handler has nothing to do, and once it has ended.
const HANDLER_AT_REST: [i64; 2] = [0, -1];

pub(super) struct RocrQueue {
    handle: QueueHandle,
    doorbell: SignalHandle,
    /// ROCr holds its address until the queue is destroyed.
    reporter: Arc<Reporter>,
}

struct Reporter {
    hsa: &'static Hsa,
    gpu: GpuId,
    on_fault: Option<FaultHandler>,
    faults: Arc<Faults>,
}

/// Without this, ROCr aborts the process.
unsafe extern "C" fn on_error(status: Status, queue: *mut HsaQueue, reporter: *mut c_void) {
    // SAFETY: destroying the queue waits for this to return, and the reporter goes after that.
    let reporter = unsafe { &*reporter.cast::<Reporter>() };
    let (hsa, gpu) = (reporter.hsa, reporter.gpu);
    let suspects = hsa.suspects(|handle, _| handle.0 == queue as u64);
    let cause = hsa.calls.describe(status);
    let fault = error!(Fault, "a queue of {gpu} failed{suspects}: {cause}");
    reporter.on_fault.iter().for_each(|handler| handler(&fault));
    reporter.faults.report(fault);
}

impl RocrQueue {
    pub(super) fn new(hsa: &'static Hsa, spec: QueueSpec, faults: &Arc<Faults>) -> Result<Self> {
        hsa.check_alive()?;
        let (gpu, agent, mut queue) = (spec.gpu, hsa.topology.agent(spec.gpu), ptr::null_mut());
        let reporter = Arc::new(Reporter {
            hsa,
            gpu,
            on_fault: spec.on_fault,
            faults: Arc::clone(faults),
        });
        let (kind, data) = (
            spec.producers.queue_type(),
            Arc::as_ptr(&reporter).cast_mut().cast(),
        );
        let any = SIZE_UNKNOWN;
        // SAFETY: the reporter outlives the queue.
        let created = unsafe {
            call!(
                hsa.calls,
                hsa_queue_create(
                    agent,
                    spec.packets,
                    kind,
                    on_error,
                    data,
                    any,
                    any,
                    &mut queue
                )
            )
        };
        created.map_err(|cause| match cause.kind() {
            ErrorKind::Exhausted => cause.context(format!("{gpu} has no more queues; drop some")),
            _ => cause,
        })?;
        let handle = QueueHandle(queue as u64);
        // SAFETY: the queue is new, and `drop` takes the ring out of the table before destroying it.
        let (ring, doorbell) = unsafe { (HostRing::of(handle), (*queue).doorbell_signal) };
        lock(&hsa.queues).insert(handle, (gpu, ring));
        let created = Self {
            handle,
            doorbell,
            reporter,
        };
        if spec.timing == Timing::On {
            // SAFETY: the queue is live.
            unsafe { call!(hsa.calls, hsa_amd_profiling_set_profiler_enabled(queue, 1))? };
        }
        Ok(created)
    }

    fn api(&self) -> &Api {
        &self.reporter.hsa.calls.api
    }
}

impl HardwareQueue for RocrQueue {
    fn handle(&self) -> QueueHandle {
        self.handle
    }

    fn ring(&self, last: PacketId) {
        // SAFETY: the doorbell lives as long as the queue.
        unsafe { (self.api().hsa_signal_store_screlease)(self.doorbell, last.0 as i64) };
    }

    fn halt(&self) {
        // SAFETY: the queue is live. It fails only for a handle that is not a queue.
        let _ = unsafe { (self.api().hsa_queue_inactivate)(self.handle.0 as *mut HsaQueue) };
    }
}

/// Destroys a queue, once ROCr has done with any error on it. ROCr's destructor can overwrite the
/// signal by which a handler that is just ending says so, and then waits for ever.
///
/// # Safety
/// The queue is live, and nothing uses it afterwards.
unsafe fn destroy(api: &Api, handle: QueueHandle) {
    // SAFETY: ROCr's queues are `amd_queue_t`s, and this field never changes.
    let inactive = unsafe { (*(handle.0 as *const AmdQueue)).queue_inactive_signal };
    // SAFETY: the signal lives as long as the queue.
    let is_busy =
        || !HANDLER_AT_REST.contains(&unsafe { (api.hsa_signal_load_scacquire)(inactive) });
    // A queue that waits for scratch can stay busy, and is safe to destroy.
    let deadline = Instant::now() + DESTROY_PATIENCE;
    while is_busy() && Instant::now() < deadline {
        thread::sleep(Duration::from_micros(100));
    }
    // SAFETY: the caller gives the queue up.
    let _ = unsafe { (api.hsa_queue_destroy)(handle.0 as *mut HsaQueue) };
}

impl Drop for RocrQueue {
    fn drop(&mut self) {
        lock(&self.reporter.hsa.queues).remove(&self.handle);
        let (handle, reporter) = (self.handle, Arc::clone(&self.reporter));
        let (alive, destroyed) = mpsc::channel::<()>();
        let end = move || {
            let _alive = alive;
            // SAFETY: the queue is ours, and the reporter lasts until ROCr has done with it.
            unsafe { destroy(&reporter.hsa.calls.api, handle) };
        };
        // In ROCm 6, destroying a queue whose wave had a memory fault spins for ever. So after one
        // the queue is only stopped, and a thread takes the risk of one that is yet to be reported.
        let thread = thread::Builder::new().name("aqlrt-queue-end".into());
        if self.reporter.hsa.check_alive().is_err() || thread.spawn(end).is_err() {
            std::mem::forget(Arc::clone(&self.reporter));
            return self.halt();
        }
        let is_stuck =
            || destroyed.recv_timeout(DESTROY_PATIENCE) == Err(RecvTimeoutError::Timeout);
        while is_stuck() && self.reporter.hsa.check_alive().is_ok() {}
    }
}
