//! Seeded encodings of every opcode of every ALU format, laid out from the manual's diagrams.

use std::ops::Range;

use fastrand::Rng;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Format {
    Sop1,
    Sop2,
    Sopk,
    Sopc,
    Vop1,
    Vop2,
    Vopc,
    Vop3,
    Vop3p,
    Vopd,
}

/// One opcode of one format. A dual-issue opcode holds both halves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Opcode(Format, u32);

/// Every opcode that the formats have room for, whether or not it is assigned.
pub(super) fn opcodes() -> impl Iterator<Item = Opcode> {
    use Format::*;
    // The highest opcodes of SOP2, SOPK and VOP2 announce other formats.
    let counts = [
        (Sop1, 256),
        (Sop2, 96),
        (Sopk, 29),
        (Sopc, 128),
        (Vop1, 256),
        (Vop2, 62),
        (Vopc, 256),
        (Vop3, 1024),
        (Vop3p, 128),
        (Vopd, 512),
    ];
    let all = |(format, count)| (0..count).map(move |number| Opcode(format, number));
    counts.into_iter().flat_map(all)
}

/// How far an encoding strays from what a compiler would write.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Operands {
    /// Registers and constants, without modifiers.
    Plain,
    /// A few modifiers too, and DPP.
    Modified,
}

/// What the word after an encoding holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Suffix {
    Nothing,
    Literal,
    Dpp8,
    Dpp8FetchingInactive,
    Dpp16,
}

/// Each, with the first source that announces it and a word of its kind.
const SUFFIXES: [(Suffix, u32, u32); 6] = [
    (Suffix::Nothing, 2, 0),
    (Suffix::Nothing, 256 + 8, 0),
    (Suffix::Literal, LITERAL, 0x1234),
    (Suffix::Dpp8, 233, 0x0539_7708),
    (Suffix::Dpp8FetchingInactive, 234, 0x0539_7708),
    (Suffix::Dpp16, 250, 0xff00_1b08),
];

const EXEC: u32 = 126;
const LITERAL: u32 = 255;

fn scalar_register(rng: &mut Rng) -> u32 {
    match rng.u32(..8) {
        0 => rng.u32(..128),
        1 => rng.choice([106, 124, 126]).unwrap(),
        _ => rng.u32(..53) * 2,
    }
}

fn scalar_source(rng: &mut Rng) -> u32 {
    match rng.u32(..8) {
        0 => LITERAL,
        1 => rng.u32(128..=192),
        2 => rng.u32(240..=248),
        3 => rng.u32(193..LITERAL),
        _ => scalar_register(rng),
    }
}

/// Low registers are favoured, so that operands often overlap.
fn vector_register(rng: &mut Rng) -> u32 {
    let limit = if rng.bool() { 4 } else { 256 };
    rng.u32(..limit)
}

fn vector_source(rng: &mut Rng) -> u32 {
    match rng.u32(..3) {
        0 => scalar_source(rng),
        _ => 256 + vector_register(rng),
    }
}

/// Either no bit of `mask`, one or two, or any number.
fn some_of(mask: u32, rng: &mut Rng) -> u32 {
    match rng.u32(..4) {
        0 => mask & rng.u32(..),
        1 => 0,
        _ => mask & rng.u32(..) & rng.u32(..) & rng.u32(..),
    }
}

impl Opcode {
    /// An instruction with this opcode, and the words that follow it.
    pub(super) fn sample(self, operands: Operands, rng: &mut Rng) -> [u32; 3] {
        let Self(format, op) = self;
        let modified = operands == Operands::Modified;
        // A literal of 16 bits suits every type, and is harmless where it is read as the next
        // instruction: some wider words crash llvm-mc.
        let mut extra = rng.u32(..1 << 16);
        let mut first = vector_source(rng);
        if modified && format >= Format::Vop1 && rng.u32(..4) == 0 {
            first = rng.choice([233, 234, 250, 250]).unwrap();
            let control = rng.u32(..0x180);
            extra = rng.u32(..) & 0xff0c_00ff | control << 8 | some_of(0xf << 20, rng);
        }
        let [s0, s1] = [(); 2].map(|()| scalar_source(rng));
        let [v0, v1, v2, v3] = [(); 4].map(|()| vector_register(rng));
        let dest = scalar_register(rng);
        // Operations with fewer sources want zero in the other fields.
        let [second, third] = match rng.u32(..4) {
            0 => [0, 0],
            1 => [vector_source(rng), 0],
            2 => [s0, s1],
            _ => [vector_source(rng), vector_source(rng)],
        };
        let sources = first | second << 9 | third << 18;
        let [low_bits, high_bits] = match modified {
            true => [some_of(0xff << 8, rng), some_of(0x1f << 27, rng)],
            false => [0, 0],
        };
        let long_dest = if rng.bool() { dest } else { v0 };
        let short = |word| [word, extra, u32::MAX];
        match format {
            Format::Sop1 => short(0xbe80_0000 | dest << 16 | op << 8 | s0),
            Format::Sop2 => short(0x8000_0000 | op << 23 | dest << 16 | s1 << 8 | s0),
            Format::Sopk => {
                let immediate = if rng.bool() { 0xf801 } else { extra };
                short(0xb000_0000 | op << 23 | dest << 16 | immediate)
            }
            Format::Sopc => short(0xbf00_0000 | op << 16 | s1 << 8 | s0),
            Format::Vop1 => short(0x7e00_0000 | long_dest << 17 | op << 9 | first),
            Format::Vop2 => short(op << 25 | v0 << 17 | v1 << 9 | first),
            Format::Vopc => short(0x7c00_0000 | op << 17 | v1 << 9 | first),
            Format::Vop3 => [
                0xd400_0000 | op << 16 | low_bits | long_dest,
                sources | high_bits,
                extra,
            ],
            // Unmodified, the high halves come from the high halves.
            Format::Vop3p => [
                0xcc00_0000 | op << 16 | low_bits ^ 1 << 14 | v0,
                sources | high_bits ^ 3 << 27,
                extra,
            ],
            Format::Vopd => [
                0xc800_0000 | op << 17 | v1 << 9 | first,
                v0 << 24 | v2 >> 1 << 17 | v3 << 9 | vector_source(rng),
                extra,
            ],
        }
    }

