//! `core` and `compiler_builtins` for one GPU, compiled once and kept in the user's cache.

use std::fs;
use std::path::{Path, PathBuf};

use crate::compiler::Compiler;
use crate::error::{At, Result, error, stdout_of};
use crate::target::Target;
use crate::{cache, outer_cargo, rust_src};

const FLAGS: [&str; 5] = [
    "--crate-type=rlib",
    "--edition=2024",
    "-Copt-level=3",
    "-Zforce-unstable-if-unmarked",
    "--cap-lints=allow",
];

/// Each crate's name, root and extra flags, in the order they are built.
const CRATES: [(&str, &str, &[&str]); 2] = [
    ("core", "core/src/lib.rs", &[]),
    (
        "compiler_builtins",
        "compiler-builtins/compiler-builtins/src/lib.rs",
        &[
            "--cfg=feature=\"compiler-builtins\"",
            "--cfg=feature=\"mem\"",
        ],
    ),
];

/// The flags with which to compile a crate for `target`. Builds the sysroot that they name.
pub(crate) fn rustflags(compiler: &Compiler, target: &Target) -> Result<Vec<String>> {
    let mut flags = target.codegen_flags();
    let sysroot = ensure(compiler, target)?;
    let sysroot = sysroot.to_str().ok_or_else(|| {
        error!(
            "the path {} is not UTF-8; set {} to one that is",
            sysroot.display(),
            cache::VARIABLE
        )
    })?;
    flags.push(format!("--sysroot={sysroot}"));
    flags.extend(target.cfg_flag());
    Ok(flags)
}

/// The archive of `core` for `target`.
pub(crate) fn core(compiler: &Compiler, target: &Target) -> Result<PathBuf> {
    Ok(libraries(&ensure(compiler, target)?, target).join("libcore.rlib"))
}

fn ensure(compiler: &Compiler, target: &Target) -> Result<PathBuf> {
    // One processor's `core` links into another's code without a word, so the key holds it all.
    let key = cache::key((&compiler.identity, target.codegen_flags(), FLAGS, CRATES));
    let name = format!(
        "sysroot-{}-{}-{key}",
        compiler.release(),
        target.directory()
    );
    cache::entry(&name, |directory| build(compiler, target, directory))
}

fn libraries(sysroot: &Path, target: &Target) -> PathBuf {
    sysroot
        .join("lib/rustlib")
        .join(target.triple())
        .join("lib")
}

fn build(compiler: &Compiler, target: &Target, sysroot: &Path) -> Result<()> {
    compiler.check_knows(target)?;
    let library = rust_src::find(compiler)?;
    let work = format!("core for {target} (once for each GPU and version of Rust)");
    outer_cargo::announce("Compiling", &work);
    let output = libraries(sysroot, target);
    fs::create_dir_all(&output).at(&output)?;
    // Panics inside `core` then name their files as they do on the host.
    let commit = compiler.field("commit-hash");
    let remap = format!(
        "--remap-path-prefix={}=/rustc/{commit}/library",
        library.display()
    );
    for (name, root, extra) in CRATES {
        let mut rustc = compiler.gpu_command(target.triple());
        rustc
            .arg(library.join(root))
            .args(["--crate-name", name, &remap]);
        rustc.args(FLAGS).args(extra).args(target.codegen_flags());
        rustc
            .arg("--sysroot")
            .arg(sysroot)
            .arg("--out-dir")
            .arg(&output);
        stdout_of(&mut rustc)
            .map_err(|cause| compiler.failure(&format!("`{name}`"), target, &cause))?;
    }
    Ok(())
}
