//! `cargo xtask pack`.

use std::fs;
use std::path::Path;

use aqlrt_build::tools;

use crate::llvm_rpc;
use crate::process::{Result, Workspace, cargo, run};

/// Fills `folder` with what the benchmarks need on a machine that has only an NVIDIA GPU and nvcc.
pub fn benchmarks(folder: &Path) -> Result<()> {
    let (headers, beside) = (llvm_rpc::ensure()?, folder.join("llvm-rpc"));
    fs::create_dir_all(&beside)
        .map_err(|cause| format!("cannot make {}: {cause}", beside.display()))?;
    for name in llvm_rpc::HEADERS {
        fs::copy(headers.join(name), beside.join(name))?;
    }
    tools::ensure_rust_src()?;
    run(&mut cargo(
        "build --release --package aqlrt-bench --features cuda",
    ))?;
    let (built, program) = (Workspace::read()?, folder.join("aqlrt-bench"));
    fs::copy(built.target_dir().join("release/aqlrt-bench"), &program)?;
    eprintln!("Copy the folder, and there run {} calls", program.display());
    Ok(())
}
