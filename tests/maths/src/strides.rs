//! Kernels that leave their mark on the elements that they own.

use aqlrt_device::ids;
use aqlrt_device::prelude::*;

/// Visits, the last visitor's number, and the index that it was told.
pub type Mark = [u32; 3];

fn visit(mark: &mut Mark, visitor: usize, index: usize) {
    *mark = [mark[0] + 1, visitor as u32, index as u32];
}

/// Work-items whose number divides by `lazy` take only their first element.
#[kernel]
pub fn mark(lazy: usize, marks: Each<Mark>) {
    let me = marks.index();
    if lazy != 0 && me.is_multiple_of(lazy) {
        if let Some(mark) = marks.mine() {
            visit(mark, me, me);
        }
    } else {
        for (index, mark) in marks.strided() {
            visit(mark, me, index);
        }
    }
}

#[kernel]
pub fn sum_shares(values: &[u32], sums: Each<u32>) {
    if let Some(sum) = sums.mine() {
        *sum = ids::strided(values.len()).fold(0, |sum, i| sum.wrapping_add(values[i]));
    }
}

#[kernel]
pub fn double(values: Each<f32>) {
    for (_, value) in values.strided() {
        *value *= 2.0;
    }
}
