//! Where a work-item is in its grid, and how large the grid is.
//!
//! A grid need not be a whole number of workgroups: along each axis the last one may be partial.
//! Unused axes have size 1 and id 0. On AMD GPUs the sizes come from the implicit arguments, so a
//! kernel that asks for a size or a global id has 256 more bytes of arguments.

use crate::arch::{self, Axis};

/// An id or a size along each of a grid's three axes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Dim3 {
    /// The axis along which neighbouring lanes lie.
    pub x: u32,
    /// The second axis.
    pub y: u32,
    /// The third axis.
    pub z: u32,
}

impl Dim3 {
    #[inline(always)]
    fn from_fn(along: impl Fn(Axis) -> u32) -> Self {
        Self {
            x: along(Axis::X),
            y: along(Axis::Y),
            z: along(Axis::Z),
        }
    }
}

impl From<Dim3> for [u32; 3] {
    #[inline(always)]
    fn from(Dim3 { x, y, z }: Dim3) -> Self {
        [x, y, z]
    }
}

/// This work-item's place in its workgroup.
#[inline(always)]
pub fn workitem_id() -> Dim3 {
    Dim3::from_fn(arch::workitem_id)
}

/// This workgroup's place among the grid's workgroups.
#[inline(always)]
pub fn workgroup_id() -> Dim3 {
    Dim3::from_fn(arch::workgroup_id)
}

/// This work-item's place in the grid.
#[inline(always)]
pub fn global_id() -> Dim3 {
    Dim3::from_fn(id_along)
}

#[inline(always)]
pub(crate) fn id_along(axis: Axis) -> u32 {
    let (group, size) = (arch::workgroup_id(axis), arch::tiling(axis).group_size);
    work_items(group, size, arch::workitem_id(axis))
}

/// The size of this workgroup, which in a partial one is less than [`full_workgroup_size`].
#[inline(always)]
pub fn workgroup_size() -> Dim3 {
    Dim3::from_fn(|axis| {
        let tiling = arch::tiling(axis);
        let partial = tiling.remainder != 0 && arch::workgroup_id(axis) == tiling.full_groups;
        if partial {
            tiling.remainder
        } else {
            tiling.group_size
        }
    })
}

/// The workgroup size that the launch asked for.
#[inline(always)]
pub fn full_workgroup_size() -> Dim3 {
    Dim3::from_fn(|axis| arch::tiling(axis).group_size)
}

/// The number of workgroups, partial ones included.
#[inline(always)]
pub fn workgroup_count() -> Dim3 {
    Dim3::from_fn(|axis| {
        let tiling = arch::tiling(axis);
        tiling
            .full_groups
            .wrapping_add((tiling.remainder != 0).into())
    })
}

/// The size of the grid, in work-items.
#[inline(always)]
pub fn grid_size() -> Dim3 {
    Dim3::from_fn(items_along)
}

#[inline(always)]
pub(crate) fn items_along(axis: Axis) -> u32 {
    cfg_select! {
        target_arch = "nvptx64" => { crate::ptx::grid_size(axis) }
        _ => {
            let tiling = arch::tiling(axis);
            work_items(tiling.full_groups, tiling.group_size, tiling.remainder)
        }
    }
}

/// This work-item's number in the grid, counting along x, then y, then z.
#[inline(always)]
pub(crate) fn global_index() -> usize {
    // A launch has fewer than 2^63 work-items, so nothing wraps.
    let within = |outer: usize, axis| {
        let start = outer.wrapping_mul(items_along(axis) as usize);
        start.wrapping_add(id_along(axis) as usize)
    };
    within(within(id_along(Axis::Z) as usize, Axis::Y), Axis::X)
}

/// This work-item's share of the indices `0..len`: its own number in the grid, and from there on in
/// steps of the grid's size. Each index goes to one work-item, whatever the grid's shape.
///
/// It is the grid-stride loop for slices that are only read, and gives the same indices as
/// [`Each::strided`](crate::Each::strided). Indices stop short of `isize::MAX`, as a slice's do.
#[inline(always)]
pub fn strided(len: usize) -> impl Iterator<Item = usize> {
    let [x, y, z] = <[u32; 3]>::from(grid_size()).map(|items| items as usize);
    steps(global_index(), x.wrapping_mul(y).wrapping_mul(z), len)
}

/// As `(next..end).step_by(step)`, for a `step` from 1 to 2^63, but with one test a turn and no panic.
#[inline(always)]
pub(crate) fn steps(mut next: usize, step: usize, end: usize) -> impl Iterator<Item = usize> {
    let end = end.min(isize::MAX as usize);
    core::iter::from_fn(move || {
        let index = next;
        (index < end).then(|| {
            next = index.wrapping_add(step);
            index
        })
    })
}

/// An axis holds at most `u32::MAX` work-items, so this never wraps. Saying that it may keeps the
/// panic code out of kernels built with overflow checks.
#[inline(always)]
fn work_items(groups: u32, group_size: u32, more: u32) -> u32 {
    groups.wrapping_mul(group_size).wrapping_add(more)
}
