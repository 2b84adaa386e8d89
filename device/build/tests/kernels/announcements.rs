//! What a build says while it does something slow.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::process::Stdio;

use crate::fixture::{Fixture, target_dir};

const CORE: &str = "   Compiling core for gfx1100 (once for each GPU and version of Rust)";

#[test]
fn core_is_announced_where_cargos_own_lines_go() {
    let fixture = Fixture::new("announces-core", "").with_broken_core();
    // Cargo indents what it quotes from a script that has failed.
    let is_announced = |said: String| said.lines().any(|line| line == CORE);
    assert!(is_announced(fixture.fail("check", &[])));
    assert!(!is_announced(fixture.fail("check --quiet", &[])));

    let on_terminal = |redirection: &str| {
        let line = format!("\"$CARGO\" check {redirection}");
        let mut script = fixture.command("script");
        script.args(["--quiet", "--command", &line, "/dev/null"]);
        script.env("CARGO", env!("CARGO"));
        let output = script.env("SHELL", "/bin/sh").env("TERM", "xterm").output();
        String::from_utf8(output.unwrap().stdout).unwrap()
    };
    let sent = on_terminal("");
    assert!(sent.contains(&format!("\r\x1b[K{CORE}\r\n")), "{sent:?}");
    assert_eq!(on_terminal("2> log"), "");
    let log = fs::read_to_string(fixture.directory.join("log")).unwrap();
    assert!(log.contains("cannot build `core`"), "{log}");
}

#[test]
fn a_wait_for_another_build_is_announced_while_it_lasts() {
    let fixture = Fixture::new("announces-wait", "").with_broken_core();
    fixture.fail("check", &[CORE]);
    let entries = fs::read_dir(fixture.directory.join("cache")).unwrap();
    let mut paths = entries.map(|entry| entry.unwrap().path());
    let lock = paths.find(|path| path.extension().is_some_and(|it| it == "lock"));
    let lock = File::open(lock.unwrap()).unwrap();
    lock.lock().unwrap();

    let mut cargo = fixture.command(env!("CARGO"));
    let mut cargo = cargo.arg("check").stderr(Stdio::piped()).spawn().unwrap();
    let lines = BufReader::new(cargo.stderr.take().unwrap()).lines();
    let mut lines = lines.map(Result::unwrap);
    let has_waited = lines.any(|line| line.contains("Blocking waiting for another build"));
    lock.unlock().unwrap();
    let rest = Vec::from_iter(lines);
    cargo.wait().unwrap();
    assert!(has_waited && rest.iter().any(|it| it == CORE), "{rest:?}");
}

#[test]
fn a_packages_first_build_is_announced_and_no_later_one() {
    let fixture = Fixture::marking("announces-package", "\"old\"");
    let said = || String::from_utf8(fixture.succeed("check").stderr).unwrap();
    let line = "   Compiling announces-package and its dependencies for gfx1100\n";
    // What an earlier run left. `cargo clean` would take every fixture's library, by its name.
    let scripts = fs::read_dir(target_dir().join("debug/build"))
        .into_iter()
        .flatten();
    for script in scripts.map(Result::unwrap) {
        if script
            .file_name()
            .to_string_lossy()
            .starts_with(fixture.name)
        {
            fs::remove_dir_all(script.path()).unwrap();
        }
    }
    assert!(said().contains(line));
    fixture.assert_fresh("check");
    fixture.edit("src/lib.rs", "\"old\"", "\"new\"");
    assert!(!said().contains(line));
}
