//! The GPUs that can be built for, and the compiler flags each needs.

use std::fmt::{self, Display};
use std::str::FromStr;

use crate::error::{Error, Result, bail, error};

pub(crate) const AMDGPU_TRIPLE: &str = "amdgcn-amd-amdhsa";
const PTX_TRIPLE: &str = "nvptx64-nvidia-cuda";

/// What the emulator runs, and so what every build includes.
pub(crate) const EMULATED: &str = "gfx1100";

/// One GPU to build for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Target {
    Amd(Amd),
    Ptx(Ptx),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Amd {
    processor: String,
    generation: u32,
    sramecc: Option<Switch>,
    xnack: Option<Switch>,
    /// 64 lanes on a processor whose default is 32.
    widened: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Ptx {
    processor: String,
    /// Ten times the version of the PTX language.
    language: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Switch {
    On,
    Off,
}

impl Amd {
    fn parse(name: &str) -> Result<Self> {
        let mut parts = name.split(':');
        let processor = parts.next().unwrap_or_default();
        let digits = processor.strip_prefix("gfx").unwrap_or_default();
        let generation = match digits.split_once('-') {
            Some((generation, _generic)) => Some(generation),
            None => digits.get(..digits.len().saturating_sub(2)),
        };
        let Some(generation @ 9..=12) = generation.and_then(|text| text.parse().ok()) else {
            bail!("`{name}` is not an AMD processor from gfx9 to gfx12, such as gfx90a or gfx1100");
        };
        let mut target = Self {
            processor: processor.to_owned(),
            generation,
            sramecc: None,
            xnack: None,
            widened: false,
        };
        for feature in parts {
            let repeated = match feature {
                "sramecc+" => target.sramecc.replace(Switch::On).is_some(),
                "sramecc-" => target.sramecc.replace(Switch::Off).is_some(),
                "xnack+" => target.xnack.replace(Switch::On).is_some(),
                "xnack-" => target.xnack.replace(Switch::Off).is_some(),
                "wave64" => std::mem::replace(&mut target.widened, generation > 9),
                _ => bail!(
                    "target `{name}` has the unknown feature `{feature}`; \
                     the features are xnack+, xnack-, sramecc+, sramecc- and wave64"
                ),
            };
            if repeated {
                bail!("target `{name}` sets a feature twice; list one target for each setting");
            }
        }
        Ok(target)
    }

    /// The features that were set, in the order of a target ID, each with its sign.
    fn switches(&self) -> impl Iterator<Item = (&'static str, char)> {
        let sign = |switch| if switch == Switch::On { '+' } else { '-' };
        [("sramecc", self.sramecc), ("xnack", self.xnack)]
            .into_iter()
            .filter_map(move |(name, switch)| Some((name, sign(switch?))))
    }

    /// The target ID, as a code object's metadata spells it.
    pub(crate) fn id(&self) -> String {
        format!("{AMDGPU_TRIPLE}--{}", self.clang_id())
    }

    /// The same without the triple, as clang takes it.
    pub(crate) fn clang_id(&self) -> String {
        let features: String = self
            .switches()
            .map(|(name, sign)| format!(":{name}{sign}"))
            .collect();
        format!("{}{features}", self.processor)
    }

    pub(crate) fn wave_size(&self) -> u64 {
        if self.widened || self.generation == 9 {
            64
        } else {
            32
        }
    }
}

impl Ptx {
    fn parse(name: &str) -> Result<Self> {
        // The oldest language that knows the processor, so that old drivers load the code.
        let language = match name.strip_prefix("sm_").and_then(|text| text.parse().ok()) {
            Some(70..=80) => 70,
            Some(81..=90) => 78,
            Some(91..=101) => 86,
            Some(120) => 87,
            Some(102u32..) => 90,
            _ => bail!("`{name}` is not an NVIDIA processor from sm_70 on, such as sm_70 or sm_90"),
        };
        Ok(Self {
            processor: name.to_owned(),
            language,
        })
    }
}

impl Target {
    /// Parses `names`, adds the emulated GPU and drops repeats.
    pub(crate) fn list<'a>(names: impl IntoIterator<Item = &'a str>) -> Result<Vec<Self>> {
        let mut targets = Vec::new();
        for name in std::iter::once(EMULATED).chain(names) {
            let target = name.parse()?;
            if !targets.contains(&target) {
                targets.push(target);
            }
        }
        Ok(targets)
    }

    pub(crate) fn triple(&self) -> &'static str {
        match self {
            Self::Amd(_) => AMDGPU_TRIPLE,
            Self::Ptx(_) => PTX_TRIPLE,
        }
    }

    pub(crate) fn processor(&self) -> &str {
        match self {
            Self::Amd(Amd { processor, .. }) | Self::Ptx(Ptx { processor, .. }) => processor,
        }
    }

    /// The name of this target's entry in an offload bundle.
    pub(crate) fn bundle_entry(&self) -> String {
        match self {
            Self::Amd(amd) if amd.widened => format!("hipv4-{}:wavefrontsize64+", amd.id()),
            Self::Amd(amd) => format!("hipv4-{}", amd.id()),
            Self::Ptx(ptx) => format!("cuda-{PTX_TRIPLE}--{}", ptx.processor),
        }
    }

    /// A name for a directory. Search paths are split at colons, so it has none.
    pub(crate) fn directory(&self) -> String {
        self.to_string().replace(':', "_")
    }

    /// LLVM's features, comma-separated.
    pub(crate) fn features(&self) -> Option<String> {
        let features: Vec<_> = match self {
            Self::Amd(amd) => amd
                .switches()
                .map(|(name, sign)| format!("{sign}{name}"))
                .chain(amd.widened.then(|| "+wavefrontsize64".to_owned()))
                .collect(),
            Self::Ptx(ptx) => vec![format!("+ptx{}", ptx.language)],
        };
        (!features.is_empty()).then(|| features.join(","))
    }

    /// The flags that every crate needs, `core` included.
    pub(crate) fn codegen_flags(&self) -> Vec<String> {
        let mut flags = vec![
            format!("-Ctarget-cpu={}", self.processor()),
            // Without these two, `if c {..} barrier(); if c {..}` gets a barrier in each branch:
            // first from rustc, then from LLVM.
            "-Zmir-enable-passes=-JumpThreading".to_owned(),
            "-Cllvm-args=-force-attribute=convergent".to_owned(),
            // Of two identical kernels one would become an alias, with no descriptor.
            "-Zmerge-functions=disabled".to_owned(),
        ];
        flags.extend(
            self.features()
                .map(|list| format!("-Ctarget-feature={list}")),
        );
        if let Self::Amd(_) = self {
            // The linker generates the code, so that it can inline the shim.
            flags.push("-Clinker-plugin-lto".to_owned());
        }
        flags
    }

    /// The `cfg` that tells device code which generation it is compiled for.
    pub(crate) fn cfg_flag(&self) -> Option<String> {
        match self {
            Self::Amd(amd) => Some(format!("--cfg=aqlrt_gfx=\"{}\"", amd.generation)),
            Self::Ptx(_) => None,
        }
    }
}

