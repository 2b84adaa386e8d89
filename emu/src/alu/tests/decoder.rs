//! The decoder against `llvm-mc`, over every opcode: validity, name, length and text.

use std::collections::BTreeSet;

use fastrand::Rng;

use super::encodings::{Opcode, Operands, opcodes};
use super::tools::{self, Line};
use crate::alu::{DecodeError, Inst, Simd, decode};
use crate::disassembly::Instruction;
use crate::wave::WaveSize;

const SAMPLES_PER_OPCODE: usize = 48;

/// The instructions that never run. The waits and messages belong to another unit.
const NEVER_RUN: [&str; 15] = [
    "s_rfe_b64",
    "s_sendmsg_rtn_b32",
    "s_sendmsg_rtn_b64",
    "s_subvector_loop_begin",
    "s_subvector_loop_end",
    "s_waitcnt_expcnt",
    "s_waitcnt_lgkmcnt",
    "s_waitcnt_vmcnt",
    "s_waitcnt_vscnt",
    "v_cubeid_f32",
    "v_cubema_f32",
    "v_cubesc_f32",
    "v_cubetc_f32",
    "v_illegal",
    "v_mullit_f32",
];

/// The manual gives these ABS and NEG, or DPP, which LLVM does not.
const MORE_MODIFIERS_THAN_IN_LLVM: [&str; 11] = [
    "v_div_fixup_f32",
    "v_div_fmas_f32",
    "v_div_scale_f32",
    "v_fma_dx9_zero_f32",
    "v_fmac_dx9_zero_f32",
    "v_mov_b16",
    "v_mov_b32",
    "v_movreld_b32",
    "v_movrels_b32",
    "v_movrelsd_2_b32",
    "v_movrelsd_b32",
];

/// Parts of the reasons for which an instruction that LLVM takes may be refused.
const STRICTER_THAN_LLVM: [&str; 5] = [
    "MODE",
    "undefined for an integer",
    "exists only for graphics",
    "must be a scalar register",
    "must start at an even register",
];

/// Operands of other processors, which LLVM prints for this one too.
const NOT_IN_GFX1100: [&str; 5] = [
    "src_execz",
    "src_flat_scratch",
    "src_lds_direct",
    "src_pops",
    "src_vccz",
];

struct Sample {
    opcode: Opcode,
    operands: Operands,
    words: [u32; 3],
}

impl Sample {
    /// Resets the fields that mean nothing to the decoder. Hardware ignores them; LLVM may not.
    fn reset_ignored_fields(&mut self, size: WaveSize) {
        let meaning = |words| decode(words, size, Simd::best()).map(|inst| format!("{inst:?}"));
        let Ok(original) = meaning(self.words) else {
            return;
        };
        for (word, mask, usual) in self.opcode.optional_fields() {
            let mut plainer = self.words;
            plainer[word] = plainer[word] & !mask | usual;
            if plainer != self.words && meaning(plainer).as_ref() == Ok(&original) {
                self.words = plainer;
            }
        }
    }

    /// Whether LLVM's text stands for exactly these words. It drops some bits without a warning.
    fn is_printed_faithfully(&self, line: &Line) -> bool {
        self.words.starts_with(&line.words)
    }
}

fn samples() -> Vec<Sample> {
    let mut rng = Rng::with_seed(1);
    let mut samples = Vec::new();
    for opcode in opcodes() {
        let kinds = [Operands::Plain, Operands::Modified].into_iter().cycle();
        let seeded = kinds.map(|operands| (operands, opcode.sample(operands, &mut rng)));
        let all = [(Operands::Plain, opcode.bare())].into_iter().chain(seeded);
        samples.extend(
            all.take(SAMPLES_PER_OPCODE)
                .map(|(operands, words)| Sample {
                    opcode,
                    operands,
                    words,
                }),
        );
    }
    samples
}

