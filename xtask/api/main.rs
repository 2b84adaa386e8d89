//! Compares the public API of the crates that promise one with the listings in this folder
//! (`check`), or writes those anew (`record`).

mod items;
mod listing;
mod rustdoc;

use std::collections::BTreeSet;
use std::path::Path;
use std::process::ExitCode;
use std::{env, fs};

use rustdoc::Workspace;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const HERE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/api");

const PACKAGES: [&str; 4] = ["aqlrt-abi", "aqlrt-build", "aqlrt-device", "aqlrt"];

const REMEDY: &str = "the public API is not the one in xtask/api.
A line that is gone or changed breaks users: put it back. So does a new variant or field of a type \
that is not `#[non_exhaustive]`, and a new required item of a trait that users implement.
If all of the above is meant, run `cargo xtask api` and commit the listings.";

fn main() -> ExitCode {
    let outcome = match env::args().nth(1).as_deref() {
        None | Some("check") => check(),
        Some("record") => record(),
        Some(other) => Err(format!("`{other}` is neither `check` nor `record`").into()),
    };
    if let Err(error) = outcome {
        eprintln!("error: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

fn check() -> Result<()> {
    match outdated()?.is_empty() {
        true => Ok(()),
        false => Err(REMEDY.into()),
    }
}

fn record() -> Result<()> {
    for (path, text) in outdated()? {
        fs::write(&path, text).map_err(|cause| format!("cannot write {path}: {cause}"))?;
    }
    Ok(())
}

/// Shows what has changed, and returns the path and the right text of each listing that is wrong.
fn outdated() -> Result<Vec<(String, String)>> {
    let workspace = Workspace::read()?;
    let mut outdated = Vec::new();
    for package in PACKAGES {
        let path = format!("{HERE}/{package}.txt");
        let recorded = match Path::new(&path).exists() {
            true => fs::read_to_string(&path)?,
            false => String::new(),
        };
        let actual = listing::of(&workspace, package)?;
        let is_broken = show_extra(package, "gone or changed, a break", '-', &recorded, &actual);
        let has_grown = show_extra(package, "new", '+', &actual, &recorded);
        if is_broken || has_grown {
            outdated.push((path, actual));
        }
    }
    Ok(outdated)
}

/// Shows the lines of `text` that `other` lacks, and returns whether there are any.
fn show_extra(package: &str, heading: &str, sign: char, text: &str, other: &str) -> bool {
    let known: BTreeSet<_> = other.lines().collect();
    let extra: Vec<_> = text.lines().filter(|line| !known.contains(line)).collect();
    if !extra.is_empty() {
        eprintln!("In {package}, {heading}:");
    }
    for line in &extra {
        eprintln!("  {sign} {line}");
    }
    !extra.is_empty()
}
