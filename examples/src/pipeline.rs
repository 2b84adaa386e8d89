//! Two stages of a filter for 8-bit samples.

use core::sync::atomic::Ordering::Relaxed;

use aqlrt_device::prelude::*;
use aqlrt_device::statics::{Counters, Table};
use aqlrt_device::{ids, zone};

aqlrt_device::statics! {
    /// What each sample becomes. The host fills it.
    pub static CURVE: Table<[u8; 256]> = [0; 256];
    /// How many samples the curve took to the top of their range.
    pub static CLIPPED: Counters<u32> = 0;
}

/// A weighted mean of the sample at `index` and its neighbours.
pub fn smoothed(samples: &[u8], index: usize) -> u8 {
    let at = |index: usize| samples.get(index).map_or(0, |sample| u32::from(*sample));
    ((at(index.wrapping_sub(1)) + 2 * at(index) + at(index + 1)) / 4) as u8
}

/// Smooths `raw` into `out`.
#[kernel]
pub fn smooth(raw: &[u8], out: Each<u8>) {
    let _zone = (ids::workgroup_id().x == 0).then(|| zone!("smooth"));
    for (index, out) in out.strided() {
        *out = smoothed(raw, index);
    }
}

/// Sends each sample through the curve.
#[kernel]
pub fn amplify(samples: Each<u8>) {
    let _zone = (ids::workgroup_id().x == 0).then(|| zone!("amplify"));
    let mut clipped = 0;
    for (_, sample) in samples.strided() {
        *sample = CURVE[usize::from(*sample)];
        clipped += u32::from(*sample == u8::MAX);
    }
    if clipped > 0 {
        CLIPPED.fetch_add(clipped, Relaxed);
    }
}
