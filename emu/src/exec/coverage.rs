//! Writes the table in `docs/instructions.md`, by asking the decoder about every opcode.

use std::collections::BTreeMap;
use std::fs;

use super::decode::decode;
use crate::Cause;
use crate::alu::Simd;
use crate::disassembly::Instruction;
use crate::wave::WaveSize;

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/instructions.md");

/// A format's fixed bits, where its opcode lies, and how many opcodes it has.
type Format = (u32, u32, u32);

/// An instruction with several encodings counts under the first kind that has it.
#[rustfmt::skip]
const KINDS: [(&str, &[Format]); 12] = [
    ("Program control", &[(0xbf80_0000, 16, 128), (0xbc00_0000, 23, 4), (0xbe80_4c00, 8, 2)]),
    ("Scalar arithmetic", &[(0x8000_0000, 23, 125), (0xbe80_0000, 8, 256), (0xbf00_0000, 16, 128)]),
    ("Comparisons", &[(0x7c00_0000, 17, 256)]),
    ("Vector arithmetic", &[(0, 25, 62), (0x7e00_0000, 9, 256), (0xd400_0000, 16, 1024)]),
    ("Packed, mixed, dot, WMMA", &[(0xcc00_0000, 16, 128)]),
    ("Dual issue", &[(0xc800_0000, 17, 512)]),
    ("Scalar memory", &[(0xf400_0000, 18, 256)]),
    ("Flat, global, scratch", &[(0xdc00_0000, 16, 512)]),
    ("Buffer", &[(0xe000_0000, 18, 256), (0xe808_0000, 15, 16)]),
    ("LDS", &[(0xd800_0000, 18, 256)]),
    ("Images, ray tracing", &[(0xf000_0000, 18, 256)]),
    ("Graphics", &[(0xcd00_0000, 16, 128), (0xce00_0000, 20, 4), (0xf800_0000, 16, 1)]),
];

/// The first word's low bits and the second word. One of these suits every instruction that runs.
const OPERANDS: [[u32; 2]; 7] = [
    [0, 0],
    [1, 0],           // MODE, or MSG_INTERRUPT
    [131, 0],         // MSG_RTN_GET_REALTIME
    [0x100, 0x301],   // two vector sources, from two banks in a dual issue
    [0, 0x100],       // one vector source
    [0, 0x0402_0100], // three
    [0, 0x7c << 16],  // no scalar base
];

const ROUNDED_ONCE: &str = "Summed in `f64` and rounded once, which hardware need not do";
const NARROWING: &str = "Saturates, and rounds floats toward zero and the rest to nearest; \
                         the manual does not say";

/// The instructions whose last bits the manual leaves open, by parts of their names.
const INEXACT: [(&str, &str); 7] = [
    (
        "v_exp_f32 v_log_f32 v_rcp_f32 v_rcp_iflag_f32 v_rsq_f32 v_sqrt_f32",
        "Within 1 ULP",
    ),
    (
        "v_exp_f16 v_log_f16 v_rcp_f16 v_rsq_f16 v_sqrt_f16",
        "Within 0.51 ULP",
    ),
    (
        "v_rcp_f64 v_rsq_f64 v_sqrt_f64",
        "Within 2 ULP, where hardware is within 2²⁹",
    ),
    (
        "v_sin_ v_cos_",
        "Computed in `f64`; the manual gives no bound",
    ),
    ("dot2", ROUNDED_ONCE),
    ("v_wmma_f v_wmma_bf", ROUNDED_ONCE),
    (
        "store_format store_d16_format store_d16_hi_format",
        NARROWING,
    ),
];

/// What is known of one instruction.
struct Entry {
    kind: usize,
    runs: [bool; 2],
    refusal: Option<&'static str>,
}

impl Entry {
    /// Sorts the exact first and the refused last.
    fn verdict(&self, name: &str) -> (u8, String) {
        let matches = |parts: &str| parts.split(' ').any(|part| name.contains(part));
        let inexact = INEXACT.iter().find(|(parts, _)| matches(parts));
        let (rank, result) = inexact.map_or((0, "Exact"), |&(_, result)| (1, result));
        match self.runs {
            [true, true] => (rank, result.to_owned()),
            [true, false] => (rank, format!("{result}. Wave32 only")),
            [false, true] => (rank, format!("{result}. Wave64 only")),
            [false, false] => (2, format!("Refused: {}", self.refusal.unwrap())),
        }
    }
}

