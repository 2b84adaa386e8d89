use core::sync::atomic::Ordering::Relaxed;

use aqlrt_device::prelude::*;
use aqlrt_device::statics::{Counters, Table};

use crate::traced::slow;

aqlrt_device::statics! {
    pub static WEIGHTS: Table<[u32; 4]> = [1, 2, 3, 4];
    pub static HITS: Counters<[[u32; 2]; 2]> = [[0; 2]; 2];
    pub static TOTAL: Counters<i64> = -1;
    pub static BYTE: Table<u8> = 9;
    pub static NOTHING: Table<[u64; 0]> = [];
    pub static LARGE: Table<[u16; 5001]> = [0; 5001];
}

#[cfg(any(target_arch = "amdgpu", target_arch = "nvptx64"))]
type Shifting = [u32; 1];
#[cfg(not(any(target_arch = "amdgpu", target_arch = "nvptx64")))]
type Shifting = [u32; 8];

aqlrt_device::statics! {
    pub static SHIFTING: Table<Shifting> = [0; _];
}

#[kernel]
pub fn weigh(data: Each<u32>) {
    let index = data.index() % 4;
    if let Some(x) = data.mine() {
        *x = WEIGHTS[index];
        HITS[index / 2][index % 2].fetch_add(1, Relaxed);
        TOTAL.fetch_add((*x).into(), Relaxed);
    }
}

/// Uses the statics only once the host lets it go on.
#[kernel(single)]
pub fn weigh_late(out: &mut [u32]) {
    out[0] = WEIGHTS[slow(0) as usize];
    TOTAL.fetch_add(1, Relaxed);
}

#[kernel(single)]
pub fn delegate<'t>(child: Launcher<'t, weigh_late>, out: &'t mut [u32]) {
    child.launch((), (out,));
}

#[kernel(single)]
pub fn last_of_large(out: &mut [u32]) {
    out[0] = LARGE[5000].into();
}
