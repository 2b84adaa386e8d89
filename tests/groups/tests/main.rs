//! End-to-end tests of LDS, atomics and collectives, on the back end that `AQLRT_BACKEND` names.
//! Those with `hsa` in their names need launchers.

#[path = "../../tests/support.rs"]
mod support;

mod atomics;
mod collectives;
mod lds;

use aqlrt::Gpu;

/// Runs `test` at each wave size that the back end has.
fn on_each_gpu(test: impl Fn(&Gpu)) {
    if std::env::var("AQLRT_BACKEND").is_ok_and(|name| name == "cuda") {
        test(&support::runtime().gpu(0).unwrap());
    } else {
        support::at_both_wave_sizes(|builder| test(&builder.build().unwrap().gpu(0).unwrap()));
    }
}

/// Well-mixed words that depend only on `seed`.
fn random(seed: u64, len: usize) -> Vec<u64> {
    let mix = |x: u64| (x ^ x >> 31).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (0..len as u64)
        .map(|index| mix(mix(mix(seed + 1) ^ index)).rotate_right(24))
        .collect()
}
