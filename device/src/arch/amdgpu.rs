//! AMD GPUs from gfx9 on. The `aqlrt_*` functions are the shim that `aqlrt-build` links in.

use core::arch::amdgpu as gcn;
use core::mem::offset_of;
use core::sync::atomic::Ordering;

use aqlrt_abi::{ImplicitArgs, KernelDispatch};

use super::{Axis, Pause, Scope, Tiling, Update};

unsafe extern "C" {
    safe fn aqlrt_implicit_args() -> *const u8;
    safe fn aqlrt_kernargs() -> *const u8;
    fn aqlrt_implicit_word(offset: usize) -> u32;
    safe fn aqlrt_global(address: u64) -> *mut u8;
    safe fn aqlrt_assume_single();
    safe fn aqlrt_is_known_single() -> u32;
    safe fn aqlrt_opaque_zero() -> u32;
    safe fn aqlrt_dispatch_packet() -> *const u8;
    safe fn aqlrt_queue() -> *const u8;
    safe fn aqlrt_dynamic_lds() -> *mut u8;
    safe fn aqlrt_is_on_stack(at: *const u8) -> u32;
    safe fn aqlrt_steady_counter() -> u64;
    safe fn aqlrt_send_interrupt(payload: u32);
    safe fn aqlrt_workgroup_barrier();
    safe fn aqlrt_wave_barrier();
    safe fn aqlrt_fence(ordering: u32, scope: Scope);
}

/// The shim's code for an ordering.
#[inline(always)]
fn code(ordering: Ordering) -> u32 {
    match ordering {
        Ordering::Relaxed => 0,
        Ordering::Acquire => 1,
        Ordering::Release => 2,
        Ordering::AcqRel => 3,
        _ => 4,
    }
}

macro_rules! atomics {
    ($($name:ident = $shim:ident($at:ty $(, $operand:ident: $int:ty)*) $(-> $old:ty)?;)*) => {$(
        #[inline(always)]
        pub(crate) unsafe fn $name(
            at: $at, $($operand: $int,)* ordering: Ordering, scope: Scope,
        ) $(-> $old)? {
            unsafe extern "C" {
                fn $shim(at: $at, $($operand: $int,)* ordering: u32, scope: Scope) $(-> $old)?;
            }
            // SAFETY: the caller keeps the contract of the atomics, and both codes are in range.
            unsafe { $shim(at, $($operand,)* code(ordering), scope) }
        }
    )*};
}

atomics! {
    load_u32 = aqlrt_load_u32(*const u32) -> u32;
    load_u64 = aqlrt_load_u64(*const u64) -> u64;
    store_u32 = aqlrt_store_u32(*mut u32, value: u32);
    store_u64 = aqlrt_store_u64(*mut u64, value: u64);
    swap_u32 = aqlrt_swap_u32(*mut u32, value: u32) -> u32;
    swap_u64 = aqlrt_swap_u64(*mut u64, value: u64) -> u64;
    add_u32 = aqlrt_add_u32(*mut u32, value: u32) -> u32;
    add_u64 = aqlrt_add_u64(*mut u64, value: u64) -> u64;
    update_u32 = aqlrt_update_u32(*mut u32, value: u32, update: Update) -> u32;
    update_u64 = aqlrt_update_u64(*mut u64, value: u64, update: Update) -> u64;
    cas_u32 = aqlrt_cas_u32(*mut u32, expected: u32, value: u32) -> u32;
    cas_u64 = aqlrt_cas_u64(*mut u64, expected: u64, value: u64) -> u64;
}

#[inline(always)]
pub(crate) fn fence(ordering: Ordering, scope: Scope) {
    aqlrt_fence(code(ordering), scope);
}

#[inline(always)]
pub(crate) fn workgroup_barrier() {
    aqlrt_workgroup_barrier();
}

#[inline(always)]
pub(crate) fn lane_id() -> u32 {
    count_below(u64::MAX)
}

#[inline(always)]
pub(crate) fn wave_size() -> u32 {
    gcn::wavefrontsize()
}

#[inline(always)]
pub(super) fn active_mask() -> u64 {
    gcn::ballot(true)
}

#[inline(always)]
pub(super) fn count_below(mask: u64) -> u32 {
    let low = gcn::mbcnt_lo(mask as u32, 0);
    if wave_size() == 32 {
        low
    } else {
        gcn::mbcnt_hi((mask >> 32) as u32, low)
    }
}

#[inline(always)]
pub(super) fn ballot(_mask: u64, vote: bool) -> u64 {
    gcn::ballot(vote)
}

