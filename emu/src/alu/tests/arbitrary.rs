//! What must hold for any words and any registers.

use fastrand::Rng;

use super::encodings::{Operands, opcodes};
use super::{SIZES, USUAL_MODE, builds, machines, new_wave, set_exec};
use crate::alu::{Inst, decode};
use crate::wave::{Wave, WaveSize, sreg};

/// Without these bits, neither a word nor its halves are NaNs or infinities in any format.
const FINITE: u32 = !0x0400_0400;

pub(crate) fn random_wave(size: WaveSize, bits: u32, rng: &mut Rng) -> Wave {
    let mut wave = new_wave(size);
    for row in wave.banks.iter_mut().flatten() {
        row.0.fill_with(|| rng.u32(..) & bits);
    }
    wave.sgpr.fill_with(|| rng.u32(..) & bits);
    wave.sgpr[sreg::NULL] = 0;
    wave
}

/// The vector registers in which two waves differ, each with its lanes that do.
pub(super) fn changes(before: &Wave, after: &Wave) -> Vec<(usize, u64)> {
    let mut changes = Vec::new();
    for (bank, (before, after)) in before.banks.iter().zip(&after.banks).enumerate() {
        for (register, (before, after)) in before.iter().zip(after).enumerate() {
            if before.0 != after.0 {
                let differs = |lane: usize| u64::from(before.0[lane] != after.0[lane]) << lane;
                changes.push((register, (0..32).map(differs).sum::<u64>() << (32 * bank)));
            }
        }
    }
    changes
}

/// Calls `check` with seeded encodings of every opcode, decoded for each build.
pub(crate) fn for_each_instruction(
    size: WaveSize,
    mut check: impl FnMut([u32; 3], [Inst; 3], &mut Rng),
) {
    let mut rng = Rng::with_seed(4);
    let mut count = 0;
    for opcode in opcodes() {
        for operands in [Operands::Plain, Operands::Modified].repeat(8) {
            let words = opcode.sample(operands, &mut rng);
            if let [Ok(general), Ok(portable), Ok(best)] =
                builds().map(|simd| decode(words, size, simd))
            {
                check(words, [general, portable, best], &mut rng);
                count += 1;
            }
        }
    }
    assert!(count > 8_000, "only {count} encodings were valid");
}

#[test]
fn arbitrary_words_decode_and_run_without_a_panic() {
    let mut rng = Rng::with_seed(5);
    for (size, simd) in machines() {
        let mut wave = random_wave(size, u32::MAX, &mut rng);
        let mut executed = 0;
        for round in 0..300_000 {
            let mut words = [(); 3].map(|()| rng.u32(..));
            // The formats with long prefixes would otherwise be rare.
            let prefix = rng.choice([words[0] >> 24, 0x7e, 0xbe, 0xc9, 0xcc, 0xd5, 0xd6, 0xd7]);
            words[0] = words[0] & 0xff_ffff | prefix.unwrap() << 24;
            if rng.bool() {
                words[1] &= 0x07ff_ffff;
            }
            let Ok(inst) = decode(words, size, simd) else {
                continue;
            };
            wave.mode = rng.u32(..);
            wave.sgpr[sreg::M0] = rng.u32(..) >> rng.u32(..32);
            set_exec(&mut wave, rng.u64(..) | 0u64.wrapping_sub(round % 2));
            inst.execute(&mut wave);
            assert_eq!(wave.sgpr[sreg::NULL], 0, "{words:08x?}");
            executed += 1;
            if executed % 256 == 0 {
                wave = random_wave(size, u32::MAX, &mut rng);
            }
        }
        assert!(executed > 30_000, "only {executed} words were valid");
    }
}

#[test]
fn all_builds_agree() {
    for size in SIZES {
        let mut start = random_wave(size, FINITE, &mut Rng::with_seed(6));
        for_each_instruction(size, |words, insts, rng| {
            // SHADER_CYCLES is a clock.
            if insts[0].mnemonic() == "s_getreg_b32" {
                return;
            }
            start.sgpr[sreg::M0] = rng.u32(..8);
            let mode = if rng.bool() { USUAL_MODE } else { rng.u32(..) };
            let exec = if rng.bool() { u64::MAX } else { rng.u64(..) };
            // The quickest drivers serve only the first.
            for (mode, exec) in [(USUAL_MODE, u64::MAX), (mode, exec)] {
                start.mode = mode;
                set_exec(&mut start, exec);
                let [general, others @ ..] = insts.each_ref().map(|inst| {
                    let mut wave = start.clone();
                    inst.execute(&mut wave);
                    wave
                });
                for other in others {
                    assert_eq!(changes(&general, &other), [], "{words:08x?}");
                    assert_eq!(general.sgpr, other.sgpr, "{words:08x?}");
                }
            }
        });
    }
}

#[test]
fn only_active_lanes_of_the_registers_named_are_written() {
    for size in SIZES {
        let mut start = random_wave(size, u32::MAX, &mut Rng::with_seed(7));
        start.sgpr[sreg::M0] = 0;
        for_each_instruction(size, |words, [.., inst], rng| {
            set_exec(&mut start, rng.u64(..));
            let mut wave = start.clone();
            inst.execute(&mut wave);
            let name = inst.mnemonic();
            let ignores_exec = name == "v_writelane_b32" || name.starts_with("v_wmma");
            for (register, lanes) in changes(&start, &wave) {
                assert!(
                    Some(register as u8) <= inst.highest_vgpr(),
                    "{name} {words:08x?}"
                );
                assert!(
                    ignores_exec || lanes & !start.exec() == 0,
                    "{name} {words:08x?}"
                );
            }
        });
    }
}
