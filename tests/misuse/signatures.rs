use aqlrt_device::prelude::*;

pub struct Config {
    pub by: f32,
}

#[kernel]
pub fn by_reference(_config: &Config) {} //~ take a `Pod` struct as `ByValue<T>`

#[kernel]
pub fn for_ever(_data: &'static [u32]) {} //~ leave out `'static`

#[kernel]
pub fn returns() -> u32 { 1 } //~ a kernel returns nothing

#[kernel]
pub fn generic<T>(_data: Each<T>) {} //~ `#[kernel(for T in [A, B])]`

#[kernel(for N in [1, 2])] //~ no generic parameter of this kernel
pub fn not_generic() {}

#[kernel]
pub fn two_lifetimes<'a, 'b>(_a: &'a [u8], _b: &'b [u8]) {} //~ one lifetime

#[kernel(workgroup = [32, 33])] //~ at most 1024 work-items
pub fn too_wide() {}

#[kernel(workgroup = 0)] //~ at least 1 along each axis
pub fn too_narrow() {}

#[kernel(stack = 1 << 20)] //~ from 1 to 122880 bytes
pub fn too_deep() {}

#[kernel(single, workgroup = 64)] //~ leave out `workgroup`
pub fn alone_in_a_group() {}

#[kernel(block = 64)] //~ `workgroup = SIZE`
pub fn unknown_option() {}

#[host_fn]
pub fn with_a_body() {} //~ Runtime::serve

#[host_fn]
pub fn writes_back(data: &mut u32); //~ pass this by value

#[kernel(extern)]
pub fn foreign_with_a_body() {} //~ Runtime::bind

#[kernel(extern)]
pub fn foreign_pointer(data: *mut u32); //~ declare this kernel `unsafe`

#[kernel(extern)]
pub fn foreign_generic<T>(value: T); //~ declare each instance

#[kernel(extern)]
pub fn foreign_parent(child: Launcher<foreign_parent>); //~ a foreign kernel cannot take this parameter
