//! `cargo xtask bench fences [PLACE ...]`: takes out each fence and wait of the ring, signal,
//! host-call and launch code in turn, and says which test then fails. A `PLACE` is a part of
//! `FILE:LINE`. It works on a copy of the checkout.

mod mutants;
mod suite;
mod unseen;

use std::path::Path;
use std::process::{Command, ExitCode};
use std::{env, fs};

use mutants::Mutant;
use suite::{Filters, Suite};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

/// The starts of the paths of the files that are mutated, with the loom models and the end-to-end
/// tests of each.
const SOURCES: [(&str, Option<Filters>, Filters); 11] = [
    ("abi/src/protocol/inbox.rs", Some(&["pool::"]), LAUNCHES),
    (
        "abi/src/protocol/launch_ring.rs",
        Some(&["launch_ring::"]),
        LAUNCHES,
    ),
    ("abi/src/protocol/pool.rs", Some(&["pool::"]), LAUNCHES),
    ("abi/src/protocol/signal.rs", Some(&["signal::"]), RAW),
    ("abi/src/protocol/wake.rs", Some(&["wake::"]), RAW),
    (
        "abi/src/protocol/",
        Some(&["ring::", "--skip", "launch_ring::"]),
        RAW,
    ),
    ("abi/src/wire/tree.rs", None, LAUNCHES),
    ("device/src/call/", None, &["exchanges::"]),
    ("device/src/failure.rs", None, &["panics::"]),
    ("device/src/launch/", None, LAUNCHES),
    ("device/src/raw/", None, RAW),
];
const LAUNCHES: Filters = &["continuations::", "full_rings::", "tails::"];
const RAW: Filters = &["orderings::", "raw_queues::", "raw_signals::"];

fn tests_of(file: &str) -> Option<(Option<Filters>, Filters)> {
    let (_, models, tests) = SOURCES.iter().find(|it| file.starts_with(it.0))?;
    Some((*models, tests))
}

fn main() -> ExitCode {
    // Cargo adds `--bench`.
    let places = Vec::from_iter(env::args().skip(1).filter(|it| !it.starts_with("--")));
    if let Err(error) = run(&places) {
        eprintln!("error: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

fn run(places: &[String]) -> Result<()> {
    let copy = Path::new(env!("CARGO_TARGET_TMPDIR")).join("fences");
    let mut mutants = copy_checkout(&copy)?;
    let place = |mutant: &Mutant| format!("{}:{}", mutant.file, mutant.line);
    mutants.retain(|it| places.is_empty() || places.iter().any(|part| place(it).contains(part)));
    if mutants.is_empty() {
        return Err(format!("there is no fence or wait at {}", places.join(" or ")).into());
    }

    let cargo = |arguments: &str, target: &str| {
        let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
        cargo.current_dir(&copy).args(arguments.split(' '));
        cargo.arg("--target-dir").arg(copy.join(target));
        cargo
    };
    let mut loom = cargo("test -p aqlrt-abi --release --test loom", "target/loom");
    (loom.env_remove("CARGO_ENCODED_RUSTFLAGS")).env("RUSTFLAGS", "--cfg loom");
    let mut loom = Suite::build(&mut loom)?;
    let total = mutants.len();
    println!("| Place | Change | Result |\n|---|---|---|");
    let row = |mutant: &Mutant, result: &str| {
        println!("| {} | {} | {result} |", place(mutant), mutant.change);
    };
    let mut left = Vec::new();
    for mutant in mutants {
        let models = tests_of(&mutant.file).and_then(|(models, _)| models);
        match models
            .map(|it| loom.failure(mutant.number, it))
            .transpose()?
        {
            Some(Some(failure)) => row(&mutant, &format!("Loom: {failure}")),
            _ => left.push(mutant),
        }
    }

    let (mut unseen, mut unexplained) = (0, 0);
    if !left.is_empty() {
        let mut cargo = cargo("test -p aqlrt-tests --test suite", "target");
        cargo.args(["--config", "profile.dev.package.aqlrt-tests.debug=false"]);
        let mut end_to_end = Suite::build(&mut cargo)?;
        for mutant in &left {
            let (_, tests) = tests_of(&mutant.file).unwrap_or_default();
            if let Some(failure) = end_to_end.failure(mutant.number, tests)? {
                row(mutant, &format!("Emulator: {failure}"));
                continue;
            }
            let reason = unseen::reason(mutant);
            row(mutant, &format!("Unseen: {}", reason.unwrap_or("?")));
            unseen += 1;
            unexplained += usize::from(reason.is_none());
        }
    }
    println!("\nA test fails for {} of {total}.", total - unseen);
    match unexplained {
        0 => Ok(()),
        _ => Err(format!("{unexplained} need a test, or a reason in unseen.rs").into()),
    }
}

/// Copies the files that git knows or does not ignore, with a switch on each fence and wait.
fn copy_checkout(copy: &Path) -> Result<Vec<Mutant>> {
    let mut git = Command::new("git");
    git.args([
        "ls-files",
        "-z",
        "--cached",
        "--others",
        "--exclude-standard",
    ]);
    let listing = (git.current_dir(ROOT).output().ok())
        .filter(|output| output.status.success())
        .ok_or("`git ls-files` failed; this needs git, and a checkout made by it")?;
    let listing = String::from_utf8(listing.stdout)?;
    let mut files = Vec::from_iter(listing.split_terminator('\0'));
    files.sort_unstable();
    let mut mutants = Vec::new();
    for file in files {
        let (from, to) = (Path::new(ROOT).join(file), copy.join(file));
        if !from.is_file() {
            continue;
        }
        let mut contents = fs::read(from)?;
        if tests_of(file).is_some() {
            let source = String::from_utf8(contents)?;
            contents = mutants::instrument(file, &source, &mut mutants).into();
        } else if file == "abi/src/lib.rs" {
            contents.extend(mutants::switch().bytes());
        }
        // What has not changed keeps its time, so that Cargo need not build it again.
        if fs::read(&to).ok().is_none_or(|old| old != contents) {
            fs::create_dir_all(to.parent().unwrap_or(copy))?;
            fs::write(to, contents)?;
        }
    }
    Ok(mutants)
}
