//! A host call that the kernel has not yet waited for.

use core::marker::PhantomData;
use core::mem::ManuallyDrop;

use aqlrt_abi::typed::HostFn;
use aqlrt_abi::typed::codec::Value;
use aqlrt_abi::wire::{CallOp, MarkerId};

use super::{Answer, Call};

/// The result, still to come, of `F::start(…)` for this work-item.
///
/// It holds nothing on the GPU, so a work-item can have any number, and wait for them in any order
/// and in any branch. Dropping it tells the host, in a short call, that the result is not wanted.
#[must_use = "wait for it, or use `post` for a call whose result is not wanted"]
pub struct Pending<F> {
    ticket: u64,
    /// Not `Send`: its ticket is of use only to its own tree.
    function: PhantomData<*const F>,
}

impl<F: HostFn<Return: Answer>> Pending<F> {
    /// # Safety
    /// `call` is of `F`, and holds all its arguments.
    #[doc(hidden)]
    #[inline(always)]
    pub unsafe fn start(call: Call) -> Self {
        let mut results = call.finish::<Value<u64>>(CallOp::Start);
        let ticket = results.take_row();
        results.close();
        let function = PhantomData;
        Self { ticket, function }
    }

    /// Waits for the handler to return, and gives its result.
    #[inline(always)]
    pub fn wait(self) -> <F::Return as Answer>::Value {
        let mut results =
            Call::about::<F::Return>(CallOp::Collect, F::ID, ManuallyDrop::new(self).ticket);
        let raw = F::Return::take(&mut results);
        results.close();
        // SAFETY: the host checks that the ticket is for `F`.
        unsafe { F::Return::finish(raw) }
    }
}

impl<F> Drop for Pending<F> {
    #[inline(always)]
    fn drop(&mut self) {
        Call::about::<()>(CallOp::Forget, MarkerId(0), self.ticket).close();
    }
}
