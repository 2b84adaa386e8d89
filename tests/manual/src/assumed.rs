//! What the pages use without showing it. A page's own item of the same name comes first.

#![allow(missing_docs, unused_variables, reason = "only the signatures matter")]

pub use core::sync::atomic::AtomicU32;
pub use core::sync::atomic::Ordering::{Relaxed, Release};

pub use aqlrt_device::atomic::{Atomic, Scope};
use aqlrt_device::prelude::*;
pub use aqlrt_device::{Tiles, barrier, ids, lds, wave};

pub use crate::readme::scale;

pub const TILE: u32 = 16;

pub fn colour(x: usize, y: usize) -> u32 {
    (x ^ y) as u32
}

#[kernel(single)]
pub fn again<'t>(
    sweeper: Launcher<'t, sweep>,
    next: Launcher<'t, again>,
    u: &'t mut [f32],
    v: &'t mut [f32],
) {
}

#[kernel]
pub fn blend(image: Each<f32>) {}

#[kernel]
pub fn churn(laps: u32, data: Each<u32>) {}

#[kernel]
pub fn filter(input: &[f32], output: Each<f32>) {}

#[kernel(single)]
pub fn merge(data: &mut [u32], spare: &mut [u32]) {}

#[kernel(single)]
pub fn poll(stop: &[AtomicU32]) {}

#[kernel]
pub fn shade(tile: Each<f32>) {}

#[kernel]
pub fn solve(data: Each<f32>) {}

#[kernel(single)]
pub fn sort<'t>(
    sorter: Launcher<'t, sort>,
    merger: Launcher<'t, merge>,
    data: &'t mut [u32],
    spare: &'t mut [u32],
) {
}

#[kernel(single)]
pub fn summary(data: &[f32]) {}

#[kernel]
pub fn sweep(from: &[f32], to: Each<f32>) {}
