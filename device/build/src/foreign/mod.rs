//! Compiles C, OpenCL C, HIP and LLVM IR with clang.

mod build_script;
mod hints;
mod inputs;
mod ir;
mod job;
mod libm;
mod plan;
mod rocm;
mod source;
mod store;
mod toolchain;

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::path::{Path, PathBuf};

use self::job::Job;
use self::source::Source;
use crate::error::{Error, Result, bail};
use crate::target::{EMULATED, Target};

/// A compilation of kernels in C, OpenCL C, HIP or LLVM IR, for AMD GPUs. It takes clang 18 or later
/// and its `ld.lld`.
///
/// ```no_run
/// use aqlrt_build::ForeignKernels;
///
/// // In build.rs, for `include_bytes!(concat!(env!("OUT_DIR"), "/blur.hsaco"))`:
/// ForeignKernels::new()
///     .file("src/blur.cl")
///     .device_libraries(true)
///     .targets(["gfx1100", "gfx942"])
///     .build("blur.hsaco");
///
/// // At run time:
/// let compiled = ForeignKernels::new()
///     .source("zero.cl", "kernel void zero(global int *p) { *p = 0; }")
///     .targets(["gfx1100"])
///     .compile()?;
/// eprint!("{}", compiled.warnings());
/// # Ok::<(), aqlrt_build::CompileError>(())
/// ```
///
/// A source's name gives its language: `.c`, `.cl`, `.hip`, `.ll` or `.bc`. All sources are linked
/// into one module. They can include `<aqlrt.h>`, which builds and enqueues packets.
#[derive(Clone, Debug, Default)]
#[must_use = "nothing is compiled until `compile` or `build` is called"]
pub struct ForeignKernels {
    sources: Vec<Source>,
    includes: Vec<PathBuf>,
    flags: Vec<OsString>,
    opt_level: OptLevel,
    targets: Vec<String>,
    version: Option<CodeObjectVersion>,
    device_libraries: bool,
    rocm_path: Option<PathBuf>,
    compiler: Option<PathBuf>,
    cache_dir: Option<PathBuf>,
    skips_cache: bool,
}

/// How hard clang optimises.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum OptLevel {
    /// `-O0`.
    O0 = 0,
    /// `-O1`.
    O1 = 1,
    /// `-O2`.
    #[default]
    O2 = 2,
    /// `-O3`.
    O3 = 3,
}

/// A version of AMD's code object format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum CodeObjectVersion {
    /// Version 4, whose kernels read their sizes from the dispatch packet.
    V4 = 4,
    /// Version 5.
    V5 = 5,
    /// Version 6, which adds generic targets. It takes clang 19.
    V6 = 6,
}

/// The outcome of [`ForeignKernels::compile`].
#[derive(Clone)]
pub struct Compiled {
    bytes: Vec<u8>,
    warnings: String,
    is_cached: bool,
}

/// Why nothing was compiled. Its text holds clang's diagnostics and, where there is one, the remedy.
pub struct CompileError(Error);

impl ForeignKernels {
    /// A compilation with no sources yet, at `-O2`, without the device libraries.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a source file.
    pub fn file(mut self, path: impl AsRef<Path>) -> Self {
        self.sources.push(Source::file(path.as_ref()));
        self
    }

