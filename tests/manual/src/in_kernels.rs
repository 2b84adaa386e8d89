//! The fragments that are parts of kernels, each with the variables that it assumes.

#![allow(unused, clippy::all, reason = "a page shows only what makes its point")]

use aqlrt_device::math::{Float, Half, f16};
use aqlrt_device::prelude::*;
use aqlrt_device::raw::{
    Address, BarrierAnd, DispatchError, KernelDescription, Packet, QueueHandle, SignalHandle, queue,
};

use crate::assumed::*;
use crate::fragment;

#[kernel]
pub fn with_lds(x: usize, y: usize, value: f32) {
    fragment!(kernels::lds);
}

#[kernel]
pub fn with_waves(bin: usize, weight: f32, bins: &[Atomic<f32>]) {
    fragment!(kernels::waves_and_workgroups);
}

#[kernel]
pub fn with_halves(a: f16, b: f16) {
    fragment!(kernels::f16);
}

#[kernel(single)]
pub fn with_a_continuation<'t>(
    sorter: Launcher<'t, sort>,
    merger: Launcher<'t, merge>,
    data: &'t mut [u32],
    spare: &'t mut [u32],
) {
    fragment!(dispatch::continuations);
}

#[kernel(single)]
pub fn with_a_sequence<'t>(
    sweeper: Launcher<'t, sweep>,
    next: Launcher<'t, again>,
    u: &'t mut [f32],
    v: &'t mut [f32],
) {
    let grid = Grid::of(u.len());
    fragment!(dispatch::sequences);
}

#[kernel(single)]
pub unsafe fn with_a_description(
    kernels: &[KernelDescription],
    kernarg: Address,
    by: f32,
    start: *mut f32,
    len: usize,
    to: QueueHandle,
    ready: SignalHandle,
    done: SignalHandle,
) {
    let send = || -> Result<(), DispatchError> {
        fragment!(raw_layer::building_a_dispatch);
        Ok(())
    };
    send().unwrap();
}
