//! The ALU on its own: instructions from LLVM's tools, run on a bare wave in every build.

pub(crate) mod arbitrary;
mod comparisons;
mod compiled;
mod decoder;
mod division;
mod encodings;
mod joined;
mod lanes;
mod manual;
mod rounding;
mod tools;
mod values;

use super::{Inst, Simd, decode};
use crate::wave::{ROW_LANES, Wave, WaveSize, sreg};
use tools::Line;

const SIZES: [WaveSize; 2] = [WaveSize::Wave32, WaveSize::Wave64];

/// MODE as compilers set it for a kernel: denormals kept, DX10 clamp and IEEE mode.
const USUAL_MODE: u32 = 0x3f0;

/// The portable build without its quick drivers and with them, and the best that this host has.
fn builds() -> [Simd; 3] {
    [Simd::GENERAL, Simd::PORTABLE, Simd::best()]
}

/// Every wave size in every build.
fn machines() -> impl Iterator<Item = (WaveSize, Simd)> {
    SIZES
        .into_iter()
        .flat_map(|size| builds().map(|simd| (size, simd)))
}

/// A wave with every lane active and its registers zero.
fn new_wave(size: WaveSize) -> Wave {
    let mut wave = Wave::new(size);
    wave.mode = USUAL_MODE;
    set_exec(&mut wave, u64::MAX);
    wave
}

fn lane_count(wave: &Wave) -> usize {
    wave.banks.len() * ROW_LANES
}

fn set_exec(wave: &mut Wave, lanes: u64) {
    let lanes = lanes & u64::MAX >> (64 - lane_count(wave));
    wave.sgpr[sreg::EXEC_LO] = lanes as u32;
    wave.sgpr[sreg::EXEC_HI] = (lanes >> 32) as u32;
}

fn get(wave: &Wave, register: usize, lane: usize) -> u32 {
    wave.banks[lane / ROW_LANES][register].0[lane % ROW_LANES]
}

fn get_pair(wave: &Wave, register: usize, lane: usize) -> u64 {
    u64::from(get(wave, register, lane)) | u64::from(get(wave, register + 1, lane)) << 32
}

/// Sets `register` in every lane.
fn fill(wave: &mut Wave, register: usize, value: impl Fn(usize) -> u32) {
    for lane in 0..lane_count(wave) {
        wave.banks[lane / ROW_LANES][register].0[lane % ROW_LANES] = value(lane);
    }
}

/// Gives each lane three 64-bit arguments in v0 to v5, as a call would.
fn pass_arguments(wave: &mut Wave, arguments: &[[u64; 3]]) {
    for register in 0..6 {
        let word = |lane: usize| arguments[lane][register / 2] >> (register % 2 * 32);
        fill(wave, register, |lane| word(lane) as u32);
    }
}

/// Straight-line code.
struct Program(Vec<Step>);

enum Step {
    Alu(Inst),
    SetDenormalMode(u32),
}

impl Program {
    /// Leaves out waits and hints, which a bare wave does not need.
    fn new(lines: &[Line], size: WaveSize, simd: Simd) -> Self {
        let step = |line: &Line| match line.mnemonic() {
            "s_waitcnt" | "s_waitcnt_depctr" | "s_delay_alu" | "s_nop" => None,
            "s_denorm_mode" => Some(Step::SetDenormalMode(line.words[0] & 0xf)),
            _ => {
                let words = [0, 1, 2].map(|at| line.words.get(at).copied().unwrap_or(0));
                let inst = decode(words, size, simd);
                Some(Step::Alu(
                    inst.unwrap_or_else(|error| panic!("{}: {error}", line.text)),
                ))
            }
        };
        Self(lines.iter().filter_map(step).collect())
    }

    fn run(&self, wave: &mut Wave) {
        for step in &self.0 {
            match step {
                Step::Alu(inst) => {
                    wave.pc = wave.pc.wrapping_add(inst.bytes().into());
                    inst.execute(wave);
                }
                Step::SetDenormalMode(bits) => wave.mode = wave.mode & !0xf0 | bits << 4,
            }
        }
    }
}

/// Compiles C for gfx1100, and gives the code of each function in order.
fn compile_functions(source: &str, size: WaveSize, options: &[&str]) -> Vec<Vec<Line>> {
    let width = match size {
        WaveSize::Wave32 => "-mno-wavefrontsize64",
        WaveSize::Wave64 => "-mwavefrontsize64",
    };
    let assembly = tools::clang(
        &[&tools::FOR_GPU[..], &[width, "-S"], options].concat(),
        source,
    );
    let is_instruction = |line: &&str| line.starts_with("\ts_") || line.starts_with("\tv_");
    let code: Vec<_> = assembly.lines().filter(is_instruction).collect();
    tools::assemble(&code.join("\n"), size)
        .split_inclusive(|line| line.mnemonic() == "s_setpc_b64")
        .map(<[Line]>::to_vec)
        .collect()
}
