//! A mutable matrix, shared out among a grid in rectangles.

use core::marker::PhantomData;

use aqlrt_abi::typed::param::WritesRows;
use aqlrt_abi::wire::{ArgSink, Fingerprint, Rows};
use bytemuck::Pod;

use crate::ids;
use crate::launch::handed::Range;
use crate::param::{InGridKernel, Param, Passed, Plain};

/// A mutable matrix, stored row by row, of which each work-item may take its own tiles of `W`
/// columns by `H` rows. The launcher passes `(slice, width)`.
///
/// The work-item at (x, y) in the grid owns the tile that is x across and y down, and a grid that
/// is smaller than the matrix repeats in both directions. Layers along z count as further rows of
/// the grid. So the type and the launch alone say who owns an element.
///
/// ```
/// # use aqlrt_device::Tiles;
/// fn transpose(from: &[f32], to: Tiles<f32, 2, 2>) {
///     let height = to.height();
///     for mut tile in to.strided() {
///         let [left, top] = tile.origin();
///         tile.for_each(|x, y, to| *to = from[(left + x) * height + top + y]);
///     }
/// }
/// ```
pub struct Tiles<'t, T, const W: usize = 1, const H: usize = 1> {
    start: *mut T,
    width: usize,
    height: usize,
    borrow: PhantomData<&'t mut [T]>,
}

// All sizes are below 2^32 and a launch has fewer than 2^63 work-items, so nothing here wraps.
// Saying that it may keeps the panic code out of kernels built with overflow checks.
impl<'t, T, const W: usize, const H: usize> Tiles<'t, T, W, H> {
    #[inline(always)]
    pub(crate) fn whole(&self) -> Range<T> {
        Range::open(self.start, self.width.wrapping_mul(self.height))
    }

    /// The number of columns in the whole matrix.
    #[inline(always)]
    pub fn width(&self) -> usize {
        self.width
    }

    /// The number of rows in the whole matrix.
    #[inline(always)]
    pub fn height(&self) -> usize {
        self.height
    }

    /// This work-item's first tile; `None` if the grid is larger than the matrix and it has none.
    #[inline(always)]
    pub fn mine(self) -> Option<Tile<'t, T, W, H>> {
        self.strided().next()
    }

    /// All of this work-item's tiles, so that a grid of any size covers the whole matrix.
    #[inline(always)]
    pub fn strided(self) -> impl Iterator<Item = Tile<'t, T, W, H>> {
        let [x, y, z] = <[u32; 3]>::from(ids::global_id()).map(|id| id as usize);
        let [columns, rows, layers] = <[u32; 3]>::from(ids::grid_size()).map(|it| it as usize);
        let (across, down) = (self.width.div_ceil(W), self.height.div_ceil(H));
        let (mut column, mut row) = (x, z.wrapping_mul(rows).wrapping_add(y));
        core::iter::from_fn(move || {
            if column >= across || row >= down {
                return None;
            }
            // SAFETY: the tile is in the matrix and comes once, no other work-item has it, and `self`
            // is used up.
            let tile = unsafe { self.tile(column, row) };
            column = column.wrapping_add(columns);
            if column >= across {
                (column, row) = (x, row.wrapping_add(rows.wrapping_mul(layers)));
            }
            Some(tile)
        })
    }

    /// # Safety
    /// The tile starts inside the matrix, and is made only once.
    #[inline(always)]
    unsafe fn tile(&self, column: usize, row: usize) -> Tile<'t, T, W, H> {
        let (left, top) = (column.wrapping_mul(W), row.wrapping_mul(H));
        let side = |all: usize, start: usize, most: usize| {
            (all as u32).wrapping_sub(start as u32).min(most as u32) as usize
        };
        Tile {
            // SAFETY: the caller's promise.
            start: unsafe {
                self.start
                    .add(top.wrapping_mul(self.width).wrapping_add(left))
            },
            pitch: self.width,
            origin: [left, top],
            size: [side(self.width, left, W), side(self.height, top, H)],
            borrow: PhantomData,
        }
    }
}

/// One work-item's rectangle of [`Tiles`]: `W` columns by `H` rows, or less at the matrix's right
/// and bottom edges.
pub struct Tile<'t, T, const W: usize = 1, const H: usize = 1> {
    start: *mut T,
    pitch: usize,
    origin: [usize; 2],
    size: [usize; 2],
    borrow: PhantomData<&'t mut [T]>,
}

impl<T, const W: usize, const H: usize> Tile<'_, T, W, H> {
    /// The column and the row of the matrix at which it starts.
    #[inline(always)]
    pub fn origin(&self) -> [usize; 2] {
        self.origin
    }

    /// How many columns and rows it has.
    #[inline(always)]
    pub fn size(&self) -> [usize; 2] {
        self.size
    }

    /// The element in column `x` and row `y` of the tile, if it has one.
    #[inline(always)]
    pub fn get_mut(&mut self, x: usize, y: usize) -> Option<&mut T> {
        let offset = y.wrapping_mul(self.pitch).wrapping_add(x);
        // SAFETY: the element is in the tile, which is borrowed for as long. Untold, LLVM would test
        // for null.
        (x < self.size[0] && y < self.size[1]).then(|| unsafe {
            let element = self.start.add(offset);
            core::hint::assert_unchecked(!element.is_null());
            &mut *element
        })
    }

    /// Calls `visit` with the column and the row in the tile of each element, row by row.
    ///
    /// Its loops have constant bounds, so a small array that they index can stay in registers.
    #[inline(always)]
    pub fn for_each(&mut self, mut visit: impl FnMut(usize, usize, &mut T)) {
        for y in 0..H {
            for x in 0..W {
                if let Some(element) = self.get_mut(x, y) {
                    visit(x, y, element);
                }
            }
        }
    }
}

impl<T, const W: usize, const H: usize> InGridKernel for Tiles<'_, T, W, H> {}

// SAFETY: these are the scalars that `raise` takes, and none is a launcher.
unsafe impl<T> Passed for (&mut [T], usize) {
    #[inline(always)]
    fn lower(&self, sink: &mut impl ArgSink) {
        Range::open(self.0.as_ptr().cast_mut(), self.0.len()).as_rows(self.1, sink);
    }
}

// SAFETY: it is a start and a size, and kernels get to write it.
#[diagnostic::do_not_recommend]
unsafe impl<'t, T: Pod, const W: usize, const H: usize> Param<'t, Plain> for Tiles<'t, T, W, H> {
    type Tag = WritesRows<T>;
    type Passed = (&'t mut [T], usize);
    type First = *mut T;
    type Second = usize;
    const LAYOUT: Fingerprint = {
        assert!(
            W != 0 && H != 0 && (W | H) >> 32 == 0,
            "each side of a tile is from 1 to u32::MAX"
        );
        Fingerprint::of_layout::<T>("tiles")
    };

    #[inline(always)]
    unsafe fn raise(start: *mut T, rows: usize) -> Self {
        let ([width, height], borrow) = (Rows(rows).size(), PhantomData);
        Self {
            start,
            width,
            height,
            borrow,
        }
    }
}