impl FromStr for Target {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        if name.starts_with("gfx") {
            Amd::parse(name).map(Self::Amd)
        } else if name.starts_with("sm_") {
            Ptx::parse(name).map(Self::Ptx)
        } else {
            Err(error!(
                "unknown target `{name}`; targets look like gfx1100, gfx942:xnack- or sm_70"
            ))
        }
    }
}

impl Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.processor())?;
        if let Self::Amd(amd) = self {
            amd.switches()
                .try_for_each(|(name, sign)| write!(f, ":{name}{sign}"))?;
            if amd.widened {
                f.write_str(":wave64")?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_target_are_merged() {
        let names = [
            "gfx942:xnack-:sramecc+",
            "gfx942:sramecc+:xnack-:wave64",
            "gfx1100",
            "gfx10-3-generic",
        ];
        let targets: Vec<_> = Target::list(names)
            .unwrap()
            .iter()
            .map(Target::to_string)
            .collect();
        assert_eq!(
            targets,
            ["gfx1100", "gfx942:sramecc+:xnack-", "gfx10-3-generic"]
        );
    }

    #[test]
    fn a_bad_name_is_refused_with_the_reason() {
        for (name, reason) in [
            ("", "unknown target"),
            ("gfx", "from gfx9 to gfx12"),
            ("gfx803", "from gfx9 to gfx12"),
            ("gfx11\u{e9}0", "from gfx9 to gfx12"),
            ("gfx942:xnack", "unknown feature `xnack`"),
            ("gfx942:xnack+:xnack-", "sets a feature twice"),
            ("sm_61", "from sm_70 on"),
            ("sm_70:wave64", "from sm_70 on"),
        ] {
            let error = name.parse::<Target>().unwrap_err().to_string();
            assert!(error.contains(reason), "{name}: {error}");
        }
    }
}
