//! A loaded kernel, described so that another kernel can dispatch it.

use core::fmt;

use bytemuck::{Pod, Zeroable};

use crate::wire::{GridError, KernelTarget, Sizes};
use crate::{Address, Grid, ImplicitArgs, KernelDispatch};

/// What it takes to build a dispatch packet for one kernel on one GPU.
///
/// The host gets it from `ModuleKernel::describe`, and hands it to a kernel in a buffer. Its layout
/// is aqlrt's own, and may change between versions.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct KernelDescription {
    target: KernelTarget,
    rules: DispatchRules,
}

assert_layout!(KernelDescription, size 64, align 8, target @ 0, rules @ 32);

/// What a foreign kernel may ask of its launcher, beyond a [`KernelTarget`].
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct DispatchRules {
    /// Where its explicit arguments end.
    pub explicit_bytes: u32,
    /// Where all its arguments end.
    pub segment_bytes: u32,
    /// The size of the memory that they are given.
    pub kernarg_bytes: u32,
    /// 1 if its hidden arguments are an [`ImplicitArgs`], and 0 if they are all zeros.
    pub has_implicit_args: u32,
    /// Its one workgroup size, or zeros.
    pub required_workgroup: [u32; 3],
    /// 1 if no workgroup may be partial.
    pub whole_workgroups: u32,
}

assert_layout!(DispatchRules, size 32, align 4,
    explicit_bytes @ 0, segment_bytes @ 4, kernarg_bytes @ 8, has_implicit_args @ 12,
    required_workgroup @ 16, whole_workgroups @ 28);

/// Why [`KernelDescription::prepare`] made no packet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DispatchError {
    /// The grid has no work-items.
    EmptyGrid,
    /// The grid has 2³² work-items along an axis, or 2⁶³ in all.
    GridTooLarge,
    /// The workgroup is empty or too large, or the kernel was not compiled for it.
    Workgroup,
    /// The dynamic LDS is more than the kernel's static LDS leaves.
    TooMuchLds,
    /// The arguments are not of the size that the kernel takes.
    Arguments,
    /// The memory for the arguments is misaligned.
    Misaligned,
}

impl fmt::Display for DispatchError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::EmptyGrid => "a packet cannot run an empty grid; leave it out",
            Self::GridTooLarge => "the grid is too large for one packet; split the launch",
            Self::Workgroup => {
                "the workgroup is empty, too large, or not one that the kernel was compiled for; \
                 choose another, or round the grid up"
            }
            Self::TooMuchLds => "the GPU has not that much LDS; ask `Grid::with_lds` for less",
            Self::Arguments => {
                "the kernel takes arguments of another size; pass a `repr(C)` struct of them"
            }
            Self::Misaligned => "the arguments' memory is misaligned; align it to 128 bytes",
        })
    }
}

impl core::error::Error for DispatchError {}

impl KernelDescription {
    #[doc(hidden)]
    pub fn new(target: KernelTarget, rules: DispatchRules) -> Self {
        Self { target, rules }
    }

    /// The bytes that one dispatch's arguments take: a multiple of [`Self::KERNARG_ALIGN`], so that
    /// many can lie in a row.
    #[inline(always)]
    pub fn kernarg_bytes(&self) -> usize {
        self.rules.kernarg_bytes as usize
    }

    /// What the arguments' memory is aligned to. It keeps a kernel from taking what lies before its
    /// arguments for a typed launch's header.
    pub const KERNARG_ALIGN: usize = 128;

    /// Writes `args` and the hidden arguments to `kernarg`, and returns the packet that runs the
    /// kernel over `grid`: with its scratch and LDS, system-scope fences, no barrier bit and no
    /// completion signal.
    ///
    /// `A` is a `repr(C)` struct of the kernel's explicit arguments, in which a Rust slice is an
    /// address and a length.
    ///
    /// # Errors
    /// The grid, the size of `A` or the alignment of `kernarg` is wrong. Nothing is written.
    ///
    /// # Safety
    /// The host made `self`. The caller may write [`kernarg_bytes`](Self::kernarg_bytes) at `kernarg`,
    /// which no running or waiting dispatch uses.
    #[inline(always)]
    pub unsafe fn prepare<A: Copy>(
        &self,
        grid: Grid,
        kernarg: Address,
        args: A,
    ) -> Result<KernelDispatch, DispatchError> {
        let (target, rules) = (&self.target, &self.rules);
        let sizes = self.sizes(grid)?;
        let padded = (rules.explicit_bytes as usize).next_multiple_of(align_of::<A>());
        if size_of::<A>() != padded || align_of::<A>() > Self::KERNARG_ALIGN {
            return Err(DispatchError::Arguments);
        }
        if !kernarg.0.is_multiple_of(Self::KERNARG_ALIGN as u64) {
            return Err(DispatchError::Misaligned);
        }
        let packet = target.packet(sizes, kernarg);
        let at = |offset: u32| kernarg.offset(offset.into()).0;
        // SAFETY: all of this lies within `kernarg_bytes`, which is the segment rounded up to the
        // alignment. The hidden arguments come second, since they may start in the padding of `A`.
        unsafe {
            (at(0) as *mut A).write(args);
            if rules.has_implicit_args != 0 {
                let implicit = at(target.implicit_offset) as *mut ImplicitArgs;
                implicit.write(target.implicit_args(&packet));
            } else {
                let mut offset = target.implicit_offset;
                while offset < rules.segment_bytes {
                    // Volatile keeps this a small loop, and not a call of `memset`.
                    (at(offset) as *mut u64).write_volatile(0);
                    offset = offset.wrapping_add(8);
                }
            }
        }
        Ok(packet)
    }

    #[inline(always)]
    fn sizes(&self, grid: Grid) -> Result<Sizes, DispatchError> {
        let required = Some(self.rules.required_workgroup).filter(|size| size[0] != 0);
        let whole = self.rules.whole_workgroups != 0;
        let grid = grid.settle(required, self.target.max_workgroup, whole);
        let sizes = Sizes::check(grid, &self.target).map_err(|cause| match cause {
            GridError::EmptyWorkgroup | GridError::WorkgroupTooLarge => DispatchError::Workgroup,
            GridError::GridTooLarge => DispatchError::GridTooLarge,
            GridError::TooMuchLds => DispatchError::TooMuchLds,
        })?;
        let sizes = sizes.ok_or(DispatchError::EmptyGrid)?;
        let suits = |axis: usize| {
            let required = self.rules.required_workgroup[axis];
            required == 0 || required == sizes.workgroup[axis].into()
        };
        if suits(0) && suits(1) && suits(2) && !(whole && sizes.has_partial_workgroups()) {
            Ok(sizes)
        } else {
            Err(DispatchError::Workgroup)
        }
    }
}