    /// Adds a source from memory. Diagnostics call it `name`, which is a relative path.
    ///
    /// One whose name ends in `.h`, `.hpp` or `.inc` is not compiled; the others can include it.
    pub fn source(mut self, name: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> Self {
        let source = Source::in_memory(name.as_ref(), contents.as_ref());
        self.sources.push(source);
        self
    }

    /// Adds a directory to search for headers.
    pub fn include(mut self, directory: impl AsRef<Path>) -> Self {
        self.includes.push(directory.as_ref().to_owned());
        self
    }

    /// Defines a macro.
    pub fn define(self, name: &str, value: impl fmt::Display) -> Self {
        self.flag(format!("-D{name}={value}"))
    }

    /// Adds one argument to clang's command line, for every source. `-Wl,` and `-mllvm` reach the
    /// linker, which generates the code.
    pub fn flag(mut self, flag: impl AsRef<OsStr>) -> Self {
        self.flags.push(flag.as_ref().to_owned());
        self
    }

    /// Sets how hard to optimise.
    pub fn opt_level(mut self, level: OptLevel) -> Self {
        self.opt_level = level;
        self
    }

    /// Adds AMD GPUs to compile for, spelt as for [`Kernels::targets`](crate::Kernels::targets) or
    /// as `aqlrt::Gpu::target` gives them. With none, the target is gfx1100.
    pub fn targets(mut self, targets: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let names = targets.into_iter().map(|name| name.as_ref().to_owned());
        self.targets.extend(names);
        self
    }

    /// Sets the code object version. The default is 5, and 6 for a generic target.
    pub fn code_object_version(mut self, version: CodeObjectVersion) -> Self {
        self.version = Some(version);
        self
    }

    /// Whether to link AMD's device libraries, which have OpenCL's built-in functions and the maths.
    pub fn device_libraries(mut self, link: bool) -> Self {
        self.device_libraries = link;
        self
    }

    /// Where the device libraries and HIP's headers are, in place of `ROCM_PATH`, `/opt/rocm` and
    /// `CONDA_PREFIX`. It may also be the directory that holds `ocml.bc`.
    pub fn rocm_path(mut self, prefix: impl AsRef<Path>) -> Self {
        self.rocm_path = Some(prefix.as_ref().to_owned());
        self
    }

    /// The clang to run. The default is `AQLRT_CLANG`, else ROCm's, else the newest on the `PATH`.
    pub fn compiler(mut self, clang: impl AsRef<Path>) -> Self {
        self.compiler = Some(clang.as_ref().to_owned());
        self
    }

    /// Whether to use the cache, as is the default.
    pub fn cache(mut self, enabled: bool) -> Self {
        self.skips_cache = !enabled;
        self
    }

    /// Where the cache is, in place of `AQLRT_CACHE_DIR` and `~/.cache/aqlrt`.
    pub fn cache_dir(mut self, directory: impl AsRef<Path>) -> Self {
        self.cache_dir = Some(directory.as_ref().to_owned());
        self
    }

    /// Compiles the sources, or finds them in the cache. This prints nothing and needs no Cargo.
    ///
    /// # Errors
    /// Clang refuses a source, a symbol is undefined, a setting is wrong, or a tool is missing or
    /// too old. Trouble with the cache is never an error.
    pub fn compile(&self) -> std::result::Result<Compiled, CompileError> {
        let compile = || {
            let targets = self.parsed_targets()?;
            let job = Job::new(self)?;
            let objects = targets.iter().map(|target| job.object(target));
            Ok(job::join(&targets, &objects.collect::<Result<Vec<_>>>()?))
        };
        compile().map_err(CompileError)
    }

    /// From a build script, compiles the sources to the file `name` in `OUT_DIR`.
    ///
    /// The `cc` crate's `CC_amdgcn_amd_amdhsa` and `CFLAGS_amdgcn_amd_amdhsa` apply, and so does
    /// `AQLRT_TARGETS`. Cargo is told of the warnings and of every file that was read. On failure
    /// this prints the cause and ends the build script with status 1.
    pub fn build(&self, name: &str) {
        if let Err(error) = build_script::run(self, name) {
            eprintln!("error: {error}");
            std::process::exit(1);
        }
    }

    fn parsed_targets(&self) -> Result<Vec<Target>> {
        let mut targets = Vec::new();
        let default = self.targets.is_empty().then_some(EMULATED);
        for name in self.targets.iter().map(String::as_str).chain(default) {
            match name.parse()? {
                Target::Ptx(_) => bail!(
                    "`{name}` is an NVIDIA GPU, and only Rust kernels are built for those; \
                     give `ForeignKernels` AMD targets, such as gfx1100"
                ),
                target if targets.contains(&target) => {}
                target => targets.push(target),
            }
        }
        Ok(targets)
    }
}

impl Compiled {
    /// What `aqlrt::raw::Module::load` takes: a code object, or for several targets a bundle.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// What clang and the linker said, if anything. The cache keeps this too.
    pub fn warnings(&self) -> &str {
        &self.warnings
    }

    /// Whether all of it came from the cache.
    pub fn is_cached(&self) -> bool {
        self.is_cached
    }
}

impl fmt::Debug for Compiled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Compiled")
            .field("len", &self.bytes.len())
            .field("warnings", &self.warnings)
            .field("is_cached", &self.is_cached)
            .finish()
    }
}

impl fmt::Display for CompileError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The text as it is, so that diagnostics keep their lines when `main` returns them.
impl fmt::Debug for CompileError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.0, f)
    }
}

impl std::error::Error for CompileError {}