#[inline(always)]
pub(super) fn read_lane(_mask: u64, value: u32, lane: u32) -> u32 {
    // SAFETY: callers pass the same lane in all active lanes.
    unsafe { gcn::readlane_u32(value, lane) }
}

/// The `value` of `lane`, which is active and may differ between lanes.
#[inline(always)]
pub(crate) fn shuffle(_mask: u64, value: u32, lane: u32) -> u32 {
    // SAFETY: it reads only registers, and gives 0 for a lane that is not active.
    let permuted = |value| unsafe { gcn::ds_bpermute(lane.wrapping_mul(4), value) };
    let near = permuted(value);
    // On gfx10 and gfx11 a permute stays within its half of a wave64.
    if wave_size() == 32 || !cfg!(any(aqlrt_gfx = "10", aqlrt_gfx = "11")) {
        return near;
    }
    let is_far = (lane ^ lane_id()) & 32 != 0;
    // The swapped value passes through a lane of this half, so that one must be active too.
    #[cfg(aqlrt_gfx = "11")]
    if active_mask() == u64::MAX {
        // SAFETY: gfx11 has the instruction.
        let far = permuted(unsafe { gcn::permlane64_u32(value) });
        return if is_far { far } else { near };
    }
    let (mut result, mut waiting) = (near, gcn::ballot(is_far));
    while waiting != 0 {
        let source = read_lane(0, lane, waiting.trailing_zeros());
        let theirs = read_lane(0, value, source);
        if lane == source {
            result = theirs;
        }
        waiting &= gcn::ballot(lane != source);
    }
    result
}

/// For a scan over a wave's first lanes: the `value` of the lane just before the run that this
/// one's covers after `STEP` steps. Four steps cover each row of 16, and two more join the rows.
#[inline(always)]
pub(crate) fn scan_source<const STEP: u32>(_mask: u64, value: u32) -> u32 {
    const ROW_SHR: u32 = 0x110;
    macro_rules! shifted {
        ($by:literal) => {
            // SAFETY: every GPU from gfx9 on shifts within rows.
            unsafe { gcn::update_dpp::<{ ROW_SHR + $by }, 0xf, 0xf, true>(0, value) }
        };
    }
    let of = |lane| read_lane(0, value, lane);
    match STEP {
        0 => shifted!(1),
        1 => shifted!(2),
        2 => shifted!(4),
        3 => shifted!(8),
        4 if wave_size() == 32 => of(15),
        4 => {
            let (low, high) = (of(15), of(47));
            if lane_id() < 32 { low } else { high }
        }
        _ => of(31),
    }
}

/// Whether there is such a lane.
#[inline(always)]
pub(crate) fn has_scan_source(step: u32) -> bool {
    match step {
        0..4 => lane_id() % 16 >= 1 << step,
        _ => lane_id() >> step & 1 != 0,
    }
}

/// Lanes run in lockstep and a later release waits for the whole wave's accesses, so this only has
/// to hold the compiler back.
#[inline(always)]
pub(super) fn sync_lanes(_mask: u64) {
    aqlrt_wave_barrier();
}

/// The unit of `s_sleep` is 64 clock cycles.
#[inline(always)]
pub(crate) fn sleep(pause: Pause) {
    match pause {
        Pause::Short => gcn::s_sleep::<3>(),
        Pause::Long => gcn::s_sleep::<127>(),
    }
}

/// Sleeps between looks across the bus, for longer after many `misses`.
#[inline(always)]
pub(crate) fn back_off(misses: u32) {
    sleep(if misses < 8 {
        Pause::Short
    } else {
        Pause::Long
    });
}

/// Waits about as long as a quick handler takes. A look that reaches the host before its answer
/// wastes a round trip.
#[inline(always)]
pub(crate) fn let_host_answer() {
    gcn::s_sleep::<12>();
}

/// The running kernel's arguments. It must be inlined into the entry.
#[inline(always)]
pub(crate) fn kernargs() -> *const u8 {
    aqlrt_kernargs()
}

#[inline(always)]
pub(crate) fn is_on_stack(at: *const u8) -> bool {
    aqlrt_is_on_stack(at) != 0
}

/// Ends every lane of the wave, active or not.
#[inline(always)]
pub(crate) fn end_wave() -> ! {
    gcn::endpgm()
}

/// Puts the queue into its error state.
#[inline(always)]
pub(crate) fn trap() -> ! {
    core::intrinsics::abort()
}

#[inline(always)]
pub(crate) fn steady_counter() -> u64 {
    aqlrt_steady_counter()
}

