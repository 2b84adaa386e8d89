//! Compiles the package's library and its dependencies to GPU rlibs, with a second Cargo.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use serde_json::Value;

use crate::error::{At, Error, Result, bail, capture};
use crate::outer_cargo;
use crate::package::Package;
use crate::target::Target;

/// What the outer Cargo told the build script about the host. Other packages' scripts would
/// take it for their own.
const OUTER_VARIABLES: [&str; 4] = ["CARGO_CFG_", "CARGO_FEATURE_", "CARGO_MANIFEST_", "DEP_"];

/// Settings that a workspace's release profile must not change.
const PROFILE: [(&str, &str); 5] = [
    // With it rustc inlines less, and kernels that launch or call the host need scratch.
    ("CARGO_INCREMENTAL", "0"),
    ("CARGO_PROFILE_RELEASE_OPT_LEVEL", "3"),
    ("CARGO_PROFILE_RELEASE_LTO", "fat"),
    ("CARGO_PROFILE_RELEASE_PANIC", "abort"),
    ("CARGO_PROFILE_RELEASE_DEBUG", "false"),
];

/// The package's library, compiled and ready to link.
#[derive(Default)]
pub(crate) struct Library {
    pub(crate) rlib: PathBuf,
    /// `aqlrt-device`, if it is among the dependencies.
    pub(crate) device_rlib: Option<PathBuf>,
    /// The libraries that it depends on, as built for the GPU.
    pub(crate) dependencies: Vec<PathBuf>,
    pub(crate) search_paths: BTreeSet<PathBuf>,
    pub(crate) inputs: Inputs,
}

/// What the code was made from.
#[derive(Default)]
pub(crate) struct Inputs {
    pub(crate) files: BTreeSet<PathBuf>,
    pub(crate) variables: BTreeSet<String>,
}

