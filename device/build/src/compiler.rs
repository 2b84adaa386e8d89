//! The Rust compiler in use.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;

use crate::error::{Error, Result, bail, error, stdout_of};
use crate::target::{AMDGPU_TRIPLE, Target};

/// The release that the unstable flags were checked with.
const TESTED_RELEASE: &str = "1.95";

pub(crate) struct Compiler {
    program: OsString,
    /// All of `rustc -vV`.
    pub(crate) identity: String,
    pub(crate) sysroot: PathBuf,
}

impl Compiler {
    /// The compiler that Cargo names, or else the one on the `PATH`.
    pub(crate) fn find() -> Result<Self> {
        let program = env::var_os("RUSTC").unwrap_or_else(|| "rustc".into());
        let identity = stdout_of(Command::new(&program).arg("-vV"))?;
        let sysroot = stdout_of(Command::new(&program).arg("--print=sysroot"))?;
        Ok(Self {
            program,
            identity,
            sysroot: sysroot.trim_end().into(),
        })
    }

    /// A field of `rustc -vV`.
    pub(crate) fn field(&self, name: &str) -> &str {
        let mut lines = self.identity.lines();
        lines
            .find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
            .unwrap_or("unknown")
    }

    /// Such as `1.95.0`.
    pub(crate) fn release(&self) -> &str {
        self.field("release")
    }

    pub(crate) fn command(&self) -> Command {
        Command::new(&self.program)
    }

    /// A command for a GPU. Those targets need unstable features, which the variable unlocks.
    pub(crate) fn gpu_command(&self, triple: &str) -> Command {
        let mut command = self.command();
        command
            .env("RUSTC_BOOTSTRAP", "1")
            .args(["--target", triple]);
        command
    }

    /// Refuses a processor that LLVM does not know; rustc itself would only warn.
    pub(crate) fn check_knows(&self, target: &Target) -> Result<()> {
        let listing = stdout_of(self.gpu_command(target.triple()).arg("--print=target-cpus"))
            .map_err(|cause| self.with_caveat(cause))?;
        let known: Vec<_> = listing
            .split_whitespace()
            .filter(|word| word.starts_with("gfx") || word.starts_with("sm_"))
            .filter(|word| word.parse::<Target>().is_ok())
            .collect();
        if !known.contains(&target.processor()) {
            let (release, processor) = (self.release(), target.processor());
            bail!(
                "Rust {release} does not know `{processor}`; choose from {}",
                known.join(", ")
            );
        }
        Ok(())
    }

    /// LLVM's data layout string for AMD GPUs.
    pub(crate) fn amdgpu_data_layout(&self) -> Result<String> {
        let print = ["-Zunstable-options", "--print=target-spec-json"];
        let text = stdout_of(self.gpu_command(AMDGPU_TRIPLE).args(print))?;
        let spec: serde_json::Value = serde_json::from_str(&text).unwrap_or_default();
        let layout = spec["data-layout"].as_str().map(str::to_owned);
        layout.ok_or_else(|| error!("rustc gives no data layout for {AMDGPU_TRIPLE}"))
    }

    /// Puts `cause` under a heading that names what was built, for which GPU, by which compiler.
    pub(crate) fn failure(&self, subject: &str, target: &Target, cause: &Error) -> Error {
        let version = self.identity.lines().next().unwrap_or_default();
        self.with_caveat(error!(
            "cannot build {subject} for {target} ({}) with {version}:\n\n{cause}",
            target.triple()
        ))
    }

    /// Adds to a failure of this compiler's that it is untested, if it is.
    pub(crate) fn with_caveat(&self, Error(mut message): Error) -> Error {
        let release = self.release();
        if !release.starts_with(&format!("{TESTED_RELEASE}.")) {
            message += &format!(
                "\n\nnote: aqlrt is untested with this version of Rust ({release}), and GPU builds \
                 rely on unstable flags; try `rustup override set {TESTED_RELEASE}`"
            );
        }
        Error(message)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_says_when_the_compiler_is_untested() {
        let is_blamed = |release| {
            let identity = format!("rustc {release}\nrelease: {release}\n");
            let compiler = Compiler {
                program: "rustc".into(),
                identity,
                sysroot: PathBuf::new(),
            };
            let failure = compiler.failure("`core`", &"gfx942".parse().unwrap(), &error!("cause"));
            failure.to_string().contains("untested")
        };
        assert!(!is_blamed("1.95.1"));
        assert!(is_blamed("1.96.0"));
    }
}
