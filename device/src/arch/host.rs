//! Stubs that let kernel bodies type-check on the host. Running one panics.

use core::sync::atomic::Ordering;

use super::{Axis, Pause, Scope, Tiling, Update};

#[cold]
fn not_on_a_gpu() -> ! {
    panic!(
        "this part of aqlrt-device works only inside a kernel, but it was called on the host; \
         launch the kernel on a queue instead of calling its code"
    )
}

macro_rules! stubs {
    ($(pub($within:ident) $($word:ident)+ ($($parameter:ty),*) $(-> $result:ty)?;)*) => {$(
        pub($within) $($word)+ ($(_: $parameter),*) $(-> $result)? {
            not_on_a_gpu()
        }
    )*};
}

stubs! {
    pub(crate) unsafe fn load_u32(*const u32, Ordering, Scope) -> u32;
    pub(crate) unsafe fn load_u64(*const u64, Ordering, Scope) -> u64;
    pub(crate) unsafe fn store_u32(*mut u32, u32, Ordering, Scope);
    pub(crate) unsafe fn store_u64(*mut u64, u64, Ordering, Scope);
    pub(crate) unsafe fn swap_u32(*mut u32, u32, Ordering, Scope) -> u32;
    pub(crate) unsafe fn swap_u64(*mut u64, u64, Ordering, Scope) -> u64;
    pub(crate) unsafe fn add_u32(*mut u32, u32, Ordering, Scope) -> u32;
    pub(crate) unsafe fn add_u64(*mut u64, u64, Ordering, Scope) -> u64;
    pub(crate) unsafe fn cas_u32(*mut u32, u32, u32, Ordering, Scope) -> u32;
    pub(crate) unsafe fn cas_u64(*mut u64, u64, u64, Ordering, Scope) -> u64;
    pub(crate) unsafe fn update_u32(*mut u32, u32, Update, Ordering, Scope) -> u32;
    pub(crate) unsafe fn update_u64(*mut u64, u64, Update, Ordering, Scope) -> u64;
    pub(crate) fn fence(Ordering, Scope);
    pub(crate) fn workgroup_barrier();
    pub(crate) fn lane_id() -> u32;
    pub(crate) fn wave_size() -> u32;
    pub(super) fn active_mask() -> u64;
    pub(super) fn count_below(u64) -> u32;
    pub(super) fn ballot(u64, bool) -> u64;
    pub(super) fn read_lane(u64, u32, u32) -> u32;
    pub(crate) fn shuffle(u64, u32, u32) -> u32;
    pub(crate) fn has_scan_source(u32) -> bool;
    pub(super) fn sync_lanes(u64);
    pub(crate) fn sleep(Pause);
    pub(crate) fn back_off(u32);
    pub(crate) fn let_host_answer();
    pub(crate) fn is_on_stack(*const u8) -> bool;
    pub(crate) fn end_wave() -> !;
    pub(crate) fn trap() -> !;
    pub(crate) fn steady_counter() -> u64;
    pub(crate) fn send_interrupt(u32);
    pub(crate) fn workitem_id(Axis) -> u32;
    pub(crate) fn workgroup_id(Axis) -> u32;
    pub(crate) fn tiling(Axis) -> Tiling;
    pub(crate) fn dynamic_lds() -> (*mut u8, u32);
    pub(crate) fn implicit_args() -> *const u8;
    pub(crate) fn dispatch_packet() -> *const u8;
    pub(crate) fn dispatch_id() -> u64;
    pub(crate) fn queue() -> *const u8;
    pub(crate) fn kernarg_address() -> u64;
}

#[allow(clippy::extra_unused_type_parameters, reason = "GPUs use its size")]
pub(crate) unsafe fn static_lds<T, const SITE: u64>(
    _: unsafe extern "C" fn(u32) -> *mut u8,
) -> *mut u8 {
    not_on_a_gpu()
}

pub(crate) fn scan_source<const STEP: u32>(_: u64, _: u32) -> u32 {
    not_on_a_gpu()
}
