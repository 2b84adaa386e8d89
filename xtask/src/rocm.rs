//! AMD's own runtimes, which the tests run on the emulator, and its device libraries.

use std::path::{Path, PathBuf};
use std::{env, fs};

use aqlrt_build::tools;

use crate::process::{Result, run};

const VERSION: &str = "6.3.3";
const PACKAGES: [&str; 2] = ["rocr-runtime", "hip-runtime-amd"];
const FILES: [&str; 3] = [
    "include/hsa/hsa.h",
    "lib/libhsa-runtime64.so",
    "lib/libamdhip64.so",
];

/// The nearest to `VERSION` that conda-forge has. They are bitcode, and need no runtime.
const DEVICE_LIBRARIES: &str = "rocm-device-libs=6.4.3";

fn has_runtimes(prefix: &Path) -> bool {
    FILES.iter().all(|file| prefix.join(file).exists())
}

fn has_device_libraries(prefix: &Path) -> bool {
    let places = ["amdgcn/bitcode/ocml.bc", "lib/amdgcn/bitcode/ocml.bc"];
    places.iter().any(|file| prefix.join(file).exists())
}

/// Installs ROCr, HIP and the device libraries unless `ROCM_PATH` or the cache has them, and returns
/// their prefix.
pub fn ensure() -> Result<PathBuf> {
    let chosen = env::var_os("ROCM_PATH").map(PathBuf::from);
    if let Some(prefix) = chosen.filter(|it| has_runtimes(it) && has_device_libraries(it)) {
        return Ok(prefix);
    }
    let prefix = tools::cache_dir()?.join(format!("rocm-{VERSION}"));
    // Written last, so that an interrupted installation is done again.
    let stamp = prefix.join("aqlrt-complete");
    if !stamp.exists() {
        eprintln!("Installing ROCr and HIP {VERSION} from conda-forge");
        install(&prefix).map_err(|cause| {
            format!(
                "ROCr and HIP {VERSION} could not be installed: {cause}. Put micromamba on the \
                 PATH, or set ROCM_PATH to a ROCm that has {}",
                FILES.join(", ")
            )
        })?;
        fs::write(stamp, "")?;
    }
    let stamp = prefix.join("aqlrt-device-libraries");
    if !stamp.exists() {
        eprintln!("Installing AMD's device libraries from conda-forge");
        add_device_libraries(&prefix).map_err(|cause| {
            format!(
                "{DEVICE_LIBRARIES} could not be installed: {cause}. Put micromamba on the PATH, \
                 or set ROCM_PATH to a ROCm that has amdgcn/bitcode/ocml.bc"
            )
        })?;
        fs::write(stamp, "")?;
    }
    Ok(prefix)
}

fn install(prefix: &Path) -> Result<()> {
    if prefix.exists() {
        fs::remove_dir_all(prefix)?;
    }
    let packages = PACKAGES.map(|name| format!("{name}={VERSION}"));
    run(tools::conda_forge_install(prefix).args(packages))?;
    (has_runtimes(prefix).then_some(())).ok_or_else(|| "the packages lack some files".into())
}

fn add_device_libraries(prefix: &Path) -> Result<()> {
    run(tools::conda_forge("install", prefix).args(["--no-deps", DEVICE_LIBRARIES]))?;
    (has_device_libraries(prefix).then_some(())).ok_or_else(|| "it lacks ocml.bc".into())
}
