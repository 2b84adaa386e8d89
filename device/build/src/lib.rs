//! Compiles a package's library for the GPU, from that package's build script.
//!
//! ```no_run
//! // build.rs
//! aqlrt_build::Kernels::new().targets(["gfx1100", "gfx942"]).build();
//! ```
//!
//! The code for every target is checked, then embedded in the library, where each kernel's type
//! finds it. Stable Rust with the `rust-src` component is all it takes. Where Cargo's profile has
//! `debug` on, code for AMD GPUs gets line tables.
//!
//! [`ForeignKernels`] compiles C, OpenCL C, HIP and LLVM IR with clang, from a build script or at
//! run time.
//!
//! | Variable | Effect |
//! |---|---|
//! | `AQLRT_TARGETS` | A comma-separated list that replaces [`Kernels::targets`] |
//! | `AQLRT_CACHE_DIR` | Where compiled code is kept; `~/.cache/aqlrt` by default |
//! | `AQLRT_RUST_SRC` | The standard library's source: the directory that holds `core/` |

#![warn(
    clippy::missing_errors_doc,
    clippy::missing_panics_doc,
    clippy::missing_safety_doc,
    clippy::return_self_not_must_use
)]

mod amdgpu;
mod attributes;
mod bundle;
mod cache;
mod cargo;
mod compiler;
mod embed;
mod error;
mod foreign;
mod jobs;
mod kernel;
mod lds;
mod link;
mod llvm;
mod markers;
mod outer_cargo;
mod package;
mod panic_paths;
mod pipeline;
mod ptx;
mod ptx_parameters;
mod rust_src;
mod shim;
mod sysroot;
mod target;
#[doc(hidden)]
pub mod tools;

pub use foreign::{CodeObjectVersion, CompileError, Compiled, ForeignKernels, OptLevel};

/// A build of the current package's kernels.
#[derive(Clone, Debug, Default)]
#[must_use = "nothing is compiled until `build` is called"]
pub struct Kernels {
    targets: Vec<String>,
    format_panics: Option<bool>,
}

impl Kernels {
    /// A build for gfx1100 alone.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds GPUs to build for. gfx1100, which the emulator runs, is always built.
    ///
    /// | Example | Meaning |
    /// |---|---|
    /// | `gfx1030`, `gfx90a`, `gfx11-generic` | An AMD processor, from gfx9 to gfx12 |
    /// | `gfx942:sramecc+:xnack-` | The same, for one setting of those features |
    /// | `gfx1100:wave64` | The same, with 64 lanes to a wave instead of 32 |
    /// | `sm_70` | PTX, for NVIDIA GPUs of that compute capability or a later one |
    pub fn targets(mut self, targets: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let names = targets.into_iter().map(|name| name.as_ref().to_owned());
        self.targets.extend(names);
        self
    }

    /// Whether a panicking kernel formats its message, which costs registers and a stack.
    /// Otherwise it reports its location, and its message only if that is a literal.
    ///
    /// The default is `true` in dev builds and `false` in release builds.
    pub fn format_panics(mut self, format: bool) -> Self {
        self.format_panics = Some(format);
        self
    }

    /// Compiles, checks and embeds the kernels.
    ///
    /// An error in the package's own source is left for the compilation of its library to
    /// report, where it reads as any other. On every other failure this prints the cause and
    /// ends the build script with status 1.
    pub fn build(self) {
        if let Err(error) = pipeline::run(&self) {
            eprintln!("error: {error}");
            std::process::exit(1);
        }
    }
}
