//! `cargo xtask setup` on machines that lack things. The only programs it finds are stand-ins.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use tempfile::TempDir;

const STAND_IN: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/stand-in");

struct Machine(TempDir);

impl Machine {
    /// A machine with a compiler and these programs.
    fn with(programs: &[&str]) -> Self {
        let directory = tempfile::tempdir().unwrap();
        let bin = directory.path().join("bin");
        fs::create_dir(&bin).unwrap();
        for program in programs.iter().chain(&["rustc", "id"]) {
            symlink(STAND_IN, bin.join(program)).unwrap();
        }
        Self(directory)
    }

    /// Runs the set-up with a rustup that `works`, `fails` or `hangs`. Returns what it said.
    fn setup(&self, rustup: &str) -> Result<String, String> {
        let root = self.0.path();
        let mut xtask = Command::new(env!("CARGO_BIN_EXE_xtask"));
        xtask
            .arg("setup")
            .env_clear()
            .env("MACHINE", root)
            .env("RUSTUP", rustup);
        xtask
            .env("PATH", root.join("bin"))
            .env("AQLRT_CACHE_DIR", root.join("cache"));
        if rustup == "hangs" {
            xtask.env("AQLRT_RUSTUP_TIMEOUT", "1");
        }
        let output = xtask.output().unwrap();
        let said = String::from_utf8(output.stderr).unwrap();
        if output.status.success() {
            Ok(said)
        } else {
            Err(said)
        }
    }

    /// The installers' command lines.
    fn log(&self) -> String {
        fs::read_to_string(self.0.path().join("log")).unwrap_or_default()
    }
}

#[test]
fn rustup_and_debian_come_first_and_nothing_is_installed_twice() {
    let machine = Machine::with(&["rustup", "apt-get", "micromamba"]);
    let said = machine.setup("works").unwrap();
    assert!(
        said.contains("/sysroot/lib/rustlib/src/rust/library"),
        "{said}"
    );
    let log = machine.log();
    assert!(
        log.contains("clang-22")
            && log.matches("micromamba").count() == 2
            && log.contains("rocr-runtime=6.3.3"),
        "{log}"
    );
    machine.setup("works").unwrap();
    assert_eq!(machine.log(), log);
}

#[test]
fn a_prefix_without_the_device_libraries_is_completed() {
    let machine = Machine::with(&["rustup", "apt-get", "micromamba"]);
    let prefix = machine.0.path().join("cache/rocm-6.3.3");
    fs::create_dir_all(&prefix).unwrap();
    fs::write(prefix.join("aqlrt-complete"), "").unwrap();
    machine.setup("works").unwrap();
    assert!(prefix.join("lib/amdgcn/bitcode/ocml.bc").exists());
    assert!(!machine.log().contains("rocr-runtime"), "{}", machine.log());
}

#[test]
fn conda_forge_serves_when_rustup_fails_or_hangs_and_there_is_no_apt() {
    for (rustup, complaint) in [
        ("fails", "rustup ended with"),
        ("hangs", "rustup did not finish"),
    ] {
        let machine = Machine::with(&["rustup", "micromamba"]);
        let said = machine.setup(rustup).unwrap();
        assert!(
            said.contains(complaint) && said.contains("/cache/rust-src-1.95.0/lib"),
            "{said}"
        );
        let log = machine.log();
        assert!(
            log.contains("rust-src==1.95.0") && log.contains("clang=22"),
            "{log}"
        );
        machine.setup(rustup).unwrap();
        assert_eq!(machine.log(), log);
    }
}

#[test]
fn with_no_way_to_install_it_names_the_commands() {
    let said = Machine::with(&[]).setup("fails").unwrap_err();
    assert!(said.contains("rustup component add rust-src"), "{said}");
    let said = Machine::with(&["rustup"]).setup("works").unwrap_err();
    assert!(said.contains("sudo apt-get install clang-22"), "{said}");
}

#[test]
fn wrong_usage_exits_with_2() {
    let output = Command::new(env!("CARGO_BIN_EXE_xtask"))
        .arg("dance")
        .output()
        .unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(output.stderr.starts_with(b"Usage: cargo xtask"));
}

#[test]
fn rocm_that_cannot_be_had_is_named_with_the_remedy() {
    let said = Machine::with(&["rustup", "apt-get"])
        .setup("works")
        .unwrap_err();
    assert!(
        said.contains("ROCr and HIP 6.3.3 could not") && said.contains("ROCM_PATH"),
        "{said}"
    );
}
