//! Kernels that only stream through memory. cuda/bandwidth.cu has their twins.

use aqlrt_device::prelude::*;

/// One work-item for each element.
#[kernel(workgroup = 256)]
pub fn vector_add(a: &[f32], b: &[f32], sum: Each<f32>) {
    let index = sum.index();
    if let Some(sum) = sum.mine() {
        *sum = a[index] + b[index];
    }
}

/// Any grid.
#[kernel(workgroup = 256)]
pub fn strided_add(a: &[f32], b: &[f32], sum: Each<f32>) {
    for (index, sum) in sum.strided() {
        *sum = a[index] + b[index];
    }
}
