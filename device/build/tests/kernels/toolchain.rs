//! Builds with a toolchain that lacks something. Each starts from an empty cache.

use std::fs;

use crate::fixture::{Fixture, ask_rustc};

const PRETENDING_RUSTC: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/tests/kernels/fixtures/pretending-rustc"
);

#[test]
fn a_missing_rust_src_names_the_command() {
    let fixture = Fixture::new("no-source", "").with_empty_cache();
    // The real compiler, but for a sysroot that has its libraries and nothing else.
    let sysroot = fixture.directory.join("sysroot");
    fs::create_dir_all(sysroot.join("lib")).unwrap();
    for file in fs::read_dir(format!("{}/lib", ask_rustc("--print=sysroot")))
        .unwrap()
        .flatten()
    {
        if file.path().is_file() {
            std::os::unix::fs::symlink(file.path(), sysroot.join("lib").join(file.file_name()))
                .unwrap();
        }
    }
    let fixture = fixture
        .env("RUSTC", PRETENDING_RUSTC)
        .env("CLAIMED_SYSROOT", sysroot)
        .env("AQLRT_RUST_SRC", "");
    fixture.fail("check", &["rustup component add rust-src"]);
    fixture.env("AQLRT_RUST_SRC", "src").fail(
        "check",
        &["AQLRT_RUST_SRC is src, which has no core/src/lib.rs"],
    );
}

#[test]
fn a_failure_on_core_shows_the_error_the_version_and_the_target() {
    let fixture = Fixture::new("broken-core", "").with_broken_core();
    let phrases = [
        "cannot build `core` for gfx1100",
        &ask_rustc("-V"),
        "unresolved import `vanished`",
    ];
    // The second attempt must not take the remains of the first for a sysroot.
    for _ in 0..2 {
        assert!(!fixture.fail("check", &phrases).contains("untested"));
    }
}

#[test]
fn a_failure_of_an_untested_rust_says_so() {
    let fixture = (Fixture::new("untested", "").with_broken_core())
        .env("RUSTC", PRETENDING_RUSTC)
        .env("CLAIMED_RELEASE", "1.123.0");
    let note = "untested with this version of Rust (1.123.0)";
    fixture.fail("check", &["cannot build `core`", note]);
    // Before anything is compiled.
    let fixture = fixture.env("DROPPED_FLAG", "--print=target-spec-json");
    fixture.fail("check", &["unknown flag", note, "rustup override set"]);
}
