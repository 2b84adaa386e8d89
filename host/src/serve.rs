//! Giving host functions their bodies.

use aqlrt_abi::typed::HostFn;

use crate::Runtime;
use crate::calls::{ArgsOf, Handler, HandlerArgs, HandlerResult, Pace, ResultOf};

impl Runtime {
    /// Gives the host function `F` a body, in place of any that it had.
    ///
    /// `handler` is called once for each calling lane, with the argument if `F` has one and else a
    /// tuple of them. It runs on worker threads, so it may block: waves overlap, but the lanes of one
    /// take turns. If it panics, its launch fails, and the waves that wait for it end.
    pub fn serve<F: HostFn<Params: HandlerArgs, Return: HandlerResult>>(
        &self,
        handler: impl Fn(ArgsOf<'_, F>) -> ResultOf<F> + Send + Sync + 'static,
    ) {
        (self.core.services).serve(F::ID, Handler::per_lane::<F>(Pace::MayBlock, handler));
    }

    /// As [`serve`](Self::serve), for a handler that is short and never blocks. It runs on the thread
    /// that takes the GPU's calls, which is faster, and holds up all of them while it does.
    pub fn serve_quick<F: HostFn<Params: HandlerArgs, Return: HandlerResult>>(
        &self,
        handler: impl Fn(ArgsOf<'_, F>) -> ResultOf<F> + Send + Sync + 'static,
    ) {
        (self.core.services).serve(F::ID, Handler::per_lane::<F>(Pace::Quick, handler));
    }

    /// As [`serve`](Self::serve), but `handler` is called once for all the lanes of a wave that call
    /// together. It gets their arguments in lane order, and returns a result for each, or else
    /// fails the launch.
    pub fn serve_batch<F: HostFn<Params: HandlerArgs, Return: HandlerResult>>(
        &self,
        handler: impl Fn(Vec<ArgsOf<'_, F>>) -> Vec<ResultOf<F>> + Send + Sync + 'static,
    ) {
        (self.core.services).serve(F::ID, Handler::per_wave::<F>(Pace::MayBlock, handler));
    }

    /// As [`serve_batch`](Self::serve_batch), for a handler that is [quick](Self::serve_quick).
    pub fn serve_batch_quick<F: HostFn<Params: HandlerArgs, Return: HandlerResult>>(
        &self,
        handler: impl Fn(Vec<ArgsOf<'_, F>>) -> Vec<ResultOf<F>> + Send + Sync + 'static,
    ) {
        (self.core.services).serve(F::ID, Handler::per_wave::<F>(Pace::Quick, handler));
    }
}
