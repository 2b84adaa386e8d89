//! `cargo xtask lint`.

use aqlrt_build::tools;

use crate::process::{ROOT, Result, Workspace, cargo, run};

/// Targets, and whether panics are formatted: between them, each side of those `cfg`s.
const GPU_BUILDS: [(&str, bool); 6] = [
    ("gfx1100", true),
    ("gfx942", false),
    ("gfx1030", false),
    ("gfx1201", false),
    ("sm_70", true),
    ("sm_70", false),
];

pub fn all() -> Result<()> {
    run(&mut cargo("fmt --all --check"))?;
    tools::ensure_rust_src()?;
    let workspace = Workspace::read()?;
    run(&mut cargo(
        "clippy --workspace --all-targets --test rocr --test api --all-features -- -D warnings",
    ))?;
    run(workspace.loom("clippy").args(["--", "-D", "warnings"]))?;
    gpu_code(&workspace)?;
    each_feature(&workspace)?;
    public_api("check")?;
    run(cargo("doc --workspace --lib --no-deps --all-features").env("RUSTDOCFLAGS", "-D warnings"))
}

/// Does `action`, which is `check` or `record`, with the listings in `xtask/api`.
pub fn public_api(action: &str) -> Result<()> {
    run(cargo("test --quiet --package xtask --test api --").arg(action))
}

/// The host's clippy never sees code behind a GPU's `cfg`.
fn gpu_code(workspace: &Workspace) -> Result<()> {
    for (target, format_panics) in GPU_BUILDS {
        eprintln!("For {target}:");
        let mut clippy = tools::gpu_cargo("clippy", target, format_panics)?;
        clippy
            .current_dir(ROOT)
            .args(["--lib", "--all-features", "--package", "aqlrt-device"]);
        for package in workspace
            .packages()
            .filter(|package| package.holds_kernels())
        {
            clippy.args(["--package", package.name()]);
        }
        // Kernel builds work here too, and have compiled the procedural macros' dependencies.
        clippy
            .arg("--target-dir")
            .arg(workspace.target_dir().join("aqlrt"));
        run(clippy.args(["--", "-D", "warnings"]))?;
    }
    Ok(())
}

/// A package with features must compile with none of them, and with each alone.
fn each_feature(workspace: &Workspace) -> Result<()> {
    for package in workspace
        .packages()
        .filter(|package| !package.features().is_empty())
    {
        let check = format!(
            "check --package {} --all-targets --no-default-features",
            package.name()
        );
        run(&mut cargo(&check))?;
        // Clippy has seen a package's only feature, and each check here builds kernels anew.
        for feature in package
            .features()
            .iter()
            .filter(|_| package.features().len() > 1)
        {
            run(cargo(&check).args(["--features", feature]))?;
        }
    }
    Ok(())
}
