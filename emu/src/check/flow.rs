//! Where an instruction takes the values that it reads, as far as [marks](super::marks) need to know.

use std::ops::Range;

use super::registers::{self, Cell, Registers, SCC};
use crate::wave::{Wave, WaveSize, sreg};

/// Registers, or a constant.
#[derive(Clone, Debug, Default)]
pub(super) struct Operand {
    pub(super) cells: Range<Cell>,
    constant: Option<i64>,
}

impl Operand {
    fn parse(text: &str) -> Self {
        let word = text.split(' ').next().unwrap_or(text);
        let scalars = |first, count| registers::scalar(first)..registers::scalar(first + count);
        let cells = match word.trim_matches(['-', '|']) {
            "exec" => scalars(sreg::EXEC_LO, 2),
            "exec_lo" => scalars(sreg::EXEC_LO, 1),
            "exec_hi" => scalars(sreg::EXEC_HI, 1),
            "src_scc" => SCC..SCC + 1,
            name => registers::cells(name, None).unwrap_or_default(),
        };
        let constant = match word.strip_prefix("0x") {
            Some(digits) => u32::from_str_radix(digits, 16).ok().map(i64::from),
            None if word == "null" => Some(0),
            None => word.parse().ok(),
        };
        Self { cells, constant }
    }

    /// That of its word at `index`, if it is scalar.
    pub(super) fn cell(&self, index: usize) -> Option<Cell> {
        self.cells.clone().nth(index)
    }

    /// Its low (0) or high (1) word, if it is a scalar register or an integer.
    pub(super) fn value(&self, index: usize, wave: &Wave) -> Option<u32> {
        match self.constant {
            Some(constant) => Some((constant >> (32 * index)) as u32),
            None => (wave.sgpr.get(registers::scalar_code(self.cell(index)?)?)).copied(),
        }
    }
}

/// How the results of one operation depend on its sources.
#[derive(Debug)]
pub(super) enum Rule {
    /// Each active lane of `result`, and its bit of `flags`, on that lane of the sources.
    Lanes {
        result: Operand,
        flags: Operand,
        sources: Vec<Operand>,
        carry: Operand,
    },
    /// Each active lane on its bit of `condition`, and on the choice which that picks.
    Select {
        result: Operand,
        choices: [Operand; 2],
        condition: Operand,
    },
    /// Every bit on every bit.
    Scalar {
        results: Vec<Operand>,
        sources: Vec<Operand>,
    },
    /// On SCC, and on the choice which that picks.
    ScalarSelect {
        result: Operand,
        choices: [Operand; 2],
    },
    /// Each bit on that bit of the sources, unless one of them has the value that `decides` alone.
    Bits {
        result: Operand,
        sources: [Operand; 2],
        decides: [Option<bool>; 2],
        sets_scc: bool,
    },
    /// On one lane, which is the first active one if none is named.
    ReadLane {
        result: Operand,
        source: Operand,
        lane: Option<Operand>,
    },
    WriteLane {
        result: Operand,
        source: Operand,
        lane: Operand,
    },
    /// The sources matter, or go where they cannot be followed. The result owes them nothing more.
    Use {
        sources: Vec<Cell>,
        ignores_exec: bool,
        result: Vec<Cell>,
    },
    /// The same for a source that lies further on by these bits of M0.
    UseIndexed { source: Operand, index_bits: u32 },
    /// It could read any register.
    UseAll,
}

impl Rule {
    fn using(sources: &[Operand], ignores_exec: bool, result: Option<&Operand>) -> Self {
        Self::Use {
            sources: sources.iter().flat_map(|it| it.cells.clone()).collect(),
            ignores_exec,
            result: result.into_iter().flat_map(|it| it.cells.clone()).collect(),
        }
    }

    /// That of a load, a store, an atomic, or another instruction that counts as one.
    pub(super) fn of_transfer(uses: &Registers, result: &Registers) -> Self {
        Self::Use {
            sources: uses.cells().collect(),
            ignores_exec: false,
            result: result.cells().collect(),
        }
    }

    /// Those of any other instruction. They all read before any of them writes.
    pub(super) fn all_of(text: &str, is_control: bool, size: WaveSize) -> Vec<Self> {
        let [vcc, exec] = match size {
            WaveSize::Wave32 => ["vcc_lo", "exec_lo"],
            WaveSize::Wave64 => ["vcc", "exec"],
        }
        .map(Operand::parse);
        let mut rules = Vec::new();
        for text in text.split(" :: ") {
            let (name, rest) = text.split_once(' ').unwrap_or((text, ""));
            let operands = Vec::from_iter(rest.split(", ").map(Operand::parse));
            if name == "s_getreg_b32" && rest.contains("HW_REG_STATUS") {
                let flags = [vcc.clone(), Operand::parse("src_scc")];
                rules.push(Self::using(&flags, false, None));
            }
            match name.split_once('_') {
                Some((_, name)) if name.starts_with("movrel") => {
                    rules.push(indexed(name, &operands))
                }
                Some(("s", name)) if is_control => rules.push(control(name, &vcc)),
                Some(("s", name)) => rules.extend(scalar(name, &operands)),
                Some(("v", name)) => rules.push(vector(name, rest, &operands, &vcc, &exec)),
                _ => rules.push(Self::UseAll),
            }
        }
        rules
    }
}

fn nth(operands: &[Operand], place: usize) -> Operand {
    operands.get(place).cloned().unwrap_or_default()
}

fn starts_with_any(name: &str, stems: &[&str]) -> bool {
    stems.iter().any(|stem| name.starts_with(stem))
}

