//! The part of the CUDA driver API that we use, found at run time. The values are `cuda.h`'s.

use std::ffi::{c_char, c_int, c_uint, c_void};

use libloading::Library;

use crate::Result;
use crate::error::error;

const LIBRARY: &str = "libcuda.so.1";

/// A `CUresult`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
#[must_use]
pub(super) struct Status(pub(super) c_int);

impl Status {
    pub(super) const SUCCESS: Self = Self(0);
    pub(super) const OUT_OF_MEMORY: Self = Self(2);
    pub(super) const NO_DEVICE: Self = Self(100);
    pub(super) const NOT_FOUND: Self = Self(500);
    pub(super) const NOT_READY: Self = Self(600);
    pub(super) const NOT_SUPPORTED: Self = Self(801);
}

macro_rules! handles {
    ($($name:ident),*) => {$(
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        #[repr(transparent)]
        pub(super) struct $name(pub(super) u64);
    )*};
}

handles!(Context, Module, Function, Stream, Event, Pointer);
const _: () = assert!(size_of::<usize>() == 8, "CUDA needs a 64-bit host");

#[derive(Clone, Copy, Debug, Default)]
#[repr(transparent)]
pub(super) struct Device(c_int);

#[derive(Clone, Copy)]
#[repr(C)]
pub(super) enum DeviceAttribute {
    MaxThreadsPerBlock = 1,
    MaxBlockX = 2,
    MaxBlockY = 3,
    MaxBlockZ = 4,
    MaxGridX = 5,
    MaxGridY = 6,
    MaxGridZ = 7,
    SharedBytesPerBlock = 8,
    Multiprocessors = 16,
    PciBus = 33,
    PciDevice = 34,
    L2Bytes = 38,
    ThreadsPerMultiprocessor = 39,
    UnifiedAddressing = 41,
    PciDomain = 50,
    CapabilityMajor = 75,
    CapabilityMinor = 76,
    HostAtomics = 86,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(super) enum FunctionAttribute {
    MaxThreadsPerBlock = 0,
    SharedBytes = 1,
    LocalBytes = 3,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(super) enum JitOption {
    ErrorLog = 5,
    ErrorLogBytes = 6,
}

pub(super) const LIMIT_STACK_SIZE: c_int = 0;
pub(super) const HOST_ALLOC_PORTABLE: c_uint = 1;
pub(super) const HOST_ALLOC_DEVICE_MAP: c_uint = 2;
pub(super) const STREAM_NON_BLOCKING: c_uint = 1;
pub(super) const EVENT_DISABLE_TIMING: c_uint = 2;
pub(super) const WRITE_VALUE_FENCED: c_uint = 0;
pub(super) const LAUNCH_PARAM_END: usize = 0;
pub(super) const LAUNCH_PARAM_BUFFER: usize = 1;
pub(super) const LAUNCH_PARAM_BUFFER_SIZE: usize = 2;

macro_rules! functions {
    ($($name:ident($($parameter:ty),*);)*) => {
        /// The driver's entry points.
        #[allow(non_snake_case, clippy::type_complexity)]
        pub(super) struct Api {
            $(pub(super) $name: unsafe extern "C" fn($($parameter),*) -> Status,)*
            /// Drivers before CUDA 11.7 lack it.
            pub(super) cuStreamWriteValue32_v2:
                Option<unsafe extern "C" fn(Stream, Pointer, u32, c_uint) -> Status>,
        }

        impl Api {
            fn find(library: &'static Library) -> Result<Self> {
                // SAFETY: these are the functions' types in `cuda.h`.
                unsafe {
                    Ok(Self {
                        $($name: symbol(library, stringify!($name))?,)*
                        cuStreamWriteValue32_v2: symbol(library, "cuStreamWriteValue32_v2").ok(),
                    })
                }
            }
        }
    };
}

functions! {
    cuInit(c_uint);
    cuGetErrorName(Status, *mut *const c_char);
    cuGetErrorString(Status, *mut *const c_char);
    cuDeviceGetCount(*mut c_int);
    cuDeviceGet(*mut Device, c_int);
    cuDeviceGetName(*mut c_char, c_int, Device);
    cuDeviceTotalMem_v2(*mut usize, Device);
    cuDeviceGetAttribute(*mut c_int, DeviceAttribute, Device);
    cuDevicePrimaryCtxRetain(*mut Context, Device);
    cuCtxPushCurrent_v2(Context);
    cuCtxPopCurrent_v2(*mut Context);
    cuCtxSynchronize();
    cuCtxGetLimit(*mut usize, c_int);
    cuCtxSetLimit(c_int, usize);
    cuMemAlloc_v2(*mut Pointer, usize);
    cuMemFree_v2(Pointer);
    cuMemHostAlloc(*mut Pointer, usize, c_uint);
    cuMemFreeHost(Pointer);
    cuMemcpyHtoDAsync_v2(Pointer, *const u8, usize, Stream);
    cuMemcpyDtoHAsync_v2(*mut u8, Pointer, usize, Stream);
    cuMemcpyAsync(Pointer, Pointer, usize, Stream);
    cuModuleLoadDataEx(*mut Module, *const c_char, c_uint, *mut JitOption, *mut *mut c_void);
    cuModuleUnload(Module);
    cuModuleGetFunction(*mut Function, Module, *const c_char);
    cuModuleGetGlobal_v2(*mut Pointer, *mut usize, Module, *const c_char);
    cuFuncGetAttribute(*mut c_int, FunctionAttribute, Function);
    cuStreamCreate(*mut Stream, c_uint);
    cuStreamSynchronize(Stream);
    cuStreamWaitEvent(Stream, Event, c_uint);
    cuEventCreate(*mut Event, c_uint);
    cuEventDestroy_v2(Event);
    cuEventRecord(Event, Stream);
    cuEventQuery(Event);
    cuLaunchKernel(
        Function, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, Stream,
        *mut *mut c_void, *mut usize
    );
}

/// # Safety
/// The symbol, if there is one, is a `T`.
unsafe fn symbol<T: Copy>(library: &'static Library, name: &str) -> Result<T> {
    // SAFETY: the caller's promise.
    let found = unsafe { library.get::<T>(name.as_bytes()) };
    found.map(|it| *it).map_err(|_| {
        error!(
            System,
            "{LIBRARY} has no `{name}`; install NVIDIA's driver for CUDA 11 or later"
        )
    })
}

impl Api {
    /// Loads the library for good: it has threads and exit handlers of its own.
    pub(super) fn load() -> Result<Self> {
        // SAFETY: the driver's initialisers ask nothing of us.
        let library = unsafe { Library::new(LIBRARY) }.map_err(|cause| {
            error!(
                System,
                "the cuda back end cannot load {LIBRARY} ({cause}); install NVIDIA's driver, add \
                 its folder to LD_LIBRARY_PATH, or set AQLRT_BACKEND=emu"
            )
        })?;
        Self::find(Box::leak(Box::new(library)))
    }
}
