//! Kernels that the tests of capture use too.

use aqlrt_device::prelude::*;

/// Returns when the test lets it.
#[host_fn]
pub fn turnstile();

#[kernel]
pub fn affine(times: u32, plus: u32, data: Each<u32>) {
    if let Some(x) = data.mine() {
        *x = x.wrapping_mul(times).wrapping_add(plus);
    }
}

#[kernel]
pub fn sum(left: &[u32], right: &[u32], to: Each<u32>) {
    let index = to.index();
    if let Some(x) = to.mine() {
        *x = left[index].wrapping_add(right[index]);
    }
}

#[kernel(single)]
pub fn delegate<'t>(child: Launcher<'t, affine>, data: &'t mut [u32]) {
    child.launch(Grid::linear(data.len(), 64), (2, 1, data));
}