fn control(name: &str, vcc: &Operand) -> Rule {
    let condition = match name {
        _ if name.starts_with("cbranch_scc") => Operand::parse("src_scc"),
        _ if name.starts_with("cbranch_vcc") => vcc.clone(),
        _ => Operand::default(),
    };
    Rule::using(&[condition], false, None)
}

fn indexed(name: &str, operands: &[Operand]) -> Rule {
    let index_bits = match name {
        _ if name.starts_with("movreld") => 0,
        _ if name.starts_with("movrelsd_2") => 0x3ff,
        _ => u32::MAX,
    };
    let source = nth(operands, 1);
    Rule::UseIndexed { source, index_bits }
}

fn scalar(name: &str, operands: &[Operand]) -> Vec<Rule> {
    const KEEP_SCC: &[&str] = &[
        "mov", "brev", "ctz", "clz", "cls", "sext", "bitset", "bitrep", "get", "bfm", "mul",
        "pack", "call", "version",
    ];
    let is = |stems| starts_with_any(name, stems);
    let ([result, first, second], scc) = (
        [0, 1, 2].map(|place| nth(operands, place)),
        Operand::parse("src_scc"),
    );
    let sets_scc = !is(KEEP_SCC);
    if let Some(decides) = deciding_bits(name) {
        let bits = |result, sources| Rule::Bits {
            result,
            sources,
            decides,
            sets_scc,
        };
        if !name.contains("exec") {
            return vec![bits(result, [first, second])];
        }
        let exec = Operand::parse(if name.ends_with("64") {
            "exec"
        } else {
            "exec_lo"
        });
        let saved = Rule::using(&[], false, Some(&result));
        return vec![bits(exec.clone(), [first, exec]), saved];
    }
    vec![match name {
        _ if is(&["setreg", "setpc", "waitcnt"]) => Rule::using(operands, false, None),
        _ if is(&["swappc"]) => Rule::using(&[first], false, Some(&result)),
        _ if is(&["cselect"]) => Rule::ScalarSelect {
            result,
            choices: [second, first],
        },
        _ if is(&["cmov"]) => Rule::ScalarSelect {
            choices: [result.clone(), first],
            result,
        },
        _ if is(&["cmp", "bitcmp"]) => Rule::Scalar {
            results: vec![scc],
            sources: vec![result, first],
        },
        _ => {
            let mut sources = vec![first, second];
            sources.extend(is(&["addc", "subb"]).then(|| scc.clone()));
            sources.extend(is(&["bitset", "addk", "mulk"]).then(|| result.clone()));
            let results = [result]
                .into_iter()
                .chain(sets_scc.then_some(scc))
                .collect();
            Rule::Scalar { results, sources }
        }
    }]
}

/// For an operation that works bit by bit, the value with which each source decides the result.
fn deciding_bits(name: &str) -> Option<[Option<bool>; 2]> {
    let decides = match name.split('_').next()? {
        "and" | "nand" => false,
        "or" | "nor" => true,
        "xor" | "xnor" | "not" | "mov" => return Some([None; 2]),
        _ => return None,
    };
    Some(["_not0", "_not1"].map(|inverted| Some(decides != name.contains(inverted))))
}

fn vector(name: &str, text: &str, operands: &[Operand], vcc: &Operand, exec: &Operand) -> Rule {
    let has = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
    let [result, first, second] = [0, 1, 2].map(|place| nth(operands, place));
    if has(&["swaprel"]) {
        return Rule::UseAll;
    } else if has(&["swap"]) {
        return Rule::using(operands, false, None);
    } else if has(&["permlane"]) {
        return Rule::using(&operands[1..], true, None);
    } else if has(&["wmma"]) {
        return Rule::using(
            &operands[1..],
            true,
            Some(&result).filter(|_| has(&["32_16x"])),
        );
    } else if has(&["readlane", "readfirstlane"]) {
        let (source, lane) = (first, has(&["readlane"]).then_some(second));
        return Rule::ReadLane {
            result,
            source,
            lane,
        };
    } else if has(&["writelane"]) {
        let (source, lane) = (first, second);
        return Rule::WriteLane {
            result,
            source,
            lane,
        };
    }

    let none = Operand::default;
    let (result, flags, mut sources) = match name {
        _ if has(&["cmpx"]) => (none(), exec.clone(), operands.to_vec()),
        _ if has(&["cmp_"]) => (none(), result, operands[1..].to_vec()),
        _ if has(&["_co_", "div_scale", "mad_u64", "mad_i64"]) => {
            (result, first, operands.iter().skip(2).cloned().collect())
        }
        _ => (result, none(), operands[1..].to_vec()),
    };
    let carry = match name {
        _ if has(&["div_fmas", "dual_cndmask"]) => vcc.clone(),
        _ if has(&["_co_ci_", "cndmask"]) => sources.pop().unwrap_or_default(),
        _ => none(),
    };
    sources.extend(has(&["fmac", "dot2acc", "mixlo", "mixhi"]).then(|| result.clone()));
    if text.contains("dpp8:") || text.contains("row_mask:") {
        let fills = text.contains("dpp8:") || text.contains("0xf bank_mask:0xf bound_ctrl:1");
        sources.push(carry);
        let result = fills.then_some(&result);
        return Rule::using(&sources, text.contains("fi:1"), result);
    }
    match has(&["cndmask"]) {
        true => Rule::Select {
            result,
            choices: [0, 1].map(|place| nth(&sources, place)),
            condition: carry,
        },
        false => Rule::Lanes {
            result,
            flags,
            sources,
            carry,
        },
    }
}
