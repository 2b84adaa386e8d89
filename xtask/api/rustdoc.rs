//! Asks Cargo for a package's features, and rustdoc for its items.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use serde_json::Value;

use crate::{HERE, Result};

/// The version of rustdoc's JSON that `public-api` reads.
const FORMAT: u64 = 57;

/// The workspace, as `cargo metadata` describes it.
pub struct Workspace(Value);

impl Workspace {
    pub fn read() -> Result<Self> {
        let text = output(cargo().args(["metadata", "--no-deps", "--format-version", "1"]))?;
        Ok(Self(serde_json::from_slice(&text)?))
    }

    /// Each feature of `package`, with the other features of it that it turns on.
    pub fn features(&self, package: &str) -> Vec<(&str, Vec<&str>)> {
        let packages = self.0["packages"].as_array().into_iter().flatten();
        let tables = packages.filter(|it| it["name"] == package);
        (tables.filter_map(|it| it["features"].as_object()).flatten())
            .map(|(name, implied)| {
                let implied = implied.as_array().into_iter().flatten();
                let own = (implied.filter_map(Value::as_str)).filter(|it| !it.contains([':', '/']));
                (name.as_str(), own.collect())
            })
            .collect()
    }

    /// Has rustdoc describe `package` with just these features, and returns the file.
    pub fn describe(&self, package: &str, features: &[&str]) -> Result<PathBuf> {
        let directory = |key: &str| self.0[key].as_str().unwrap_or("target");
        // With no HTML there, Cargo never takes the last run's output as fresh.
        let target = Path::new(directory("target_directory")).join("api");
        let mut command = cargo();
        command
            .args(["rustdoc", "--quiet", "--lib", "--package", package])
            .args(["--no-default-features", "--features", &features.join(",")])
            .env("CARGO_TARGET_DIR", &target)
            .env("CARGO_BUILD_BUILD_DIR", directory("build_directory"))
            .env("RUSTDOC", format!("{HERE}/rustdoc"))
            .env("RUSTDOCFLAGS", "--cap-lints allow");
        output(&mut command)?;

        let file = target.join(format!("doc/{}.json", package.replace('-', "_")));
        let text = fs::read_to_string(&file)
            .map_err(|cause| format!("cannot read {}: {cause}", file.display()))?;
        if !text.contains(&format!("\"format_version\":{FORMAT}}}")) {
            return Err(format!(
                "this rustdoc does not write version {FORMAT} of its JSON; use Rust {}, or move \
                 `public-api` and `FORMAT` in xtask to the version that it writes",
                env!("CARGO_PKG_RUST_VERSION")
            )
            .into());
        }
        Ok(file)
    }
}

fn cargo() -> Command {
    let mut command = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    command.current_dir(HERE).stderr(Stdio::inherit());
    command
}

fn output(command: &mut Command) -> Result<Vec<u8>> {
    match command.output() {
        Ok(output) if output.status.success() => Ok(output.stdout),
        Ok(output) => Err(format!("{command:?} ended with {}", output.status).into()),
        Err(cause) => Err(format!("cannot run {command:?}: {cause}").into()),
    }
}
