//! What a PTX kernel is told through parameters, since it has no dispatch packet to read. Its entry
//! copies them to shared memory, where any function can find them. `aqlrt-build` knows these
//! instructions, and has the entry itself read the parameters instead.

use aqlrt_abi::wire::TreeId;
use core::arch::{asm, global_asm};

use crate::arch::Axis;
use crate::ids;

global_asm!(
    ".shared .align 8 .b64 aqlrt_tree;",
    ".shared .align 4 .b32 aqlrt_grid[3];"
);

/// Runs first in every thread, and says whether it is one of the grid's work-items: CUDA launches
/// only whole blocks. All store the same values, so none has to wait for another.
#[inline(always)]
pub fn enter(tree: u64, [x, y, z]: [u32; 3]) -> bool {
    // SAFETY: the variables are ours.
    unsafe {
        asm!(
            "st.shared.u64 [aqlrt_tree], {};",
            "st.shared.u32 [aqlrt_grid], {};",
            "st.shared.u32 [aqlrt_grid+4], {};",
            "st.shared.u32 [aqlrt_grid+8], {};",
            in(reg64) tree, in(reg32) x, in(reg32) y, in(reg32) z,
            options(nostack),
        );
    }
    let (item, group) = (ids::workitem_id(), ids::workgroup_id());
    let full = ids::full_workgroup_size();
    // Not by the global id, which can wrap in a surplus thread. Every block starts within the grid.
    let left = |items: u32, group: u32, size| items.wrapping_sub(group.wrapping_mul(size));
    (item.x < left(x, group.x, full.x))
        & (item.y < left(y, group.y, full.y))
        & (item.z < left(z, group.z, full.z))
}

#[inline(always)]
pub(crate) fn tree() -> TreeId {
    let tree;
    // SAFETY: `enter` wrote the variable.
    unsafe { asm!("ld.shared.u64 {}, [aqlrt_tree];", out(reg64) tree, options(nostack)) };
    TreeId(tree)
}

/// The work-items that the launch asked for along `axis`.
#[inline(always)]
pub(crate) fn grid_size(axis: Axis) -> u32 {
    let items;
    macro_rules! load {
        ($text:literal) => {
            asm!($text, out(reg32) items, options(pure, readonly, nostack))
        };
    }
    // SAFETY: `enter` wrote the variable.
    unsafe {
        match axis {
            Axis::X => load!("ld.shared.u32 {}, [aqlrt_grid];"),
            Axis::Y => load!("ld.shared.u32 {}, [aqlrt_grid+4];"),
            Axis::Z => load!("ld.shared.u32 {}, [aqlrt_grid+8];"),
        }
    }
    items
}
