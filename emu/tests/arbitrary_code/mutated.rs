//! Compiled kernels with a few words of their code or descriptor changed.

use aqlrt_emu::Image;
use fastrand::Rng;

use crate::bench::{Bench, PRIVATE, SHARED};

/// Calls, stacks and divergence, then LDS, barriers and atomics.
pub const SOURCE: &str = concat!(
    include_str!("../machine/kernels/programs.c"),
    include_str!("../machine/kernels/workgroups.c"),
);

const RUNS: u32 = 12;
const SHAPE: (u32, u16) = (300, 256);
const DESCRIPTOR_WORDS: usize = 16;

pub fn try_seed(bench: &mut Bench, image: &Image, rng: &mut Rng) {
    let start = image.range().start;
    let word_at = |address: u64| (address - start) as usize / 4;
    let kernels: Vec<_> = image.kernels().collect();
    let functions = kernels.iter().map(|&(name, _)| image.symbol(name).unwrap());
    let first = functions.clone().map(|it| it.address).min().unwrap();
    let end = functions.map(|it| it.address + it.bytes).max().unwrap();
    let all_code = word_at(first)..word_at(end);
    for _ in 0..RUNS {
        let &(name, descriptor) = rng.choice(&kernels).unwrap();
        let own = image.symbol(name).unwrap();
        let mut contents = image.host_copy(start).unwrap().to_vec();
        let words = contents.as_chunks_mut::<4>().0;
        for _ in 0..rng.u32(1..6) {
            let at = match rng.u32(..16) {
                0 => word_at(descriptor) + rng.usize(..DESCRIPTOR_WORDS),
                1..6 => rng.usize(all_code.clone()),
                _ => rng.usize(word_at(own.address)..word_at(own.address + own.bytes)),
            };
            words[at] = match rng.u32(..4) {
                0 => rng.u32(..).to_le_bytes(),
                1 => words[rng.usize(all_code.clone())],
                _ => (u32::from_le_bytes(words[at]) ^ 1 << rng.u32(..32)).to_le_bytes(),
            };
        }
        let mut arguments = [PRIVATE, SHARED];
        rng.shuffle(&mut arguments);
        let launch = bench.rig.launch(image, name, SHAPE, &arguments);
        bench.run(image, &contents, &launch);
    }
}
