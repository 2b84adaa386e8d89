//! Each check catches a small faulty kernel, and passes its corrected twin.

mod barriers;
mod hoisted;
mod lifetimes;
mod loads;
mod races;
mod waits;

use aqlrt_emu::{Checks, Config, Fault};

use crate::rig::Rig;

/// Enough for each wave to be now the first, now the last.
const SEEDS: u64 = 6;

fn rig(checks: Checks, seed: u64) -> Rig {
    Rig::with(Config {
        seed,
        checks,
        ..Config::default()
    })
}

/// Runs two workgroups of 128 under each seed. A kernel takes a zeroed buffer, and whether to be
/// right.
fn outcomes(
    object: &[u8],
    name: &str,
    checks: Checks,
    is_right: bool,
) -> Vec<Result<(), Box<Fault>>> {
    let run = |seed| {
        let rig = rig(checks, seed);
        let (image, out) = (rig.load(object), rig.private(&[0u32; 2048]));
        let arguments = [out.address(), is_right.into()];
        rig.try_run(&rig.launch(&image, name, (256, 128), &arguments))
    };
    (0..SEEDS).map(run).collect()
}

#[track_caller]
fn passes(object: &[u8], name: &str, checks: Checks, is_right: bool) {
    for outcome in outcomes(object, name, checks, is_right) {
        if let Err(fault) = outcome {
            panic!("{checks:?}: {fault}");
        }
    }
}

/// The wrong twin is caught under every seed, and the right one never.
#[track_caller]
fn catches(object: &[u8], name: &str, checks: Checks, parts: &[&str]) {
    for (seed, outcome) in outcomes(object, name, checks, false)
        .into_iter()
        .enumerate()
    {
        let Err(fault) = outcome else {
            panic!("`{name}` passed under seed {seed}");
        };
        let always = [
            &format!("`{name}`")[..],
            "workgroup [",
            &format!("seed {seed})"),
        ]
        .map(String::from);
        assert_says(&fault, &always.each_ref().map(String::as_str));
        assert_says(&fault, parts);
    }
    passes(object, name, checks, true);
}

#[track_caller]
fn assert_says(report: &impl ToString, parts: &[&str]) {
    let report = report.to_string();
    for part in parts {
        assert!(report.contains(part), "no `{part}` in: {report}");
    }
}
