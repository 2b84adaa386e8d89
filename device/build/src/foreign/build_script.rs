//! A compilation from a build script: `cc`'s variables come in, and Cargo's instructions go out.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use super::job::{self, Job};
use super::{ForeignKernels, rocm, toolchain};
use crate::cache::path_variable;
use crate::error::{At, Result, error};
use crate::package::Package;
use crate::target::{AMDGPU_TRIPLE, Target};
use crate::{jobs, pipeline};

/// The variables in which `cc` finds a compiler for the GPU alone.
const COMPILER_VARIABLES: [&str; 2] = ["CC_amdgcn-amd-amdhsa", "CC_amdgcn_amd_amdhsa"];

/// A triple that nobody sets variables for.
const OTHER_TRIPLE: &str = "amdgcn-unknown-amdhsa";

pub(super) fn run(options: &ForeignKernels, name: &str) -> Result<()> {
    let package = Package::from_env()?;
    let own = [pipeline::TARGETS_VARIABLE, toolchain::VARIABLE];
    for variable in [own, rocm::VARIABLES, COMPILER_VARIABLES].as_flattened() {
        println!("cargo::rerun-if-env-changed={variable}");
    }
    let output = package.out_dir.join(name);
    // `Kernels` runs the script again for each GPU, where the file only has to exist.
    if package.is_gpu_build {
        return fs::write(&output, "").at(&output);
    }

    let targets = match pipeline::replaced_targets().transpose()? {
        Some(all) => Vec::from_iter(all.into_iter().filter(|it| matches!(it, Target::Amd(_)))),
        None => options.parsed_targets()?,
    };
    let options = with_environment(options.clone())?;
    let job = Job::new(&options)?;
    let objects = jobs::map(&targets, |target| job.object(target));
    let objects = objects.into_iter().collect::<Result<Vec<_>>>()?;
    let compiled = job::join(&targets, &objects);
    fs::write(&output, compiled.bytes()).at(&output)?;

    for line in compiled.warnings().lines() {
        println!("cargo::warning={line}");
    }
    let mut read = BTreeSet::<&Path>::from([&*job.tools.clang, &job.tools.linker]);
    for object in &objects {
        read.extend(object.entry.inputs.files());
        read.extend(object.libraries.iter().map(PathBuf::as_path));
    }
    // What the script itself writes would always count as changed.
    for file in read.iter().filter(|it| !it.starts_with(&package.out_dir)) {
        println!("cargo::rerun-if-changed={}", file.display());
    }
    Ok(())
}

/// Adds the compiler and the flags that `cc` finds for the GPU's triple.
fn with_environment(mut options: ForeignKernels) -> Result<ForeignKernels> {
    let mut build = cc::Build::new();
    build.no_default_flags(true).inherit_rustflags(false);
    build
        .warnings(true)
        .extra_warnings(true)
        .cargo_warnings(false);
    // Left to itself, `cc` would fall back on the host's compiler.
    if options.compiler.is_some() || COMPILER_VARIABLES.map(path_variable) == [None, None] {
        let rocm = rocm::Rocm::new(options.rocm_path.as_deref());
        build.compiler(toolchain::find_clang(options.compiler.as_deref(), &rocm)?);
    }
    let tool = |build: &mut cc::Build, triple| {
        let tool = build.target(triple).try_get_compiler();
        tool.map_err(|cause| error!("the cc crate cannot set up a compiler for {triple}: {cause}"))
    };
    let gpu = tool(&mut build, AMDGPU_TRIPLE)?;
    let other = tool(
        build.compiler(gpu.path()).cargo_metadata(false),
        OTHER_TRIPLE,
    )?;

    // The words after the compiler in `CC_…`. A wrapper before it, such as ccache, is not run.
    let command = gpu.to_command();
    let words = command
        .get_args()
        .take(command.get_args().len() - gpu.args().len());
    let in_variable = words.filter(|word| *word != gpu.path()).map(OsString::from);
    options.flags.extend(in_variable);
    options.flags.extend(without(gpu.args(), other.args()));
    options.compiler = Some(gpu.path().to_owned());
    Ok(options)
}

/// `all` less the flags that `cc` gives to any triple, such as the host's `CFLAGS`. Those come in two
/// runs, each followed by the triple's own: one up to `CPPFLAGS`, and one of `CFLAGS`.
fn without(all: &[OsString], common: &[OsString]) -> Vec<OsString> {
    let around = |split: usize| {
        let (first, second) = common.split_at(split);
        let rest = all.strip_prefix(first)?;
        let at = (0..=rest.len()).find(|at| rest[*at..].starts_with(second))?;
        Some([&rest[..at], &rest[at + second.len()..]].concat())
    };
    let one_by_one = || Vec::from_iter(all.iter().filter(|it| !common.contains(it)).cloned());
    (0..=common.len())
        .find_map(around)
        .unwrap_or_else(one_by_one)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_triples_own_flags_stay_whole_where_the_hosts_look_alike() {
        let words = |text: &str| Vec::from_iter(text.split(' ').map(OsString::from));
        let all = words("-Wall -DHOST -I gpu -I host -g -g -DGPU");
        let own = without(&all, &words("-Wall -DHOST -I host -g"));
        assert_eq!(own, words("-I gpu -g -DGPU"));
    }
}
