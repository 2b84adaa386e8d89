//! HIP as a program beside aqlrt would call it.

use std::ffi::{CStr, CString, c_int, c_void};
use std::{env, fs, ptr};

use crate::llvm_support::{llvm_tool, output_of};

/// `hipHostMallocCoherent` and `hipHostMallocNonCoherent`.
pub const COHERENT: u32 = 0x4000_0000;
pub const NON_COHERENT: u32 = 0x8000_0000;
/// `hipMemcpyDefault`, which leaves the direction to HIP.
const INFER: c_int = 4;

fn library_path() -> String {
    let rocm = env::var("ROCM_PATH").expect("ROCM_PATH is unset; `cargo xtask test` sets it");
    format!("{rocm}/lib/libamdhip64.so")
}

pub fn load(path: &str) -> *mut c_void {
    let name = CString::new(path).unwrap();
    // SAFETY: the name ends in NUL, and the library is never unloaded.
    let library = unsafe { libc::dlopen(name.as_ptr(), libc::RTLD_NOW) };
    assert!(!library.is_null(), "cannot load {path}");
    library
}

pub struct Hip(*mut c_void);

/// Calls a function of HIP's, whose parameters have these types, and asserts that it succeeds.
macro_rules! call {
    ($hip:expr, $name:ident($($argument:expr => $type:ty),*)) => {{
        let name = CString::new(stringify!($name)).unwrap();
        let function: unsafe extern "C" fn($($type),*) -> c_int = $hip.find(&name);
        assert_eq!(function($($argument),*), 0, "{name:?}");
    }};
}

impl Hip {
    /// Loads and starts it.
    pub fn start() -> Self {
        let hip = Self(load(&library_path()));
        // SAFETY: it takes flags, which must be 0.
        unsafe { call!(hip, hipInit(0 => u32)) };
        hip
    }

    /// # Safety
    /// `F` is the type of a pointer to that function.
    unsafe fn find<F>(&self, name: &CStr) -> F {
        // SAFETY: the caller's promise, and the library is loaded.
        unsafe {
            let function = libc::dlsym(self.0, name.as_ptr());
            assert!(!function.is_null(), "HIP has no {name:?}");
            std::mem::transmute_copy(&function)
        }
    }

    pub fn set_device(&self, device: c_int) {
        // SAFETY: it takes a number.
        unsafe { call!(self, hipSetDevice(device => c_int)) };
    }

    pub fn enable_peer(&self, owner: c_int) {
        // SAFETY: it takes numbers.
        unsafe { call!(self, hipDeviceEnablePeerAccess(owner => c_int, 0 => u32)) };
    }

    pub fn malloc(&self, len: usize) -> *mut u32 {
        let mut start = ptr::null_mut();
        // SAFETY: it writes one pointer.
        unsafe { call!(self, hipMalloc(&mut start => &mut *mut u32, 4 * len => usize)) };
        start
    }

    pub fn host_malloc(&self, len: usize, flags: u32) -> *mut u32 {
        let mut start = ptr::null_mut();
        // SAFETY: it writes one pointer.
        unsafe {
            call!(self, hipHostMalloc(&mut start => &mut *mut u32, 4 * len => usize, flags => u32));
        }
        start
    }

    pub fn register(&self, slice: &'static mut [u32]) -> *mut u32 {
        let (bytes, start) = (size_of_val(slice), slice.as_mut_ptr());
        // SAFETY: the memory is never freed.
        unsafe { call!(self, hipHostRegister(start => *mut u32, bytes => usize, 0 => u32)) };
        start
    }

    /// # Safety
    /// HIP allocated it, and nothing uses it again.
    pub unsafe fn free(&self, start: *mut u32) {
        // SAFETY: the caller's promise.
        unsafe { call!(self, hipFree(start => *mut u32)) };
    }

    /// # Safety
    /// Both ranges are allocated, and nothing else uses them.
    pub unsafe fn copy(&self, to: *mut u32, from: *const u32, len: usize) {
        // SAFETY: the caller's promise.
        unsafe {
            call!(self, hipMemcpy(to => *mut u32, from => *const u32, 4 * len => usize, INFER => c_int));
            call!(self, hipDeviceSynchronize());
        }
    }

    /// # Safety
    /// As for [`copy`](Self::copy).
    pub unsafe fn read(&self, from: *const u32, len: usize) -> Vec<u32> {
        let mut values = vec![0; len];
        // SAFETY: the caller's promise.
        unsafe { self.copy(values.as_mut_ptr(), from, len) };
        values
    }

    /// Squares `len` values with a HIP kernel on the current device, and waits for it.
    ///
    /// # Safety
    /// As for [`copy`](Self::copy).
    pub unsafe fn square(&self, mut values: *mut u32, len: u32) {
        let folder = tempfile::tempdir().unwrap();
        let source = folder.path().join("kernels.hip");
        fs::write(&source, include_str!("../c/kernels.hip")).unwrap();
        let code = output_of(
            llvm_tool("clang")
                .args(["--offload-arch=gfx1100", "--offload-device-only", "-O2"])
                .args([
                    "-nogpuinc",
                    "-nogpulib",
                    "--no-gpu-bundle-output",
                    "-o",
                    "-",
                ])
                .arg(source),
        );
        let (mut module, mut kernel, mut args) = (0, 0, [&raw mut values]);
        // SAFETY: the caller's promise, and the kernel takes one pointer.
        unsafe {
            call!(self, hipModuleLoadData(&mut module => &mut usize, code.as_ptr() => *const u8));
            call!(self, hipModuleGetFunction(
                &mut kernel => &mut usize, module => usize, c"square".as_ptr().cast() => *const u8
            ));
            call!(self, hipModuleLaunchKernel(
                kernel => usize, 1 => u32, 1 => u32, 1 => u32, len => u32, 1 => u32, 1 => u32,
                0 => u32, 0 => usize, &mut args => &mut [*mut *mut u32; 1], 0 => usize
            ));
            call!(self, hipDeviceSynchronize());
            call!(self, hipModuleUnload(module => usize));
        }
    }
}
