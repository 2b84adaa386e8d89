//! Finds the parts of ROCm that a compilation can use. It needs none of them.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::CodeObjectVersion;
use crate::cache::path_variable;
use crate::error::{Result, bail};

pub(super) const VARIABLES: [&str; 2] = ["ROCM_PATH", "CONDA_PREFIX"];

pub(super) const HIP_HEADER: &str = "include/hip/hip_runtime.h";

/// The prefixes to look in, in order.
pub(super) struct Rocm(Vec<PathBuf>);

/// The directory that holds AMD's device libraries.
pub(super) struct DeviceLibraries(PathBuf);

impl Rocm {
    pub(super) fn new(chosen: Option<&Path>) -> Self {
        let [rocm, conda] = VARIABLES.map(path_variable);
        Self(match chosen {
            Some(prefix) => vec![prefix.to_owned()],
            None => Vec::from_iter(
                [rocm, Some("/opt/rocm".into()), conda]
                    .into_iter()
                    .flatten(),
            ),
        })
    }

    /// The first of `directories`, in any prefix, that has `file`.
    fn holding(&self, directories: &[&str], file: &str) -> Option<PathBuf> {
        let prefixes = self.0.iter();
        let mut all = prefixes.flat_map(|prefix| directories.iter().map(|it| prefix.join(it)));
        all.find(|directory| directory.join(file).is_file())
    }

    pub(super) fn clang(&self) -> Option<PathBuf> {
        let directory = self.holding(&["lib/llvm/bin", "llvm/bin"], "clang")?;
        Some(directory.join("clang"))
    }

    /// The prefix that has HIP's headers.
    pub(super) fn hip(&self) -> Option<PathBuf> {
        self.holding(&[""], HIP_HEADER)
    }

    pub(super) fn device_libraries(&self) -> Result<DeviceLibraries> {
        match self.holding(&["amdgcn/bitcode", "lib/amdgcn/bitcode", ""], "ocml.bc") {
            Some(directory) => Ok(DeviceLibraries(directory)),
            None => bail!(
                "AMD's device libraries (amdgcn/bitcode/ocml.bc) are not under {}. Install ROCm's \
                 rocm-device-libs, or run\n\n    \
                 micromamba create --prefix DIR --channel conda-forge rocm-device-libs\n\n\
                 and set ROCM_PATH to DIR, or pass it to `rocm_path`",
                Vec::from_iter(self.0.iter().map(|it| it.to_string_lossy())).join(" or ")
            ),
        }
    }
}

impl DeviceLibraries {
    /// The files to link, each before those that it uses.
    pub(super) fn select(
        &self,
        processor: &str,
        wave_size: u64,
        version: CodeObjectVersion,
        flags: &[OsString],
    ) -> Result<Vec<PathBuf>> {
        let has = |name: &str| flags.iter().any(|flag| flag == name);
        // Of `-fNAME` and `-fno-NAME`, for any of `names`, the last one counts.
        let is_on = |names: &[&str]| {
            let mut settings = flags
                .iter()
                .filter_map(|it| it.to_str()?.strip_prefix("-f"));
            let last = settings.rfind(|it| names.contains(&it.trim_start_matches("no-")));
            last.is_some_and(|it| !it.starts_with("no-"))
        };
        let relaxes = |name| is_on(&["fast-math", name]) || has("-cl-fast-relaxed-math");
        let fast = relaxes("fast-math");
        let finite = relaxes("finite-math-only") || has("-cl-finite-math-only");
        let inexact = relaxes("unsafe-math-optimizations") || has("-cl-unsafe-math-optimizations");
        let flushes = is_on(&["gpu-flush-denormals-to-zero"]) || has("-cl-denorms-are-zero");
        let switch = |name, on| format!("oclc_{name}_{}", if on { "on" } else { "off" });
        let file = |name: &str| self.0.join(format!("{name}.bc"));

        let mut files = Vec::new();
        let isa = processor.trim_start_matches("gfx");
        for name in [
            "opencl",
            "ocml",
            "ockl",
            &format!("oclc_isa_version_{isa}"),
            &format!("oclc_abi_version_{}00", version as u8),
            &switch("wavefrontsize64", wave_size == 64),
        ] {
            if !file(name).is_file() {
                bail!(
                    "the device libraries lack {}, so they do not serve {processor} with code object \
                     version {}; check the target, or install a later rocm-device-libs",
                    file(name).display(),
                    version as u8
                );
            }
            files.push(file(name));
        }
        // Later releases do without some of these.
        let optional = [
            switch("finite_only", finite),
            switch("unsafe_math", inexact),
            switch("daz_opt", flushes),
            switch("correctly_rounded_sqrt", !fast),
        ];
        files.extend(optional.iter().map(|it| file(it)).filter(|it| it.is_file()));
        Ok(files)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_later_flag_takes_back_what_an_earlier_one_relaxed() {
        let directory = tempfile::tempdir().unwrap();
        let all = "opencl ocml ockl oclc_isa_version_1100 oclc_abi_version_500 \
                   oclc_wavefrontsize64_off oclc_finite_only_on oclc_unsafe_math_on";
        for name in all.split(' ') {
            std::fs::write(directory.path().join(format!("{name}.bc")), "").unwrap();
        }
        let libraries = DeviceLibraries(directory.path().to_owned());
        for (flags, relaxed) in [
            ("-ffast-math", [true, true]),
            ("-ffast-math -fno-fast-math", [false, false]),
            ("-ffast-math -fno-finite-math-only", [false, true]),
            ("-fno-fast-math -ffinite-math-only", [true, false]),
        ] {
            let words = Vec::from_iter(flags.split(' ').map(OsString::from));
            let files = libraries.select("gfx1100", 32, CodeObjectVersion::V5, &words);
            let files = files.unwrap();
            let has = |name| files.iter().any(|it| it.ends_with(name));
            let found = ["oclc_finite_only_on.bc", "oclc_unsafe_math_on.bc"].map(has);
            assert_eq!(found, relaxed, "{flags}");
        }
    }
}
