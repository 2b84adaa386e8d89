//! Kernels that call the host.

use aqlrt_device::prelude::*;

/// Gives its argument times 3, plus 1.
#[host_fn]
pub fn step(value: u64) -> u64;

/// Each lane makes `calls` calls, and counts the wrong answers.
#[kernel]
pub fn storm(calls: u32, wrong: Each<u32>) {
    let mut value = wrong.index() as u64;
    let Some(wrong) = wrong.mine() else { return };
    let mut errors = 0;
    for _ in 0..calls {
        let answer = step(value);
        errors += u32::from(answer != value.wrapping_mul(3).wrapping_add(1));
        value = answer;
    }
    *wrong = errors;
}
