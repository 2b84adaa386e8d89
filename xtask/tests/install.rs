//! From nothing to a user's own kernel, outside the checkout.

#[allow(dead_code, reason = "the benchmark uses the rest")]
#[path = "../install/newcomer.rs"]
mod newcomer;

use std::fs;
use std::sync::Mutex;

use newcomer::{CRATES, Downloads, Newcomer, Printed, versioned};

/// Newcomers share downloads, but not the locks that Cargo guards them with.
static DOWNLOADS: Mutex<()> = Mutex::new(());

/// What Cargo says of the network or the registry is not our fault.
#[track_caller]
fn assert_no_warning(Printed { stderr, .. }: &Printed) {
    let is_ours = |line: &&str| !line.contains("network error") && !line.contains("is yanked");
    let mut ours = stderr.lines().filter(is_ours);
    assert!(!ours.any(|line| line.starts_with("warning")), "{stderr}");
}

#[test]
fn the_crates_package_cleanly_with_their_readmes_and_licences() {
    let _turn = DOWNLOADS.lock();
    let user = Newcomer::new(Downloads::Shared);
    user.repository();
    assert_no_warning(&user.unpack_packages("--no-verify"));
    for name in CRATES {
        let unpacked = user.path("crates").join(versioned(name));
        for (file, word) in [
            ("README.md", name),
            ("LICENSE-MIT", "free of charge"),
            ("LICENSE-APACHE", "Version 2.0"),
        ] {
            let text = fs::read_to_string(unpacked.join(file)).unwrap();
            assert!(text.contains(word), "{name}: {file}");
        }
    }
    // The CLI's build script builds the driver from the packages too.
    let mut check = user.cargo_of_packages("check");
    user.run(check.env("CARGO_PROFILE_RELEASE_OPT_LEVEL", "0"));
}

mod with_rocm {
    use super::*;

    #[test]
    fn a_program_from_git_makes_a_project_that_works_at_once() {
        let _turn = DOWNLOADS.lock();
        let user = Newcomer::new(Downloads::Shared);
        let url = user.repository();
        let mut install = user.cargo(".", &format!("install --locked --git {url} aqlrt-cli"));
        // This halves the time, and the benchmark installs as users do.
        user.run(install.env("CARGO_PROFILE_RELEASE_OPT_LEVEL", "0"));
        user.run(&mut user.aqlrt(".", "new hello"));
        let manifest = fs::read_to_string(user.path("hello/Cargo.toml")).unwrap();
        let dependency = format!("aqlrt = {{ git = \"{url}\", rev = \"");
        assert!(manifest.contains(&dependency), "{manifest}");

        // With the lock file here too, no new release of a dependency can fail this test.
        fs::copy(
            user.path("source/Cargo.lock"),
            user.path("hello/Cargo.lock"),
        )
        .unwrap();
        assert_no_warning(&user.run_on_emulator());
        user.run_on_rocr();
        let tested = user.run(user.cargo("hello", "test").env("AQLRT_BACKEND", "emu"));
        assert!(tested.stdout.contains("1 passed"), "{}", tested.stdout);
        user.run(&mut user.cargo("hello", "fmt --check"));
        user.run(&mut user.cargo("hello", "clippy --all-targets -- -D warnings"));
        let mut document = user.cargo("hello", "doc --no-deps");
        user.run(document.env("RUSTDOCFLAGS", "-D warnings"));

        let again = user.run(&mut user.cargo("hello", "build --frozen"));
        assert!(!again.stderr.contains("Compiling"), "{}", again.stderr);
        let kernels = user.run(&mut user.aqlrt("hello", "inspect target/debug/hello"));
        assert!(kernels.stdout.contains("scale"), "{}", kernels.stdout);
    }
}
