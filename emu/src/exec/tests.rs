//! The decoder against `llvm-mc`, and the executor against arbitrary words.

#[allow(dead_code, reason = "the integration tests use the rest")]
#[path = "../../tests/machine/tools.rs"]
mod tools;

use std::collections::{BTreeMap, BTreeSet};
use std::ptr::NonNull;

use super::decode::decode;
use super::{CodeCache, Context, Lds, Scratch, Stop, Target, run};
use crate::alu::Simd;
use crate::disassembly::Instruction;
use crate::machine::Clock;
use crate::memory::{Bus, Memory, Traffic};
use crate::random::Random;
use crate::wave::{Wave, WaveSize, sreg};
use crate::{Attributes, Cause, GpuId};

/// A format's fixed bits, where its opcode lies, how many opcodes it has, and its length in words.
struct Format(u32, u32, u32, usize);

/// It has the code of an element's format above its opcode.
const MTBUF: u32 = 0xe800_0000;

const FORMATS: [Format; 14] = [
    Format(0xbf80_0000, 16, 128, 1), // SOPP
    Format(0xbc00_0000, 23, 4, 1),   // s_waitcnt_*
    Format(0xbe80_4c00, 8, 2, 1),    // s_sendmsg_rtn_*
    Format(0xf400_0000, 18, 256, 2), // SMEM
    Format(0xd800_0000, 18, 256, 2), // DS
    Format(0xdc00_0000, 18, 128, 2), // FLAT
    Format(0xdc01_0000, 18, 128, 2), // SCRATCH
    Format(0xdc02_0000, 18, 128, 2), // GLOBAL
    Format(0xe000_0000, 18, 256, 2), // MUBUF
    Format(MTBUF, 15, 16, 2),
    Format(0xf000_0000, 18, 256, 2), // MIMG
    Format(0xf800_0000, 16, 1, 2),   // EXP
    Format(0xcd00_0000, 16, 128, 2), // VINTERP
    Format(0xce00_0000, 20, 4, 1),   // LDSDIR
];

/// Operands that some opcodes need, and that chance would miss.
const SPECIAL_OPERANDS: [[u32; 2]; 7] = [
    [0, 0],
    [0, 0x7c << 16],  // no scalar base
    [1 << 17, 0],     // GDS
    [0x8f80, 0],      // ray tracing
    [0, 0x0402_0100], // three vector sources
    [1, 0],           // MSG_INTERRUPT
    [131, 0],         // MSG_RTN_GET_REALTIME
];

fn word(random: &mut Random) -> u32 {
    random.below(1 << 16) << 16 | random.below(1 << 16)
}

impl Format {
    /// Random operands. LLVM wants unused fields to be 0 or "off", so whole bytes often are.
    fn encode(&self, opcode: u32, random: &mut Random) -> [u32; 2] {
        let mut sparse = |blanks: [u8; 4]| {
            u32::from_le_bytes(blanks.map(|blank| match random.below(4) {
                0 => 0,
                1 => blank,
                _ => random.below(256) as u8,
            }))
        };
        let free = ((1 << self.1.min(18)) - 1) & !(self.0 & 3 << 16);
        let free = if self.0 >> 26 == 0b11_0111 {
            0xffff
        } else {
            free
        };
        let first = self.0 | opcode << self.1 | sparse([0x80, 0x0f, 0x02, 0]) & free;
        let second = sparse([0, 0, 0x7c, 0]);
        match self.0 {
            MTBUF => [first | random.below(70) << 19, second],
            _ => [first, second],
        }
    }
}

/// LLVM's text for those encodings that it knows and would write the same way.
fn disassemble(encodings: &BTreeSet<Vec<u8>>) -> BTreeMap<Vec<u8>, String> {
    // The padding is invalid. Without it, llvm-mc crashes on a literal that is cut off.
    let line = |bytes: &Vec<u8>| format!("{:?}\n", [bytes, &[0xff; 8][..]].concat());
    let input: String = encodings.iter().map(line).collect();
    let mut llvm_mc = tools::tool("llvm-mc");
    llvm_mc.args([
        "-triple=amdgcn",
        "-mcpu=gfx1100",
        "--disassemble",
        "-show-encoding",
    ]);
    let output = tools::pipe_unchecked(&mut llvm_mc, &input);
    assert!(output.status.code().is_some(), "llvm-mc crashed");
    let parse = |line: &str| {
        let (text, bytes) = line.trim().strip_suffix(']')?.split_once("; encoding: [")?;
        let bytes = bytes
            .split(',')
            .map(|it| u8::from_str_radix(&it[2..], 16).unwrap());
        Some((bytes.collect(), text.trim().replace("  ", " ")))
    };
    let lines = str::from_utf8(&output.stdout)
        .unwrap()
        .lines()
        .filter_map(parse);
    lines
        .filter(|(bytes, text)| encodings.contains(bytes) && !text.contains("/*"))
        .collect()
}