fn disassemble(samples: &[Sample], size: WaveSize) -> Vec<Option<Line>> {
    let words: Vec<_> = samples.iter().map(|sample| sample.words).collect();
    tools::disassemble(&words, size)
}

/// Whether the assembler rejects `text` for a reason that is not the hardware's.
fn assembler_is_too_strict(text: &str) -> bool {
    // The manual counts a register and a pair that starts with it as one scalar value.
    let operands: Vec<_> = text.split([' ', ',', '|', '-']).collect();
    let starts_pair = |operand: &&str| {
        let pair = operand.replacen('s', "s[", 1) + ":";
        operands.iter().any(|other| other.starts_with(&pair))
    };
    let reads_vcc_twice =
        text.contains("vcc_lo") && (text.contains("v_dual_cndmask") || text.contains("v_div_fmas"));
    // The disassembler prints these in a form that the assembler does not read.
    let modified_double = text.contains("f64") && (text.contains("(0x") || text.contains("|0x"));
    let tied_half = text.starts_with("v_fmac_f16") && text.contains("op_sel");
    operands.iter().any(starts_pair) || reads_vcc_twice || modified_double || tied_half
}

/// Compares the two verdicts on one sample. `assembles` is the assembler's on LLVM's own text.
fn compare(
    sample: &Sample,
    ours: &Result<Inst, DecodeError>,
    theirs: Option<&Line>,
    assembles: bool,
) -> Result<(), &'static str> {
    let require = |condition: bool, complaint| condition.then_some(()).ok_or(complaint);
    match (ours, theirs) {
        (Err(_), None) => Ok(()),
        (Ok(inst), None) => require(
            sample.operands == Operands::Modified
                && MORE_MODIFIERS_THAN_IN_LLVM.contains(&inst.mnemonic()),
            "accepted, but LLVM finds no instruction",
        ),
        (Err(DecodeError::Unknown { .. }), Some(_)) => Err("unknown, but LLVM knows it"),
        (Err(DecodeError::Refused { mnemonic, reason }), Some(line)) => {
            require(*mnemonic == line.mnemonic(), "refused by another name")?;
            let expected = NEVER_RUN.contains(mnemonic)
                || STRICTER_THAN_LLVM.iter().any(|part| reason.contains(part));
            let valid = assembles && sample.is_printed_faithfully(line);
            require(expected || !valid, "refused, but LLVM assembles it")
        }
        (Ok(inst), Some(line)) => {
            require(inst.mnemonic() == line.mnemonic(), "another name")?;
            if !sample.is_printed_faithfully(line) {
                return Ok(());
            }
            require(
                inst.bytes() as usize == 4 * line.words.len(),
                "another length",
            )?;
            require(
                assembles || assembler_is_too_strict(&line.text),
                "accepted, but LLVM's assembler rejects it",
            )
        }
    }
}

/// Whether `text`, which LLVM can read back, is what a disassembler for gfx1100 should print.
fn is_a_model(text: &str) -> bool {
    // With DPP, LLVM takes this one's mask for a float, which can have signs.
    let signed_mask = text.contains("class_f16 ") && text.contains("row_mask");
    // It leaves out the signs that the manual gives this one.
    let unsigned_move = text.starts_with("v_mov_b16_dpp") || text.starts_with("v_mov_b16_e64");
    !signed_mask && !unsigned_move && !NOT_IN_GFX1100.iter().any(|name| text.contains(name))
}

