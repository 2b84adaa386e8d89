//! Launching the root of a tree, which here is all of it.

use std::sync::Arc;

use aqlrt_abi::wire::Sizes;

use super::device::Device;
use super::flight::Flight;
use super::owned::Kernel;
use super::traffic::{self, LaneId};
use super::{ptx, sys};
use crate::Result;
use crate::backend::{Completion, Stream, Submission, Timing};
use crate::error::bail;
use crate::faults::Faults;
use crate::pool::Rota;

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

impl Stream for CudaStream {
    unsafe fn launch(&mut self, launch: &Submission<'_>) -> Result<Arc<dyn Completion>> {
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
        let flight = self.flights.lend(make, board)?;
        let after = launch.after.iter().map(|it| it.handle());
        traffic::launch(self.lane, Arc::clone(&flight), after);
        Ok(flight)
    }
}

impl Drop for CudaStream {
    fn drop(&mut self) {
        traffic::release(self.lane);
    }
}
