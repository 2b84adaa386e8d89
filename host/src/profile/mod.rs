//! Where kernels spend their time, from samples of their program counters.
//!
//! ```
//! # let rt = aqlrt::Runtime::new()?;
//! # let gpu = rt.gpu(0)?;
//! # if rt.backend() != aqlrt::Backend::Emu { return Ok(()) }
//! let sampler = gpu.start_sampling(None)?;
//! // Launch kernels on `gpu`, and wait for them.
//! let profile = sampler.stop()?;
//! println!("{profile}");
//! # Ok::<(), aqlrt::Error>(())
//! ```
//!
//! All names and paths here are [plain](crate::code::Plain) text.

mod attribution;
#[cfg(feature = "emu")]
mod disassembly;
mod interval;
mod loaded;
mod sampler;
mod source;
mod text;

pub use interval::Interval;
pub use sampler::Sampler;

pub(crate) use interval::Offer;
pub(crate) use loaded::LoadedCode;
#[cfg(feature = "emu")]
pub(crate) use source::has_lines;

/// The samples of one GPU.
///
/// It displays as tables of the 10 hottest functions, lines and instructions; `{:.30}` shows 30.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Profile {
    /// How far apart the samples were.
    pub interval: Interval,
    /// How many arrived: those of `functions`, and those `elsewhere`.
    pub samples: u64,
    /// How many more were taken, and dropped before they could arrive.
    pub lost: u64,
    /// How many fell in code that this runtime did not load, such as ROCr's or HIP's.
    pub elsewhere: u64,
    /// Those that have samples, hottest first.
    pub functions: Vec<Function>,
}

/// A kernel, or a function that was not inlined. Its samples leave out those of what it calls.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Function {
    /// Its name, demangled. `None` for the code of a code object that no symbol covers.
    pub name: Option<String>,
    /// Whether it is a kernel.
    pub is_kernel: bool,
    /// How many samples fell in it.
    pub samples: u64,
    /// Those that have samples, hottest first. It is empty if the code has no line tables.
    pub lines: Vec<Line>,
    /// Those that have samples, hottest first.
    pub instructions: Vec<Instruction>,
}

/// The samples of the instructions that have one [`line`](Instruction::line).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Line {
    /// Which line it is.
    pub location: Location,
    /// How many samples fell on it.
    pub samples: u64,
}

/// The samples of one instruction.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Instruction {
    /// Its address in the ELF file, as disassemblers show it.
    pub address: u64,
    /// How many samples fell on it.
    pub samples: u64,
    /// What it is, in LLVM's syntax. That takes a gfx1100, and the `emu` feature.
    pub text: Option<String>,
    /// Its own line and then those of the calls that inlined it, as far as they are known.
    pub locations: Vec<Location>,
}

/// A line of a source file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct Location {
    /// The path that the compiler recorded.
    pub file: String,
    /// Counted from 1.
    pub line: u32,
}

impl Instruction {
    /// The line that it counts for: the innermost that is not in Rust's `core`, where nearly all
    /// arithmetic and every `for` loop would otherwise land.
    pub fn line(&self) -> Option<&Location> {
        let is_own = |it: &&Location| !it.file.starts_with("/rustc/");
        (self.locations.iter().find(is_own)).or(self.locations.first())
    }
}
