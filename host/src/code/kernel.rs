//! What it takes to launch a loaded kernel.

use std::ops::Range;

use aqlrt_abi::wire::{
    CELL_BYTES, GridError, KernelTarget, LaunchHeader, MAX_EXPLICIT_ARG_BYTES, Sizes,
};
use aqlrt_abi::{DispatchRules, Grid, ImplicitArgs, KernelDescription, KernelDispatch};

use crate::error::{bail, error};
use crate::{Error, Result};

/// One kernel of a loaded code object. All its arguments lie within its segment.
#[derive(Clone, Debug)]
pub(crate) struct KernelInfo {
    pub(crate) name: String,
    pub(crate) target: KernelTarget,
    pub(crate) workgroups: Workgroups,
    pub(crate) explicit: Vec<Explicit>,
    /// The hidden arguments that have a value; the rest are 0.
    pub(crate) hidden: Vec<Hidden>,
    pub(crate) segment_bytes: usize,
    pub(crate) segment_align: usize,
    /// The part of its scratch that is a stack, if the compiler could not bound that.
    pub(crate) stack_bytes: Option<u32>,
    /// What the compiler may have set aside for such a stack besides, which is never taken away.
    pub(crate) assumed_stack_bytes: u32,
}

/// An argument that the kernel's source declares.
#[derive(Clone, Debug)]
pub(crate) struct Explicit {
    pub(crate) bytes: Range<usize>,
    pub(crate) takes: Takes,
}

/// What must be passed for an explicit argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Takes {
    Value,
    /// An address in global memory.
    Pointer,
    /// The same, where the compiler has seen that the kernel only writes.
    Output,
    /// The offset of some dynamic LDS, with this alignment: OpenCL's `local` pointer.
    Lds {
        align: u32,
    },
    /// An image, a sampler, a pipe or a device queue, which only OpenCL's runtime makes.
    OpenClObject,
    /// A value or a pointer: PTX does not say.
    #[cfg(feature = "cuda")]
    Either,
}

/// What a kernel's compiler took for granted. On another grid it would compute wrong ids and sizes.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Workgroups {
    /// Their one size.
    pub(crate) required: Option<[u32; 3]>,
    /// None is partial, as in HIP and OpenCL 1.
    pub(crate) whole: bool,
}

impl Workgroups {
    /// Why the kernel cannot run over `grid`, if it cannot.
    fn objection(self, grid: Grid) -> Option<String> {
        if let Some(size) = self.required.filter(|size| *size != grid.workgroup()) {
            return Some(format!(
                "it was compiled for workgroups of {size:?}; ask for those, or leave them to `Grid::of`"
            ));
        }
        let mut axes = grid.items().into_iter().zip(grid.workgroup());
        (self.whole && axes.any(|(items, group)| !items.is_multiple_of(group as usize)))
            .then(|| "it was compiled for whole workgroups; round the grid up".to_owned())
    }
}

/// A field of [`ImplicitArgs`], wherever the kernel wants it.
#[derive(Clone, Debug)]
pub(crate) struct Hidden {
    pub(crate) source: Range<usize>,
    pub(crate) offset: usize,
}

impl KernelInfo {
    /// The bytes that its explicit arguments take.
    pub(crate) fn explicit_bytes(&self) -> usize {
        self.explicit
            .iter()
            .map(|it| it.bytes.end)
            .max()
            .unwrap_or(0)
    }

    /// Whether its arguments fit a launch's cell, behind the header.
    pub(crate) fn fits_a_cell(&self) -> bool {
        let start = LaunchHeader::ARGS_OFFSET as usize;
        start + self.segment_bytes <= CELL_BYTES && self.segment_align <= start
    }

    /// Gives it a stack of `bytes` for each work-item, unless the compiler has bounded that.
    pub(crate) fn set_stack(&mut self, bytes: u32) {
        if let Some(stack) = &mut self.stack_bytes {
            let bytes = bytes.saturating_sub(self.assumed_stack_bytes);
            let fixed = self.target.private_bytes.saturating_sub(*stack);
            (*stack, self.target.private_bytes) = (bytes, fixed.saturating_add(bytes));
        }
    }

    /// Whether its hidden arguments are a whole [`ImplicitArgs`], right after the explicit ones.
    pub(crate) fn has_implicit_args(&self) -> bool {
        let start = self.target.implicit_offset as usize;
        !self.hidden.is_empty()
            && start + size_of::<ImplicitArgs>() <= self.segment_bytes
            && (self.hidden.iter()).all(|it| it.offset == start + it.source.start)
    }