fn rejected_by_the_assembler<'a>(texts: impl Iterator<Item = &'a String>) -> BTreeSet<String> {
    let texts: Vec<_> = texts.map(String::as_str).collect();
    let mut assembler = tools::tool("llvm-mc");
    assembler.args(["-triple=amdgcn", "-mcpu=gfx1100", "-mattr=+real-true16"]);
    let errors = tools::pipe_unchecked(&mut assembler, &texts.join("\n")).stderr;
    // It quotes each line that it cannot read back.
    let lines = str::from_utf8(&errors).unwrap().lines();
    lines.map(str::to_owned).collect()
}

fn padded(bytes: &[u8]) -> [u32; 3] {
    let mut words = [0; 3];
    bytemuck::bytes_of_mut(&mut words)[..bytes.len()].copy_from_slice(bytes);
    words
}

/// One more than the highest vector register in some assembly.
fn vgprs_named(text: &str) -> u32 {
    let last = |operand: &str| {
        let numbers = operand.strip_prefix('v')?.trim_end_matches(']');
        numbers.rsplit(':').next()?.parse::<u32>().ok()
    };
    text.split([' ', ','])
        .filter_map(last)
        .max()
        .map_or(0, |it| it + 1)
}

/// Our name for an encoding, and its length and vector registers unless it is refused.
fn read(bytes: &[u8]) -> Option<(&'static str, Option<(usize, u32)>)> {
    match decode(padded(bytes), 0, WaveSize::Wave32, Simd::best()) {
        Ok(inst) => Some((inst.mnemonic, Some((inst.bytes.into(), inst.vgprs())))),
        Err(Cause::RefusedInstruction { mnemonic, .. }) => Some((mnemonic, None)),
        Err(_) => None,
    }
}

fn seeded_encodings() -> BTreeSet<Vec<u8>> {
    let mut random = Random::new(1);
    let mut encodings = BTreeSet::new();
    for format in &FORMATS {
        for opcode in 0..format.2 {
            let mut add = |words: [u32; 2]| {
                encodings.insert(bytemuck::cast_slice(&words[..format.3]).to_vec());
            };
            let bare = format.0 | opcode << format.1;
            for [first, second] in SPECIAL_OPERANDS {
                add([bare | first & ((1 << format.1) - 1), second]);
            }
            (0..24).for_each(|_| add(format.encode(opcode, &mut random)));
        }
    }
    let formats = (0..128).map(|code| [MTBUF | code << 19, 0]);
    encodings.extend(formats.map(|words| bytemuck::bytes_of(&words).to_vec()));
    encodings
}

