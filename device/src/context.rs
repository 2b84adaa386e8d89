//! How a running kernel finds the runtime that launched it.

use core::mem::offset_of;

use aqlrt_abi::Address;
use aqlrt_abi::wire::{CellHead, Context, LaunchHeader, TreeId};

use crate::arch::{self, Scope};
use crate::raw::memory::ScopedWord;

/// The host fills this when it loads the module, before any kernel runs.
#[cfg_attr(
    any(target_arch = "amdgpu", target_arch = "nvptx64"),
    unsafe(no_mangle)
)]
// SAFETY: a context is `Pod`, so all zeros is a valid one.
static mut AQLRT_CONTEXT: Context = unsafe { core::mem::zeroed() };

/// This module's context, which is all zeros under a foreign loader.
#[inline(always)]
pub(crate) fn context() -> &'static Context {
    let context = &raw const AQLRT_CONTEXT;
    // SAFETY: nothing writes it while a kernel of this module runs.
    unsafe { &*context }
}

/// The memory of one typed launch: a [`CellHead`], and then its arguments.
#[derive(Clone, Copy)]
pub(crate) struct Cell(pub(crate) Address);

impl Cell {
    /// The running kernel's, unless it came through the raw layer or a foreign launcher.
    #[inline(always)]
    pub(crate) fn running() -> Option<Self> {
        let secret = context().secret;
        if cfg!(target_arch = "nvptx64") || secret == 0 {
            return None;
        }
        let cell = Self(LaunchHeader::before(Address(arch::kernarg_address()))?);
        // SAFETY: it lies in the same page as the arguments, and any bytes are a header.
        (unsafe { cell.header() }.seal == cell.0.0 ^ secret).then_some(cell)
    }

    /// Its header, less the count of holds.
    ///
    /// # Safety
    /// The cell is live, and nobody is filling it.
    #[inline(always)]
    pub(crate) unsafe fn header(self) -> LaunchHeader {
        let at = arch::global::<LaunchHeader>(self.0.0);
        // SAFETY: the caller's promise; only that count changes afterwards.
        unsafe {
            LaunchHeader {
                seal: (*at).seal,
                tree: (*at).tree,
                signal: (*at).signal,
                join: (*at).join,
                duties: (*at).duties,
                holds: 0,
            }
        }
    }

    /// How many frames its kernel's waves hold.
    ///
    /// # Safety
    /// The cell is live for as long as the result is used.
    #[inline(always)]
    pub(crate) unsafe fn holds(self) -> ScopedWord<u32> {
        let offset = offset_of!(CellHead, header) + offset_of!(LaunchHeader, holds);
        // SAFETY: the caller's promise.
        unsafe { ScopedWord::new(self.0.offset(offset as u64), Scope::System) }
    }
}

/// The tree that this launch belongs to, or [`TreeId::NONE`].
#[inline(always)]
pub(crate) fn tree() -> TreeId {
    #[cfg(target_arch = "nvptx64")]
    return crate::ptx::tree();
    #[cfg(not(target_arch = "nvptx64"))]
    // SAFETY: it is the running kernel's cell.
    Cell::running().map_or(TreeId::NONE, |cell| unsafe { cell.header() }.tree)
}
