//! Giving foreign kernels their code.

use std::sync::Arc;

use aqlrt_abi::typed::Kernel;

use crate::code::File;
use crate::error::bail;
use crate::{Result, Runtime};

impl Runtime {
    /// Gives `K`, a `#[kernel(extern)]`, its code. The host and Rust kernels can then launch it like
    /// any other.
    ///
    /// The code is loaded now, on each GPU that it suits. Kernels that are bound to one `Arc<File>`
    /// share its variables.
    ///
    /// # Errors
    /// `code` suits no GPU or has no such kernel; the signature differs from the kernel's metadata in
    /// the count, kind, size or offset of its arguments, or in its workgroup; or `K` has other code.
    ///
    /// # Safety
    /// The kernel is sound over any grid and with any arguments that its signature allows, or, if it is
    /// declared `unsafe`, that keep its contract. It writes only what it takes as `mut` or as atomics.
    pub unsafe fn bind<K: Kernel>(&self, code: impl Into<Arc<File>>) -> Result<()> {
        let name = K::NAME;
        if !K::IS_FOREIGN {
            bail!(
                InvalidInput,
                "cannot bind `{name}`, which has a body; declare it `#[kernel(extern)]`"
            );
        }
        let bound = self.core.session().bind::<K>(&code.into());
        bound.map_err(|cause| cause.context(format!("cannot bind `{name}`")))
    }
}
