//! `--help` and `--version`.

use crate::{aqlrt, commands, rig};

#[test]
fn every_help_ends_with_examples_of_its_command() {
    for name in commands().into_iter().chain([String::new()]) {
        let help = rig::run(&mut aqlrt(&format!("{name} --help"))).clean();
        let (_, examples) = help.split_once("\nExamples:\n").expect(&help);
        assert!(examples.contains(&format!("aqlrt {name}")), "{help}");
        let is_example = |line: &str| line.is_empty() || line.starts_with("  ");
        assert!(examples.lines().all(is_example), "{help}");
        assert_eq!(rig::run(&mut aqlrt(&format!("help {name}"))).clean(), help);
    }
}

#[test]
fn the_version_is_the_packages() {
    let version = rig::run(&mut aqlrt("--version")).clean();
    assert_eq!(version, format!("aqlrt {}\n", env!("CARGO_PKG_VERSION")));
}

#[test]
fn no_command_is_wrong_usage_and_gets_the_help() {
    let outcome = rig::run(&mut aqlrt("")).exits_with(2).says("Commands:");
    assert_eq!(outcome.stdout, "");
}
