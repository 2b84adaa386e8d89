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
    /// The workgroup is yet to be chosen.
    is_open: bool,
}

/// The base-2 logarithm of the work-items in a chosen workgroup: four to eight waves, which fill a
/// compute unit's SIMDs and leave room for other workgroups.
const GOOD_WORKGROUP_BITS: u32 = 8;
/// The same for a row of a chosen workgroup that has several: neighbours in a wave stay neighbours
/// in memory.
const GOOD_ROW_BITS: u32 = 5;
/// NVIDIA's GPUs allow 64 along z.
const MAX_DEPTH_BITS: u32 = 6;

impl Grid {
    /// `items` work-items in a row, in workgroups of the size in the kernel's
    /// `#[kernel(workgroup = …)]`. A kernel without one gets up to 256 work-items in each.
    pub const fn of(items: usize) -> Self {
        Self::of_3d(items, 1, 1)
    }

    /// As [`of`](Self::of), with `x` work-items in each of `y` rows.
    pub const fn of_2d(x: usize, y: usize) -> Self {
        Self::of_3d(x, y, 1)
    }

    /// As [`of`](Self::of), along three axes.
    pub const fn of_3d(x: usize, y: usize, z: usize) -> Self {
        let mut grid = Self::new([x, y, z], [0; 3]);
        grid.is_open = true;
        grid
    }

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
            is_open: false,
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

    /// With a workgroup, unless it has one: `required`, or else a good one of at most `most`
    /// work-items, which divides the grid if workgroups must be `whole`.
    #[doc(hidden)]
    #[inline(always)]
    #[must_use]
    pub fn settle(mut self, required: Option<[u32; 3]>, most: u32, whole: bool) -> Self {
        if self.is_open {
            self.is_open = false;
            self.workgroup = match required {
                Some(workgroup) => workgroup,
                None => self.good_workgroup(most, whole),
            };
        }
        self
    }

    /// Powers of two, each no longer than it takes to cover its axis.
    #[inline(always)]
    fn good_workgroup(&self, most: u32, whole: bool) -> [u32; 3] {
        let useful_bits = |axis: usize| match whole {
            true => self.items[axis].trailing_zeros(),
            false => usize::BITS.wrapping_sub(self.items[axis].wrapping_sub(1).leading_zeros()),
        };
        let all = GOOD_WORKGROUP_BITS.min((most | 1).ilog2());
        let beside_row = all.saturating_sub(useful_bits(0).min(GOOD_ROW_BITS));
        let y = useful_bits(1).min(beside_row);
        let z = (useful_bits(2).min(MAX_DEPTH_BITS)).min(beside_row.wrapping_sub(y));
        let x = useful_bits(0).min(all.wrapping_sub(y).wrapping_sub(z));
        let size = |bits| 1u32.wrapping_shl(bits);
        [size(x), size(y), size(z)]
    }

    /// Bytes of dynamic LDS for each workgroup.
    #[doc(hidden)]
    pub const fn lds(&self) -> usize {
        self.lds
    }

    /// All of a settled grid, as the values of a failure record.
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_chosen_workgroup_suits_the_grid_and_the_kernel() {
        let chosen = |grid: Grid, most, whole| grid.settle(None, most, whole).workgroup();
        assert_eq!(chosen(Grid::of(1000), 1024, false), [256, 1, 1]);
        assert_eq!(chosen(Grid::of(1000), 96, false), [64, 1, 1]);
        assert_eq!(chosen(Grid::of(1000), 1024, true), [8, 1, 1]);
        assert_eq!(chosen(Grid::of(1), 1024, false), [1, 1, 1]);
        assert_eq!(chosen(Grid::of(0), 1024, false), [256, 1, 1]);
        assert_eq!(chosen(Grid::of_2d(640, 480), 1024, false), [32, 8, 1]);
        assert_eq!(chosen(Grid::of_2d(640, 2), 1024, false), [128, 2, 1]);
        assert_eq!(chosen(Grid::of_2d(3, 480), 1024, false), [4, 64, 1]);
        assert_eq!(chosen(Grid::of_3d(9, 4, 99), 1024, false), [16, 4, 4]);
        assert_eq!(chosen(Grid::of_3d(1, 1, 999), 1024, false), [1, 1, 64]);
        assert_eq!(chosen(Grid::of_2d(99, 99), 4, false), [4, 1, 1]);
        assert_eq!(chosen(Grid::linear(9, 0), 1024, false), [0, 1, 1]);
    }
}
