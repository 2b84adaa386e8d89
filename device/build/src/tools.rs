//! What aqlrt's own programs need from the kernel build. None of this is a stable interface.

use std::fmt::Display;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use crate::compiler::Compiler;
pub use crate::error::Error;
use crate::error::{Result, bail, error};
use crate::{cache, cargo, pipeline, rust_src, sysroot};

/// How many seconds rustup may take; its server may be out of reach.
const RUSTUP_TIMEOUT_VARIABLE: &str = "AQLRT_RUSTUP_TIMEOUT";
const RUSTUP_TIMEOUT: Duration = Duration::from_secs(45);
const MICROMAMBA_TIMEOUT: Duration = Duration::from_secs(600);

/// The per-user cache.
pub fn cache_dir() -> Result<PathBuf> {
    cache::root()
}

/// `cargo SUBCOMMAND`, set up to compile for the GPU `target` as a kernel build does.
pub fn gpu_cargo(subcommand: &str, target: &str, format_panics: bool) -> Result<Command> {
    let target = target.parse()?;
    let mut rustflags = sysroot::rustflags(&Compiler::find()?, &target)?;
    rustflags.extend(format_panics.then(|| pipeline::FORMAT_PANICS_FLAG.to_owned()));
    Ok(cargo::command(subcommand, &target, &rustflags))
}

/// Returns the standard library's source. If it is missing, installs it with rustup or, failing
/// that, from conda-forge into the cache.
pub fn ensure_rust_src() -> Result<PathBuf> {
    let compiler = Compiler::find()?;
    if let Some(library) = rust_src::look_up(&compiler)? {
        return Ok(library);
    }
    say("Installing rust-src with rustup");
    if let Err(cause) = from_rustup(&compiler) {
        say(format!("{cause}\nInstalling rust-src from conda-forge"));
        if let Err(cause) = from_conda_forge(&compiler) {
            say(cause);
        }
    }
    rust_src::find(&compiler)
}

/// Unlike `eprintln!`, it does not panic if stderr is a closed pipe.
fn say(message: impl Display) {
    let _ = writeln!(io::stderr(), "{message}");
}

/// A command that installs packages, named by further arguments, from conda-forge into `prefix`.
pub fn conda_forge_install(prefix: &Path) -> Command {
    conda_forge("create", prefix)
}

/// The same for micromamba's `action`: `install` adds to a prefix that exists.
pub fn conda_forge(action: &str, prefix: &Path) -> Command {
    let mut micromamba = Command::new("micromamba");
    micromamba
        .args([action, "--yes", "--quiet", "--prefix"])
        .arg(prefix);
    micromamba.args(["--override-channels", "--channel", "conda-forge"]);
    micromamba
}

fn from_rustup(compiler: &Compiler) -> Result<()> {
    let limit = match env::var(RUSTUP_TIMEOUT_VARIABLE) {
        Ok(text) => Duration::from_secs(text.parse().map_err(|_| {
            error!("{RUSTUP_TIMEOUT_VARIABLE} is `{text}`, which is not a number of seconds")
        })?),
        Err(_) => RUSTUP_TIMEOUT,
    };
    run_within(
        limit,
        Command::new("rustup").args(["component", "add", "rust-src"]),
    )?;
    if rust_src::look_up(compiler)?.is_none() {
        bail!(
            "rustup does not manage the compiler in {}",
            compiler.sysroot.display()
        );
    }
    Ok(())
}

fn from_conda_forge(compiler: &Compiler) -> Result<PathBuf> {
    cache::entry(&rust_src::cache_entry(compiler), |prefix| {
        let package = format!("rust-src=={}", compiler.release());
        run_within(
            MICROMAMBA_TIMEOUT,
            conda_forge_install(prefix).args(["--no-deps", &package]),
        )?;
        if !rust_src::is_library(&prefix.join(rust_src::IN_PREFIX)) {
            bail!("conda-forge's rust-src has no {}", rust_src::IN_PREFIX);
        }
        Ok(())
    })
}

/// Runs a command, and stops it if it outlasts `limit`.
fn run_within(limit: Duration, command: &mut Command) -> Result<()> {
    let program = command.get_program().display().to_string();
    let cannot_run = |cause| error!("cannot run {program}: {cause}");
    let mut child = command.stdin(Stdio::null()).spawn().map_err(cannot_run)?;
    let start = Instant::now();
    loop {
        match child.try_wait().map_err(cannot_run)? {
            Some(status) if status.success() => return Ok(()),
            Some(status) => bail!("{program} ended with {status}"),
            None if start.elapsed() < limit => thread::sleep(Duration::from_millis(50)),
            None => {
                child
                    .kill()
                    .and_then(|()| child.wait())
                    .map_err(cannot_run)?;
                bail!(
                    "{program} did not finish within {} seconds",
                    limit.as_secs()
                );
            }
        }
    }
}