pub(crate) enum Failure {
    /// The compiler refused the package's own source.
    Source(Error),
    Other(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}

/// `cargo SUBCOMMAND`, set up to compile for `target` with `rustflags`.
pub(crate) fn command(subcommand: &str, target: &Target, rustflags: &[String]) -> Command {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    cargo.args([subcommand, "--release", "--target", target.triple()]);
    for (name, _) in env::vars_os() {
        if OUTER_VARIABLES
            .iter()
            .any(|prefix| name.to_string_lossy().starts_with(prefix))
        {
            cargo.env_remove(name);
        }
    }
    if outer_cargo::is_offline() {
        cargo.env("CARGO_NET_OFFLINE", "true");
    }
    // `cargo clippy` sets the wrapper.
    cargo.env_remove("RUSTC_WORKSPACE_WRAPPER").envs(PROFILE);
    cargo
        .env("RUSTC_BOOTSTRAP", "1")
        .env("CARGO_ENCODED_RUSTFLAGS", rustflags.join("\x1f"));
    cargo
}

/// Compiles the library. Its rlib goes under `directory`.
pub(crate) fn compile(
    package: &Package,
    target: &Target,
    rustflags: &[String],
    directory: &Path,
) -> std::result::Result<Library, Failure> {
    let mut cargo = command("rustc", target, rustflags);
    cargo.args([
        "--lib",
        "--crate-type=rlib",
        "--message-format=json",
        "--quiet",
        "--color=never",
    ]);
    cargo.args(["--no-default-features", "--features", &package.features]);
    cargo
        .arg("--manifest-path")
        .arg(&package.manifest)
        .arg("--target-dir")
        .arg(directory);
    // For this crate alone, so that the kernels of its dependencies stay out of its code.
    cargo.args(["--", "--cfg=aqlrt_entries"]);
    // An inherited build directory is locked by the outer Cargo, which is waiting for us.
    cargo.env("CARGO_BUILD_BUILD_DIR", package.shared_build_dir());
    cargo.env_remove("CARGO_BUILD_DEP_INFO_BASEDIR");
    let output = capture(&mut cargo)?;

    let stdout = String::from_utf8_lossy(&output.stdout);
    let messages: Vec<Value> = stdout
        .lines()
        .filter_map(|line| serde_json::from_str(line).ok())
        .collect();
    if output.status.success() {
        Ok(read_artifacts(package, target.triple(), &messages)?)
    } else {
        Err(explain(
            package,
            &messages,
            &String::from_utf8_lossy(&output.stderr),
        ))
    }
}

fn manifest_of(message: &Value) -> &Path {
    Path::new(message["manifest_path"].as_str().unwrap_or_default())
}

fn explain(package: &Package, messages: &[Value], stderr: &str) -> Failure {
    let errors: Vec<_> = messages
        .iter()
        .filter(|line| line["message"]["level"] == "error")
        .collect();
    let mut text: String = errors
        .iter()
        .filter_map(|line| line["message"]["rendered"].as_str())
        .collect();
    if text.contains("can't find crate for `std`") || text.contains("can't find crate for `alloc`")
    {
        text += "help: a GPU has only `core`. Begin the library with `#![no_std]`, and list what \
                 only the host uses under\n      \
                 [target.'cfg(not(any(target_arch = \"amdgpu\", target_arch = \"nvptx64\")))'.dependencies]\n";
    }
    // Cargo's summary adds nothing, and the outer Cargo hides any error that ends as it may.
    let rest = stderr
        .lines()
        .filter(|line| !line.starts_with("error: could not compile"));
    text.extend(rest.flat_map(|line| [line, "\n"]));
    let error = Error(text.trim_end().to_owned());
    if errors
        .iter()
        .any(|line| manifest_of(line) == package.manifest)
    {
        Failure::Source(error)
    } else {
        Failure::Other(error)
    }
}

fn read_artifacts(package: &Package, triple: &str, messages: &[Value]) -> Result<Library> {
    let mut library = Library::default();
    let mut own_rlib = None;
    for artifact in messages
        .iter()
        .filter(|line| line["reason"] == "compiler-artifact")
    {
        if artifact["package_id"]
            .as_str()
            .is_some_and(|id| id.starts_with("path+"))
        {
            library
                .inputs
                .files
                .insert(manifest_of(artifact).to_owned());
        }
        if artifact["target"]["kind"][0] == "custom-build" {
            continue;
        }
        let files = artifact["filenames"].as_array().into_iter().flatten();
        for file in files.filter_map(Value::as_str).map(Path::new) {
            let is_rlib = file
                .extension()
                .is_some_and(|extension| extension == "rlib");
            if is_rlib && manifest_of(artifact) == package.manifest {
                own_rlib = Some(file.to_owned());
                continue;
            }
            if is_rlib && file.iter().any(|part| part == triple) {
                library.dependencies.push(file.to_owned());
            }
            if is_rlib && artifact["target"]["name"] == "aqlrt_device" {
                library.device_rlib = Some(file.to_owned());
            }
            library
                .search_paths
                .extend(file.parent().map(Path::to_owned));
            library.inputs.variables.extend(variables_read_by(file));
        }
    }
    let Some(rlib) = own_rlib else {
        bail!(
            "Cargo reported no library for `{}`; kernels belong in src/lib.rs",
            package.name
        );
    };
    let dep_info = rlib.with_extension("d");
    library
        .inputs
        .files
        .extend(prerequisites(&fs::read_to_string(&dep_info).at(&dep_info)?));
    library.inputs.files.extend(workspace_files(package));
    // What a build script has just written would count as changed. Its own inputs are listed.
    let generated = package.shared_build_dir();
    (library.inputs.files).retain(|file| !file.starts_with(&generated));
    library.rlib = rlib;
    Ok(library)
}

/// The files after the colon in a Makefile rule, where a space in a name is `\ `.
fn prerequisites(rule: &str) -> Vec<PathBuf> {
    let rule = rule.lines().next().unwrap_or_default().replace("\\ ", "\0");
    rule.split(' ')
        .skip(1)
        .filter(|name| !name.is_empty())
        .map(|name| name.replace('\0', " ").into())
        .collect()
}

/// The variables that a crate read with `env!`, from the file that rustc left beside `artifact`.
/// Those that Cargo sets itself are left out.
fn variables_read_by(artifact: &Path) -> Vec<String> {
    let stem = artifact.file_stem().unwrap_or_default().to_string_lossy();
    let dep_info =
        artifact.with_file_name(format!("{}.d", stem.strip_prefix("lib").unwrap_or(&stem)));
    let text = fs::read_to_string(dep_info).unwrap_or_default();
    text.lines()
        .filter_map(|line| line.strip_prefix("# env-dep:")?.split('=').next())
        .filter(|name| !name.starts_with("CARGO") && *name != "OUT_DIR")
        .map(str::to_owned)
        .collect()
}

/// The lock file that chose the dependencies' versions, and the manifest beside it.
fn workspace_files(package: &Package) -> impl Iterator<Item = PathBuf> {
    let root = package
        .manifest
        .ancestors()
        .find(|path| path.join("Cargo.lock").is_file());
    let files = root.map(|root| [root.join("Cargo.lock"), root.join("Cargo.toml")]);
    files.into_iter().flatten().filter(|file| file.is_file())
}
