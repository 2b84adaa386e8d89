//! Kernels that use safe LDS.

use aqlrt_device::lds::Cell;
use aqlrt_device::prelude::*;
use aqlrt_device::{barrier, lds, workgroup};

/// The compiler finds LDS in another way outside a kernel's own function.
#[inline(never)]
fn from_afar<const N: usize>() -> &'static [Cell<u32>; N] {
    lds!([u32; N])
}

/// One macro makes two declarations, which must not share memory.
macro_rules! twins {
    ($shape:ty) => {
        (lds!($shape), lds!($shape))
    };
}

/// Twice over, counts the cells that are not zero at first, fills five kinds of LDS, and sums what
/// the next work-item wrote. A workgroup has at most 256 work-items.
#[kernel]
pub fn pass_round(rounds: u32, seen: Each<[f64; 2]>) {
    let (mine, size) = (workgroup::index() as usize, workgroup::size() as usize);
    let (mut stale, mut sum) = (0, 0.0);
    for round in 0..rounds {
        let (ones, tens) = twins!([[f32; 16]; 16]);
        let (hundreds, thousands) = (from_afar::<257>(), lds!([f64; 256]));
        let dynamic = lds::dynamic::<[i64; 2]>();
        let total = |at: usize| {
            f64::from(ones[at / 16][at % 16].get() + tens[at / 16][at % 16].get())
                + f64::from(hundreds[at].get())
                + thousands[at].get()
                + dynamic[at][1].get() as f64
        };
        stale += (0..256).step_by(15).filter(|&at| total(at) != 0.0).count();
        barrier();
        let value = mine as u32 + round;
        ones[mine / 16][mine % 16].set(value as f32);
        tens[mine / 16][mine % 16].set(value as f32 * 10.0);
        hundreds[mine].set(value * 100);
        thousands[mine].set(f64::from(value) * 1000.0);
        dynamic[mine][1].set(i64::from(value) * 10_000);
        barrier();
        sum += total((mine + 1) % size);
    }
    if let Some(seen) = seen.mine() {
        *seen = [stale as f64, sum];
    }
}

/// Every work-item updates the same few cells.
#[kernel]
pub fn meet_in_cells(seen: PerGroup<[f64; 8]>) {
    let (words, signed, floats) = (lds!([u32; 3]), lds!(i64), lds!([f32; 2]));
    let (wide, mine) = (lds!(f64), workgroup::index());
    words[0].fetch_add(mine);
    words[1].fetch_or(1 << (mine % 32));
    let first = words[2].compare_exchange(0, 1).is_ok();
    signed.fetch_min(-i64::from(mine));
    floats[0].fetch_add(0.5 + f32::from(u8::from(first)));
    floats[1].fetch_max(mine as f32);
    wide.fetch_sub(0.25);
    barrier();
    if let Some(seen) = seen.mine() {
        *seen = [
            words[0].get().into(),
            words[1].get().into(),
            words[2].swap(7).into(),
            words[2].get().into(),
            signed.get() as f64,
            floats[0].get().into(),
            floats[1].get().into(),
            wide.get(),
        ];
    }
}
