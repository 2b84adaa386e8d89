//! A kernel package on disk. All of them share one target directory, and the user's cache.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use crate::bundle::Bundle;

pub const BUILD_CRATE: &str = env!("CARGO_MANIFEST_DIR");

/// Long enough to wait for every other test's turn at the target directory.
const DEADLINE_SECONDS: &str = "1500";

/// Prints the bundle.
const MAIN: &str = r#"
fn main() {
    let (first, second) = (kernels::code(), kernels::code_again());
    assert!(std::ptr::eq(first, second), "the bundle has two addresses");
    assert_eq!(first.as_ptr() as usize % 8, 0, "the bundle is misaligned");
    std::io::Write::write_all(&mut std::io::stdout(), first).unwrap();
}"#;

/// The spaces are deliberate.
fn root() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("kernel packages")
}

pub fn target_dir() -> PathBuf {
    root().join("custom target")
}

pub struct Fixture {
    pub name: &'static str,
    pub directory: PathBuf,
    variables: Vec<(&'static str, PathBuf)>,
}

impl Fixture {
    /// A package with one kernel, `k`, whose one marker is the value of the expression `text`.
    pub fn marking(name: &'static str, text: &str) -> Self {
        let source = format!("kernel!(k [1, 0x88] (out: *mut usize) {{ mark!(out, {text}) }});");
        Self::new(name, &source)
    }

    /// A package whose library is `fixtures/prelude.rs`, then `source`.
    pub fn new(name: &'static str, source: &str) -> Self {
        let fixture = Self {
            name,
            directory: root().join(name),
            variables: Vec::new(),
        };
        if fixture.directory.exists() {
            fs::remove_dir_all(&fixture.directory).unwrap();
        }
        let manifest = format!(
            "[package]\nname = '{name}'\nedition = '2024'\n\
             [lib]\nname = 'kernels'\n\
             [workspace]\n\
             [features]\ndefault = ['usual']\nusual = []\nextra-one = []\n\
             [build-dependencies]\naqlrt-build.path = '{BUILD_CRATE}'\n\
             [dependencies]\naqlrt-device.path = '{BUILD_CRATE}/..'\n"
        );
        fixture.write("Cargo.toml", &manifest);
        fixture.write(
            "Cargo.lock",
            &fs::read_to_string(format!("{BUILD_CRATE}/../../Cargo.lock")).unwrap(),
        );
        fixture.write("src/main.rs", MAIN);
        fixture.set_source(source);
        fixture.options("")
    }

    /// Puts these calls between `Kernels::new()` and `.build()`.
    pub fn options(self, calls: &str) -> Self {
        self.write(
            "build.rs",
            &format!("fn main() {{ aqlrt_build::Kernels::new(){calls}.build(); }}"),
        );
        self
    }

    /// Gives it a cache of its own.
    pub fn with_empty_cache(self) -> Self {
        let cache = self.directory.join("cache");
        self.env("AQLRT_CACHE_DIR", cache)
    }

    /// Gives it a standard library that fails to compile at once, and no other.
    pub fn with_broken_core(self) -> Self {
        self.write(
            "library/core/src/lib.rs",
            "#![feature(no_core)] #![no_core] use vanished::Thing;",
        );
        let library = self.directory.join("library");
        self.env("AQLRT_RUST_SRC", library).with_empty_cache()
    }

    pub fn env(mut self, name: &'static str, value: impl AsRef<OsStr>) -> Self {
        self.variables.push((name, value.as_ref().into()));
        self
    }

    pub fn set_source(&self, source: &str) {
        self.write(
            "src/lib.rs",
            &format!("{}{source}", include_str!("fixtures/prelude.rs")),
        );
    }

    pub fn write(&self, name: &str, contents: &str) {
        let path = self.directory.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }

    /// Replaces some text in one of the package's files.
    #[track_caller]
    pub fn edit(&self, name: &str, old: &str, new: &str) {
        let text = fs::read_to_string(self.directory.join(name)).unwrap();
        assert!(text.contains(old), "no `{old}` in {name}");
        self.write(name, &text.replace(old, new));
    }

    /// `program`, with a deadline, in the package's directory and with its variables.
    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new("timeout");
        command.args([DEADLINE_SECONDS, program]);
        command
            .current_dir(&self.directory)
            .env("CARGO_TARGET_DIR", target_dir())
            .env("CARGO_TERM_COLOR", "never");
        for name in ["AQLRT_TARGETS", "CARGO_BUILD_BUILD_DIR", "CARGO_TERM_QUIET"] {
            command.env_remove(name);
        }
        command.envs(self.variables.clone());
        command
    }

    pub fn cargo(&self, arguments: &str) -> Output {
        let mut cargo = self.command(env!("CARGO"));
        cargo.args(arguments.split_whitespace()).output().unwrap()
    }

    /// Runs Cargo, which must succeed with nothing to build and nothing to warn of.
    #[track_caller]
    pub fn assert_fresh(&self, command: &str) {
        let mut cargo = self.command(env!("CARGO"));
        // Unlike the option, the variable reaches the Cargo that `cargo clippy` runs.
        cargo.env("CARGO_TERM_VERBOSE", "true");
        let output = cargo.args(command.split_whitespace()).output().unwrap();
        let said = String::from_utf8(output.stderr).unwrap();
        let is_work = |line: &str| {
            let signs = ["Dirty", "Compiling", "Checking", "Documenting", "warning"];
            signs.iter().any(|it| line.trim_start().starts_with(it))
        };
        assert!(
            output.status.success()
                && said.contains(&format!("Fresh {}", self.name))
                && !said.lines().any(is_work),
            "cargo {command}:\n{said}"
        );
    }

    /// Runs Cargo, which must succeed.
    pub fn succeed(&self, arguments: &str) -> Output {
        let output = self.cargo(arguments);
        assert!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
        output
    }

    /// The bundle that the package's program holds.
    pub fn bundle(&self, options: &str) -> Bundle {
        Bundle::new(
            self.succeed(&format!("run {options}")).stdout,
            &self.directory,
        )
    }

    /// Runs Cargo, which must fail and say all of `phrases`. Returns all that it said.
    #[track_caller]
    pub fn fail(&self, arguments: &str, phrases: &[&str]) -> String {
        let output = self.cargo(arguments);
        let said = String::from_utf8_lossy(&output.stderr).into_owned();
        assert!(!output.status.success(), "the build succeeded:\n{said}");
        for phrase in phrases {
            assert!(said.contains(phrase), "`{phrase}` is missing from:\n{said}");
        }
        said
    }
}

/// What `rustc` prints with this argument.
pub fn ask_rustc(argument: &str) -> String {
    let output = Command::new("rustc").arg(argument).output().unwrap();
    String::from_utf8(output.stdout)
        .unwrap()
        .trim_end()
        .to_owned()
}
