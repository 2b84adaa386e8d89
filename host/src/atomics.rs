//! Atomics that the host and running kernels use at once.

use std::fmt;
use std::ops::Deref;
use std::sync::atomic::{AtomicI32, AtomicI64, AtomicU32, AtomicU64};

use aqlrt_abi::Address;
use aqlrt_abi::typed::param;
use bytemuck::Pod;

use crate::args::{Lowering, Note};
use crate::error::bail;
use crate::{Arg, Backend, Buffer, Result, Runtime};

mod sealed {
    pub trait Sealed {}
}

/// An element of [`Atomics`]: `AtomicU32`, `AtomicI32`, `AtomicU64` or `AtomicI64`.
pub trait Atomic: sealed::Sealed + Sync {
    /// The integer that it holds.
    type Value: Pod;
}

macro_rules! atomics {
    ($($atomic:ty: $value:ty),*) => {$(
        impl sealed::Sealed for $atomic {}

        impl Atomic for $atomic {
            type Value = $value;
        }
    )*};
}

atomics!(AtomicU32: u32, AtomicI32: i32, AtomicU64: u64, AtomicI64: i64);

/// A slice of atomics in host memory, which the host can use while kernels do.
///
/// Pass a reference to it for a kernel's `&[AtomicU32]`, and so on. Unlike a [`Buffer`], it waits for
/// no launch and orders none. Its memory lasts until those that were given it have ended.
///
/// ```
/// use std::sync::atomic::{AtomicU32, Ordering::Release};
///
/// let flags = aqlrt::Runtime::new()?.shared_atomics::<AtomicU32>(&[0; 2])?;
/// flags[1].store(1, Release);
/// # Ok::<(), aqlrt::Error>(())
/// ```
pub struct Atomics<A: Atomic> {
    /// Never read, written or lent as a buffer.
    buffer: Buffer<A::Value>,
}

impl Runtime {
    /// Atomics that hold `values`, in host memory that every GPU can use.
    ///
    /// # Errors
    /// There is not enough memory, or the back end is `cuda`.
    pub fn shared_atomics<A: Atomic>(&self, values: &[A::Value]) -> Result<Atomics<A>> {
        // In PTX, Rust's read-modify-writes have the GPU's scope, even where the link could do more.
        if self.backend() == Backend::Cuda {
            bail!(
                Unsupported,
                "the cuda back end cannot share atomics with the host, since a kernel's updates \
                 are atomic only within its GPU; use a host function, or a buffer that the host \
                 reads once the launch has ended"
            );
        }
        let buffer = self.shared_buffer(values)?;
        Ok(Atomics { buffer })
    }
}

impl<A: Atomic> Atomics<A> {
    /// Where GPUs find its first element. Launches that get it this way must end before it is dropped.
    pub fn address(&self) -> Address {
        self.buffer.address()
    }
}

impl<A: Atomic> Deref for Atomics<A> {
    type Target = [A];

    fn deref(&self) -> &[A] {
        let start = self.buffer.memory.block.host_pointer();
        // SAFETY: the buffer holds this many values, aligned to 256, and everyone treats them as
        // atomics. A shared buffer lies in host memory, so it has a pointer unless it is empty.
        start.map_or(&[], |start| unsafe {
            std::slice::from_raw_parts(start.cast().as_ptr(), self.buffer.len())
        })
    }
}

impl<A: Atomic> Arg<param::Updates<A::Value>> for &Atomics<A> {
    fn lower(self, lowering: &mut Lowering<'_>) -> Result<()> {
        lowering.check_runtime(&self.buffer.core, "atomics")?;
        lowering.shares_atomics = true;
        lowering.root.claims.kept.push(self.buffer.memory.clone());
        lowering.note(|| Note::Live("memory that the host shares live"));
        lowering.scalar(self.address())?;
        lowering.scalar(self.buffer.len())
    }
}

impl<A: Atomic> fmt::Debug for Atomics<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Atomics")
            .field("len", &self.buffer.len())
            .field("address", &self.address())
            .finish_non_exhaustive()
    }
}
