//! The functions of the C library and of libdrm that this library replaces.
//!
//! They run in every process under `aqlrt emulate`, so a call that does not concern the driver must
//! cost next to nothing, take no lock and allocate nothing.
//!
//! Stable Rust cannot define a variadic function. On the 64-bit Linux ABIs a variadic integer or
//! pointer travels as a fixed one does, so `open` and `ioctl` declare their last argument.

mod devices;
mod drm;
mod files;
mod listing;
mod mappings;
mod path;

/// The definition of a C function that ours hides.
macro_rules! next {
    ($name:ident: $type:ty) => {{
        use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};
        // Relaxed: every thread finds the same address, and the code there is already loaded.
        static NEXT: AtomicPtr<std::ffi::c_void> = AtomicPtr::new(std::ptr::null_mut());
        let mut address = NEXT.load(Relaxed);
        if address.is_null() {
            let name = concat!(stringify!($name), "\0");
            address = libc::dlsym(libc::RTLD_NEXT, name.as_ptr().cast());
            NEXT.store(address, Relaxed);
        }
        std::mem::transmute::<*mut std::ffi::c_void, Option<$type>>(address)
            .expect(concat!("the C library has no ", stringify!($name)))
    }};
}
use next;
