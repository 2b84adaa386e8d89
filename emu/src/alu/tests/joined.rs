//! Instructions that were joined do what they do one by one.

use fastrand::Rng;

use super::arbitrary::{changes, random_wave};
use super::{SIZES, builds, set_exec, tools};
use crate::alu::{Body, Inst, Simd, decode};
use crate::wave::WaveSize;

/// The halves of a sum, with so few registers that they often clash. Some are not valid.
fn halves(size: WaveSize, rng: &mut Rng) -> [String; 2] {
    let masks = match size {
        WaveSize::Wave32 => ["vcc_lo", "s0", "s1", "exec_lo", "null"],
        WaveSize::Wave64 => ["vcc", "s[0:1]", "s[2:3]", "exec", "null"],
    };
    let mut vectors = || {
        let (low, gap) = (rng.u8(..4), rng.choice([1, 1, 1, 1, 0, 2]).unwrap());
        [format!("v{low}"), format!("v{}", low + gap)]
    };
    let [dest, mut a, mut b] = [vectors(), vectors(), vectors()];
    for source in [&mut a, &mut b] {
        let scalars = [
            "s0",
            "s1",
            "s2",
            "vcc_lo",
            "-1",
            "7",
            "0x87654321",
            "src_scc",
        ];
        if rng.u8(..3) == 0 {
            *source = [(); 2].map(|()| rng.choice(scalars).unwrap().to_owned());
        }
    }
    let carry = rng.choice(masks).unwrap();
    let mut mostly = |usual, rare| if rng.u8(..8) == 0 { rare } else { usual };
    let (taken, left) = (mostly(carry, masks[1]), mostly("null", masks[0]));
    let clamps = [mostly("", "clamp"), mostly("", "clamp")];
    [
        format!(
            "v_add_co_u32 {}, {carry}, {}, {} {}",
            dest[0], a[0], b[0], clamps[0]
        ),
        format!(
            "v_add_co_ci_u32_e64 {}, {left}, {}, {}, {taken} {}",
            dest[1], a[1], b[1], clamps[1]
        ),
    ]
}

fn decoded(line: &tools::Line, size: WaveSize, simd: Simd) -> Option<Inst> {
    let words = [0, 1, 2].map(|at| line.words.get(at).copied().unwrap_or(0));
    decode(words, size, simd).ok()
}

#[test]
fn the_halves_of_a_sum_give_the_same_joined_or_not() {
    let mut rng = Rng::with_seed(8);
    for size in SIZES {
        let texts: Vec<_> = (0..3000).flat_map(|_| halves(size, &mut rng)).collect();
        let texts: Vec<_> = texts.iter().map(String::as_str).collect();
        let accepted = tools::accepts(&texts, size);
        let valid = (texts.chunks(2).zip(accepted.chunks(2))).filter(|(_, it)| it == &[true; 2]);
        let source: Vec<_> = valid.flat_map(|(pair, _)| pair).copied().collect();
        let mut start = random_wave(size, u32::MAX, &mut rng);
        let mut sums = 0;
        for pair in tools::assemble(&source.join("\n"), size).chunks(2) {
            set_exec(&mut start, if rng.bool() { u64::MAX } else { rng.u64(..) });
            start.scc = rng.bool();
            for simd in builds() {
                let [Some(mut low), Some(high)] = [0, 1].map(|at| decoded(&pair[at], size, simd))
                else {
                    continue;
                };
                let (mut apart, mut joined) = (start.clone(), start.clone());
                low.execute(&mut apart);
                high.execute(&mut apart);
                assert!(low.absorb(&high, size));
                low.execute(&mut joined);
                let text = [&pair[0].text, &pair[1].text];
                assert_eq!(changes(&apart, &joined), [], "{text:?}");
                assert_eq!(apart.sgpr, joined.sgpr, "{text:?}");
                sums += usize::from(matches!(&low.body, Body::Sequence(it) if it.len() == 1));
            }
        }
        assert!(sums > 300, "only {sums} became one step");
    }
}
