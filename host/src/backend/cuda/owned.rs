//! Types that own the driver's objects. Calls that wait for running kernels say so.

use std::ffi::{CStr, CString};
use std::ptr::{self, NonNull};

use super::checked::{Context, call, output, text};
use super::sys::{self, FunctionAttribute, JitOption, Status};
use crate::Result;
use crate::backend::{ArgBytes, GpuId};
use crate::error::error;

const JIT_LOG_BYTES: usize = 8192;

/// Whose memory an allocation is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Side {
    /// Pinned, and at the same address for the host and every GPU.
    Host,
    Gpu(GpuId),
}

/// Memory. Dropping it waits for running kernels.
pub(super) struct Allocation {
    context: Context,
    pub(super) start: sys::Pointer,
    pub(super) side: Side,
    pub(super) bytes: usize,
}

impl Allocation {
    pub(super) fn new(context: Context, side: Side, bytes: usize) -> Result<Self> {
        let flags = sys::HOST_ALLOC_PORTABLE | sys::HOST_ALLOC_DEVICE_MAP;
        // SAFETY: each writes only its out-parameter.
        let start = output(|start| unsafe {
            match side {
                Side::Host => call!(context, cuMemHostAlloc(start, bytes, flags)),
                Side::Gpu(_) => call!(context, cuMemAlloc_v2(start, bytes)),
            }
        })?;
        Ok(Self {
            context,
            start,
            side,
            bytes,
        })
    }

    pub(super) fn host_pointer(&self) -> Option<NonNull<u8>> {
        NonNull::new(self.start.0 as *mut u8).filter(|_| self.side == Side::Host)
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: the memory is ours. This fails only in a lost context, whose memory is gone.
        let _ = unsafe {
            match self.side {
                Side::Host => call!(self.context, cuMemFreeHost(self.start)),
                Side::Gpu(_) => call!(self.context, cuMemFree_v2(self.start)),
            }
        };
    }
}

/// Loaded code. Loading it, finding its functions and dropping it wait for running kernels.
pub(super) struct Module {
    context: Context,
    handle: sys::Module,
}

fn c_string(what: &str, text: &str) -> Result<CString> {
    CString::new(text).map_err(|_| error!(Load, "{what} holds a NUL byte; rebuild it"))
}

impl Module {
    pub(super) fn load(context: Context, ptx: &str) -> Result<Self> {
        let ptx = c_string("the PTX", ptx)?;
        let mut log = vec![0u8; JIT_LOG_BYTES];
        let mut keys = [JitOption::ErrorLog, JitOption::ErrorLogBytes];
        let mut values = [
            log.as_mut_ptr().cast(),
            ptr::without_provenance_mut(log.len()),
        ];
        let (keys, values) = (keys.as_mut_ptr(), values.as_mut_ptr());
        // SAFETY: there are two options, and the log is as long as they say.
        let load = |it| unsafe {
            call!(
                context,
                cuModuleLoadDataEx(it, ptx.as_ptr(), 2, keys, values)
            )
        };
        let handle = output(load).map_err(|cause| match text(&log).as_str() {
            "" => cause,
            log => error!(Load, "{cause}; the driver's compiler says:\n{log}"),
        })?;
        Ok(Self { context, handle })
    }

    /// The kernel `name`, which the driver loads now if it put that off.
    pub(super) fn function(&self, name: &str) -> Result<sys::Function> {
        let name = c_string("a kernel's name", name)?;
        // SAFETY: the module is loaded, and it writes only its out-parameter.
        output(|it| unsafe {
            call!(
                self.context,
                cuModuleGetFunction(it, self.handle, name.as_ptr())
            )
        })
    }

    /// # Safety
    /// `function` is one of this module's.
    pub(super) unsafe fn attribute(
        &self,
        function: sys::Function,
        which: FunctionAttribute,
    ) -> Result<u32> {
        // SAFETY: the caller's promise.
        let ask = |it| unsafe { call!(self.context, cuFuncGetAttribute(it, which, function)) };
        output(ask).map(|value| value as u32)
    }

    /// The address and size of the variable `name`, if there is one.
    pub(super) fn global(&self, name: &CStr) -> Result<Option<(sys::Pointer, usize)>> {
        let (mut start, mut bytes) = Default::default();
        // SAFETY: the module is loaded, and it writes only its out-parameters.
        let status = self.context.status(|api| unsafe {
            (api.cuModuleGetGlobal_v2)(&raw mut start, &raw mut bytes, self.handle, name.as_ptr())
        });
        if status == Status::NOT_FOUND {
            return Ok(None);
        }
        self.context.check("cuModuleGetGlobal", status)?;
        Ok(Some((start, bytes)))
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: the module is ours. This fails only in a lost context.
        let _ = unsafe { call!(self.context, cuModuleUnload(self.handle)) };
    }
}

/// A point in a stream.
pub(super) struct Event {
    context: Context,
    handle: sys::Event,
}

impl Event {
    pub(super) fn new(context: Context) -> Result<Self> {
        // SAFETY: it writes only its out-parameter.
        let create = |it| unsafe { call!(context, cuEventCreate(it, sys::EVENT_DISABLE_TIMING)) };
        output(create).map(|handle| Self { context, handle })
    }

