//! Signatures for the kernels in `c/`, and Rust kernels that launch them.

use core::sync::atomic::AtomicU32;

use aqlrt_device::Unchecked;
use aqlrt_device::prelude::*;
use bytemuck::{Pod, Zeroable};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(16))]
pub struct Wide(pub [u64; 2]);

#[kernel(extern)]
pub unsafe fn axpy(a: u32, x: *const u32, y: *mut u32);

#[kernel(extern)]
pub fn add_to_each(amount: u32, data: &mut [u32]);

#[kernel(extern = "add_to_each", workgroup = 32)]
pub fn add_in_waves(amount: u32, data: &mut [u32]);

#[kernel(extern = "add_to_each", workgroup = 16)]
pub fn add_in_halves(amount: u32, data: &mut [u32]);

#[kernel(single)]
pub fn add_crosswise<'t>(
    waves: Launcher<'t, add_in_waves>,
    halves: Launcher<'t, add_in_halves>,
    workgroup: u32,
    data: &'t mut [u32],
) {
    let grid = Grid::linear(data.len(), workgroup);
    match workgroup {
        16 => waves.launch(grid, (1, data)),
        _ => halves.launch(grid, (1, data)),
    }
}

#[kernel(extern, single)]
pub fn copy_values(byte: u8, three: [u16; 3], half: u16, wide: ByValue<Wide>, out: &mut [u64]);

#[kernel(extern, single)]
pub fn first_hidden(out: &mut [u64]);

#[kernel(extern, single, stack = 40_000)]
pub fn recurse(depth: u32, out: &mut [u32]);

#[kernel(extern, single)]
pub fn take_large(large: [u32; 512], out: &mut [u32]);

#[kernel(extern, single)]
pub fn take_wide(first: u32, wide: u128, out: &mut [u64]);

#[kernel(single)]
pub fn launch_wide<'t>(child: Launcher<'t, take_wide>, out: &'t mut [u64]) {
    child.launch((), (4, 5 << 64 | 6, out));
}

#[kernel(extern)]
pub fn count(total: &[AtomicU32]);

#[kernel(extern = "maths::negate<float>", single)]
pub fn negate(value: &mut [f32]);

#[kernel(single)]
pub fn launch_axpy<'t>(child: Launcher<'t, axpy>, x: &'t [u32], y: &'t mut [u32]) {
    // SAFETY: both have an element for each work-item.
    let grid = unsafe { Unchecked::new(Grid::linear(x.len().min(y.len()), 32)) };
    child.launch(grid, (3, x.as_ptr(), y.as_mut_ptr()));
}

#[kernel(single)]
pub fn add_twice<'t>(child: Launcher<'t, add_to_each>, data: &'t mut [u32]) {
    let grid = Grid::of(data.len());
    child.launch_after(grid, (10, data), |join, (_, data)| {
        join.on(child).launch(grid, (1, data));
    });
}

#[kernel(single)]
pub fn launch_values<'t>(
    children: Launcher<'t, copy_values>,
    hidden: Launcher<'t, first_hidden>,
    out: &'t mut [u64],
) {
    let (first, rest) = out.split_at_mut(1);
    hidden.launch((), (first,));
    children.launch((), (1, [2, 3, 4], 5, ByValue(Wide([6, 7])), rest));
}

#[kernel(single)]
pub fn launch_deep<'t>(child: Launcher<'t, recurse>, out: &'t mut [u32]) {
    child.launch((), (100, out));
}

/// A `workgroup` of 0 leaves the choice to the launch.
#[kernel(single)]
pub fn launch_count<'t>(
    child: Launcher<'t, count>,
    items: usize,
    workgroup: u32,
    total: &'t [AtomicU32],
) {
    let grid = match workgroup {
        0 => Grid::of(items),
        _ => Grid::linear(items, workgroup),
    };
    child.launch(grid, (total,));
}
