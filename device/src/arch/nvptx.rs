//! NVIDIA GPUs from sm_70 on, as PTX.
//!
//! Atomics are assembly because LLVM drops the ordering and the scope of `fetch_add` and `swap`.

use core::arch::{asm, global_asm, nvptx};
use core::sync::atomic::Ordering::{self, AcqRel, Acquire, Relaxed, Release, SeqCst};

use super::{Axis, Pause, Scope, Tiling, Update};

/// Assembles `$head.SCOPE$tail`. PTX has no scope narrower than the block.
macro_rules! scoped {
    ($scope:expr, $head:expr, $tail:expr, $($operands:tt)*) => {
        match $scope {
            Scope::Wave | Scope::Workgroup => asm!(concat!($head, ".cta", $tail), $($operands)*),
            Scope::Agent => asm!(concat!($head, ".gpu", $tail), $($operands)*),
            Scope::System => asm!(concat!($head, ".sys", $tail), $($operands)*),
        }
    };
}

/// Assembles an access, given its mnemonics for relaxed, acquire, release and both.
macro_rules! ordered {
    (
        $ordering:expr, $scope:expr,
        [$relaxed:literal, $acquire:literal, $release:literal, $both:literal], $($rest:tt)*
    ) => {{
        // PTX has no sequentially consistent access: its memory model puts a fence before one.
        if matches!($ordering, SeqCst) {
            fence(SeqCst, $scope);
        }
        match $ordering {
            Relaxed => scoped!($scope, $relaxed, $($rest)*),
            Acquire => scoped!($scope, $acquire, $($rest)*),
            Release => scoped!($scope, $release, $($rest)*),
            _ => scoped!($scope, $both, $($rest)*),
        }
    }};
}

macro_rules! load_and_store {
    ($load:ident, $store:ident, $int:ty, $register:ident, $suffix:literal) => {
        #[inline(always)]
        pub(crate) unsafe fn $load(at: *const $int, ordering: Ordering, scope: Scope) -> $int {
            let value;
            // SAFETY: the caller keeps the contract of the atomics.
            unsafe {
                ordered!(
                    ordering, scope, ["ld.relaxed", "ld.acquire", "ld.relaxed", "ld.acquire"],
                    concat!($suffix, " {}, [{}];"), out($register) value, in(reg64) at,
                    options(nostack)
                );
            }
            value
        }

        #[inline(always)]
        pub(crate) unsafe fn $store(at: *mut $int, value: $int, ordering: Ordering, scope: Scope) {
            // SAFETY: the caller keeps the contract of the atomics.
            unsafe {
                ordered!(
                    ordering, scope, ["st.relaxed", "st.relaxed", "st.release", "st.release"],
                    concat!($suffix, " [{}], {};"), in(reg64) at, in($register) value,
                    options(nostack)
                );
            }
        }
    };
}

load_and_store!(load_u32, store_u32, u32, reg32, ".u32");
load_and_store!(load_u64, store_u64, u64, reg64, ".u64");

macro_rules! read_modify_write {
    ($($name:ident($($operand:ident),*): $int:ty, $register:ident, $tail:literal;)*) => {$(
        #[inline(always)]
        pub(crate) unsafe fn $name(
            at: *mut $int, $($operand: $int,)* ordering: Ordering, scope: Scope,
        ) -> $int {
            let old;
            // SAFETY: the caller keeps the contract of the atomics.
            unsafe {
                ordered!(
                    ordering, scope,
                    ["atom.relaxed", "atom.acquire", "atom.release", "atom.acq_rel"],
                    $tail, out($register) old, in(reg64) at, $(in($register) $operand,)*
                    options(nostack)
                );
            }
            old
        }
    )*};
}

read_modify_write! {
    swap_u32(value): u32, reg32, ".exch.b32 {}, [{}], {};";
    swap_u64(value): u64, reg64, ".exch.b64 {}, [{}], {};";
    add_u32(value): u32, reg32, ".add.u32 {}, [{}], {};";
    add_u64(value): u64, reg64, ".add.u64 {}, [{}], {};";
    cas_u32(expected, value): u32, reg32, ".cas.b32 {}, [{}], {}, {};";
    cas_u64(expected, value): u64, reg64, ".cas.b64 {}, [{}], {}, {};";
}

macro_rules! updates {
    ($name:ident, $int:ty, $register:ident, $bits:literal) => {
        #[inline(always)]
        pub(crate) unsafe fn $name(
            at: *mut $int, value: $int, update: Update, ordering: Ordering, scope: Scope,
        ) -> $int {
            let old;
            macro_rules! atom {
                ($operation:literal) => {
                    ordered!(
                        ordering, scope,
                        ["atom.relaxed", "atom.acquire", "atom.release", "atom.acq_rel"],
                        concat!($operation, $bits, " {}, [{}], {};"),
                        out($register) old, in(reg64) at, in($register) value, options(nostack)
                    )
                };
            }
            // SAFETY: the caller keeps the contract of the atomics.
            unsafe {
                match update {
                    Update::And => atom!(".and.b"),
                    Update::Or => atom!(".or.b"),
                    Update::Xor => atom!(".xor.b"),
                    Update::MinUnsigned => atom!(".min.u"),
                    Update::MaxUnsigned => atom!(".max.u"),
                    Update::MinSigned => atom!(".min.s"),
                    Update::MaxSigned => atom!(".max.s"),
                    Update::AddFloat => atom!(".add.f"),
                }
            }
            old
        }
    };
}