fn agrees_with_llvm(size: WaveSize, known_opcodes: usize) {
    let mut samples = samples();
    let first_reading = disassemble(&samples, size);
    for (sample, line) in samples.iter_mut().zip(first_reading) {
        if !line.is_some_and(|line| sample.is_printed_faithfully(&line)) {
            sample.reset_ignored_fields(size);
        }
    }
    let lines = disassemble(&samples, size);
    let texts = lines
        .iter()
        .map(|line| line.as_ref().map_or("", |line| &line.text));
    let accepted = tools::accepts(&texts.collect::<Vec<_>>(), size);

    let (mut differences, mut printed) = (Vec::new(), 0);
    let (mut known, mut run) = (BTreeSet::new(), BTreeSet::new());
    for ((sample, line), assembles) in samples.iter().zip(&lines).zip(accepted) {
        let ours = decode(sample.words, size, Simd::best());
        if let Err(complaint) = compare(sample, &ours, line.as_ref(), assembles) {
            let (ours, theirs) = (
                ours.as_ref().map(Inst::mnemonic),
                line.as_ref().map(|line| &line.text),
            );
            differences.push(format!(
                "{:08x?}: {complaint}: {ours:?}, {theirs:?}",
                sample.words
            ));
        }
        if let Some(line) = line {
            if assembles && sample.is_printed_faithfully(line) && is_a_model(&line.text) {
                let ours = Instruction::read(bytemuck::cast_slice(&sample.words), 0, size).unwrap();
                if ours.to_string() != line.text || ours.encoding().len() != 4 * line.words.len() {
                    differences.push(format!(
                        "{:08x?}: `{ours}`, not `{}`",
                        line.words, line.text
                    ));
                }
                printed += 1;
            }
            known.insert((sample.opcode, line.mnemonic()));
            if ours.is_ok() && sample.is_printed_faithfully(line) {
                run.insert((sample.opcode, line.mnemonic()));
            }
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
    let never_run: BTreeSet<_> = known.difference(&run).map(|&(_, name)| name).collect();
    assert_eq!(never_run, BTreeSet::from(NEVER_RUN));
    assert_eq!(known.len(), known_opcodes);
    assert!(printed > 15_000, "only {printed} texts were compared");
}

#[test]
fn wave32_decodes_as_in_llvm() {
    agrees_with_llvm(WaveSize::Wave32, 1195);
}

#[test]
fn wave64_decodes_as_in_llvm() {
    agrees_with_llvm(WaveSize::Wave64, 957);
}

/// Chance would leave out some operations' DPP forms and literals.
#[test]
fn every_form_that_llvm_assembles_runs() {
    for (size, expected) in [(WaveSize::Wave32, 3938), (WaveSize::Wave64, 3462)] {
        let forms = |opcode: Opcode| opcode.forms().into_iter().map(move |form| (opcode, form));
        let forms: Vec<_> = opcodes().flat_map(forms).collect();
        let words: Vec<_> = forms.iter().map(|&(_, (_, words))| words).collect();
        let lines = tools::disassemble(&words, size);
        let texts = lines.iter().map(|it| it.as_ref().map_or("", |it| &it.text));
        let accepted = tools::accepts(&texts.collect::<Vec<_>>(), size);
        let (mut ran, mut differences) = (BTreeSet::new(), Vec::new());
        for (((opcode, (suffix, words)), line), assembles) in forms.iter().zip(&lines).zip(accepted)
        {
            let Some(line) = (line.as_ref()).filter(|it| assembles && words.starts_with(&it.words))
            else {
                continue;
            };
            let text = Instruction::read(bytemuck::cast_slice(words), 0, size).unwrap();
            match decode(*words, size, Simd::best()) {
                Err(_) if NEVER_RUN.contains(&line.mnemonic()) => {}
                Err(error) => differences.push(format!("`{}`: {error}", line.text)),
                Ok(inst) => {
                    let theirs = (line.mnemonic(), 4 * line.words.len());
                    assert_eq!((inst.mnemonic(), inst.bytes() as usize), theirs);
                    if is_a_model(&line.text) && text.to_string() != line.text {
                        differences.push(format!("`{text}`, not `{}`", line.text));
                    }
                    ran.insert((opcode, suffix));
                }
            }
        }
        assert!(differences.is_empty(), "{}", differences.join("\n"));
        assert_eq!(ran.len(), expected);
    }
}
