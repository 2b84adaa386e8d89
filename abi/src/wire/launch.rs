//! Turning a kernel and a grid into a dispatch packet, the same way on the host and on a GPU.

use super::{LaunchHeader, MAX_EXPLICIT_ARG_BYTES, Quirks};
use crate::{Address, Grid, ImplicitArgs, KernelDispatch, KernelObject};
use bytemuck::{Pod, Zeroable};

/// The size and alignment of a cell: a [`LaunchHeader`], then explicit and implicit arguments.
pub const CELL_BYTES: usize = 1024;

static_assertions::const_assert!(
    LaunchHeader::ARGS_OFFSET as usize + MAX_EXPLICIT_ARG_BYTES + size_of::<ImplicitArgs>()
        <= CELL_BYTES
);

/// Why a grid cannot be launched.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GridError {
    /// The workgroup is 0 along some axis.
    EmptyWorkgroup,
    /// The workgroup has more work-items than the kernel allows.
    WorkgroupTooLarge,
    /// An axis does not fit 32 bits, or all three together do not fit 63.
    GridTooLarge,
    /// The dynamic LDS is more than the kernel's static LDS leaves.
    TooMuchLds,
}

/// A grid that has passed [`Sizes::check`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sizes {
    /// Work-items, per axis; never 0.
    pub items: [u32; 3],
    /// The workgroup, per axis; never 0.
    pub workgroup: [u16; 3],
    /// Bytes of dynamic LDS for each workgroup.
    pub lds: u32,
}

impl Sizes {
    /// Checks `grid` against the limits of `kernel` and its GPU; `None` if it is valid and empty.
    #[inline(always)]
    pub fn check(grid: Grid, kernel: &KernelTarget) -> Result<Option<Self>, GridError> {
        let [x, y, z] = grid.items().map(|items| items as u64);
        let [wx, wy, wz] = grid.workgroup().map(u64::from);
        if wx == 0 || wy == 0 || wz == 0 {
            Err(GridError::EmptyWorkgroup)
        } else if (wx | wy | wz) >> 16 != 0 || wx * wy * wz > kernel.max_workgroup.into() {
            Err(GridError::WorkgroupTooLarge)
        } else if grid.lds() > kernel.spare_lds() as usize {
            Err(GridError::TooMuchLds)
        } else if x == 0 || y == 0 || z == 0 {
            Ok(None)
        } else if (x | y | z) >> 32 != 0 || (x * y).saturating_mul(z) >> 63 != 0 {
            Err(GridError::GridTooLarge)
        } else {
            Ok(Some(Self {
                items: [x as u32, y as u32, z as u32],
                workgroup: [wx as u16, wy as u16, wz as u16],
                lds: grid.lds() as u32,
            }))
        }
    }

    /// Whether the workgroup fails to divide the grid along some axis.
    #[inline(always)]
    pub fn has_partial_workgroups(&self) -> bool {
        let rest = |axis: usize| self.items[axis] % u32::from(self.workgroup[axis]).max(1);
        rest(0) | rest(1) | rest(2) != 0
    }
}

/// What a dispatch packet needs to know about a loaded kernel.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct KernelTarget {
    /// Its descriptor.
    pub object: KernelObject,
    /// Bytes of scratch for each work-item, with a stack if it needs one.
    pub private_bytes: u32,
    /// Bytes of static LDS.
    pub group_bytes: u32,
    /// The most work-items in a workgroup.
    pub max_workgroup: u32,
    /// Where its [`ImplicitArgs`] start, or [`Self::NO_IMPLICIT_ARGS`].
    pub implicit_offset: u32,
    /// The most LDS that its GPU gives a workgroup, static and dynamic together.
    pub max_lds: u32,
    /// Set only for a foreign kernel that has a Rust signature.
    pub quirks: Quirks,
}

assert_layout!(KernelTarget, size 32, align 8,
    object @ 0, private_bytes @ 8, group_bytes @ 12, max_workgroup @ 16, implicit_offset @ 20,
    max_lds @ 24, quirks @ 28);

impl KernelTarget {
    /// The offset of the implicit arguments of a kernel that reads none.
    pub const NO_IMPLICIT_ARGS: u32 = u32::MAX;

    /// The most dynamic LDS that a launch may ask for.
    #[inline(always)]
    pub fn spare_lds(&self) -> u32 {
        self.max_lds.saturating_sub(self.group_bytes)
    }

    /// The packet that runs this kernel, with no completion signal.
    #[inline(always)]
    pub fn packet(&self, sizes: Sizes, kernarg: Address) -> KernelDispatch {
        let mut packet = KernelDispatch::new(self.object, sizes.items, sizes.workgroup);
        packet.private_segment_size = self.private_bytes;
        packet.group_segment_size = self.group_bytes.wrapping_add(sizes.lds);
        packet.kernarg_address = kernarg;
        packet
    }

    /// The hidden arguments that go with a [`packet`](Self::packet) of this kernel.
    #[inline(always)]
    pub fn implicit_args(&self, packet: &KernelDispatch) -> ImplicitArgs {
        let mut args = ImplicitArgs::new(packet);
        args.dynamic_lds_size = packet.group_segment_size.wrapping_sub(self.group_bytes);
        args
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const KERNEL: KernelTarget = KernelTarget {
        object: KernelObject(64),
        private_bytes: 0,
        group_bytes: 1000,
        max_workgroup: 1024,
        implicit_offset: 0,
        max_lds: 65536,
        quirks: Quirks::NONE,
    };

    #[test]
    fn dynamic_lds_takes_at_most_what_static_lds_leaves() {
        let check = |bytes| Sizes::check(Grid::linear(1, 1).with_lds(bytes), &KERNEL);
        let packet = KERNEL.packet(check(64536).unwrap().unwrap(), Address::NULL);
        assert_eq!(packet.group_segment_size, 65536);
        assert_eq!(KERNEL.implicit_args(&packet).dynamic_lds_size, 64536);
        for bytes in [64537, u32::MAX as usize - 999, 1 << 32, usize::MAX] {
            assert_eq!(check(bytes), Err(GridError::TooMuchLds), "{bytes}");
        }
    }

    #[test]
    fn a_refused_grid_reaches_the_host_whole() {
        let grid = Grid::new([usize::MAX, 2, 3], [u32::MAX, 5, 6]).with_lds(usize::MAX - 7);
        assert_eq!(Grid::from_values(grid.to_values()), grid);
    }

    #[test]
    fn grids_are_checked_without_overflow() {
        let check = |items, workgroup| Sizes::check(Grid::new(items, workgroup), &KERNEL).err();
        let most = u32::MAX as usize;
        assert_eq!(check([most, 1, 1], [1024, 1, 1]), None);
        assert_eq!(check([0, 1, 1], [8, 0, 1]), Some(GridError::EmptyWorkgroup));
        assert_eq!(
            check([1; 3], [32, 33, 1]),
            Some(GridError::WorkgroupTooLarge)
        );
        assert_eq!(
            check([1; 3], [u32::MAX; 3]),
            Some(GridError::WorkgroupTooLarge)
        );
        assert_eq!(
            check([most + 1, 1, 1], [1; 3]),
            Some(GridError::GridTooLarge)
        );
        assert_eq!(check([most; 3], [1; 3]), Some(GridError::GridTooLarge));
        assert_eq!(Sizes::check(Grid::linear(0, 64), &KERNEL), Ok(None));
    }
}