updates!(update_u32, u32, reg32, "32");
updates!(update_u64, u64, reg64, "64");

#[inline(always)]
pub(crate) fn fence(ordering: Ordering, scope: Scope) {
    // SAFETY: a fence has no operands and changes no memory.
    unsafe {
        match ordering {
            Relaxed => {}
            Acquire | Release | AcqRel => scoped!(scope, "fence.acq_rel", ";", options(nostack)),
            _ => scoped!(scope, "fence.sc", ";", options(nostack)),
        }
    }
}

/// Unlike `bar.sync`, this form is defined when a warp's lanes arrive apart. It orders memory too.
#[inline(always)]
pub(crate) fn workgroup_barrier() {
    // Not assembly, which LLVM would copy into the branches around it.
    unsafe extern "C" {
        #[link_name = "llvm.nvvm.barrier.cta.sync.all"]
        fn barrier_sync(id: u32);
    }
    // SAFETY: barrier 0 always exists.
    unsafe { barrier_sync(0) }
}

#[inline(always)]
pub(crate) fn lane_id() -> u32 {
    let lane;
    // SAFETY: reads a special register.
    unsafe { asm!("mov.u32 {}, %laneid;", out(reg32) lane, options(pure, nomem, nostack)) };
    lane
}

#[inline(always)]
pub(crate) fn wave_size() -> u32 {
    32
}

#[inline(always)]
pub(super) fn active_mask() -> u64 {
    let mask: u32;
    // SAFETY: only writes its result.
    unsafe { asm!("activemask.b32 {};", out(reg32) mask, options(nostack)) };
    mask.into()
}

#[inline(always)]
pub(super) fn count_below(mask: u64) -> u32 {
    (mask as u32 & !(u32::MAX << (lane_id() % 32))).count_ones()
}

#[inline(always)]
pub(super) fn ballot(mask: u64, vote: bool) -> u64 {
    let votes: u32;
    // SAFETY: `Lanes` has every lane of `mask`, this one included, make this call.
    unsafe {
        asm!(
            "{{ .reg .pred vote; setp.ne.u32 vote, {1}, 0; vote.sync.ballot.b32 {0}, vote, {2}; }}",
            out(reg32) votes, in(reg32) u32::from(vote), in(reg32) mask as u32,
            options(nostack),
        );
    }
    votes.into()
}

#[inline(always)]
pub(super) fn read_lane(mask: u64, value: u32, lane: u32) -> u32 {
    let theirs;
    // SAFETY: `Lanes` has every lane of `mask`, this one and `lane` included, make this call.
    unsafe {
        asm!(
            "shfl.sync.idx.b32 {}, {}, {}, 31, {};",
            out(reg32) theirs, in(reg32) value, in(reg32) lane, in(reg32) mask as u32,
            options(nostack),
        );
    }
    theirs
}

/// The `value` of `lane`, which is in `mask` and may differ between lanes.
#[inline(always)]
pub(crate) fn shuffle(mask: u64, value: u32, lane: u32) -> u32 {
    read_lane(mask, value, lane)
}

/// For a scan over a wave's first lanes: the `value` of the lane just before the run that this
/// one's covers after `STEP` steps.
#[inline(always)]
pub(crate) fn scan_source<const STEP: u32>(mask: u64, value: u32) -> u32 {
    let theirs;
    // SAFETY: `Lanes` has every lane of `mask`, this one and those below included, make this call.
    unsafe {
        asm!(
            "shfl.sync.up.b32 {}, {}, {}, 0, {};",
            out(reg32) theirs, in(reg32) value, in(reg32) 1 << STEP, in(reg32) mask as u32,
            options(nostack),
        );
    }
    theirs
}

/// Whether there is such a lane.
#[inline(always)]
pub(crate) fn has_scan_source(step: u32) -> bool {
    lane_id() >= 1 << step
}

#[inline(always)]
pub(super) fn sync_lanes(mask: u64) {
    // SAFETY: `Lanes` has every lane of `mask`, this one included, make this call.
    unsafe { asm!("bar.warp.sync {};", in(reg32) mask as u32, options(nostack)) }
}

#[inline(always)]
pub(crate) fn sleep(pause: Pause) {
    sleep_for(match pause {
        Pause::Short => 100,
        Pause::Long => 2000,
    });
}

#[inline(always)]
fn sleep_for(nanoseconds: u32) {
    // SAFETY: only passes time.
    unsafe { asm!("nanosleep.u32 {};", in(reg32) nanoseconds, options(nostack)) }
}

/// Sleeps between looks across the bus, for about a fifth of what the `misses` so far took.
#[inline(always)]
pub(crate) fn back_off(misses: u32) {
    sleep_for(1000 << (misses / 4).min(6));
}

