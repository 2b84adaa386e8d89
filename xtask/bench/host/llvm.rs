//! Compiling C for AMD GPUs, and reading code objects, with LLVM's own tools.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use tempfile::TempDir;

use crate::Result;
use crate::process::printed;

/// Stops LLVM from merging the atomics of a wave's lanes into one.
pub const ATOMICS_AS_WRITTEN: &[&str] = &["-mllvm", "-amdgpu-atomic-optimizer-strategy=None"];

const HEADER: &str = include_str!("../c/hsa.h");

/// A code object in a temporary file.
pub struct CodeObject(TempDir);

/// What one kernel takes.
pub struct Cost {
    /// Padding aside.
    pub instructions: u64,
    pub vgprs: u64,
    /// Scalar and vector registers.
    pub spills: u64,
    /// For each lane.
    pub scratch_bytes: u64,
    pub kernarg_bytes: u64,
}

impl CodeObject {
    /// Compiles C that may include hsa.h.
    pub fn compile(source: &str, processor: &str, flags: &[&str]) -> Result<Self> {
        let object = Self(tempfile::tempdir()?);
        let [input, header, unlinked] =
            ["in.c", "hsa.h", "in.o"].map(|it| object.0.path().join(it));
        fs::write(&input, source)?;
        fs::write(header, HEADER)?;
        let mut clang = tool("clang");
        clang.args(["--target=amdgcn-amd-amdhsa", "-nogpulib", "-O3", "-c"]);
        clang.arg(format!("-mcpu={processor}")).args(flags);
        run(clang.arg(input).arg("-o").arg(&unlinked))?;
        let mut lld = tool("ld.lld");
        run(lld
            .arg("-shared")
            .arg(unlinked)
            .arg("-o")
            .arg(object.path()))?;
        Ok(object)
    }

    /// Takes one processor's code out of a kernel crate's bundle.
    pub fn unbundle(bundle: &[u8], processor: &str) -> Result<Self> {
        let object = Self(tempfile::tempdir()?);
        let input = object.0.path().join("bundle");
        fs::write(&input, bundle)?;
        let mut bundler = tool("clang-offload-bundler");
        bundler.args(["--unbundle", "--type=o"]);
        bundler.arg(format!("--targets=hipv4-amdgcn-amd-amdhsa--{processor}"));
        let option = |name: &str, path: &Path| format!("--{name}={}", path.display());
        run(bundler.args([option("input", &input), option("output", &object.path())]))?;
        Ok(object)
    }

    /// A compressed bundle that holds it, as code for `processor`.
    pub fn compressed(&self, processor: &str) -> Result<Vec<u8>> {
        let mut bundler = tool("clang-offload-bundler");
        bundler.args([
            "--compress",
            "--type=o",
            "--input=/dev/null",
            "--input=kernels.elf",
            "--output=bundle",
        ]);
        let host = "host-x86_64-unknown-linux-gnu-";
        bundler.arg(format!(
            "--targets={host},hipv4-amdgcn-amd-amdhsa--{processor}"
        ));
        run(bundler.current_dir(self.0.path()))?;
        Ok(fs::read(self.0.path().join("bundle"))?)
    }

    pub fn path(&self) -> PathBuf {
        self.0.path().join("kernels.elf")
    }

    pub fn bytes(&self) -> Result<Vec<u8>> {
        Ok(fs::read(self.path())?)
    }

    pub fn cost(&self, kernel: &str) -> Result<Cost> {
        let notes = run(tool("llvm-readelf").arg("--notes").arg(self.path()))?;
        let entry = (notes.split("\n  - "))
            .find(|entry| field(entry, "symbol") == Some(&format!("{kernel}.kd")))
            .ok_or(format!("the metadata has no kernel `{kernel}`"))?;
        let number = |name| -> Result<u64> {
            let text = field(entry, name).ok_or(format!("`{kernel}` has no `.{name}`"))?;
            Ok(text.parse()?)
        };
        Ok(Cost {
            instructions: self.instructions(kernel)?,
            vgprs: number("vgpr_count")?,
            spills: number("sgpr_spill_count")? + number("vgpr_spill_count")?,
            scratch_bytes: number("private_segment_fixed_size")?,
            kernarg_bytes: number("kernarg_segment_size")?,
        })
    }

    fn instructions(&self, kernel: &str) -> Result<u64> {
        let mut objdump = tool("llvm-objdump");
        let listing = run(objdump
            .arg(format!("--disassemble-symbols={kernel}"))
            .arg(self.path()))?;
        let mnemonics =
            (listing.lines()).filter_map(|line| line.strip_prefix('\t')?.split(' ').next());
        let is_padding =
            |name: &&str| ["s_code_end", "s_nop"].contains(name) || name.starts_with('\t');
        match mnemonics.rev().skip_while(is_padding).count() {
            0 => Err(format!("llvm-objdump shows no code for `{kernel}`").into()),
            count => Ok(count as u64),
        }
    }
}

/// The first line of clang's banner.
pub fn clang_version() -> Result<String> {
    let banner = run(tool("clang").arg("--version"))?;
    Ok(banner.lines().next().unwrap_or_default().to_owned())
}

/// The value of `.name` in some of the YAML that llvm-readelf prints.
fn field<'a>(yaml: &'a str, name: &str) -> Option<&'a str> {
    let key = format!(".{name}:");
    (yaml.lines()).find_map(|line| Some(line.trim().strip_prefix(&key)?.trim()))
}

/// `NAME-22`, or else `NAME`.
fn tool(name: &str) -> Command {
    let versioned = format!("{name}-22");
    let path = env::var_os("PATH").unwrap_or_default();
    let found = env::split_paths(&path).any(|it| it.join(&versioned).exists());
    Command::new(if found { &versioned } else { name })
}

fn run(command: &mut Command) -> Result<String> {
    printed(command, "run `cargo xtask setup`")
}
