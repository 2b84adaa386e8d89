//! Refusing a launch before anything is reserved for it.

use aqlrt_abi::typed::Kernel;
use aqlrt_abi::wire::{ArgSink, FailureCause, LaunchTarget, Scalar, Sizes};
use aqlrt_abi::{Address, Grid};

use super::child::{Arguments, refuse};
use crate::context::context;

/// Fails the tree unless the kernel of `target` can run over `grid` with `args`. `None` if the grid
/// is empty.
#[inline(always)]
pub(super) fn run<K: Kernel>(
    target: &LaunchTarget,
    grid: Grid,
    args: &impl Arguments,
) -> Option<Sizes> {
    let required = K::ATTRIBUTES.workgroup;
    let whole = K::IS_FOREIGN && target.kernel.quirks.whole_workgroups != 0;
    let grid = grid.settle(required, target.kernel.max_workgroup, whole);
    let [x, y, z] = grid.workgroup();
    // Axis by axis, since comparing arrays may call `memcmp`.
    let is_unsuited = matches!(required, Some([rx, ry, rz]) if (x, y, z) != (rx, ry, rz));
    let (sizes, seen) = (
        Sizes::check(grid, &target.kernel),
        Survey::of(args, target.ring.gpu),
    );
    let is_unsuited =
        is_unsuited || whole && matches!(sizes, Ok(Some(it)) if it.has_partial_workgroups());
    // One call, since each is a copy of the report's code.
    let (cause, values) = if sizes.is_err() || is_unsuited {
        (FailureCause::BAD_GRID, grid.to_values())
    } else if seen.has_static && !is_in_image(Address(target.kernel.object.0)) {
        // Another module could not tell the slice from a buffer, and might hand it on to a peer.
        (FailureCause::STATIC_TO_PEER, [0; 6])
    } else if let Some(owner) = seen
        .foreign_owner
        .or(seen.owner.filter(|_| seen.launches_elsewhere))
    {
        // For the same reason, a kernel that gets a GPU's own memory can launch only on that GPU.
        (FailureCause::OUT_OF_REACH, [owner.into(), 0, 0, 0, 0, 0])
    } else {
        return sizes.ok().flatten();
    };
    refuse(target, cause, values)
}

/// Whether any of `args` lets a kernel launch. It is always a constant.
#[inline(always)]
pub(super) fn has_launchers(args: &impl Arguments) -> bool {
    Survey::of(args, 0).has_launchers
}

/// Whether `address` lies in this GPU's copy of the running module.
#[inline(always)]
fn is_in_image(address: Address) -> bool {
    let context = context();
    address.0.wrapping_sub(context.image_start.0) < context.image_bytes
}

/// What is among the arguments of a launch on `gpu`. The compiler drops what nobody asks for.
#[derive(Default)]
struct Survey {
    gpu: u32,
    has_static: bool,
    has_launchers: bool,
    launches_elsewhere: bool,
    /// The one GPU that can reach some slice.
    owner: Option<u32>,
    /// The same, if that is not `gpu`.
    foreign_owner: Option<u32>,
}

impl Survey {
    #[inline(always)]
    fn of(args: &impl Arguments, gpu: u32) -> Self {
        let mut survey = Self {
            gpu,
            ..Self::default()
        };
        args.lower(&mut survey);
        survey
    }
}

impl ArgSink for Survey {
    #[inline(always)]
    fn scalar<S: Scalar>(&mut self, _: S) {}

    #[inline(always)]
    fn value<T: bytemuck::Pod>(&mut self, _: &T) {}

    #[inline(always)]
    fn slice(&mut self, start: Address, len: usize) {
        self.has_static |= len != 0 && is_in_image(start);
    }

    #[inline(always)]
    fn confined_to(&mut self, gpu: u32) {
        self.owner = Some(gpu);
        if gpu != self.gpu {
            self.foreign_owner = Some(gpu);
        }
    }

    #[inline(always)]
    fn launches(&mut self, targets: &[LaunchTarget]) {
        self.has_launchers = true;
        self.launches_elsewhere |= targets.iter().any(|target| target.ring.gpu != self.gpu);
    }
}
