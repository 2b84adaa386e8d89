//! The marks against the arithmetic itself: whatever changes with a marked value must be marked.

use fastrand::Rng;

use super::*;
use crate::alu::tests::arbitrary::{for_each_instruction, random_wave};
use crate::disassembly::Instruction;
use crate::wave::WaveSize;

/// Changes `places` of a cell.
fn disturb(wave: &mut Wave, cell: Cell, bank: usize, places: u32, rng: &mut Rng) {
    match registers::scalar_code(cell) {
        _ if cell == SCC => wave.scc ^= true,
        Some(code) => wave.sgpr[code] ^= places,
        None => {
            for lane in (0..ROW_LANES).filter(|lane| places >> lane & 1 != 0) {
                wave.banks[bank][cell / 2].0[lane] ^= u32::from(rng.u16(1..)) << (cell % 2 * 16);
            }
        }
    }
}

/// Each cell and bank in which two waves differ, and the places there.
fn differences(left: &Wave, right: &Wave) -> Vec<(Cell, usize, u32)> {
    let mut all = vec![(SCC, 0, u32::from(left.scc != right.scc))];
    for (code, (left, right)) in left.sgpr.iter().zip(right.sgpr).enumerate() {
        all.push((registers::scalar(code), 0, left ^ right));
    }
    for (bank, (left, right)) in left.banks.iter().zip(&right.banks).enumerate() {
        let rows = left.iter().zip(right).enumerate();
        for (register, (left, right)) in rows.filter(|(_, (left, right))| left != right) {
            for (cell, shift) in registers::vector(register).zip([0, 16]) {
                let differs = |lane: usize| ((left.0[lane] ^ right.0[lane]) >> shift) as u16 != 0;
                let places = (0..ROW_LANES).map(|lane| u32::from(differs(lane)) << lane);
                all.push((cell, bank, places.sum()));
            }
        }
    }
    all.retain(|it| it.2 != 0);
    all
}

#[test]
fn no_instruction_loses_a_mark() {
    let (mut trials, mut followed) = (0, 0);
    for size in [WaveSize::Wave32, WaveSize::Wave64] {
        let mut start = random_wave(size, u32::MAX, &mut Rng::with_seed(8));
        for_each_instruction(size, |words, [.., inst], rng| {
            let instruction = Instruction::read(bytemuck::bytes_of(&words), 0, size).unwrap();
            let (text, effect) = (instruction.to_string(), Effect::of(&instruction, size));
            // SHADER_CYCLES is a clock.
            if text.contains("SHADER_CYCLES") {
                return;
            }
            start.scc = rng.bool();
            start.sgpr[sreg::M0] = rng.u32(..2);
            start.sgpr[sreg::EXEC_LO..].fill_with(|| rng.u32(..));
            let mut plain = start.clone();
            inst.execute(&mut plain);

            let named = Vec::from_iter(Registers::named_in(&text, None).cells());
            let implied = [SCC, registers::scalar(sreg::VCC_LO)];
            let indexed = named.iter().filter_map(|&it| registers::further(it, 1));
            let indexed = indexed.filter(|&it| text.contains("rel") && it < implied[1]);
            let mut cells = rng.choose_multiple(named.iter().copied(), 4);
            cells.extend(indexed.chain(rng.choice(implied)));
            for cell in cells {
                let bank = if is_vector(cell) {
                    rng.usize(..start.banks.len())
                } else {
                    0
                };
                let places = if cell == SCC { ALL } else { rng.u32(1..) };
                let destination = Destination::Scalar(0);
                let loaded = Arc::clone(Loaded::enter(&mut Vec::new(), destination, 0));
                let mark = Mark {
                    loaded: Arc::clone(&loaded),
                    serial: 0,
                    places,
                    lanes: None,
                };
                let mut marks = Marks::default();
                marks.commit(Write {
                    cell,
                    bank,
                    places,
                    value: Value(vec![mark]),
                });
                marks.step(&effect, &start);

                // Only the places that have not been used may change nothing unseen.
                let unused = places & !loaded.used();
                trials += 1;
                if unused != places && !is_vector(cell) || unused == 0 {
                    continue;
                }
                followed += u32::from(unused == places);
                let mut other = start.clone();
                disturb(&mut other, cell, bank, unused, rng);
                inst.execute(&mut other);
                let state = |it: &Wave| (it.pc, it.mode, it.trap_status);
                assert_eq!(state(&plain), state(&other), "cell {cell} of `{text}`");
                for (changed, bank, places) in differences(&plain, &other) {
                    let marked =
                        (marks.of(changed, bank).iter()).fold(0, |all, it| all | it.places);
                    assert_eq!(places & !marked, 0, "cell {cell} to {changed} in `{text}`");
                }
            }
        });
    }
    // Taking every value for used would lose none.
    assert!(2 * followed > trials, "{followed} of {trials}");
}
