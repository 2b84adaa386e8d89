//! Builds the library that `aqlrt emulate` preloads. Stable Cargo cannot depend on a `cdylib`.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The driver and the crates of ours that it needs, with their places in a checkout.
const CRATES: [(&str, &str); 3] = [
    ("aqlrt-kfd", "emu/kfd"),
    ("aqlrt-emu", "emu"),
    ("aqlrt-abi", "abi"),
];

fn variable(name: &str) -> PathBuf {
    (env::var_os(name).unwrap_or_else(|| panic!("Cargo sets {name}"))).into()
}

fn main() {
    let own = variable("CARGO_MANIFEST_DIR");
    let (out, target) = (variable("OUT_DIR"), variable("TARGET"));
    let manifest = match own.ends_with("host/cli") && own.join("../../emu/kfd").is_dir() {
        true => checkout(&own.join("../..")),
        false => workspace_of_packages(&own, &out.join("driver")),
    };
    let directory = build_directory(&out);
    let status = Command::new(variable("CARGO"))
        .args(["build", "--release", "--package", "aqlrt-kfd"])
        .arg("--manifest-path")
        .arg(manifest)
        .arg("--target")
        .arg(&target)
        .env("CARGO_TARGET_DIR", &directory)
        .env("CARGO_BUILD_BUILD_DIR", &directory)
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .status()
        .expect("Cargo runs");
    assert!(status.success(), "aqlrt-kfd did not build; see above");
    let library = directory.join(target).join("release/libaqlrt_kfd.so");
    fs::copy(library, out.join("libaqlrt_kfd.so")).expect("Cargo built the library");
}

fn watch(path: &Path) {
    println!("cargo::rerun-if-changed={}", path.display());
}

/// Returns its manifest.
fn checkout(top: &Path) -> PathBuf {
    for (_, place) in CRATES {
        watch(&top.join(place).join("Cargo.toml"));
        watch(&top.join(place).join("src"));
    }
    let manifest = top.join("Cargo.toml");
    watch(&manifest);
    manifest
}

/// Makes a workspace in `directory` that depends on the driver, and returns its manifest. A crate
/// that was unpacked or vendored beside our `own` is taken from there, and any other from the registry.
fn workspace_of_packages(own: &Path, directory: &Path) -> PathBuf {
    let mut text = format!(
        "[package]\nname = \"driver\"\nedition = \"2024\"\n[lib]\npath = \"lib.rs\"\n[workspace]\n\
         [dependencies]\naqlrt-kfd = \"={VERSION}\"\n[patch.crates-io]\n"
    );
    for (name, _) in CRATES {
        let places =
            [format!("{name}-{VERSION}"), name.to_owned()].map(|it| own.with_file_name(it));
        if let Some(place) = places.iter().find(|it| it.join("Cargo.toml").is_file()) {
            let path = place.display().to_string();
            let path = path.replace('\\', "\\\\").replace('"', "\\\"");
            text += &format!("{name} = {{ path = \"{path}\" }}\n");
        }
    }
    let manifest = directory.join("Cargo.toml");
    // With our lock file it gets the versions that this release was tested with.
    let locked = fs::read(own.join("Cargo.lock")).ok();
    (fs::create_dir_all(directory))
        .and_then(|()| fs::write(directory.join("lib.rs"), ""))
        .and_then(|()| locked.map_or(Ok(()), |it| fs::write(directory.join("Cargo.lock"), it)))
        .and_then(|()| fs::write(&manifest, text))
        .expect("OUT_DIR can be written");
    watch(Path::new("build.rs"));
    manifest
}

/// A place beside Cargo's profiles, so that checks, lints, tests and releases share one build.
fn build_directory(out: &Path) -> PathBuf {
    let scripts = out.ancestors().find(|it| it.ends_with("build"));
    let profiles = scripts.and_then(|it| it.parent()?.parent());
    profiles.unwrap_or(out).join("aqlrt-kfd")
}
