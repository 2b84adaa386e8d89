//! Kernels of random bytes. As most fault at once, the bytes at each fault are drawn again.

use aqlrt_emu::Image;
use aqlrt_emu::WaveSize::Wave32;
use aqlrt_emu::disassembly::Instruction;
use fastrand::Rng;

use crate::bench::{Bench, MEMORY_BYTES};

pub const SOURCE: &str = include_str!("canvas.c");

const RUNS: u32 = 48;
/// Two workgroups, whose last waves are partly filled.
const SHAPE: (u32, u16) = (150, 80);

/// The top bytes of the formats that would otherwise be rare.
const PREFIXES: [u8; 24] = [
    0x7e, 0xbe, 0xbf, 0xbf, 0xbf, 0xb9, 0xbc, 0xc9, 0xcc, 0xd5, 0xd6, 0xd7, 0xd8, 0xd8, 0xd9, 0xda,
    0xdc, 0xdc, 0xdd, 0xe0, 0xe0, 0xe1, 0xe8, 0xf4,
];

/// The high words of pointers: to the two mapped parts, and into LDS and scratch.
const HIGH_WORDS: [u32; 8] = [0, 0, 0, 0, 1, 1, 1 << 16, 2 << 16];

/// Mostly an instruction, whose operands are often small.
fn draw(rng: &mut Rng) -> Vec<u8> {
    loop {
        let mut bytes = [(); Instruction::LONGEST].map(|()| rng.u8(..) & !(rng.u8(..) & 0x83));
        bytes[2] = rng.u8(..);
        bytes[3] = rng.u8(..);
        if rng.bool() {
            bytes[3] = rng.choice(PREFIXES).unwrap();
        }
        if bytes[3] == 0xbf && rng.bool() {
            // Keeps a branch near, in either direction.
            bytes[..2].copy_from_slice(&rng.i16(-16..16).to_le_bytes());
        }
        let instruction = Instruction::read(&bytes, 0, Wave32).unwrap();
        if !instruction.is_data() || rng.u32(..64) == 0 {
            return instruction.encoding().to_vec();
        }
    }
}

/// Values for some lanes' registers, in which most pairs point into memory.
fn registers(rng: &mut Rng, lanes: u32, count: u32) -> Vec<u32> {
    let pattern = |register| match (register % 2, rng.u32(..16)) {
        (_, 0) => (rng.u32(..), rng.u32(..)),
        (0, _) => {
            let offset = rng.u32(..MEMORY_BYTES as u32) >> rng.u32(..5);
            (offset & !7, rng.choice([0, 1, 4, 4, 8, 16]).unwrap())
        }
        _ => (rng.choice(HIGH_WORDS).unwrap(), 0),
    };
    let patterns: Vec<_> = (0..count).map(pattern).collect();
    let of_lane = |lane: u32| {
        let value = move |&(first, step): &(u32, u32)| first.wrapping_add(lane.wrapping_mul(step));
        patterns.iter().map(value)
    };
    (0..lanes).flat_map(of_lane).collect()
}

pub fn try_seed(bench: &mut Bench, image: &Image, rng: &mut Rng) {
    let slot = image.symbol("slot").unwrap();
    let start = image.range().start;
    let mut contents = image.host_copy(start).unwrap().to_vec();
    let place = (slot.address - start) as usize..(slot.address + slot.bytes - start) as usize;
    let mut code: Vec<_> = place.clone().step_by(4).map(|_| draw(rng)).collect();
    let scalars = bench.rig.private(&registers(rng, 1, 128));
    let vectors = bench.rig.private(&registers(rng, 64, 256));
    let arguments = [scalars.address(), vectors.address()];
    for _ in 0..RUNS {
        contents[place.clone()].copy_from_slice(&code.concat()[..place.len()]);
        let launch = bench.rig.launch(image, "canvas", SHAPE, &arguments);
        let site = bench.run(image, &contents, &launch).and_then(|it| it.site);
        let mut end = slot.address;
        let at_fault = code.iter().position(|bytes| {
            let first = end;
            end += bytes.len() as u64;
            site.as_ref()
                .is_some_and(|it| (first..end).contains(&it.pc))
        });
        // If the wave got elsewhere, any instruction may have sent it there.
        let redrawn = at_fault.unwrap_or_else(|| rng.usize(..code.len() / 2));
        code[redrawn] = draw(rng);
    }
}
