//! A range of a buffer, lent to a kernel by a handler.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Range, RangeBounds};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use aqlrt_abi::Address;
use bytemuck::Pod;

use crate::backend::{GpuId, Platform};
use crate::error::bail;
use crate::memory::{Access, Memory};
use crate::slice::within;
use crate::{Buffer, Grain, Result};

/// What a handler returns for a host function's `Lent<T>`: see [`Buffer::lend`].
#[must_use = "nothing is lent until a handler returns this"]
pub struct Loan<T> {
    pub(crate) start: Address,
    pub(crate) bytes: usize,
    pub(crate) lien: Lien,
    element: PhantomData<fn() -> T>,
}

/// What a kernel gives a loan back by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct LoanId(pub(crate) u64);

/// Keeps a buffer's memory alive and unchanged.
pub(crate) struct Lien {
    pub(crate) id: LoanId,
    memory: Arc<Memory>,
    platform: Arc<dyn Platform>,
}

impl Lien {
    /// Refuses a borrower that could not read it.
    pub(crate) fn check(&self, platform: &Arc<dyn Platform>, gpu: GpuId) -> Result<()> {
        if !Arc::ptr_eq(platform, &self.platform) || !self.memory.place.access.contains(gpu) {
            bail!(
                HostCall,
                "a handler lent {gpu} a buffer that is not open to it; lend a shared buffer of \
                 this runtime"
            );
        }
        Ok(())
    }
}

impl Drop for Lien {
    fn drop(&mut self) {
        // Release: the borrower's reads come before the next write.
        self.memory.loans.fetch_sub(1, Release);
    }
}

impl<T: Pod> Buffer<T> {
    /// Waits for the launches that write it, and makes `range` ready for a handler to return. The
    /// kernel reads it in place.
    ///
    /// Until the kernel drops it or its launch ends, the buffer [is lent](Self::is_lent): its memory
    /// lasts, and all that would write it is refused.
    ///
    /// # Errors
    /// The range is not within it; it is coarse-grained or pinned; or as for [`read`](Self::read).
    pub fn lend(&self, range: impl RangeBounds<usize>) -> Result<Loan<T>> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        let Range { start, end } = within(range, self.len(), "lend")?;
        if self.memory.place.grain == Grain::Coarse || self.borrowed {
            bail!(
                InvalidInput,
                "a running kernel can borrow only fine-grained memory that the runtime owns; \
                 lend from a shared buffer"
            );
        }
        self.memory.all(Access::Read).settle()?;
        // Relaxed: `&self` keeps writers out meanwhile, and the numbers only have to differ.
        self.memory.loans.fetch_add(1, Relaxed);
        let lien = Lien {
            id: LoanId(NEXT_ID.fetch_add(1, Relaxed)),
            memory: Arc::clone(&self.memory),
            platform: Arc::clone(&self.core.platform),
        };
        Ok(Loan {
            start: self.address().offset((start * size_of::<T>()) as u64),
            bytes: (end - start) * size_of::<T>(),
            lien,
            element: PhantomData,
        })
    }
}

impl<T> Buffer<T> {
    /// Whether any [loan](Self::lend) of it is still out.
    pub fn is_lent(&self) -> bool {
        let has_loans = || self.memory.loans.load(Acquire) > 0;
        if has_loans() {
            // A launch that has ended may not have been seen to yet.
            self.core.session().reap();
        }
        has_loans()
    }

    pub(crate) fn refuse_if_lent(&self) -> Result<()> {
        if self.is_lent() {
            bail!(
                InvalidInput,
                "cannot write a buffer while it is lent; wait until the kernel drops the loan or \
                 its launch ends"
            );
        }
        Ok(())
    }
}

impl<T> fmt::Debug for Loan<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Loan")
            .field("start", &self.start)
            .field("bytes", &self.bytes)
            .finish()
    }
}
