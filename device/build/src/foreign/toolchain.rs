//! Finds clang and its linker, and tells one installation from another.

use std::env;
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use super::inputs::stamp;
use super::rocm::Rocm;
use crate::cache::path_variable;
use crate::error::{Result, bail, error, stdout_of};

pub(super) const VARIABLE: &str = "AQLRT_CLANG";

/// The first with the scoped atomics that `aqlrt.h` uses.
const OLDEST: u32 = 18;
/// The last `clang-N` that is looked for.
const NEWEST: u32 = 30;

const REMEDY: &str = "install clang and lld (`apt-get install clang-22 lld-22`, or the same from \
                      conda-forge), or set AQLRT_CLANG to a clang that has its ld.lld beside it";

/// What would change clang's work behind the cache's back, or bring in the host's headers.
const HIDDEN_VARIABLES: [&str; 8] = [
    "CPATH",
    "C_INCLUDE_PATH",
    "CPLUS_INCLUDE_PATH",
    "CCC_OVERRIDE_OPTIONS",
    "HIP_PATH",
    "HIP_DEVICE_LIB_PATH",
    "ROCM_PATH",
    "SOURCE_DATE_EPOCH",
];

pub(super) struct Toolchain {
    pub(super) clang: PathBuf,
    pub(super) linker: PathBuf,
    /// Text that differs for any other build of these tools.
    pub(super) identity: String,
    /// What `clang --version` says, once it has been asked.
    banner: OnceLock<String>,
}

/// A program's path, given that or its name.
fn on_path(program: impl AsRef<Path>) -> Option<PathBuf> {
    let program = program.as_ref();
    let is_program = |path: &PathBuf| {
        fs::metadata(path).is_ok_and(|file| file.is_file() && file.mode() & 0o111 != 0)
    };
    if program.components().count() > 1 {
        return Some(program.to_owned()).filter(is_program);
    }
    let directories = env::var_os("PATH")?;
    let mut paths = env::split_paths(&directories).map(|directory| directory.join(program));
    paths.find(is_program)
}

pub(super) fn find_clang(chosen: Option<&Path>, rocm: &Rocm) -> Result<PathBuf> {
    if let Some(chosen) = chosen
        .map(Path::to_owned)
        .or_else(|| path_variable(VARIABLE))
    {
        let missing = || error!("there is no program `{}`; {REMEDY}", chosen.display());
        return on_path(&chosen).ok_or_else(missing);
    }
    let mut versions = (OLDEST..=NEWEST).rev();
    (rocm.clang())
        .or_else(|| versions.find_map(|major| on_path(format!("clang-{major}"))))
        .or_else(|| on_path("clang"))
        .ok_or_else(|| error!("there is no clang on the PATH; {REMEDY}"))
}

/// Whether this is clang itself, and not a script or a wrapper that might run any.
fn is_clang_itself(real: &Path) -> bool {
    let mut magic = [0; 4];
    let name = real.file_name().unwrap_or_default().as_encoded_bytes();
    let read = File::open(real).and_then(|mut file| file.read_exact(&mut magic));
    name.starts_with(b"clang") && read.is_ok() && magic == *b"\x7fELF"
}

/// The shared libraries that hold most of an installed clang.
fn libraries(real: &Path) -> Vec<PathBuf> {
    let files = fs::read_dir(real.with_file_name("../lib"));
    let files = files.into_iter().flatten().flatten().filter(|file| {
        let name = file.file_name();
        let starts = |start: &str| name.as_encoded_bytes().starts_with(start.as_bytes());
        ["libLLVM.so", "libLLVM-", "libclang-cpp.so"]
            .into_iter()
            .any(starts)
    });
    let mut paths = Vec::from_iter(files.map(|file| file.path()));
    paths.sort();
    paths
}

pub(super) fn command(program: &Path) -> Command {
    let mut command = Command::new(program);
    for name in HIDDEN_VARIABLES {
        command.env_remove(name);
    }
    command
}

impl Toolchain {
    /// With an ordinary installation this runs nothing, so that a cached compilation is quick.
    pub(super) fn find(chosen: Option<&Path>, rocm: &Rocm) -> Result<Self> {
        let clang = find_clang(chosen, rocm)?;
        let real = fs::canonicalize(&clang).unwrap_or_else(|_| clang.clone());
        let mut tools = Self {
            clang,
            linker: PathBuf::new(),
            identity: String::new(),
            banner: OnceLock::new(),
        };
        let mut identity = String::new();
        if !is_clang_itself(&real) {
            identity += tools.banner()?;
        }
        let linker = match on_path(real.with_file_name("ld.lld")) {
            Some(linker) => linker,
            None => tools.linker_elsewhere()?,
        };
        let files = [&real, &linker]
            .into_iter()
            .cloned()
            .chain(libraries(&real));
        identity.extend(files.map(|file| stamp(&file)));
        (tools.linker, tools.identity) = (linker, identity);
        Ok(tools)
    }

    fn linker_elsewhere(&self) -> Result<PathBuf> {
        let major = self.version()?;
        let installed = (self.banner()?.lines()).find_map(|it| it.strip_prefix("InstalledDir: "));
        (installed.and_then(|directory| on_path(Path::new(directory).join("ld.lld"))))
            .or_else(|| on_path(format!("ld.lld-{major}")))
            .or_else(|| on_path("ld.lld"))
            .ok_or_else(|| {
                error!(
                    "there is no ld.lld beside {} or on the PATH; install lld {major} \
                     (`apt-get install lld-{major}`, or lld from conda-forge)",
                    self.clang.display()
                )
            })
    }

    fn banner(&self) -> Result<&str> {
        if let Some(banner) = self.banner.get() {
            return Ok(banner);
        }
        let banner = stdout_of(command(&self.clang).arg("--version"))?;
        Ok(self.banner.get_or_init(|| banner))
    }

    /// Clang's major version. One that is too old is an error.
    pub(super) fn version(&self) -> Result<u32> {
        let clang = self.clang.display();
        let after = self.banner()?.split_once("clang version ");
        match after.and_then(|(_, version)| version.split('.').next()?.parse().ok()) {
            Some(major @ OLDEST..) => Ok(major),
            Some(major) => {
                bail!("{clang} is clang {major}, and it takes {OLDEST} or later; {REMEDY}")
            }
            None => bail!("{clang} is not clang; {REMEDY}"),
        }
    }
}
