//! What the work-items of one workgroup do together.

use crate::{arch, ids};

/// Waits for the whole workgroup. Afterwards each work-item sees what the others wrote before.
///
/// Every work-item that has not returned must reach the same call. Otherwise the barrier may let
/// some through early, or never open.
#[inline(always)]
pub fn barrier() {
    arch::workgroup_barrier();
}

/// The number of work-items in this workgroup, which may be a partial one.
#[inline(always)]
pub fn size() -> u32 {
    let size = ids::workgroup_size();
    size.x.wrapping_mul(size.y).wrapping_mul(size.z)
}

/// This work-item's place in its workgroup, along x, then y, then z. It is below [`size`].
#[inline(always)]
pub fn index() -> u32 {
    let (id, size) = (ids::workitem_id(), ids::workgroup_size());
    let row = id.z.wrapping_mul(size.y).wrapping_add(id.y);
    row.wrapping_mul(size.x).wrapping_add(id.x)
}
