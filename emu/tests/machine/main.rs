//! The machine, driven through its public interface with code from clang.

mod checker;
mod counters;
mod disassembly;
mod faults;
mod fences;
mod formats;
mod instructions;
mod large_grids;
mod mappings;
mod programs;
mod queues;
mod rig;
mod sampling;
mod scheduling;
mod source;
mod tools;
mod workgroups;

/// Seeded random words.
fn words(seed: u64, count: usize) -> Vec<u32> {
    let mut state = seed;
    let next = || {
        state = state
            .wrapping_mul(0x5851_f42d_4c95_7f2d)
            .wrapping_add(0x1405_7b7e_f767_814f);
        (state >> 32) as u32
    };
    std::iter::repeat_with(next).take(count).collect()
}
