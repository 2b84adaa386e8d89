//! Seeded random C programs give bit for bit on the emulator what they give on the CPU.
//!
//! Each is built at -O0 to -O3, two of those for wave32 and two for wave64.
//! `AQLRT_RANDOM_PROGRAMS` sets how many run, and `AQLRT_RANDOM_FIRST` the first seed.
//!
//! About one program in sixty meets a bug of LLVM 22. A failure says if it goes away when one of
//! [`COMPILER_BUGS`] is avoided. If not, still read its GPU code before the emulator's. With clang
//! 22.1.8, these of the first 5,000 seeds get wrong code:
//!
//! - a zero loses its sign: 1053, 1483, 1886, 2213, 2387, 2803, 2948, 3040, 3079, 3204, 3527, 3650,
//!   3720, 4410, 4664, 4828 and 4860;
//! - a carry is wrong: 1527, 1575, 2295, 2722 and 3613;
//! - some lanes use a register that they never set, or the other branch's value: 1258, 1286, 2411,
//!   3075, 3162, 3250, 4028, 4159, 4591, 4593 and 4952.
//!
//! On 3241 it never finishes.

mod expression;
mod program;
#[allow(dead_code)]
#[path = "../machine/rig.rs"]
mod rig;
#[allow(dead_code)]
#[path = "../machine/tools.rs"]
mod tools;
mod types;

use std::collections::HashSet;
use std::panic::catch_unwind;
use std::path::Path;
use std::sync::Mutex;
use std::{fs, thread};

use aqlrt_emu::{Checks, Config, Fault};
use expression::INPUT_WORDS;
use fastrand::Rng;
use rig::Rig;
use tools::{Build, compile_for_host, setting};

/// The last wave is partly filled, at both sizes.
const ITEMS: u32 = 150;
const WORKGROUP: u16 = 128;

/// Parts of clang 22.1.8 that are known to break programs, and the flags that leave them out.
const COMPILER_BUGS: [(&str, &[&str]); 2] = [
    // Seed 52 loses two scalar comparisons.
    ("peephole pass", &["-mllvm", "-disable-peephole"]),
    // Seed 55 packs the wrong half, and seed 264 crashes the compiler.
    (
        "true16 code",
        &["-Xclang", "-target-feature", "-Xclang", "-real-true16"],
    ),
];

/// Random words, among them small numbers and the edges of the integer and float ranges.
fn input(seed: u64) -> Vec<u32> {
    let mut rng = Rng::with_seed(!seed);
    let edges = [
        0,
        1,
        0x7fff,
        0x8000,
        0x7c00,
        0x7f80_0000,
        0x7ff0_0000,
        1 << 31,
    ];
    let word = |_| match rng.u32(..8) {
        0 => rng.choice(edges).unwrap(),
        1 => !rng.choice(edges).unwrap(),
        2 => rng.u32(..) >> rng.u32(..32),
        _ => rng.u32(..),
    };
    (0..INPUT_WORDS).map(word).collect()
}

fn on_the_cpu(source: &str, input: &[u32]) -> Vec<u64> {
    let library = compile_for_host(source);
    // SAFETY: `helpers.h` gives the function this type.
    let program: libloading::Symbol<extern "C" fn(u32, *const u32) -> u64> =
        unsafe { library.get(b"program") }.unwrap();
    (0..ITEMS).map(|id| program(id, input.as_ptr())).collect()
}

fn on_the_gpu(rig: &Rig, object: &[u8], input: &[u32]) -> Result<Vec<u64>, Box<Fault>> {
    let (image, input) = (rig.load(object), rig.private(input));
    let out = rig.private(&[0u64; ITEMS as usize]);
    let arguments = [out.address(), input.address()];
    rig.try_run(&rig.launch(&image, "program", (ITEMS, WORKGROUP), &arguments))?;
    Ok(out.read())
}

fn check(seed: u64, source: &str, flags: &[&str]) {
    let input = input(seed);
    let expected = on_the_cpu(source, &input);
    let distinct = expected.iter().collect::<HashSet<_>>().len();
    assert!(
        distinct > ITEMS as usize / 2,
        "seed {seed}: the results hardly differ"
    );
    let [best, portable] = Rig::on_each_host();
    let checked = Rig::with(Config {
        checks: Checks::Full,
        ..Config::default()
    });
    let rigs = [
        ("plain", best),
        ("portable", portable),
        ("checked", checked),
    ];
    for (optimisation, turn) in ["-O0", "-O1", "-O2", "-O3"].into_iter().zip(seed..) {
        let lanes = if turn % 2 == 0 { 32 } else { 64 };
        let build = Build {
            lanes,
            optimisation,
        };
        let object = build.compile_with(source, flags);
        for (machine, rig) in &rigs {
            let run = format!("seed {seed}, {build:?}, {machine}");
            let results =
                on_the_gpu(rig, &object, &input).unwrap_or_else(|fault| panic!("{run}: {fault}"));
            let wrong: Vec<_> = (0..results.len())
                .filter(|&id| results[id] != expected[id])
                .collect();
            assert!(wrong.is_empty(), "{run}: work-items {wrong:?} differ");
        }
    }
}

#[test]
fn random_programs_agree_with_the_cpu() {
    let first = setting("AQLRT_RANDOM_FIRST", 0);
    let seeds = Mutex::new(first..first + setting("AQLRT_RANDOM_PROGRAMS", 50));
    let next_seed = || seeds.lock().unwrap().next();
    let failed = Mutex::new(Vec::new());
    let work = || {
        while let Some(seed) = next_seed() {
            let source = program::generate(seed);
            let passes = |flags| catch_unwind(|| check(seed, &source, flags)).is_ok();
            if !passes(&[]) {
                let file = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("random-{seed}.c"));
                fs::write(&file, &source).unwrap();
                let hint = match COMPILER_BUGS.iter().find(|(_, flags)| passes(flags)) {
                    Some((part, _)) => format!("passes without LLVM's {part}"),
                    None => "fails with each known bug of LLVM avoided".to_owned(),
                };
                failed
                    .lock()
                    .unwrap()
                    .push(format!("{} {hint}", file.display()));
            }
        }
    };
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(work);
        }
    });
    let failed = failed.into_inner().unwrap();
    assert!(failed.is_empty(), "these programs failed: {failed:#?}");
}
