//! Generic kernels.

use aqlrt_device::ids;
use aqlrt_device::prelude::*;
use bytemuck::Pod;

#[kernel(for T in [f32, f64, u8], for N in [1, 4], workgroup = 32 * N)]
pub fn polynomial<T: Pod, const N: usize>(terms: [T; N], data: Each<T>) {
    if let Some(x) = data.mine() {
        let sum = terms.iter().fold(0 as T, |sum, term| sum * *x + term);
        *x = sum + ids::full_workgroup_size().x as T;
    }
}

#[kernel(single, for STEP in [-1, 1, { 2 + 3 }], for TWICE in [false, true])]
pub fn step<const STEP: i32, const TWICE: bool>(data: &mut [i32]) {
    data[0] += if TWICE { 2 * STEP } else { STEP };
}

#[kernel(single, for T in [u16, f64])]
pub fn fill_by_halves<'t, T>(again: Launcher<'t, fill_by_halves<T>>, value: T, data: &'t mut [T]) {
    if data.len() <= 1 {
        return data.fill(value);
    }
    let (left, right) = data.split_at_mut(data.len() / 2);
    again.launch((), (again, value, left));
    again.launch((), (again, value + value, right));
}

macro_rules! operators {
    ($($name:ident $operator:tt for $($type:ty),*;)*) => {$(
        #[kernel(single, for T in [$($type),*])]
        pub fn $name<T>(a: T, b: T, out: &mut [T]) {
            out.fill(a $operator b);
        }
    )*};
}

operators! {
    difference - for i8, f32;
    product * for u128;
}