#[test]
fn the_text_is_llvms() {
    let mut encodings = seeded_encodings();
    // Images again, with their addresses in registers apart.
    let images = encodings.iter().filter(|it| it[3] & 0xfc == 0xf0);
    let apart = images.map(|it| [&[it[0] | 1], &it[1..], &[7, 3, 90, 20]].concat());
    encodings.extend(apart.collect::<Vec<_>>());
    let llvm = disassemble(&encodings);
    let rejected = rejected_by_the_assembler(llvm.values());
    let (mut compared, mut differences) = (0, Vec::new());
    for (bytes, text) in &llvm {
        let ours = Instruction::read(bytes, 0, WaveSize::Wave32).unwrap();
        if !rejected.contains(text) {
            compared += 1;
            if (&ours.to_string(), ours.encoding()) != (text, bytes) {
                differences.push(format!("{bytes:02x?}: `{ours}`, not `{text}`"));
            }
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
    assert!(compared > 2000, "only {compared} were compared");
}

#[test]
fn the_decoder_agrees_with_llvm() {
    let encodings = seeded_encodings();
    let llvm = disassemble(&encodings);
    let (mut theirs, mut ran) = (BTreeSet::new(), BTreeSet::new());
    for (bytes, text) in &llvm {
        let name = text.split(' ').next().unwrap();
        let (ours, shape) = read(bytes).unwrap_or_else(|| panic!("`{text}` is unknown"));
        assert_eq!(ours, name, "{bytes:02x?}");
        if let Some(shape) = shape {
            assert_eq!(shape, (bytes.len(), vgprs_named(text)), "{text}");
            ran.insert(name);
        }
        theirs.insert(name);
    }
    let ours: BTreeSet<_> = encodings
        .iter()
        .filter_map(|it| Some(read(it)?.0))
        .collect();
    assert_eq!(
        ours.difference(&theirs).collect::<Vec<_>>(),
        [""; 0].each_ref()
    );

    let for_graphics = ["image_", "v_interp", "lds_", "_gws_", "_gs_reg", "_bvh_"];
    let refused: Vec<_> = (theirs.difference(&ran).copied())
        .filter(|name| !for_graphics.iter().any(|part| name.contains(part)))
        .collect();
    assert_eq!(
        refused,
        [
            "ds_ordered_count",
            "exp",
            "s_code_end",
            "s_sendmsghalt",
            "s_setkill"
        ]
    );
}

#[test]
fn operands_that_llvm_assembles_are_refused_for_few_reasons() {
    let llvm = disassemble(&seeded_encodings());
    let rejected = rejected_by_the_assembler(llvm.values());
    let (mut ran, mut refused) = (BTreeSet::new(), Vec::new());
    for (bytes, _) in llvm.iter().filter(|(_, text)| !rejected.contains(*text)) {
        match decode(padded(bytes), 0, WaveSize::Wave64, Simd::best()) {
            Ok(inst) => drop(ran.insert(inst.mnemonic)),
            Err(Cause::RefusedInstruction { mnemonic, reason }) => refused.push((mnemonic, reason)),
            Err(cause) => panic!("{bytes:02x?}: {cause}"),
        }
    }
    refused.retain(|(mnemonic, _)| ran.contains(mnemonic));
    let reasons: BTreeSet<_> = refused.iter().map(|&(_, reason)| reason).collect();
    assert_eq!(
        Vec::from_iter(reasons),
        [
            "a kernel may send only MSG_INTERRUPT and MSG_DEALLOC_VGPRS",
            "its format must be one of gfx1100's",
            "no debugger is there to resume a halted wave",
            "the emulator answers only MSG_RTN_GET_REALTIME",
            "the emulator has no global data share"
        ]
    );
}

#[test]
fn arbitrary_words_touch_only_mapped_memory_and_never_panic() {
    const CODE: u64 = 0x1_0000;
    const DATA: u64 = 0x100;
    const GUARD: usize = 1024;
    let mut code = [0u64; 2];
    let mut data = vec![0u64; 3 * GUARD];
    let code = NonNull::from(&mut code);
    let mut memory = Memory::default();
    // SAFETY: both outlive `memory`, and no reference to them is used while it is.
    unsafe {
        let whole = NonNull::slice_from_raw_parts(code.cast(), 16);
        memory.map(CODE, whole, Attributes::shared("code")).unwrap();
        let middle = NonNull::from(bytemuck::cast_slice_mut(&mut data[GUARD..2 * GUARD]));
        memory
            .map(DATA, middle, Attributes::private(GpuId(0), "data"))
            .unwrap();
    }
    let mut random = Random::new(2);
    let (mut cache, mut traffic) = (CodeCache::new(true, false), Traffic::default());
    let (mut lds, mut scratch) = (Lds::default(), <[Scratch; 2]>::default());
    lds.reset(5000);
    let mut ended = 0;
    for size in [WaveSize::Wave32, WaveSize::Wave64] {
        let mut wave = Wave::new(size);
        let target = Target {
            gpu: GpuId(0),
            size,
            vgprs: 256,
        };
        for trial in 0..100_000 {
            if trial % 256 == 0 {
                scramble(&mut wave, &mut random);
                scratch.iter_mut().for_each(|it| it.reset(6000));
            }
            let format = FORMATS.get(random.below(18) as usize);
            let [first, second] = match format {
                Some(format) => format.encode(random.below(format.2), &mut random),
                None => [word(&mut random), word(&mut random)],
            };
            const END: u32 = 0xbfb0_0000;
            // SAFETY: `code` is alive, and no wave is running.
            unsafe { code.cast().write([first, second, END, END]) };
            memory.invalidate_code();
            wave.pc = CODE;
            wave.sgpr[sreg::EXEC_LO..].fill([u32::MAX, word(&mut random)][trial % 2]);
            let mut context = Context {
                bus: Bus {
                    viewer: None,
                    memory: &memory,
                    gpu: target.gpu,
                    host_atomics: true,
                    traffic: &mut traffic,
                },
                lds: &mut lds,
                scratch: &mut scratch,
                check: None,
                polling: &mut Default::default(),
                clock: Clock::start(),
                interrupts: &mut Vec::new(),
            };
            let stop = run(&mut wave, target, &mut cache, &mut context, 16);
            ended += u32::from(matches!(stop, Ok(Stop::End)));
            assert_eq!(wave.sgpr[sreg::NULL], 0, "{first:#x} {second:#x}");
        }
    }
    drop(memory);
    assert!(ended > 10_000, "only {ended} trials ran to their end");
    let touched = |part: &[u64]| part.iter().any(|&word| word != 0);
    assert_eq!(
        data.chunks(GUARD).map(touched).collect::<Vec<_>>(),
        [false, true, false]
    );
}

/// Makes most pairs of registers addresses in or near memory that exists.
fn scramble(wave: &mut Wave, random: &mut Random) {
    let mut value = |register: usize| match (register % 2, random.below(16)) {
        (_, 0) => word(random),
        (0, _) => random.below(9000) & !(7 * random.below(2)),
        (_, 1) => crate::wave::SHARED_APERTURE_HI,
        (_, 2) => crate::wave::PRIVATE_APERTURE_HI,
        _ => 0,
    };
    wave.sgpr = std::array::from_fn(&mut value);
    wave.sgpr[sreg::NULL] = 0;
    for (register, row) in wave.banks.iter_mut().flatten().enumerate() {
        let (first, step) = (value(register), [4, 0, 16, 0][register % 4]);
        row.0 = std::array::from_fn(|lane| first.wrapping_add(step * lane as u32));
    }
}