    /// Whether the stream has reached it. An error is a fault of some kernel in the context.
    pub(super) fn has_happened(&self) -> Result<bool> {
        // SAFETY: the event is ours.
        let query = |api: &sys::Api| unsafe { (api.cuEventQuery)(self.handle) };
        match self.context.status(query) {
            Status::NOT_READY => Ok(false),
            status => self.context.check("cuEventQuery", status).map(|()| true),
        }
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: the event is ours, and the driver keeps it for streams that still wait for it.
        let _ = unsafe { call!(self.context, cuEventDestroy_v2(self.handle)) };
    }
}

/// A kernel with its shape and parameters.
#[derive(Default)]
pub(super) struct Kernel {
    pub(super) function: sys::Function,
    pub(super) blocks: [u32; 3],
    pub(super) threads: [u32; 3],
    /// Dynamic shared memory for each block.
    pub(super) shared_bytes: u32,
    pub(super) parameters: ArgBytes,
}

/// A stream that is not ordered with the default one. It lasts as long as the process.
#[derive(Clone, Copy)]
pub(super) struct Stream {
    context: Context,
    handle: sys::Stream,
}

impl Stream {
    /// It may wait for running kernels.
    pub(super) fn new(context: Context) -> Result<Self> {
        // SAFETY: it writes only its out-parameter.
        let create = |it| unsafe { call!(context, cuStreamCreate(it, sys::STREAM_NON_BLOCKING)) };
        output(create).map(|handle| Self { context, handle })
    }

    /// # Safety
    /// The parameters suit the function, and it and its memory last until it ends.
    pub(super) unsafe fn launch(&self, kernel: &Kernel) -> Result<()> {
        let bytes = kernel.parameters.len();
        let mut extra = [
            sys::LAUNCH_PARAM_BUFFER,
            kernel.parameters.as_ptr().expose_provenance(),
            sys::LAUNCH_PARAM_BUFFER_SIZE,
            (&raw const bytes).expose_provenance(),
            sys::LAUNCH_PARAM_END,
        ];
        let ([x, y, z], [tx, ty, tz]) = (kernel.blocks, kernel.threads);
        let (function, shared, stream) = (kernel.function, kernel.shared_bytes, self.handle);
        let (unused, extra) = (ptr::null_mut(), extra.as_mut_ptr());
        // SAFETY: the caller's promise; the driver copies the parameters before it returns.
        unsafe {
            call!(
                self.context,
                cuLaunchKernel(function, x, y, z, tx, ty, tz, shared, stream, unused, extra)
            )
        }
    }

    pub(super) fn record(&self, event: &Event) -> Result<()> {
        // SAFETY: both are live.
        unsafe { call!(self.context, cuEventRecord(event.handle, self.handle)) }
    }

    /// Has it store 1 to `flag` after its earlier work and a fence at system scope. False if the
    /// driver will not.
    ///
    /// # Safety
    /// `flag` lasts until then.
    pub(super) unsafe fn raise(&self, flag: sys::Pointer) -> bool {
        let status = self
            .context
            .status(|api| match api.cuStreamWriteValue32_v2 {
                // SAFETY: the caller's promise.
                Some(write) => unsafe { write(self.handle, flag, 1, sys::WRITE_VALUE_FENCED) },
                None => Status::NOT_SUPPORTED,
            });
        status == Status::SUCCESS
    }

    /// Holds its later work until `event`, which has been recorded.
    pub(super) fn follow(&self, event: &Event) -> Result<()> {
        // SAFETY: both are live.
        unsafe {
            call!(
                self.context,
                cuStreamWaitEvent(self.handle, event.handle, 0)
            )
        }
    }

    pub(super) fn synchronize(&self) -> Result<()> {
        // SAFETY: the stream is live.
        unsafe { call!(self.context, cuStreamSynchronize(self.handle)) }
    }

    /// Copies between any two of the driver's allocations, and waits for that.
    ///
    /// # Safety
    /// The ranges are allocated, and nothing else writes the source or uses the target meanwhile.
    pub(super) unsafe fn copy(
        &self,
        to: sys::Pointer,
        from: sys::Pointer,
        bytes: usize,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { call!(self.context, cuMemcpyAsync(to, from, bytes, self.handle))? };
        self.synchronize()
    }

    /// Copies out of GPU memory, and waits for that.
    ///
    /// # Safety
    /// The range is allocated, and nothing writes it meanwhile.
    pub(super) unsafe fn read(&self, from: sys::Pointer, to: &mut [u8]) -> Result<()> {
        // SAFETY: the caller's promise; `to` is borrowed until the copy has ended.
        unsafe {
            call!(
                self.context,
                cuMemcpyDtoHAsync_v2(to.as_mut_ptr(), from, to.len(), self.handle)
            )?
        };
        self.synchronize()
    }

    /// Copies into GPU memory, and waits for that.
    ///
    /// # Safety
    /// The range is allocated, and nothing else uses it meanwhile.
    pub(super) unsafe fn write(&self, to: sys::Pointer, from: &[u8]) -> Result<()> {
        // SAFETY: the caller's promise; `from` is borrowed until the copy has ended.
        unsafe {
            call!(
                self.context,
                cuMemcpyHtoDAsync_v2(to, from.as_ptr(), from.len(), self.handle)
            )?
        };
        self.synchronize()
    }
}
