//! Damaging a file where it matters: in its headers and tables.

use std::ops::Range;

use fastrand::Rng;
use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSection, SectionKind};

/// Pieces of the formats, which random bytes would never make.
const TOKENS: &[&[u8]] = &[
    b"\x7fELF\x02\x01\x01",
    b"__CLANG_OFFLOAD_BUNDLE__",
    b"CCOB\x01\x00\x01\x00",
    b".hip_fatbin\0",
    b".kd\0",
    b"gfx11-generic",
    b":xnack+",
    b"\x1b[2J",
    "\u{202e}".as_bytes(),
    b"\xdd\xff\xff\xff\xff",
    b"\xce\xff\xff\xff\xff",
    b"\xa5.kind\xa4init",
    b"aqlrt-manifest-1",
    b"aqlrt_attributes_",
];

/// A file, and the parts of it that readers interpret.
#[derive(Clone)]
pub struct Sample {
    pub bytes: Vec<u8>,
    parts: Vec<Range<usize>>,
}

impl Sample {
    pub fn new(bytes: &[u8]) -> Self {
        let mut parts = vec![0..bytes.len(), 0..bytes.len().min(64)];
        for at in 0..bytes.len() {
            match &bytes[at..] {
                [0x7f, b'E', b'L', b'F', ..] => {
                    parts.extend(
                        elf_parts(&bytes[at..])
                            .iter()
                            .map(|it| at + it.start..at + it.end),
                    );
                }
                [b'C', b'C', b'O', b'B', ..] => parts.extend([at..at + 48, at..at + 400]),
                rest if rest.starts_with(TOKENS[1]) => parts.extend([at..at + 90, at..at + 200]),
                // A record of `#[kernel]`, or a manifest.
                rest if rest.starts_with(b"\x7faqlrt-") => parts.push(at..at + 64),
                rest if rest.starts_with(b"aqlrt-manifest") => {
                    parts.extend(vec![bytes.len().saturating_sub(1024)..bytes.len(); 8])
                }
                _ => {}
            }
        }
        parts.retain(|it| !it.is_empty());
        let bytes = bytes.to_vec();
        Self { bytes, parts }
    }

    pub fn mutated(&self, rng: &mut Rng) -> Self {
        let mut copy = self.clone();
        for _ in 0..[1, 1, 1, 2, 3, 8][rng.usize(..6)] {
            copy.mutate(rng);
        }
        copy
    }

    fn place(&self, rng: &mut Rng, width: usize) -> usize {
        let part = rng.choice(&self.parts).unwrap();
        // The fields of a table are aligned within it, as a rule.
        let align = if rng.u8(..4) == 0 { 1 } else { width };
        (part.start + rng.usize(..part.len()) / align * align).min(self.bytes.len())
    }

    fn number(&self, at: usize, width: usize) -> u64 {
        let digits = self.bytes[at..].iter().take(width).rev();
        digits.fold(0, |high, low| high << 8 | u64::from(*low))
    }

    fn overwrite(&mut self, at: usize, with: &[u8]) {
        self.bytes[at..]
            .iter_mut()
            .zip(with)
            .for_each(|(to, from)| *to = *from);
    }

    fn mutate(&mut self, rng: &mut Rng) {
        let width = 1 << rng.u8(..4);
        let (at, other) = (self.place(rng, width), self.place(rng, width));
        let (old, nudge) = (self.number(at, width), rng.i64(-16..=16));
        let span =
            |from: usize, rng: &mut Rng| from..self.bytes.len().min(from + rng.usize(1..=64));
        let new = match rng.u8(..24) {
            0..=2 => old ^ 1 << rng.usize(..8 * width),
            3..=5 => old.wrapping_add_signed(nudge),
            6..=8 => self.number(other, width),
            9..=10 => rng.u64(..32),
            11..=12 => nudge as u64,
            13 => (1u64 << rng.usize(..8 * width)).wrapping_add_signed(nudge.signum()),
            14 => (self.bytes.len() as u64).wrapping_add_signed(nudge),
            15..=16 => rng.u64(..),
            17 => 0,
            18..=19 => return self.overwrite(at, rng.choice(TOKENS).unwrap()),
            20 => {
                let copy = self.bytes[span(other, rng)].to_vec();
                return self.overwrite(at, &copy);
            }
            21 => {
                return drop(
                    self.bytes
                        .splice(at..at, self.bytes[span(other, rng)].to_vec()),
                );
            }
            22 => return drop(self.bytes.drain(span(at, rng))),
            _ => return self.bytes.truncate(at),
        };
        self.overwrite(at, &new.to_le_bytes()[..width]);
    }
}

/// The header, the two tables, and the sections that are neither code nor data.
fn elf_parts(file: &[u8]) -> Vec<Range<usize>> {
    let aligned = file.to_vec();
    let Ok(elf) = ElfFile64::<LittleEndian>::parse(&aligned[..]) else {
        return Vec::new();
    };
    let header = elf.elf_header();
    let segments = (
        header.e_phoff.get(LittleEndian),
        size_of_val(elf.elf_program_headers()) as u64,
    );
    let sections = (
        header.e_shoff.get(LittleEndian),
        64 * elf.elf_section_table().len() as u64,
    );
    let mut parts = vec![(0, 64), segments, sections, sections];
    for section in elf.sections() {
        let weight = match section.kind() {
            SectionKind::Note => 4,
            SectionKind::Metadata => 1,
            _ => 0,
        };
        parts.extend(section.file_range().iter().cycle().take(weight));
    }
    Vec::from_iter(
        parts
            .into_iter()
            .map(|(start, len)| start as usize..(start + len) as usize),
    )
}
