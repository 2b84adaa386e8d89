//! A folder that holds the kernels, in which the program is run.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use aqlrt::Kernel;
use tempfile::TempDir;

use crate::rig::{self, Outcome};

const AQLRT: &str = env!("CARGO_BIN_EXE_aqlrt");
const AMDGPU: &str = "--target=amdgcn-amd-amdhsa -nogpulib -O2";
const HIP: &str = "--offload-arch=gfx1100 --offload-device-only -O2 -nogpulib -nogpuinc";

/// The shape of most launches here.
pub const ONE: &str = "--grid 1 --workgroup 1";
pub const FOUR: &str = "--grid 4 --workgroup 4";

pub fn compile(source: &str, flags: &str) -> Vec<u8> {
    let sources = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/run/kernels");
    let folder = tempfile::tempdir().unwrap();
    let (mut clang, output) = (rig::tool("clang"), folder.path().join("code"));
    let language = if source.ends_with(".hip") {
        HIP
    } else {
        AMDGPU
    };
    clang.args(language.split(' ')).args(flags.split(' '));
    rig::run(clang.arg(sources.join(source)).arg("-o").arg(&output)).success();
    fs::read(output).unwrap()
}

/// By the names that they have on every desk.
fn kernels() -> &'static [(&'static str, Vec<u8>)] {
    static BUILT: OnceLock<[(&str, Vec<u8>); 4]> = OnceLock::new();
    BUILT.get_or_init(|| {
        [
            ("c.co", compile("plain.c", "-mcpu=gfx1100")),
            ("cl.co", compile("groups.cl", "-mcpu=gfx1100 -cl-std=CL2.0")),
            ("hip.co", compile("shared.hip", "--no-gpu-bundle-output")),
            ("rust.co", aqlrt_tests_capture::affine::code().to_vec()),
        ]
    })
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum On {
    Emu,
    Rocr,
}

pub struct Desk {
    folder: TempDir,
    pub on: On,
}

/// Runs `test` at a new desk for each back end.
pub fn on_both(test: impl Fn(&Desk)) {
    for on in [On::Emu, On::Rocr] {
        eprintln!("on {on:?}");
        test(&Desk::new(on));
    }
}

impl Desk {
    /// It also holds `in`, which is the words 1 to 4.
    pub fn new(on: On) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let desk = Self { folder, on };
        (kernels().iter()).for_each(|(name, code)| desk.write(name, code));
        desk.write("in", bytemuck::bytes_of(&[1u32, 2, 3, 4]));
        desk
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: impl AsRef<Path>, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: impl AsRef<Path>) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub fn words(&self, name: impl AsRef<Path>) -> Vec<u32> {
        bytemuck::pod_collect_to_vec(&self.read(name))
    }

    /// `aqlrt`, followed by the words of `line`.
    pub fn command_on(&self, on: On, line: &str) -> Command {
        let (mut command, backend) = match on {
            On::Emu => (Command::new(AQLRT), "emu"),
            On::Rocr => (rig::emulating([AQLRT]), "rocr"),
        };
        command.env("AQLRT_BACKEND", backend);
        command
            .env_remove("AQLRT_TRACE")
            .env_remove("AQLRT_WAVE_SIZE");
        command
            .current_dir(&self.folder)
            .args(line.split_whitespace());
        command
    }

    pub fn command(&self, line: &str) -> Command {
        self.command_on(self.on, line)
    }

    pub fn aqlrt(&self, line: &str) -> Outcome {
        rig::run(&mut self.command(line))
    }

    /// Everything on the desk, with the contents of each ordinary file.
    pub fn survey(&self) -> BTreeMap<PathBuf, Option<Vec<u8>>> {
        let (mut found, mut folders) = (BTreeMap::new(), vec![self.path("")]);
        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
                let (path, kind) = (entry.path(), entry.file_type().unwrap());
                folders.extend(kind.is_dir().then(|| path.clone()));
                found.insert(
                    path.clone(),
                    kind.is_file().then(|| fs::read(path).unwrap()),
                );
            }
        }
        found
    }

    /// Asserts that `command` ends with `status`, says all of `words`, and changes nothing.
    #[track_caller]
    pub fn assert_fails(&self, command: &mut Command, status: i32, words: &[&str]) -> Outcome {
        let before = self.survey();
        let mut outcome = rig::run(command).exits_with(status);
        for words in words {
            outcome = outcome.says(words);
        }
        let after = self.survey();
        assert!(after == before, "{command:?} left {:#?}", after.keys());
        outcome
    }

    #[track_caller]
    pub fn refuses(&self, line: &str, status: i32, words: &[&str]) -> Outcome {
        self.assert_fails(&mut self.command(line), status, words)
    }
}
