//! `cargo xtask`: set-up, the demo, tests, lints and benchmarks.

mod bench;
mod hardware;
mod lint;
mod llvm;
mod llvm_rpc;
mod pack;
mod process;
mod rocm;
mod test;

use std::env;
use std::ffi::OsString;
use std::process::ExitCode;

use aqlrt_build::tools;

use crate::process::{ROOT, Result, cargo, run};

const USAGE: &str = "\
Usage: cargo xtask COMMAND

  demo [NAME]  Run an example, by default the tour; it gets any further arguments
  test         Set up, then run all the tests
  lint         Check formatting, clippy, each feature, the public API and the docs
  api          Record the public API as it now is, for `lint` to compare with
  bench [NAME] Run the benchmarks that this machine can, or one; it gets any further arguments
  hardware [FILTER...]
               Run the end-to-end tests and the benchmarks on an AMD GPU, and write a report
  pack DIR     Put the benchmarks in a folder, for a machine with only an NVIDIA GPU and nvcc
  setup        Install what is missing: rust-src, and the LLVM tools and parts of ROCm that tests use
";

fn main() -> ExitCode {
    let given: Vec<_> = env::args_os().skip(1).collect();
    let arguments: Vec<_> = given
        .iter()
        .map(|word| word.to_str().unwrap_or("?"))
        .collect();
    let outcome = match arguments[..] {
        ["help" | "--help" | "-h"] | [_, "--help" | "-h"] => {
            println!("{USAGE}\nThe benchmarks are {}.", bench::names());
            Ok(())
        }
        ["demo"] => demo("tour", &[]),
        ["demo", name, ..] => demo(name, &given[2..]),
        ["test"] => install_tools().and_then(|path| test::all(&path, rocm::ensure())),
        ["bench"] => bench::all(),
        ["bench", name, ..] => bench::one(name, &given[2..]),
        ["hardware", ..] => hardware::run(&arguments[1..]),
        ["pack", _] => pack::benchmarks(given[1].as_ref()),
        ["lint"] => lint::all(),
        ["api"] => lint::public_api("record"),
        ["setup"] => setup(),
        _ => {
            eprint!("{USAGE}");
            return ExitCode::from(2);
        }
    };
    if let Err(error) = outcome {
        eprintln!("error: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

fn setup() -> Result<()> {
    install_tools()?;
    eprintln!(
        "ROCr, HIP and the device libraries are in {}",
        rocm::ensure()?.display()
    );
    Ok(())
}

/// Returns a `PATH` on which the tests find their tools.
fn install_tools() -> Result<OsString> {
    eprintln!("rust-src is in {}", tools::ensure_rust_src()?.display());
    llvm::ensure()
}

fn demo(name: &str, arguments: &[OsString]) -> Result<()> {
    tools::ensure_rust_src()?;
    let mut command = cargo("run --package aqlrt-examples --bin");
    command.args([name, "--manifest-path", &format!("{ROOT}/Cargo.toml"), "--"]);
    // A path among the arguments is relative to where the user is.
    run(command.args(arguments).current_dir("."))
}
