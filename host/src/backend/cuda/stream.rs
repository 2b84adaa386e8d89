//! Launching the root of a tree, which here is all of it.

use std::ops::Range;
use std::sync::{Arc, Condvar, Mutex};
use std::time::{Duration, Instant};

use aqlrt_abi::wire::Sizes;

use super::device::Device;
use super::flight::Flight;
use super::owned::Kernel;
use super::traffic::{self, LaneId};
use super::{ptx, sys};
use crate::Result;
use crate::backend::{Batched, Completion, Gate, Stream, Submission, Timing};
use crate::error::bail;
use crate::faults::Faults;
use crate::pool::Rota;
use crate::util::lock;

pub(super) struct CudaStream {
    device: &'static Device,
    lane: LaneId,
    timing: Timing,
    faults: Arc<Faults>,
    flights: Rota<Flight>,
}

impl CudaStream {
    pub(super) fn new(
        device: &'static Device,
        timing: Timing,
        faults: Arc<Faults>,
    ) -> Result<Self> {
        Ok(Self {
            device,
            lane: traffic::lease(device)?,
            timing,
            faults,
            flights: Rota::default(),
        })
    }

    /// The whole blocks that cover `sizes`. The kernel's entry ends the threads that lie outside.
    fn blocks(&self, name: &str, sizes: Sizes) -> Result<[u32; 3]> {
        let (items, workgroup, gpu) = (sizes.items, sizes.workgroup, self.device.context.gpu);
        let blocks = [0, 1, 2].map(|axis| items[axis].div_ceil(workgroup[axis].into()));
        let limits = [
            (
                workgroup.map(u32::from),
                self.device.max_threads,
                "work-items in a workgroup",
            ),
            (blocks, self.device.max_blocks, "workgroups"),
        ];
        for (asked, most, what) in limits {
            if let Some(axis) = (0..3).find(|axis| asked[*axis] > most[*axis]) {
                bail!(
                    InvalidInput,
                    "cannot launch `{name}` over {items:?} work-items in workgroups of \
                     {workgroup:?}: {gpu} runs at most {} {what} along {}; reshape or split the launch",
                    most[axis],
                    ["x", "y", "z"][axis]
                );
            }
        }
        Ok(blocks)
    }
}

impl CudaStream {
    /// A flight for `launch`, which the driver does not have yet.
    ///
    /// # Safety
    /// As for [`Stream::launch`].
    unsafe fn board(&mut self, launch: &Submission<'_>) -> Result<Arc<Flight>> {
        let (device, name, sizes) = (self.device, &launch.kernel.name, launch.sizes);
        let kernel = Kernel {
            function: sys::Function(launch.kernel.target.object.0),
            blocks: self.blocks(name, sizes)?,
            threads: sizes.workgroup.map(u32::from),
            shared_bytes: sizes.lds,
            parameters: ptx::parameters(launch.args, launch.tree, sizes.items),
        };
        if self.timing == Timing::On && device.clock.is_stale() {
            traffic::if_quiet(|| device.clock.calibrate())?;
        }
        let make = || Flight::new(device, &self.faults);
        // SAFETY: the caller's promise. What it drops after this stream is freed only once the
        // kernel has ended.
        let board = |it: &mut Flight| unsafe { it.board(name, kernel, self.timing) };
        self.flights.lend(make, board)
    }
}

impl Stream for CudaStream {
    unsafe fn launch(&mut self, launch: &Submission<'_>) -> Result<Arc<dyn Completion>> {
        // SAFETY: the caller's promise.
        let flight = unsafe { self.board(launch)? };
        let after = launch.after.iter().map(|it| it.handle());
        traffic::launch(self.lane, Arc::clone(&flight), after);
        Ok(flight)
    }

    /// The driver has no doorbell to share, so they simply run in order.
    unsafe fn launch_batch(
        &mut self,
        members: &[(Submission<'_>, bool)],
    ) -> Result<Arc<dyn Completion>> {
        // SAFETY: the caller's promise.
        let flights = members
            .iter()
            .map(|(launch, _)| unsafe { self.board(launch) });
        let flights = Result::<Vec<_>>::from_iter(flights)?;
        let mut after = members[0].0.after;
        for flight in &flights {
            let after = std::mem::take(&mut after).iter().map(|it| it.handle());
            traffic::launch(self.lane, Arc::clone(flight), after);
        }
        let last = Arc::clone(&flights[flights.len() - 1]);
        Ok(Arc::new(Batched {
            members: flights,
            last,
        }))
    }

    fn gate(&mut self) -> Result<Arc<dyn Gate>> {
        let make = || Flight::new(self.device, &self.faults);
        let flight = self.flights.lend(make, Flight::shut)?;
        traffic::add_gate(&flight);
        Ok(Arc::new(FlightGate {
            flight,
            is_open: Mutex::default(),
            opened: Condvar::new(),
        }))
    }
}

/// A flight with no kernel, which stays held until the host ends it.
struct FlightGate {
    flight: Arc<Flight>,
    is_open: Mutex<bool>,
    opened: Condvar,
}

impl Gate for FlightGate {
    fn open(&self) {
        self.flight.end_unflown();
        *lock(&self.is_open) = true;
        self.opened.notify_all();
        traffic::try_advance();
    }
}

impl Completion for FlightGate {
    fn wait(&self, timeout: Duration) -> bool {
        let waited = (self.opened).wait_timeout_while(lock(&self.is_open), timeout, |it| !*it);
        waited.is_ok_and(|(is_open, _)| *is_open)
    }

    fn span(&self) -> Option<Range<Instant>> {
        None
    }

    fn handle(&self) -> u64 {
        self.flight.handle()
    }
}

impl Drop for FlightGate {
    fn drop(&mut self) {
        traffic::remove_gate(&self.flight);
    }
}

impl Drop for CudaStream {
    fn drop(&mut self) {
        traffic::release(self.lane);
    }
}
