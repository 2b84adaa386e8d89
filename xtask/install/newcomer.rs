//! A user with Rust and nothing of aqlrt, in a directory outside the checkout. The test and the
//! benchmark of installing both play one.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use tempfile::TempDir;

const CHECKOUT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
/// For one command, on a slow and busy machine.
const DEADLINE: Duration = Duration::from_secs(30 * 60);
/// What the project of `aqlrt new` prints.
const FIRST_RESULT: &str = "item 5 costs 2.5\n[2.5, 5.0, 7.5]\n";

/// Those that are published, each after those that it depends on.
pub const CRATES: [&str; 8] = [
    "aqlrt-abi",
    "aqlrt-macros",
    "aqlrt-device",
    "aqlrt-emu",
    "aqlrt-kfd",
    "aqlrt",
    "aqlrt-build",
    "aqlrt-cli",
];

/// Whether the crates that this machine has downloaded are at hand.
#[derive(PartialEq)]
pub enum Downloads {
    Shared,
    Fresh,
}

pub struct Newcomer {
    home: TempDir,
    downloads: Downloads,
}

pub struct Printed {
    pub stdout: String,
    pub stderr: String,
}

impl Newcomer {
    pub fn new(downloads: Downloads) -> Self {
        let home = TempDir::with_prefix("aqlrt newcomer ").unwrap();
        let usual = env::var_os("CARGO_HOME").map(PathBuf::from);
        let usual = usual.unwrap_or_else(|| env::home_dir().unwrap().join(".cargo"));
        let own = home.path().join("cargo");
        fs::create_dir(&own).unwrap();
        // The settings may say how to reach the registry.
        let shared = ["config", "config.toml", "registry"];
        for name in &shared[..2 + usize::from(downloads == Downloads::Shared)] {
            if usual.join(name).exists() {
                symlink(usual.join(name), own.join(name)).unwrap();
            }
        }
        Self { home, downloads }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    /// `program` in the directory `place`, with none of our caller's settings.
    fn command(&self, program: impl AsRef<OsStr>, place: &str) -> Command {
        let mut command = Command::new(program);
        let is_shared = self.downloads == Downloads::Shared;
        for (name, _) in env::vars_os() {
            let starts = |start| name.to_string_lossy().starts_with(start);
            let is_setting = ["AQLRT_", "CARGO_BUILD_", "CARGO_TARGET_", "GIT_"].map(starts);
            let finds_source = name == "AQLRT_RUST_SRC" || is_shared && name == "AQLRT_CACHE_DIR";
            if is_setting.contains(&true) && !finds_source {
                command.env_remove(name);
            }
        }
        if !is_shared {
            command.env("AQLRT_CACHE_DIR", self.path("cache"));
        }
        command.env("CARGO_HOME", self.path("cargo"));
        command.env("CARGO_TERM_COLOR", "never");
        command.current_dir(self.path(place));
        command
    }

    pub fn cargo(&self, place: &str, arguments: &str) -> Command {
        let mut cargo = self.command(env::var_os("CARGO").unwrap_or("cargo".into()), place);
        cargo.args(arguments.split(' '));
        cargo
    }

    /// The program that was installed.
    pub fn aqlrt(&self, place: &str, arguments: &str) -> Command {
        let mut aqlrt = self.command(self.path("cargo/bin/aqlrt"), place);
        aqlrt.args(arguments.split(' '));
        aqlrt
    }

    /// Runs a command that must succeed.
    #[track_caller]
    pub fn run(&self, command: &mut Command) -> Printed {
        let files = ["stdout", "stderr"].map(|name| self.path(name));
        let [stdout, stderr] = files.each_ref().map(|it| File::create(it).unwrap());
        command.stdin(Stdio::null()).stdout(stdout).stderr(stderr);
        let (mut child, start) = (command.process_group(0).spawn().unwrap(), Instant::now());
        while child.try_wait().unwrap().is_none() {
            if start.elapsed() > DEADLINE {
                let group = format!("kill -KILL -{}", child.id());
                Command::new("sh").args(["-c", &group]).status().unwrap();
            }
            thread::sleep(Duration::from_millis(20));
        }
        let status = child.wait().unwrap();
        let [stdout, stderr] = files.map(|it| fs::read_to_string(it).unwrap());
        assert!(status.success(), "{command:?}: {status}\n{stdout}{stderr}");
        Printed { stdout, stderr }
    }

    /// Commits the checkout's files, as they are now, to a repository in `source`. Returns its URL.
    pub fn repository(&self) -> String {
        let source = self.path("source");
        let mut list = Command::new("git");
        list.args("ls-files -z --cached --others --exclude-standard".split(' '));
        for file in (self.run(list.current_dir(CHECKOUT)).stdout).split_terminator('\0') {
            let (from, to) = (Path::new(CHECKOUT).join(file), source.join(file));
            fs::create_dir_all(to.parent().unwrap()).unwrap();
            if let Ok(target) = fs::read_link(&from) {
                symlink(target, to).unwrap();
            } else if from.is_file() {
                fs::copy(from, to).unwrap();
            }
        }
        let settings = "-c user.name=aqlrt -c user.email=aqlrt@localhost -c commit.gpgsign=false";
        for action in ["init", "add --all", "commit --no-verify --message Snapshot"] {
            let mut git = self.command("git", "source");
            self.run(git.args(settings.split(' ').chain(action.split(' '))));
        }
        format!("file://{}", source.display()).replace(' ', "%20")
    }

    /// Packages the crates of the [`repository`](Self::repository), with one more `option`, and
    /// unpacks them in `crates`.
    pub fn unpack_packages(&self, option: &str) -> Printed {
        let mut package = self.cargo("source", &format!("package --locked {option}"));
        let printed = self.run(package.args(CRATES.iter().flat_map(|it| ["--package", it])));
        fs::create_dir(self.path("crates")).unwrap();
        for name in CRATES {
            let archive = self.path(&format!("source/target/package/{}.crate", versioned(name)));
            self.run(self.command("tar", "crates").arg("-xzf").arg(archive));
        }
        printed
    }

    /// `cargo SUBCOMMAND` for the unpacked CLI, which finds the other crates beside it.
    pub fn cargo_of_packages(&self, arguments: &str) -> Command {
        let mut cargo = self.cargo(&format!("crates/{}", versioned("aqlrt-cli")), arguments);
        for name in CRATES.iter().filter(|&&it| it != "aqlrt-cli") {
            let path = self.path("crates").join(versioned(name));
            cargo.args(["--config", &format!("patch.crates-io.{name}.path={path:?}")]);
        }
        cargo
    }

    /// Builds and runs the project `hello`.
    pub fn run_on_emulator(&self) -> Printed {
        let printed = self.run(self.cargo("hello", "run").env("AQLRT_BACKEND", "emu"));
        assert_eq!(printed.stdout, FIRST_RESULT);
        printed
    }

    /// Runs its program on the ROCr in `ROCM_PATH`.
    pub fn run_on_rocr(&self) {
        let mut emulate = self.aqlrt("hello", "emulate -- target/debug/hello");
        let printed = self.run(emulate.env("AQLRT_BACKEND", "rocr"));
        assert_eq!(printed.stdout, FIRST_RESULT);
    }
}

pub fn versioned(name: &str) -> String {
    format!("{name}-{}", env!("CARGO_PKG_VERSION"))
}
