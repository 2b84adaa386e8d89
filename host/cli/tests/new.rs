//! What `aqlrt new` writes and refuses. `xtask/tests/install.rs` builds and runs such a project.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

const CHECKOUT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

fn aqlrt_new(place: &Path, arguments: &[&str]) -> Command {
    let mut command = Command::new("timeout");
    command.args(["120", env!("CARGO_BIN_EXE_aqlrt"), "new"]);
    command.args(arguments).current_dir(place);
    command
}

/// Returns what it said on stderr.
#[track_caller]
fn exits_with(status: i32, command: &mut Command) -> String {
    let output = command.output().unwrap();
    let said = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(status), "{said}");
    said
}

/// The project's dependency on `aqlrt`, as Cargo reads it.
fn dependency(project: &Path) -> Value {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["metadata", "--no-deps", "--offline", "--format-version=1"]);
    let output = cargo.current_dir(project).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let metadata: Value = serde_json::from_slice(&output.stdout).unwrap();
    let all = metadata["packages"][0]["dependencies"].as_array().unwrap();
    all.iter().find(|it| it["name"] == "aqlrt").unwrap().clone()
}

#[test]
fn it_depends_on_the_source_of_this_program_or_on_the_one_given() {
    let place = TempDir::with_prefix("a \"b\" {{c}} ").unwrap();
    let place = place.path();
    let host = fs::canonicalize(CHECKOUT).unwrap().join("host");
    std::os::unix::fs::symlink(CHECKOUT, place.join("link")).unwrap();
    for arguments in [&["own"][..], &["given", "--path", "link"]] {
        exits_with(0, &mut aqlrt_new(place, arguments));
        let found = dependency(&place.join(arguments[0]));
        assert_eq!(found["path"], host.to_str().unwrap());
    }
    let url = "file:///nowhere/aqlrt";
    exits_with(0, &mut aqlrt_new(place, &["two-words/", "--git", url]));
    let project = place.join("two-words");
    assert_eq!(dependency(&project)["source"], format!("git+{url}"));
    let main = fs::read_to_string(project.join("src/main.rs")).unwrap();
    assert!(main.contains("use two_words::"), "{main}");

    let crates = ["", "-abi", "-build", "-device", "-emu", "-macros"];
    for name in crates.map(|it| format!("aqlrt{it}-{}", env!("CARGO_PKG_VERSION"))) {
        fs::create_dir(place.join(&name)).unwrap();
        fs::write(place.join(name).join("Cargo.toml"), "").unwrap();
    }
    exits_with(0, &mut aqlrt_new(place, &["unpacked", "--path", "."]));
    assert!(dependency(&place.join("unpacked"))["path"].is_null());
    let manifest = fs::read_to_string(place.join("unpacked/Cargo.toml")).unwrap();
    assert!(manifest.contains(r#"a \"b\" {{c}} "#), "{manifest}");
}

#[test]
fn a_project_within_a_workspace_stands_alone() {
    let place = TempDir::new().unwrap();
    fs::write(place.path().join("Cargo.toml"), "[workspace]\n").unwrap();
    exits_with(0, &mut aqlrt_new(place.path(), &["inner"]));
    assert!(dependency(&place.path().join("inner"))["path"].is_string());
}

#[test]
fn it_never_overwrites() {
    let place = TempDir::new().unwrap();
    let place = place.path();
    fs::create_dir(place.join("full")).unwrap();
    for file in ["full/build.rs", "file"] {
        fs::write(place.join(file), "mine").unwrap();
    }
    std::os::unix::fs::symlink("nowhere", place.join("link")).unwrap();
    for name in ["full", "file", "link"] {
        let said = exits_with(1, &mut aqlrt_new(place, &[name]));
        assert!(said.contains("exists already; choose another"), "{said}");
    }
    for file in ["full/build.rs", "file"] {
        assert_eq!(fs::read_to_string(place.join(file)).unwrap(), "mine");
    }
    assert_eq!(fs::read_dir(place.join("full")).unwrap().count(), 1);
    assert_eq!(fs::read_dir(place).unwrap().count(), 3);
}

#[test]
fn bad_input_is_refused_with_a_remedy_and_makes_nothing() {
    let place = TempDir::new().unwrap();
    let long = "n".repeat(65);
    for (arguments, status, words) in [
        (&["3d"][..], 2, "begin with a letter"),
        (&["two words"], 2, "only ASCII letters"),
        (&["."], 2, "begin with a letter"),
        (&[&long], 2, "at most 64"),
        (&["loop"], 2, "keyword"),
        (&["aqlrt-device"], 2, "uses that name"),
        (&["a", "--git", "host:aqlrt"], 2, "ssh://"),
        (&["a", "--path", "."], 2, "the top of a checkout"),
        (&["a", "--path", "missing"], 2, "cannot find aqlrt"),
        (&["a", "--path", ".", "--git", "x"], 2, "cannot be used"),
        (&["missing/a"], 1, "its parent does not exist"),
    ] {
        let said = exits_with(status, &mut aqlrt_new(place.path(), arguments));
        assert!(said.contains(words), "{arguments:?}: {said}");
    }
    assert_eq!(fs::read_dir(place.path()).unwrap().count(), 0);
}

#[test]
fn without_the_standard_librarys_source_it_names_the_command() {
    let place = TempDir::new().unwrap();
    let mut command = aqlrt_new(place.path(), &["hello"]);
    let said = exits_with(0, command.env("AQLRT_RUST_SRC", place.path()));
    assert!(said.contains("rustup component add rust-src"), "{said}");
    assert!(place.path().join("hello/src/lib.rs").is_file());
}

#[test]
fn the_manual_shows_the_code_that_it_writes() {
    let place = TempDir::new().unwrap();
    exits_with(0, &mut aqlrt_new(place.path(), &["hello"]));
    let page = fs::read_to_string(format!("{CHECKOUT}/docs/first-kernel.md")).unwrap();
    for file in ["hello/src/lib.rs", "hello/src/main.rs"] {
        let text = fs::read_to_string(place.path().join(file)).unwrap();
        let code = text.lines().filter(|it| !it.trim().starts_with("//"));
        let code = Vec::from_iter(code).join("\n");
        assert!(page.contains(code.trim()), "the page lacks:\n{code}");
    }
}
