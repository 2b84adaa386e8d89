//! Every vector comparison does what its name says. Compilers use only some of them.

use std::cmp::Ordering::{self, Equal, Greater, Less};

use super::{Program, SIZES, builds, lane_count, new_wave, pass_arguments, set_exec, tools};
use crate::wave::{WaveSize, sreg};

/// A relation, and the outcomes for which it holds. `None` is unordered.
type Relation = (&'static str, &'static [Option<Ordering>]);

#[rustfmt::skip]
const RELATIONS: [Relation; 17] = [
    ("lt", &[Some(Less)]),
    ("eq", &[Some(Equal)]),
    ("le", &[Some(Less), Some(Equal)]),
    ("gt", &[Some(Greater)]),
    ("ge", &[Some(Greater), Some(Equal)]),
    ("ne", &[Some(Less), Some(Greater)]),
    ("lg", &[Some(Less), Some(Greater)]),
    ("f", &[]),
    ("t", &[Some(Less), Some(Equal), Some(Greater), None]),
    ("o", &[Some(Less), Some(Equal), Some(Greater)]),
    ("u", &[None]),
    ("nlt", &[Some(Equal), Some(Greater), None]),
    ("neq", &[Some(Less), Some(Greater), None]),
    ("nle", &[Some(Greater), None]),
    ("ngt", &[Some(Less), Some(Equal), None]),
    ("nge", &[Some(Less), None]),
    ("nlg", &[Some(Equal), None]),
];

/// For each type, three values in ascending order, and a NaN or else the last value again.
#[rustfmt::skip]
const TYPES: [(&str, [u64; 4]); 9] = [
    ("f16", [0xbc00, 1, 0x7c00, 0x7e00]),
    ("f32", [0xbf80_0000, 1, 0x7f80_0000, 0x7fc0_0000]),
    ("f64", [0xbff0 << 48, 1, 0x7ff0 << 48, 0x7ff8 << 48]),
    ("i16", [0x1_8000, 0x2_ffff, 1, 0x7_0001]),
    ("u16", [0x2_0001, 0x1_7fff, 0x8000, 0x7_8000]),
    ("i32", [1 << 31, 0xffff_ffff, 1, 1]),
    ("u32", [1, 0x7fff_ffff, 1 << 31, 1 << 31]),
    ("i64", [1 << 63, 0xffff_ffff, 1 << 32, 1 << 32]),
    ("u64", [0xffff_ffff, 1 << 32, 1 << 63, 1 << 63]),
];

/// The places among a type's values of a lane's two operands.
fn places(lane: usize) -> [usize; 2] {
    [lane % 4, lane / 4 % 4]
}

fn outcome(ty: &str, lane: usize) -> Option<Ordering> {
    let [a, b] = places(lane);
    let has_nan = ty.starts_with('f') && a.max(b) == 3;
    (!has_nan).then(|| a.min(2).cmp(&b.min(2)))
}

fn text(relation: &str, ty: &str, writes_exec: bool, size: WaveSize) -> String {
    let operands = match &ty[1..] {
        "16" => "v0.l, v2.l",
        "32" => "v0, v2",
        _ => "v[0:1], v[2:3]",
    };
    match size {
        _ if writes_exec => format!("v_cmpx_{relation}_{ty} {operands}"),
        WaveSize::Wave32 => format!("v_cmp_{relation}_{ty} vcc_lo, {operands}"),
        WaveSize::Wave64 => format!("v_cmp_{relation}_{ty} vcc, {operands}"),
    }
}

#[test]
fn each_comparison_holds_for_the_outcomes_in_its_name() {
    // Every pair of values is in an active lane, and in an idle one.
    const EXEC: u64 = 0xff00_00ff_0f0f_f0f0;
    for size in SIZES {
        let mut cases = Vec::new();
        for (relation, outcomes) in RELATIONS {
            for (ty, values) in TYPES {
                cases.extend([false, true].map(|writes_exec| {
                    let text = text(relation, ty, writes_exec, size);
                    (text, (outcomes, ty, values, writes_exec))
                }));
            }
        }
        let texts: Vec<_> = cases.iter().map(|case| case.0.as_str()).collect();
        let mut exists = tools::accepts(&texts, size).into_iter();
        cases.retain(|_| exists.next().unwrap());
        let texts: Vec<_> = cases.iter().map(|case| case.0.as_str()).collect();
        let lines = tools::assemble(&texts.join("\n"), size);
        assert_eq!(lines.len(), cases.len());
        assert_eq!(cases.len(), 184);
        for ((text, (outcomes, ty, values, writes_exec)), line) in cases.iter().zip(lines.chunks(1))
        {
            for simd in builds() {
                let mut wave = new_wave(size);
                let lanes = 0..lane_count(&wave);
                let operands = |lane| places(lane).map(|place| values[place]);
                let arguments: Vec<_> = (lanes.clone().map(operands))
                    .map(|[a, b]| [a, b, 0])
                    .collect();
                pass_arguments(&mut wave, &arguments);
                set_exec(&mut wave, EXEC);
                Program::new(line, size, simd).run(&mut wave);
                let holding = lanes.filter(|&lane| outcomes.contains(&outcome(ty, lane)));
                let expected = EXEC & holding.map(|lane| 1 << lane).sum::<u64>();
                let dest = if *writes_exec {
                    sreg::EXEC_LO
                } else {
                    sreg::VCC_LO
                };
                assert_eq!(wave.lane_mask(dest), expected, "{text}");
            }
        }
    }
}
