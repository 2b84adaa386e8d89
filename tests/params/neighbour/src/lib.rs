//! Kernels that another kernel crate launches, and has namesakes of.

#![no_std]

use aqlrt_device::prelude::*;

/// Appends a decimal digit to this work-item's element.
pub fn append(digit: u32, data: Each<u32>) {
    if let Some(x) = data.mine() {
        *x = *x * 10 + digit;
    }
}

/// Appends 2.
#[kernel(workgroup = 32)]
pub fn sign(data: Each<u32>) {
    append(2, data);
}

/// Launches [`sign`].
#[kernel(single)]
pub fn delegate<'t>(to: Launcher<'t, sign>, data: &'t mut [u32]) {
    to.launch(Grid::of(data.len()), (data,));
}

aqlrt_device::statics! {
    /// What [`base`] gives.
    pub static BASE: aqlrt_device::statics::Table<u32> = 20;
    /// The other crate has none of this name.
    pub static STEP: aqlrt_device::statics::Table<u32> = 1;
}

/// Reads [`BASE`].
#[kernel(single)]
pub fn base(out: &mut [u32]) {
    out[0] = *BASE;
}