/// The instruction that `words` encode, or the two of a dual issue, and any reason to refuse it.
fn identify(words: [u32; 3], size: WaveSize) -> Option<(Vec<String>, Option<&'static str>)> {
    let (mnemonic, refusal) = match decode(words, 0, size, Simd::PORTABLE) {
        Ok(inst) => (inst.mnemonic, None),
        Err(Cause::RefusedInstruction { mnemonic, reason }) => (mnemonic, Some(reason)),
        Err(_) => return None,
    };
    let text = Instruction::read(bytemuck::bytes_of(&words), 0, size)?.to_string();
    let second = (text.split_once(" :: ")).and_then(|(_, second)| second.split(' ').next());
    let names = [mnemonic].into_iter().chain(second).map(str::to_owned);
    Some((names.collect(), refusal))
}

fn survey() -> BTreeMap<String, Entry> {
    let mut entries = BTreeMap::new();
    let mut note = |kind, words| {
        for (index, size) in [WaveSize::Wave32, WaveSize::Wave64].into_iter().enumerate() {
            let Some((names, refusal)) = identify(words, size) else {
                continue;
            };
            for name in names {
                let entry = entries.entry(name).or_insert(Entry {
                    kind,
                    runs: [false; 2],
                    refusal,
                });
                entry.runs[index] |= refusal.is_none();
            }
        }
    };
    for (kind, (_, formats)) in KINDS.iter().enumerate() {
        for &(fixed, at, count) in *formats {
            for (opcode, [low, second]) in (0..count).flat_map(|it| OPERANDS.map(|with| (it, with)))
            {
                note(
                    kind,
                    [fixed | opcode << at | low & ((1 << at) - 1), second, 0],
                );
            }
        }
    }
    entries
}

/// Lists `names`, with `prefix_*` for three or more that no other of `all` shares a prefix with.
fn abridged<'a>(names: &[&str], all: impl Iterator<Item = &'a String> + Clone) -> Vec<String> {
    let pattern = |name: &&str| {
        let mut prefixes = name.match_indices('_').map(|(at, _)| &name[..=at]);
        let shared = prefixes.find(|prefix| {
            let here = names.iter().filter(|it| it.starts_with(prefix)).count();
            here >= 3 && here == all.clone().filter(|it| it.starts_with(prefix)).count()
        });
        shared.map_or(format!("`{name}`"), |prefix| format!("`{prefix}*`"))
    };
    let mut patterns: Vec<_> = names.iter().map(pattern).collect();
    patterns.dedup();
    patterns
}

fn table() -> String {
    let entries = survey();
    for part in INEXACT.iter().flat_map(|(parts, _)| parts.split(' ')) {
        assert!(entries.keys().any(|name| name.contains(part)), "{part}");
    }
    let mut rows = BTreeMap::<_, Vec<&str>>::new();
    for (name, entry) in &entries {
        let row = rows.entry((entry.kind, entry.verdict(name)));
        row.or_default().push(name);
    }
    let mut table = "| Kind | Instructions | Count | Result |\n|---|---|--:|---|\n".to_owned();
    let mut previous = None;
    for (&(kind, (rank, ref result)), names) in &rows {
        let is_first = previous.replace(kind) != Some(kind);
        let heading = if is_first { KINDS[kind].0 } else { "" };
        let patterns = abridged(names, entries.keys());
        let which = match rank {
            0 if patterns.len() > 3 => "All not named below".to_owned(),
            _ => patterns.join(", "),
        };
        table += &format!("| {heading} | {which} | {} | {result} |\n", names.len());
    }
    table
}

#[test]
fn the_table_of_instructions_is_up_to_date() {
    let page = fs::read_to_string(PAGE).unwrap();
    let (start, end) = (page.find("\n|").unwrap(), page.rfind("|\n").unwrap());
    let current = [&page[..=start], &table(), &page[end + 2..]].concat();
    if std::env::var_os("AQLRT_BLESS").is_some() {
        fs::write(PAGE, current).unwrap();
    } else {
        assert!(
            page == current,
            "{PAGE} is stale; run `AQLRT_BLESS=1 cargo test -p aqlrt-emu --lib coverage`"
        );
    }
}
