//! `munmap`.

use std::ffi::{c_int, c_void};

#[unsafe(no_mangle)]
unsafe extern "C" fn munmap(start: *mut c_void, bytes: usize) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { crate::quarantine::unmap(start, bytes) }
}
