//! What a [`Builder`](crate::Builder) chooses among.

use std::fmt;
use std::str::FromStr;

use crate::error::error;
use crate::{Error, Result};

/// What runs the kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Backend {
    /// AMD GPUs, through ROCm's runtime.
    Rocr,
    /// gfx1100 GPUs, emulated in this process.
    Emu,
    /// NVIDIA GPUs, through their driver: launches and host calls only. It needs the `cuda` feature.
    Cuda,
}

impl Backend {
    const ALL: &[Self] = &[Self::Rocr, Self::Emu, Self::Cuda];

    fn name(self) -> &'static str {
        match self {
            Self::Rocr => "rocr",
            Self::Emu => "emu",
            Self::Cuda => "cuda",
        }
    }
}

/// As `AQLRT_BACKEND` spells it.
impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Backend {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let known = Self::ALL.iter().find(|backend| backend.name() == name);
        known.copied().ok_or_else(|| {
            let names: Vec<_> = Self::ALL.iter().map(|backend| backend.name()).collect();
            let names = names.join(", ");
            error!(InvalidInput, "`{name}` is no back end; choose from {names}")
        })
    }
}

/// How many lanes a wave has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum WaveSize {
    /// 32, the default from gfx10 on.
    Wave32,
    /// 64. From gfx10 on, it needs a target such as `gfx1100:wave64`.
    Wave64,
}

/// How hard the emulator looks for mistakes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum EmulatorChecks {
    /// Bounds, freed memory, stacks, packets and deadlocks. The default.
    Basic,
    /// Also races, barriers, and missing waits and fences, as with `AQLRT_EMU_CHECK=1`. Kernels that
    /// mostly move data run tens of times more slowly.
    Full,
    /// Also what is allowed but is usually a mistake, as with `AQLRT_EMU_STRICT=1`.
    Strict,
}