    /// The instruction with this opcode and every other field zero.
    pub(super) fn bare(self) -> [u32; 3] {
        let Self(format, op) = self;
        let word = match format {
            Format::Sop1 => 0xbe80_0000 | op << 8,
            Format::Sop2 => 0x8000_0000 | op << 23,
            Format::Sopk => 0xb000_0000 | op << 23,
            Format::Sopc => 0xbf00_0000 | op << 16,
            Format::Vop1 => 0x7e00_0000 | op << 9,
            Format::Vop2 => op << 25,
            Format::Vopc => 0x7c00_0000 | op << 17,
            Format::Vop3 => 0xd400_0000 | op << 16,
            Format::Vop3p => 0xcc00_0000 | op << 16,
            Format::Vopd => 0xc800_0000 | op << 17,
        };
        [word, 0, 0]
    }

    /// The instruction with each suffix, and each list of registers that an operation may want.
    pub(super) fn forms(self) -> Vec<(Suffix, [u32; 3])> {
        let [word, ..] = self.bare();
        let [v17, v26] = [256 + 17, 256 + 26];
        let others = [(0, 0), (4, 0), (4, 6), (v17, 0), (v17, 6), (v17, v26)];
        let mut forms = Vec::new();
        for (suffix, first, extra) in SUFFIXES {
            let mut add = |words| forms.push((suffix, words));
            let sources = others.map(|(second, third)| first | second << 9 | third << 18);
            match self.0 {
                Format::Sop1 | Format::Sop2 | Format::Sopc if matches!(first, 2 | LITERAL) => {
                    add([word | first, extra, u32::MAX]);
                }
                Format::Sop1 | Format::Sop2 | Format::Sopc | Format::Sopk => {}
                Format::Vop1 | Format::Vop2 | Format::Vopc => add([word | first, extra, u32::MAX]),
                Format::Vop3 => {
                    for dest in [40, EXEC] {
                        (sources.iter()).for_each(|&it| add([word | dest, it, extra]));
                    }
                }
                Format::Vop3p => {
                    for sources in sources {
                        add([word | 40, sources, extra]);
                        add([word | 40 | 1 << 14, sources | 3 << 27, extra]);
                    }
                }
                Format::Vopd => {
                    for second in [v17, v17 | 3 << 9] {
                        add([word | first, second, extra]);
                    }
                }
            }
        }
        forms
    }

    /// The fields that some operations have no use for: the word, the mask and the usual value.
    pub(super) fn optional_fields(self) -> Vec<(usize, u32, u32)> {
        let each = |word, bits: Range<u32>| bits.map(move |bit| (word, 1 << bit, 0));
        let sources = [0, 9, 18].map(|at| (1, 0x1ff << at, 0));
        let long = each(0, 8..16).chain(each(1, 27..32)).chain(sources);
        let long = long.chain(each(2, 20..24));
        match self.0 {
            Format::Sop1 => vec![(0, 0xff, 0), (0, 0x7f << 16, 0)],
            Format::Sopk => vec![(0, 0x7f << 16, 0)],
            Format::Sop2 | Format::Sopc => vec![],
            Format::Vop1 => each(1, 20..24)
                .chain([(0, 0x1ff, 0), (0, 0xff << 17, 0)])
                .collect(),
            Format::Vop2 | Format::Vopc => each(1, 20..24).collect(),
            Format::Vop3 if (0x80..0x100).contains(&self.1) => {
                long.chain([(0, 0xff, EXEC)]).collect()
            }
            Format::Vop3 => long.chain([(0, 0xff, 0)]).collect(),
            Format::Vop3p => {
                let high_halves = [(0, 1 << 14), (1, 1 << 27), (1, 1 << 28)];
                long.chain(high_halves.map(|(word, bit)| (word, bit, bit)))
                    .collect()
            }
            Format::Vopd => vec![(0, 0xff << 9, 0), (1, 0xff << 9, 0)],
        }
    }
}
