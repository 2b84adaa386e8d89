//! The package whose build script is running, as Cargo describes it.

use std::env;
use std::path::{Path, PathBuf};

use crate::error::{Result, error};

pub(crate) struct Package {
    pub(crate) name: String,
    pub(crate) manifest: PathBuf,
    pub(crate) out_dir: PathBuf,
    /// The enabled features, comma-separated.
    pub(crate) features: String,
    /// The triple that the outer build compiles for.
    pub(crate) triple: String,
    pub(crate) is_dev_build: bool,
    /// Whether the outer build's profile has `debug` on.
    pub(crate) has_debug_info: bool,
    /// Whether the library is being compiled for a GPU already.
    pub(crate) is_gpu_build: bool,
}

impl Package {
    pub(crate) fn from_env() -> Result<Self> {
        let variable = |name| {
            env::var(name).map_err(|cause| {
                error!("cannot read {name} ({cause}); call `build` from a build.rs")
            })
        };
        Ok(Self {
            out_dir: variable("OUT_DIR")?.into(),
            name: variable("CARGO_PKG_NAME")?,
            manifest: variable("CARGO_MANIFEST_PATH")?.into(),
            features: env::var("CARGO_CFG_FEATURE").unwrap_or_default(),
            triple: variable("TARGET")?,
            is_dev_build: variable("PROFILE")? == "debug",
            has_debug_info: env::var("DEBUG").is_ok_and(|level| level != "false"),
            is_gpu_build: matches!(&*variable("CARGO_CFG_TARGET_ARCH")?, "amdgpu" | "nvptx64"),
        })
    }

    /// Where all the workspace's GPU builds keep their intermediate files: `aqlrt` in the outer
    /// build's target directory. Cargo keeps targets and flags apart within it, and compiles
    /// procedural macros once.
    ///
    /// It is not in the user's cache, because Cargo knows a package by its path within the
    /// workspace, and would take two checkouts of one project for the same.
    pub(crate) fn shared_build_dir(&self) -> PathBuf {
        let scripts = self
            .out_dir
            .ancestors()
            .find(|path| path.ends_with("build"));
        let target_dir = scripts.and_then(Path::parent).and_then(Path::parent);
        target_dir.unwrap_or(&self.out_dir).join("aqlrt")
    }
}
