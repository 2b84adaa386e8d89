//! Launching through NVIDIA's driver alone, which is what aqlrt is compared with.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::ptr::null_mut;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

use libloading::Library;

use crate::Result;

const PTX: &CStr = c"
.version 7.0
.target sm_70
.address_size 64
.visible .entry empty() { ret; }
.visible .entry tally(.param .u64 runs) {
    .reg .b64 at;
    .reg .b32 n;
    ld.param.u64 at, [runs];
    ld.global.u32 n, [at];
    add.u32 n, n, 1;
    st.global.u32 [at], n;
    ret;
}";

const NOT_READY: c_int = 600;
const HOST_ALLOC_DEVICE_MAP: c_uint = 2;
const STREAM_NON_BLOCKING: c_uint = 1;
const EVENT_DISABLE_TIMING: c_uint = 2;

/// Some seconds of looking at a flag.
const MAX_LOOKS: u64 = 1 << 33;

type Handle = u64;

macro_rules! api {
    ($($name:ident($($parameter:ty),*);)*) => {
        #[allow(non_snake_case, clippy::type_complexity)]
        struct Api {
            $($name: unsafe extern "C" fn($($parameter),*) -> c_int,)*
        }

        impl Api {
            fn load() -> Result<Self> {
                // SAFETY: these are the types in `cuda.h`, and the library is never unloaded.
                unsafe {
                    let library = Box::leak(Box::new(Library::new("libcuda.so.1")?));
                    Ok(Self { $($name: *library.get(stringify!($name).as_bytes())?,)* })
                }
            }
        }
    };
}

api! {
    cuInit(c_uint);
    cuDevicePrimaryCtxRetain(*mut Handle, c_int);
    cuCtxSetCurrent(Handle);
    cuModuleLoadData(*mut Handle, *const c_char);
    cuModuleGetFunction(*mut Handle, Handle, *const c_char);
    cuMemAlloc_v2(*mut Handle, usize);
    cuMemHostAlloc(*mut Handle, usize, c_uint);
    cuStreamWriteValue32_v2(Handle, Handle, u32, c_uint);
    cuMemsetD32_v2(Handle, c_uint, usize);
    cuMemcpyDtoH_v2(*mut u32, Handle, usize);
    cuCtxSynchronize();
    cuStreamCreate(*mut Handle, c_uint);
    cuStreamSynchronize(Handle);
    cuEventCreate(*mut Handle, c_uint);
    cuEventRecord(Handle, Handle);
    cuEventQuery(Handle);
    cuLaunchKernel(
        Handle, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, Handle,
        *mut *mut c_void, *mut *mut c_void
    );
}

fn check(status: c_int) -> Result {
    match status {
        0 => Ok(()),
        _ => Err(format!("a bare driver call failed with CUDA error {status}").into()),
    }
}

fn output(call: impl FnOnce(*mut Handle) -> c_int) -> Result<Handle> {
    let mut handle = 0;
    check(call(&raw mut handle)).map(|()| handle)
}

fn poll(query: impl Fn() -> c_int) -> Result {
    loop {
        match query() {
            NOT_READY => {}
            status => return check(status),
        }
    }
}

#[derive(Clone, Copy)]
pub enum Kernel {
    Empty,
    Tally,
}

/// A way to learn that a launch has ended.
#[derive(Clone, Copy)]
pub enum Wait {
    Synchronize,
    QueryEvent,
    WatchFlag,
}

/// One stream of GPU 0. What it makes lasts as long as the process.
pub struct Driver {
    api: Api,
    context: Handle,
    stream: Handle,
    event: Handle,
    empty: Handle,
    tally: Handle,
    runs: Handle,
    flag: Handle,
}

impl Driver {
    pub fn open() -> Result<Self> {
        let api = Api::load()?;
        // SAFETY: each call gets live handles, and writes only its out-parameter or the new word.
        unsafe {
            check((api.cuInit)(0))?;
            let context = output(|it| (api.cuDevicePrimaryCtxRetain)(it, 0))?;
            check((api.cuCtxSetCurrent)(context))?;
            let module = output(|it| (api.cuModuleLoadData)(it, PTX.as_ptr()))?;
            let find =
                |name: &CStr| output(|it| (api.cuModuleGetFunction)(it, module, name.as_ptr()));
            let runs = output(|it| (api.cuMemAlloc_v2)(it, size_of::<u32>()))?;
            check((api.cuMemsetD32_v2)(runs, 0, 1))?;
            check((api.cuCtxSynchronize)())?;
            let driver = Self {
                context,
                stream: output(|it| (api.cuStreamCreate)(it, STREAM_NON_BLOCKING))?,
                event: output(|it| (api.cuEventCreate)(it, EVENT_DISABLE_TIMING))?,
                empty: find(c"empty")?,
                tally: find(c"tally")?,
                flag: output(|it| {
                    (api.cuMemHostAlloc)(it, size_of::<u32>(), HOST_ALLOC_DEVICE_MAP)
                })?,
                runs,
                api,
            };
            check((driver.api.cuCtxSetCurrent)(0))?;
            Ok(driver)
        }
    }

    /// Makes the context current for `work` only: a user of aqlrt has none.
    pub fn within_context<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        // SAFETY: the context is live.
        check(unsafe { (self.api.cuCtxSetCurrent)(self.context) })?;
        let result = work();
        // SAFETY: null unbinds it.
        check(unsafe { (self.api.cuCtxSetCurrent)(0) })?;
        result
    }

    pub fn launch(&self, kernel: Kernel) -> Result {
        let mut parameters = [(&raw const self.runs).cast_mut().cast()];
        let function = match kernel {
            Kernel::Empty => self.empty,
            Kernel::Tally => self.tally,
        };
        let (launch, parameters) = (self.api.cuLaunchKernel, parameters.as_mut_ptr());
        // SAFETY: neither kernel takes more than the address of `runs`.
        check(unsafe {
            launch(
                function,
                1,
                1,
                1,
                1,
                1,
                1,
                0,
                self.stream,
                parameters,
                null_mut(),
            )
        })
    }

    pub fn wait(&self, how: Wait) -> Result {
        let Self {
            api, stream, event, ..
        } = self;
        // SAFETY: the handles are live, and the flag is host memory that both sides use atomically.
        unsafe {
            match how {
                Wait::Synchronize => check((api.cuStreamSynchronize)(*stream)),
                Wait::QueryEvent => {
                    check((api.cuEventRecord)(*event, *stream))?;
                    poll(|| (api.cuEventQuery)(*event))
                }
                Wait::WatchFlag => {
                    let flag = AtomicU32::from_ptr(self.flag as *mut u32);
                    flag.store(0, Relaxed);
                    check((api.cuStreamWriteValue32_v2)(*stream, self.flag, 1, 0))?;
                    let raised = (0..MAX_LOOKS).any(|_| flag.load(Acquire) == 1);
                    raised.then_some(()).ok_or("the flag stayed down".into())
                }
            }
        }
    }

    /// How often [`Kernel::Tally`] has run.
    pub fn runs(&self) -> Result<u32> {
        let mut runs = 0;
        // SAFETY: both sides are one word.
        check(unsafe { (self.api.cuMemcpyDtoH_v2)(&raw mut runs, self.runs, size_of::<u32>()) })?;
        Ok(runs)
    }
}