    /// Refuses a foreign kernel that a typed launcher cannot launch.
    pub(crate) fn check_as_child(&self) -> Result<()> {
        let bytes = self.explicit_bytes();
        let written = bytes.next_multiple_of(8) + size_of::<ImplicitArgs>();
        if bytes > MAX_EXPLICIT_ARG_BYTES || self.segment_bytes > written || !self.fits_a_cell() {
            bail!(
                Unsupported,
                "a kernel cannot launch `{}`, which takes {bytes} bytes of arguments aligned to {}: \
                 the most is {MAX_EXPLICIT_ARG_BYTES}, aligned to {}, and LLVM's hidden ones; pass \
                 some in a buffer, or launch it from the host",
                self.name,
                self.segment_align,
                LaunchHeader::ARGS_OFFSET
            );
        }
        self.describe().map(drop)
    }

    /// All that a kernel needs to dispatch it.
    pub(crate) fn describe(&self) -> Result<KernelDescription> {
        let (name, align) = (&self.name, KernelDescription::KERNARG_ALIGN);
        if !self.hidden.is_empty() && !self.has_implicit_args() {
            bail!(
                Unsupported,
                "a kernel cannot dispatch `{name}`, whose hidden arguments are not where LLVM puts \
                 them; prepare its dispatches on the host"
            );
        }
        if self.segment_align > align {
            bail!(
                Unsupported,
                "a kernel cannot dispatch `{name}`, whose arguments are aligned to more than \
                 {align} bytes; prepare its dispatches on the host"
            );
        }
        // A kernel with too much static LDS can run over no grid.
        if self.target.group_bytes > self.target.max_lds {
            return Err(self.bad_grid(Grid::linear(1, 1), GridError::TooMuchLds));
        }
        let rules = DispatchRules {
            explicit_bytes: self.explicit_bytes() as u32,
            segment_bytes: self.segment_bytes as u32,
            kernarg_bytes: self.segment_bytes.max(1).next_multiple_of(align) as u32,
            has_implicit_args: self.has_implicit_args().into(),
            required_workgroup: self.workgroups.required.unwrap_or_default(),
            whole_workgroups: self.workgroups.whole.into(),
        };
        Ok(KernelDescription::new(self.target, rules))
    }

    /// Writes all its arguments, and nothing past them, for the launch that `dispatch` describes.
    pub(crate) fn fill_segment(
        &self,
        segment: &mut [u8],
        explicit: &[u8],
        dispatch: &KernelDispatch,
    ) {
        let segment = &mut segment[..self.segment_bytes];
        segment[..explicit.len()].copy_from_slice(explicit);
        segment[explicit.len()..].fill(0);
        let implicit = self.target.implicit_args(dispatch);
        for Hidden { source, offset } in &self.hidden {
            let value = &bytemuck::bytes_of(&implicit)[source.clone()];
            segment[*offset..][..value.len()].copy_from_slice(value);
        }
    }

    /// Checks `grid`, and gives it a workgroup if it has none; `None` if it is empty.
    pub(crate) fn sizes(&self, grid: Grid) -> Result<Option<Sizes>> {
        let Workgroups { required, whole } = self.workgroups;
        let grid = grid.settle(required, self.target.max_workgroup, whole);
        if self.target.group_bytes > self.target.max_lds {
            return Err(self.bad_grid(grid, GridError::TooMuchLds));
        }
        let sizes = Sizes::check(grid, &self.target);
        // The one size that would do says more than the limit does.
        match self.workgroups.objection(grid) {
            Some(remedy) if sizes.is_ok() || required.is_some_and(|it| it != grid.workgroup()) => {
                Err(self.refusal(grid, &remedy))
            }
            _ => sizes.map_err(|cause| self.bad_grid(grid, cause)),
        }
    }

    fn bad_grid(&self, grid: Grid, cause: GridError) -> Error {
        let remedy = match cause {
            GridError::EmptyWorkgroup => {
                "a workgroup must be at least 1 along each axis".to_owned()
            }
            GridError::WorkgroupTooLarge => {
                let most = self.target.max_workgroup;
                format!("its workgroups hold at most {most} work-items")
            }
            GridError::GridTooLarge => {
                "a grid holds fewer than 2^32 work-items along each axis and 2^63 in all; \
                 split the launch"
                    .to_owned()
            }
            GridError::TooMuchLds => format!(
                "it asks for {} bytes of dynamic LDS beside {} of static, and the GPU gives a \
                 workgroup {} in all; ask `Grid::with_lds`, or `--lds`, for less",
                grid.lds(),
                self.target.group_bytes,
                self.target.max_lds
            ),
        };
        self.refusal(grid, &remedy)
    }

    fn refusal(&self, grid: Grid, remedy: &str) -> Error {
        error!(
            InvalidInput,
            "cannot launch `{}` over {:?} work-items in workgroups of {:?}: {remedy}",
            self.name,
            grid.items(),
            grid.workgroup()
        )
    }
}
