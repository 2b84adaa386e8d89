//! `cargo xtask bench install [git | packages]`: the time from `cargo install` to a new project's
//! first result, with nothing downloaded, built or cached.

#[allow(dead_code, reason = "the test uses the rest")]
#[path = "../install/newcomer.rs"]
mod newcomer;

use std::collections::BTreeSet;
use std::time::Instant;
use std::{env, process, thread};

use newcomer::{Downloads, Newcomer};

const TARGET_SECONDS: u32 = 300;
const SOURCES: [&str; 2] = ["git", "packages"];

fn main() {
    // Cargo adds `--bench`.
    let chosen = Vec::from_iter(env::args().skip(1).filter(|it| !it.starts_with("--")));
    if let Some(unknown) = chosen.iter().find(|it| !SOURCES.contains(&it.as_str())) {
        eprintln!("error: there is no source `{unknown}`; choose git or packages");
        process::exit(2);
    }
    let cores = thread::available_parallelism().map_or(1, usize::from);
    println!("Seconds on {cores} cores; the target on two is {TARGET_SECONDS} in all.\n");
    println!("| From | `cargo install` | `aqlrt new` | `cargo run` | In all | Dependencies |");
    println!("|---|--:|--:|--:|--:|--:|");
    for source in SOURCES {
        if chosen.is_empty() || chosen.iter().any(|it| it == source) {
            measure(source);
        }
    }
}

fn measure(source: &str) {
    let user = Newcomer::new(Downloads::Fresh);
    let url = user.repository();
    let mut install = user.cargo(".", &format!("install --git {url} aqlrt-cli"));
    if source == "packages" {
        // Cargo builds each package, to verify it.
        user.unpack_packages("--quiet");
        // That has downloaded the dependencies.
        std::fs::remove_dir_all(user.path("cargo/registry")).unwrap();
        install = user.cargo_of_packages("install --path .");
    }
    let steps = [
        seconds(|| user.run(&mut install)),
        seconds(|| user.run(&mut user.aqlrt(".", "new hello"))),
        seconds(|| user.run_on_emulator()),
    ];
    user.run_on_rocr();
    let ([install, new, run], all) = (steps, steps.iter().sum::<f64>());
    let count = dependencies(&user);
    println!("| {source} | {install:.0} | {new:.0} | {run:.0} | {all:.0} | {count} |");
}

fn seconds<T>(work: impl FnOnce() -> T) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64()
}

/// How many crates of others the library needs, at build time too, with its default features.
fn dependencies(user: &Newcomer) -> usize {
    let tree = "tree --package aqlrt --edges normal,build --prefix none --no-dedupe --format {p}";
    let lines = user.run(&mut user.cargo("hello", tree)).stdout;
    let others = lines.lines().filter(|line| !line.starts_with("aqlrt"));
    BTreeSet::from_iter(others).len()
}
