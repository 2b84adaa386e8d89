//! Driver calls that give a `Result`, and the contexts that they are made in.

use std::cell::Cell;
use std::ffi::{CStr, c_char};

use super::sys::{self, Api, DeviceAttribute, Status};
use crate::backend::GpuId;
use crate::error::error;
use crate::{Error, Result};

/// Makes one driver call through an [`Api`] or a [`Context`]. It is as unsafe as that call.
macro_rules! call {
    ($through:expr, $function:ident($($argument:expr),* $(,)?)) => {{
        let through = &$through;
        let status = through.status(|api| (api.$function)($($argument),*));
        through.check(stringify!($function), status)
    }};
}
pub(super) use call;

/// What a call that has one out-parameter writes to it.
pub(super) fn output<T: Default>(call: impl FnOnce(*mut T) -> Result<()>) -> Result<T> {
    let mut value = T::default();
    call(&raw mut value).map(|()| value)
}

/// The text in `buffer`, up to its first NUL.
pub(super) fn text(buffer: &[u8]) -> String {
    let text = buffer.split(|byte| *byte == 0).next().unwrap_or_default();
    String::from_utf8_lossy(text).trim().to_owned()
}

impl Api {
    pub(super) fn status(&self, call: impl FnOnce(&Self) -> Status) -> Status {
        call(self)
    }

    pub(super) fn check(&self, function: &str, status: Status) -> Result<()> {
        match status {
            Status::SUCCESS => Ok(()),
            _ => Err(self.error(function, status)),
        }
    }

    fn error(&self, function: &str, status: Status) -> Error {
        let cause = format!("{function} failed with {}", self.describe(status));
        match status {
            Status::OUT_OF_MEMORY => error!(Exhausted, "{cause}; ask for less"),
            Status::NO_DEVICE => no_gpu().context(cause),
            _ => error!(System, "{cause}"),
        }
    }

    /// The driver's own name and words for `status`.
    fn describe(&self, status: Status) -> String {
        let ask = |function: unsafe extern "C" fn(Status, *mut *const c_char) -> Status| {
            let mut text = std::ptr::null();
            // SAFETY: on success it points `text` at a static string.
            unsafe {
                (function(status, &raw mut text) == Status::SUCCESS && !text.is_null())
                    .then(|| CStr::from_ptr(text).to_string_lossy())
            }
        };
        match (ask(self.cuGetErrorName), ask(self.cuGetErrorString)) {
            (Some(name), Some(words)) => format!("{name} ({words})"),
            _ => format!("CUDA error {}", status.0),
        }
    }

    /// Starts the driver and lists its GPUs.
    pub(super) fn devices(&self) -> Result<Vec<sys::Device>> {
        // SAFETY: each call writes only its out-parameter.
        unsafe {
            call!(self, cuInit(0))
                .map_err(|cause| cause.context("cannot start NVIDIA's driver"))?;
            let count = output(|count| call!(self, cuDeviceGetCount(count)))?;
            if count <= 0 {
                return Err(no_gpu());
            }
            let device = |index| output(|device| call!(self, cuDeviceGet(device, index)));
            (0..count).map(device).collect()
        }
    }
}

fn no_gpu() -> Error {
    error!(
        System,
        "the driver sees no NVIDIA GPU; check `nvidia-smi` and CUDA_VISIBLE_DEVICES, \
         or set AQLRT_BACKEND=emu"
    )
}

thread_local! {
    /// The context that this thread has made current, for the calls that it is now making.
    static ENTERED: Cell<Option<sys::Context>> = const { Cell::new(None) };
}

/// One GPU's primary context, which the process keeps to its end. Any thread can use it, and finds
/// its own current context unchanged afterwards.
#[derive(Clone, Copy)]
pub(super) struct Context {
    api: &'static Api,
    device: sys::Device,
    handle: sys::Context,
    pub(super) gpu: GpuId,
}

impl Context {
    pub(super) fn retain(api: &'static Api, device: sys::Device, gpu: GpuId) -> Result<Self> {
        // SAFETY: it writes only its out-parameter.
        let handle = output(|it| unsafe { call!(api, cuDevicePrimaryCtxRetain(it, device)) })?;
        Ok(Self {
            api,
            device,
            handle,
            gpu,
        })
    }

    /// Runs `call` with this context current.
    pub(super) fn status(&self, call: impl FnOnce(&Api) -> Status) -> Status {
        self.enter(|| call(self.api))
            .unwrap_or_else(|status| status)
    }

    /// Makes this context current just once for all the `calls`.
    pub(super) fn batch<T>(&self, calls: impl FnOnce() -> Result<T>) -> Result<T> {
        let refused = |status| self.api.error("cuCtxPushCurrent", status);
        self.enter(calls).map_err(refused)?
    }

    fn enter<T>(&self, work: impl FnOnce() -> T) -> Result<T, Status> {
        let outer = ENTERED.get();
        if outer == Some(self.handle) {
            return Ok(work());
        }
        // SAFETY: the context is never released.
        let pushed = unsafe { (self.api.cuCtxPushCurrent_v2)(self.handle) };
        if pushed != Status::SUCCESS {
            return Err(pushed);
        }
        ENTERED.set(Some(self.handle));
        let result = work();
        ENTERED.set(outer);
        // SAFETY: it undoes the push, and writes only its out-parameter.
        let _ = unsafe { (self.api.cuCtxPopCurrent_v2)(&mut sys::Context::default()) };
        Ok(result)
    }

    pub(super) fn check(&self, function: &str, status: Status) -> Result<()> {
        self.api.check(function, status)
    }

    pub(super) fn name(&self) -> Result<String> {
        let mut name = [0u8; 256];
        let (start, len) = (name.as_mut_ptr().cast(), name.len() as i32);
        // SAFETY: it writes at most `len` bytes.
        unsafe { call!(self, cuDeviceGetName(start, len, self.device))? };
        Ok(text(&name))
    }

    pub(super) fn memory_bytes(&self) -> Result<u64> {
        // SAFETY: it writes only its out-parameter.
        let ask = |it| unsafe { call!(self, cuDeviceTotalMem_v2(it, self.device)) };
        output(ask).map(|bytes: usize| bytes as u64)
    }

    pub(super) fn attribute(&self, which: DeviceAttribute) -> Result<u32> {
        // SAFETY: it writes only its out-parameter.
        let ask = |it| unsafe { call!(self, cuDeviceGetAttribute(it, which, self.device)) };
        output(ask).map(|value| value as u32)
    }

    /// Gives every thread at least this much stack. It waits for running kernels.
    pub(super) fn reserve_stack(&self, bytes: usize) -> Result<()> {
        // SAFETY: they touch only the out-parameter.
        unsafe {
            if output(|it| call!(self, cuCtxGetLimit(it, sys::LIMIT_STACK_SIZE)))? < bytes {
                call!(self, cuCtxSetLimit(sys::LIMIT_STACK_SIZE, bytes))?;
            }
        }
        Ok(())
    }

    /// Waits for all its work.
    pub(super) fn synchronize(&self) -> Result<()> {
        // SAFETY: it has no arguments.
        unsafe { call!(self, cuCtxSynchronize()) }
    }
}
