use aqlrt::{Buffer, Queue, Runtime};
use aqlrt_device::prelude::*;

#[kernel]
pub fn child(_by: f32, _data: Each<u32>) {}

#[kernel(single)]
pub fn parent<'t>(_to: Launcher<'t, child>, _data: &'t mut [u32]) {}

#[kernel(single)]
pub unsafe fn risky() {}

#[host_fn]
pub fn price(item: u32) -> f32;

#[kernel]
pub fn ordinary_type_error(data: Each<f32>) {
    *data.mine().unwrap() = 1u32; //~ mismatched types
}

#[kernel]
pub fn forward_an_each<'t>(to: Launcher<'t, child>, data: Each<'t, u32>) {
    to.launch(Grid::linear(1, 1), (1.0, data)); //~ mismatched types
}

#[kernel]
pub fn shared_mutable_slice(_data: &mut [u32]) {} //~ every work-item of a grid would hold

pub fn launches(queue: &Queue, grid: Grid, mut data: Buffer<u32>, mut floats: Buffer<f32>) {
    let _ = queue.launch::<child>(grid, (1.0,)); //~ do not match the kernel's parameters
    let _ = queue.launch::<parent>((), (&mut data,)); //~ do not match the kernel's parameters
    let _ = queue.launch::<child>(grid, (1.0, &data)); //~ cannot be given `&
    let _ = queue.launch::<child>(grid, (1.0, &mut floats)); //~ cannot be given
    let _ = queue.launch::<child>(grid, (1u32, &mut data)); //~ cannot be given `u32`
    let _ = queue.launch::<risky>((), ()); //~ mismatched types
}

#[kernel]
pub fn too_large(_flag: u8, _table: [u32; 175]) {} //~ 712 bytes of arguments are too many

#[kernel]
pub fn not_plain_data(_flags: ByValue<[bool; 2]>) {} //~ a kernel cannot take

#[kernel(for T in [f32, f64])]
pub fn by_value<T>(_pair: ByValue<[T; 2]>) {}

pub fn values(queue: &Queue, grid: Grid) {
    let _ = queue.launch::<by_value<f32>>(grid, ([1.0f32; 3],)); //~ cannot be given `[f32; 3]`
    let _ = queue.launch::<by_value<f32>>(grid, (1u64,)); //~ cannot be given `u64`
    let _ = queue.launch::<by_value<u8>>(grid, ([1u8; 2],)); //~ list these arguments
}

#[kernel(single)]
pub fn too_few<'t>(to: Launcher<'t, child>) {
    to.launch(Grid::of(1), (1.0,)); //~ mismatched types
    to.launch_tail(Grid::of(1), (1.0f32,)); //~ do not match the kernel's parameters
}

pub fn serve_the_wrong_result(rt: &Runtime) {
    rt.serve::<price>(|item| item); //~ mismatched types
}
