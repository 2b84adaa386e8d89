//! What a GPU is, what code was built for, and whether the two agree.

use std::fmt;

use super::{Plain, processors};
use crate::WaveSize;

/// A processor and its settings. For code, a setting left out suits any GPU.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Target {
    Amd(Amd),
    /// Ten times the compute capability.
    Nvidia(u32),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Amd {
    processor: String,
    sramecc: Option<bool>,
    xnack: Option<bool>,
    /// For code: built for 64 lanes where 32 is the default. For a GPU: what the user insists on.
    wide: Option<bool>,
}

/// How well code suits a GPU; more is better.
pub(super) type Fit = u32;

impl Target {
    /// From a processor and its features, such as `gfx942:sramecc+:xnack-`.
    pub(crate) fn amd(id: &str) -> Self {
        let setting = |name: &str| {
            let sign = id.split(':').find_map(|part| part.strip_prefix(name))?;
            Some(sign == "+")
        };
        Self::Amd(Amd {
            processor: id.split(':').next().unwrap_or_default().to_owned(),
            sramecc: setting("sramecc"),
            xnack: setting("xnack"),
            wide: setting("wavefrontsize64"),
        })
    }

    /// From a name that ends in a triple and a processor: a bundle entry's, or an ISA's.
    pub(crate) fn parse(name: &str) -> Option<Self> {
        if let Some((_, id)) = name.split_once("amdgcn-amd-amdhsa-") {
            // What comes first is the triple's environment, which means nothing here.
            let id = id.strip_prefix("unknown").unwrap_or(id);
            return Some(Self::amd(id.trim_start_matches('-')));
        }
        if name.ends_with("amdgcn-amd-amdhsa") {
            return Some(Self::amd(""));
        }
        let (_, capability) = name.split_once("nvptx64-nvidia-cuda--sm_")?;
        capability.parse().ok().map(Self::Nvidia)
    }

    pub(super) fn has_processor(&self) -> bool {
        !matches!(self, Self::Amd(amd) if amd.processor.is_empty())
    }

    pub(crate) fn with_wave_size(mut self, wave_size: Option<WaveSize>) -> Self {
        if let Self::Amd(amd) = &mut self
            && !processors::is_always_wide(&amd.processor)
        {
            amd.wide = wave_size.map(|size| size == WaveSize::Wave64);
        }
        self
    }

    /// How well code built for `self` suits `gpu`, if it runs there.
    pub(super) fn fit(&self, gpu: &Self) -> Option<Fit> {
        match (self, gpu) {
            (Self::Amd(code), Self::Amd(gpu)) => code.fit(gpu),
            (Self::Nvidia(code), Self::Nvidia(gpu)) => (code <= gpu).then_some(*code),
            _ => None,
        }
    }

    /// Whether some processor runs the code of both, whatever their settings.
    pub(crate) fn shares_processor(&self, other: &Self) -> bool {
        matches!((self, other), (Self::Amd(a), Self::Amd(b)) if a.suits_processor(b) || b.suits_processor(a))
    }

    /// The setting that alone keeps code built for `self` off `gpu`, in words.
    pub(super) fn clash(&self, gpu: &Self) -> Option<String> {
        let (Self::Amd(code), Self::Amd(gpu)) = (self, gpu) else {
            return None;
        };
        let (name, on) = code.clash(gpu).filter(|_| code.suits_processor(gpu))?;
        let [wants, has] = if on { ["on", "off"] } else { ["off", "on"] };
        Some(format!(
            "the code wants {name} {wants}, and the GPU has it {has}"
        ))
    }

    /// How else to build for it, to end a sentence.
    pub(super) fn clang_advice(&self) -> String {
        let Self::Amd(amd) = self else {
            return String::new();
        };
        let id = self.clone().with_wave_size(None);
        let wide = if amd.wide == Some(true) {
            " and `-mwavefrontsize64`"
        } else {
            ""
        };
        format!(", or give clang `-mcpu={id}` (for HIP, `--offload-arch={id}`){wide}")
    }
}

impl Amd {
    fn fit(&self, gpu: &Self) -> Option<Fit> {
        let exact = self.processor == gpu.processor;
        let wide = self.wide == Some(true);
        let runs = self.suits_processor(gpu)
            && self.clash(gpu).is_none()
            && gpu.wide.is_none_or(|wanted| wanted == wide);
        let named = self.sramecc.iter().chain(&self.xnack).count();
        runs.then_some(8 * Fit::from(exact) + 2 * named as Fit + Fit::from(!wide))
    }

    fn suits_processor(&self, gpu: &Self) -> bool {
        self.processor == gpu.processor || processors::covers(&self.processor, &gpu.processor)
    }

    /// A setting that differs from that of `gpu`, and its value here.
    fn clash(&self, gpu: &Self) -> Option<(&'static str, bool)> {
        let settings = [
            ("xnack", self.xnack, gpu.xnack),
            ("sramecc", self.sramecc, gpu.sramecc),
        ];
        settings.into_iter().find_map(|(name, code, gpu)| {
            code.filter(|on| *on != gpu.unwrap_or(false))
                .map(|on| (name, on))
        })
    }
}

/// As `targets` in a build script spells it.
impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let amd = match self {
            Self::Nvidia(capability) => return write!(f, "sm_{capability}"),
            Self::Amd(amd) => amd,
        };
        write!(f, "{}", Plain(&amd.processor))?;
        for (name, setting) in [("sramecc", amd.sramecc), ("xnack", amd.xnack)] {
            if let Some(on) = setting {
                write!(f, ":{name}{}", if on { '+' } else { '-' })?;
            }
        }
        if amd.wide == Some(true) {
            f.write_str(":wave64")?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fit(code: &str, gpu: &str) -> Option<Fit> {
        Target::amd(code).fit(&Target::amd(gpu))
    }

    #[test]
    fn a_setting_must_agree_or_be_left_out() {
        let gpu = "gfx942:sramecc+:xnack-";
        assert_eq!(fit("gfx942:xnack+", gpu), None);
        assert_eq!(fit("gfx942:sramecc-", gpu), None);
        assert!(fit("gfx942:xnack-", gpu) > fit("gfx942", gpu));
        assert!(fit("gfx942", gpu) > fit("gfx9-4-generic:xnack-", gpu));
    }

    #[test]
    fn generic_code_runs_on_its_family_alone() {
        assert!(fit("gfx11-generic", "gfx1151").is_some());
        assert_eq!(fit("gfx9-generic", "gfx90a"), None);
        assert_eq!(fit("gfx1101", "gfx1100"), None);
    }

    #[test]
    fn wide_code_is_a_last_resort_unless_asked_for() {
        let wide = "gfx1100:wavefrontsize64+";
        assert!(fit("gfx1100", "gfx1100") > fit(wide, "gfx1100"));
        let asked = Target::amd("gfx1100").with_wave_size(Some(WaveSize::Wave64));
        assert_eq!(Target::amd("gfx1100").fit(&asked), None);
        assert!(Target::amd(wide).fit(&asked).is_some());
    }

    #[test]
    fn ptx_runs_on_later_gpus() {
        let code = Target::parse("cuda-nvptx64-nvidia-cuda--sm_80").unwrap();
        assert!(code.fit(&Target::Nvidia(90)).is_some());
        assert_eq!(code.fit(&Target::Nvidia(75)), None);
    }
}
