//! The LLVM tools that tests compare against. The product itself needs none of them.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use aqlrt_build::tools;

use crate::process::{Result, output, run};

/// The version of LLVM inside the Rust that aqlrt is tested with.
const VERSION: &str = "22";

/// Tests look for each as `NAME-22`, then as `NAME`.
const TOOLS: [&str; 6] = [
    "clang",
    "clang-offload-bundler",
    "ld.lld",
    "llvm-mc",
    "llvm-objdump",
    "llvm-readelf",
];

const DEBIAN_PACKAGES: [&str; 4] = ["clang", "clang-tools", "lld", "llvm"];
/// `clangxx` brings the C++ headers that HIP includes.
const CONDA_PACKAGES: [&str; 5] = ["clang", "clangxx", "clang-tools", "lld", "llvm-tools"];

/// Installs the tools if any is missing, and returns a `PATH` that has them all.
pub fn ensure() -> Result<OsString> {
    let prefix = tools::cache_dir()?.join(format!("llvm-{VERSION}"));
    // Only links to the tools go on the path, lest the rest of conda's `bin` hide the system's.
    let links = prefix.join("aqlrt-tools");
    let inherited = env::var_os("PATH").unwrap_or_default();
    let path = env::join_paths(env::split_paths(&inherited).chain([links.clone()]))?;

    let routes: [(&str, &dyn Fn() -> Result<()>); 2] = [
        ("Debian", &from_debian),
        ("conda-forge", &|| from_conda_forge(&prefix, &links)),
    ];
    for (source, install) in routes {
        if missing(&path).is_empty() {
            break;
        }
        eprintln!("Installing the LLVM {VERSION} tools from {source}");
        if let Err(cause) = install() {
            eprintln!("{cause}");
        }
    }
    let missing = missing(&path);
    if !missing.is_empty() {
        return Err(format!(
            "the tests need LLVM {VERSION}'s {}, which could not be installed. Run\n\n    \
             sudo apt-get install {}\n\n\
             or put them, or micromamba, on the PATH. `cargo xtask demo` works without them.",
            missing.join(", "),
            DEBIAN_PACKAGES.map(versioned).join(" ")
        )
        .into());
    }
    eprintln!("The LLVM {VERSION} tools are installed");
    Ok(path)
}

fn versioned(name: &str) -> String {
    format!("{name}-{VERSION}")
}

fn missing(path: &OsString) -> Vec<&'static str> {
    let is_right = |name: &str| {
        let banner = output(Command::new(name).arg("--version").env("PATH", path));
        banner.is_some_and(|text| text.contains(&format!(" {VERSION}.")))
    };
    TOOLS
        .into_iter()
        .filter(|tool| !is_right(&versioned(tool)) && !is_right(tool))
        .collect()
}

fn from_debian() -> Result<()> {
    let is_root = output(Command::new("id").arg("-u")).is_some_and(|id| id.trim() == "0");
    let apt_get = |action| {
        let mut command = Command::new(if is_root { "apt-get" } else { "sudo" });
        if !is_root {
            command.args(["--non-interactive", "apt-get"]);
        }
        command
            .env("DEBIAN_FRONTEND", "noninteractive")
            .args([action, "--quiet", "--yes"]);
        command
    };
    run(&mut apt_get("update"))?;
    run(apt_get("install")
        .arg("--no-install-recommends")
        .args(DEBIAN_PACKAGES.map(versioned)))
}

fn from_conda_forge(prefix: &Path, links: &Path) -> Result<()> {
    // What is there is incomplete, or this would not be called.
    if prefix.exists() {
        fs::remove_dir_all(prefix)?;
    }
    let mut micromamba = tools::conda_forge_install(prefix);
    run(micromamba.args(CONDA_PACKAGES.map(|name| format!("{name}={VERSION}"))))?;
    fs::create_dir_all(links)?;
    for tool in TOOLS {
        std::os::unix::fs::symlink(prefix.join("bin").join(tool), links.join(versioned(tool)))?;
    }
    Ok(())
}
