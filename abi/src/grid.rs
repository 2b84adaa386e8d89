//! The shape of a launch.

/// How many work-items a launch runs, and how they are grouped.
///
/// The grid need not be a multiple of the workgroup: the last workgroup on an axis is then partial.
/// A grid with no work-items runs nothing. Sizes are checked at the launch, against the kernel's
/// and the GPU's limits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Grid {
    items: [usize; 3],
    workgroup: [u32; 3],
    lds: usize,
}

impl Grid {
    /// `items` work-items in a row, in workgroups of `workgroup`.
    pub const fn linear(items: usize, workgroup: u32) -> Self {
        Self::new([items, 1, 1], [workgroup, 1, 1])
    }

    /// Work-items and workgroup size along x, y and z. An unused axis has 1 for both.
    pub const fn new(items: [usize; 3], workgroup: [u32; 3]) -> Self {
        Self {
            items,
            workgroup,
            lds: 0,
        }
    }

    /// Gives each workgroup `bytes` of dynamic LDS, which is shared memory on NVIDIA GPUs.
    ///
    /// The launch is refused if this and the kernel's static LDS are more than the GPU has for a
    /// workgroup.
    #[must_use]
    pub const fn with_lds(mut self, bytes: usize) -> Self {
        self.lds = bytes;
        self
    }

    /// Work-items along x, y and z.
    pub const fn items(&self) -> [usize; 3] {
        self.items
    }

    /// The size of a whole workgroup along x, y and z.
    #[doc(hidden)]
    pub const fn workgroup(&self) -> [u32; 3] {
        self.workgroup
    }

    /// Bytes of dynamic LDS for each workgroup.
    #[doc(hidden)]
    pub const fn lds(&self) -> usize {
        self.lds
    }

    /// All of it, as the values of a failure record.
    #[doc(hidden)]
    #[inline(always)]
    pub const fn to_values(self) -> [u64; 6] {
        let ([x, y, z], [wx, wy, wz]) = (self.items, self.workgroup);
        let wxy = wx as u64 | (wy as u64) << 32;
        [
            x as u64,
            y as u64,
            z as u64,
            wxy,
            wz as u64,
            self.lds as u64,
        ]
    }

    /// The inverse of [`Self::to_values`].
    #[doc(hidden)]
    pub const fn from_values([x, y, z, wxy, wz, lds]: [u64; 6]) -> Self {
        let workgroup = [wxy as u32, (wxy >> 32) as u32, wz as u32];
        Self::new([x as usize, y as usize, z as usize], workgroup).with_lds(lds as usize)
    }
}
