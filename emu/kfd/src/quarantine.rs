//! Keeps the addresses of freed buffers from being used again for a while, so that a stale pointer
//! faults instead of landing in a newer buffer.
//!
//! ROCr takes its GPU addresses from `mmap`, and gives them back with `munmap` just after it has freed
//! a buffer. That one call is answered with an empty mapping instead.

use std::collections::VecDeque;
use std::ffi::{c_int, c_void};
use std::ptr;
use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use aqlrt_emu::limits::{QUARANTINED_ALLOCATIONS, QUARANTINED_BYTES};

/// The start and the size of the buffer that was freed last. Relaxed: the thread that frees it is the
/// one that unmaps it, and if another gets between them, a buffer only goes without quarantine.
static JUST_FREED: [AtomicUsize; 2] = [const { AtomicUsize::new(0) }; 2];
/// Starts and sizes, oldest first.
static HELD: Mutex<VecDeque<(usize, usize)>> = Mutex::new(VecDeque::new());

pub(crate) fn expect_unmapping(address: u64, bytes: usize) {
    JUST_FREED[0].store(address as usize, Relaxed);
    JUST_FREED[1].store(bytes, Relaxed);
}

/// Stands in for `munmap`.
///
/// # Safety
/// As for that.
pub(crate) unsafe fn unmap(start: *mut c_void, bytes: usize) -> c_int {
    let [freed_start, freed_bytes] = &JUST_FREED;
    let is_freed = !start.is_null()
        && freed_bytes.load(Relaxed) == bytes
        && (freed_start.compare_exchange(start.addr(), 0, Relaxed, Relaxed)).is_ok();
    // SAFETY: the caller gives the range up.
    unsafe {
        match is_freed && hold(start, bytes) {
            true => 0,
            false => release(start, bytes),
        }
    }
}

/// # Safety
/// Nothing uses the range any more.
unsafe fn hold(start: *mut c_void, bytes: usize) -> bool {
    // In the child of a `fork`, the lock may never be released.
    let Ok(mut held) = HELD.try_lock() else {
        return false;
    };
    let flags = libc::MAP_FIXED | libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
    // SAFETY: the caller's promise.
    if unsafe { libc::mmap(start, bytes, libc::PROT_NONE, flags, -1, 0) } != start {
        return false;
    }
    let mut total = bytes + held.iter().map(|&(_, bytes)| bytes).sum::<usize>();
    while (held.len() >= QUARANTINED_ALLOCATIONS || total as u64 > QUARANTINED_BYTES)
        && let Some((oldest, size)) = held.pop_front()
    {
        total -= size;
        // SAFETY: it is an empty mapping of our own.
        unsafe { release(ptr::without_provenance_mut(oldest), size) };
    }
    held.push_back((start.addr(), bytes));
    true
}

/// The system call itself: looking up the C library's function may allocate, and allocators unmap.
///
/// # Safety
/// As for `munmap`.
unsafe fn release(start: *mut c_void, bytes: usize) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { libc::syscall(libc::SYS_munmap, start, bytes) as c_int }
}