/// Interrupts the host, once for the whole wave. `event` must be the same in all active lanes.
#[inline(always)]
pub(crate) fn send_interrupt(event: u32) {
    let payload_bits = if cfg!(aqlrt_gfx = "10") { 23 } else { 24 };
    aqlrt_send_interrupt(gcn::readfirstlane_u32(event) & ((1 << payload_bits) - 1));
}

#[inline(always)]
pub(crate) fn workitem_id(axis: Axis) -> u32 {
    match axis {
        Axis::X => gcn::workitem_id_x(),
        Axis::Y => gcn::workitem_id_y(),
        Axis::Z => gcn::workitem_id_z(),
    }
}

#[inline(always)]
pub(crate) fn workgroup_id(axis: Axis) -> u32 {
    match axis {
        Axis::X => gcn::workgroup_id_x(),
        Axis::Y => gcn::workgroup_id_y(),
        Axis::Z => gcn::workgroup_id_z(),
    }
}

/// Reads the implicit arguments, which are cached. The dispatch packet is not.
#[inline(always)]
pub(crate) fn tiling(axis: Axis) -> Tiling {
    // SAFETY: the launcher filled the block, and these offsets lie inside it.
    let word = |offset: usize| unsafe { aqlrt_implicit_word(offset & !3) };
    // Only whole words can come by scalar loads, which are quicker and take no vector registers.
    let half = |offset: usize| word(offset) >> (offset % 4 * 8) & 0xffff;
    Tiling {
        full_groups: word(offset_of!(ImplicitArgs, block_count) + 4 * axis as usize),
        group_size: half(offset_of!(ImplicitArgs, group_size) + 2 * axis as usize),
        remainder: half(offset_of!(ImplicitArgs, remainder) + 2 * axis as usize),
    }
}

/// Tells the compiler that the running kernel has one work-item.
#[inline(always)]
pub(crate) fn assume_single() {
    aqlrt_assume_single();
}

/// Whether the compiler can see that [`assume_single`] came before. It is always a constant.
#[inline(always)]
pub(crate) fn is_known_single() -> bool {
    aqlrt_is_known_single() != 0
}

/// A pointer to `address`, which is in neither LDS nor scratch. Saying so lets the compiler use
/// scalar loads and scalar base addresses.
#[inline(always)]
pub(crate) fn global<T>(address: u64) -> *mut T {
    aqlrt_global(address).cast()
}

/// `at`, in a form that might differ between lanes. Otherwise LLVM wraps an atomic add in code that
/// combines a wave's lanes, which is wasted where one lane already acts for them all.
#[inline(always)]
pub(crate) fn per_lane<T>(at: *mut T) -> *mut T {
    at.wrapping_byte_add(aqlrt_opaque_zero() as usize)
}

/// Calling this adds the block to the kernel's argument segment.
#[inline(always)]
pub(crate) fn implicit_args() -> *const u8 {
    aqlrt_implicit_args()
}

#[inline(always)]
pub(crate) fn dispatch_packet() -> *const u8 {
    aqlrt_dispatch_packet()
}

#[inline(always)]
pub(crate) fn dispatch_id() -> u64 {
    gcn::dispatch_id()
}

/// The `amd_queue_t` that the kernel was launched from.
#[inline(always)]
pub(crate) fn queue() -> *const u8 {
    aqlrt_queue()
}

/// Goes through the dispatch packet: LLVM's kernarg pointer is null outside the entry function.
/// So it is right only on a ring whose slots are not filled again before their kernels complete.
#[inline(always)]
pub(crate) fn kernarg_address() -> u64 {
    // SAFETY: the ring outlives the kernel.
    unsafe {
        (*dispatch_packet().cast::<KernelDispatch>())
            .kernarg_address
            .0
    }
}

/// The start of the workgroup's dynamic LDS, aligned to 16, and its size.
#[inline(always)]
pub(crate) fn dynamic_lds() -> (*mut u8, u32) {
    // SAFETY: the launcher filled the block, and this word lies inside it.
    let bytes = unsafe { aqlrt_implicit_word(offset_of!(ImplicitArgs, dynamic_lds_size)) };
    (aqlrt_dynamic_lds(), bytes)
}

/// The LDS of the declaration whose function is `memory`.
#[inline(always)]
pub(crate) unsafe fn static_lds<T, const SITE: u64>(
    memory: unsafe extern "C" fn(u32) -> *mut u8,
) -> *mut u8 {
    // SAFETY: it only returns an address.
    unsafe { memory(size_of::<T>() as u32) }
}
