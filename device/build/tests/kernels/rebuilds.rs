//! When the kernels are compiled again, and the other commands that a user runs.

use crate::fixture::Fixture;

#[test]
fn kernels_are_rebuilt_when_their_inputs_change_and_only_then() {
    let source = "kernel!(k [1, 0x88] (out: *mut usize) { mark!(out, helper::TEXT); mark!(out, env!(\"WORD\")) });";
    let fixture = Fixture::new("rebuilds", source).env("WORD", "red");
    fixture.write(
        "helper/Cargo.toml",
        "[package]\nname = 'helper'\nedition = '2024'\n",
    );
    let set_text = |fixture: &Fixture, text| {
        fixture.write(
            "helper/src/lib.rs",
            &format!("#![no_std] pub const TEXT: &str = {text:?};"),
        );
    };
    set_text(&fixture, "one");
    fixture.succeed("add --offline --path helper");
    let markers = |fixture: &Fixture| fixture.bundle("").manifest()["k"].clone();
    assert_eq!(markers(&fixture), ["one", "red"]);

    let fixture = fixture.env("CARGO_NET_OFFLINE", "true");
    fixture.write("notes.txt", "no input of the build");
    fixture.assert_fresh("build");

    set_text(&fixture, "two");
    assert_eq!(markers(&fixture), ["red", "two"]);
    assert_eq!(markers(&fixture.env("WORD", "blue")), ["blue", "two"]);
}

#[test]
fn clippy_docs_and_tests_work_and_undo_nothing_of_each_others() {
    let source =
        "/// ```\n/// assert!(!kernels::code().is_empty());\n/// ```\npub fn documented() {}";
    let fixture = Fixture::new("commands", source);
    fixture.succeed("clippy --no-deps -- -D warnings");
    fixture.succeed("doc --no-deps");
    let said = String::from_utf8(fixture.succeed("test").stdout).unwrap();
    assert!(said.contains("1 passed"), "{said}");
    fixture.succeed("run");
    fixture.assert_fresh("clippy --no-deps -- -D warnings");
    for command in ["run", "doc --no-deps", "test --no-run", "run"] {
        fixture.assert_fresh(command);
    }
}