/// Waits about as long as a quick handler takes. A look that reaches the host before its answer
/// wastes a round trip. It spins, since a sleep may last twice what it asks for.
#[inline(always)]
pub(crate) fn let_host_answer() {
    const CYCLES: u32 = 1200;
    let now = || {
        let cycles: u32;
        // SAFETY: reads a special register.
        unsafe { asm!("mov.u32 {}, %clock;", out(reg32) cycles, options(nostack)) };
        cycles
    };
    let start = now();
    while now().wrapping_sub(start) < CYCLES {}
}

#[inline(always)]
pub(crate) fn is_on_stack(at: *const u8) -> bool {
    let is_local: u32;
    // SAFETY: only tests the address.
    unsafe {
        asm!(
            "{{ .reg .pred is; isspacep.local is, {1}; selp.u32 {0}, 1, 0, is; }}",
            out(reg32) is_local, in(reg64) at as u64, options(pure, nomem, nostack),
        );
    }
    is_local != 0
}

/// Ends the calling lanes. The rest of the warp runs on.
#[inline(always)]
pub(crate) fn end_wave() -> ! {
    // SAFETY: `exit` does not return.
    unsafe { asm!("exit;", options(noreturn, nostack)) }
}

/// Fails the launch, and the CUDA context with it.
#[inline(always)]
pub(crate) fn trap() -> ! {
    core::intrinsics::abort()
}

/// Counts nanoseconds.
#[inline(always)]
pub(crate) fn steady_counter() -> u64 {
    let ticks;
    // SAFETY: reads a special register.
    unsafe { asm!("mov.u64 {}, %globaltimer;", out(reg64) ticks, options(nostack)) };
    ticks
}

/// A kernel cannot interrupt the host here, so the host polls.
#[inline(always)]
pub(crate) fn send_interrupt(_event: u32) {}

macro_rules! per_axis {
    ($($visibility:vis fn $name:ident = $x:ident, $y:ident, $z:ident;)*) => {$(
        #[inline(always)]
        $visibility fn $name(axis: Axis) -> u32 {
            // SAFETY: reads a special register.
            unsafe {
                match axis {
                    Axis::X => nvptx::$x(),
                    Axis::Y => nvptx::$y(),
                    Axis::Z => nvptx::$z(),
                }
            }
        }
    )*};
}

per_axis! {
    pub(crate) fn workitem_id = _thread_idx_x, _thread_idx_y, _thread_idx_z;
    pub(crate) fn workgroup_id = _block_idx_x, _block_idx_y, _block_idx_z;
    fn block_size = _block_dim_x, _block_dim_y, _block_dim_z;
    fn block_count = _grid_dim_x, _grid_dim_y, _grid_dim_z;
}

/// A CUDA grid is made of whole blocks, of which the last may reach past the work-items.
#[inline(always)]
pub(crate) fn tiling(axis: Axis) -> Tiling {
    let (before_last, group_size) = (block_count(axis).wrapping_sub(1), block_size(axis));
    let last = crate::ptx::grid_size(axis).wrapping_sub(before_last.wrapping_mul(group_size));
    let whole = last == group_size;
    Tiling {
        full_groups: before_last.wrapping_add(whole.into()),
        group_size,
        remainder: if whole { 0 } else { last },
    }
}

global_asm!(".extern .shared .align 16 .b8 aqlrt_lds_start[];");

/// The start of the block's dynamic shared memory, aligned to 16, and its size.
#[inline(always)]
pub(crate) fn dynamic_lds() -> (*mut u8, u32) {
    let (start, bytes);
    // SAFETY: this only takes an address and reads a special register.
    unsafe {
        asm!(
            "cvta.shared.u64 {}, aqlrt_lds_start;",
            "mov.u32 {}, %dynamic_smem_size;",
            out(reg64) start, out(reg32) bytes,
            options(pure, nomem, nostack),
        );
    }
    (start, bytes)
}

/// The shared memory of the declaration `SITE`. The build declares each variable that is named so.
#[inline(always)]
pub(crate) unsafe fn static_lds<T, const SITE: u64>(
    _: unsafe extern "C" fn(u32) -> *mut u8,
) -> *mut u8 {
    let start;
    // SAFETY: this only takes an address.
    unsafe {
        asm!(
            "cvta.shared.u64 {}, aqlrt_static_lds_{}_{};",
            out(reg64) start, const SITE, const size_of::<T>(),
            options(pure, nomem, nostack),
        );
    }
    start
}

/// Calls a function that nothing defines, so that the build refuses a kernel which gets here.
macro_rules! amd_only {
    ($($name:ident -> $result:ty;)*) => {$(
        #[inline(always)]
        pub(crate) fn $name() -> $result {
            unsafe extern "C" {
                #[link_name = concat!("aqlrt_", stringify!($name), "_needs_an_amd_gpu")]
                safe fn missing() -> $result;
            }
            missing()
        }
    )*};
}

amd_only! {
    implicit_args -> *const u8;
    dispatch_packet -> *const u8;
    dispatch_id -> u64;
    queue -> *const u8;
    kernarg_address -> u64;
}
