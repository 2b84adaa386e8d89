//! The steps of a build, in order.

use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::attributes::Workgroups;
use crate::cargo::{self, Failure, Inputs, Library};
use crate::compiler::Compiler;
use crate::error::{At, Result, error};
use crate::kernel::Kernel;
use crate::link::Linker;
use crate::package::Package;
use crate::target::Target;
use crate::{
    Kernels, amdgpu, bundle, cache, embed, jobs, lds, llvm, outer_cargo, panic_paths, ptx,
    rust_src, shim, sysroot,
};

pub(crate) const TARGETS_VARIABLE: &str = "AQLRT_TARGETS";

pub(crate) const FORMAT_PANICS_FLAG: &str = "--cfg=aqlrt_format_panics";

/// What the builds for all targets share.
struct Build {
    package: Package,
    compiler: Compiler,
    format_panics: bool,
    data_layout: String,
    shim_source: String,
    shim_bitcode: PathBuf,
}

/// The checked code for one target.
struct Module<'a> {
    target: &'a Target,
    code: Vec<u8>,
    kernels: Vec<Kernel>,
    inputs: Inputs,
}

pub(crate) fn run(options: &Kernels) -> Result<()> {
    let package = Package::from_env()?;
    // A GPU build runs the build script again, and that run has nothing to do.
    if !package.is_gpu_build {
        let targets = targets(options)?;
        Build::new(package, options)?.run(&targets)?;
    }
    println!("cargo::rerun-if-env-changed={TARGETS_VARIABLE}");
    println!("cargo::rustc-check-cfg=cfg(aqlrt_format_panics, aqlrt_entries)");
    println!(r#"cargo::rustc-check-cfg=cfg(aqlrt_gfx, values("9", "10", "11", "12"))"#);
    Ok(())
}

fn targets(options: &Kernels) -> Result<Vec<Target>> {
    replaced_targets().unwrap_or_else(|| Target::list(options.targets.iter().map(String::as_str)))
}

/// The targets that the environment puts in place of a build script's.
pub(crate) fn replaced_targets() -> Option<Result<Vec<Target>>> {
    let list = env::var_os(TARGETS_VARIABLE).filter(|list| !list.is_empty())?;
    let list = list.to_string_lossy();
    let names = list.split([',', ' ']).filter(|name| !name.is_empty());
    Some(Target::list(names).map_err(|cause| error!("in {TARGETS_VARIABLE}: {cause}")))
}

impl Build {
    fn new(package: Package, options: &Kernels) -> Result<Self> {
        let compiler = Compiler::find()?;
        let with_caveat = |cause| compiler.with_caveat(cause);
        let data_layout = compiler.amdgpu_data_layout().map_err(with_caveat)?;
        let shim_source = shim::source(&data_layout);
        let shim_bitcode = package.out_dir.join("shim.bc");
        llvm::assemble(&compiler, &shim_source, &shim_bitcode).map_err(with_caveat)?;
        let format_panics = options.format_panics.unwrap_or(package.is_dev_build);
        Ok(Self {
            package,
            compiler,
            format_panics,
            data_layout,
            shim_source,
            shim_bitcode,
        })
    }

    fn run(&self, targets: &[Target]) -> Result<()> {
        let modules = jobs::map(targets, |target| self.module(target));
        let modules: Vec<_> = match modules.into_iter().collect() {
            Ok(modules) => modules,
            Err(Failure::Source(error)) => return embed::failure(&self.package, &error),
            Err(Failure::Other(error)) => return Err(error),
        };
        let manifest = bundle::manifest(modules.iter().flat_map(|module| &module.kernels));
        let mut entries: Vec<_> = modules
            .iter()
            .map(|module| (module.target.bundle_entry(), &module.code[..]))
            .collect();
        entries.push((bundle::MANIFEST_ENTRY.to_owned(), &manifest));
        embed::code(&self.package, &self.compiler, &bundle::pack(&entries))
            .map_err(|cause| self.compiler.with_caveat(cause))?;
        self.report(&modules)?;
        watch(modules);
        Ok(())
    }

    fn module<'a>(&self, target: &'a Target) -> std::result::Result<Module<'a>, Failure> {
        let mut rustflags = sysroot::rustflags(&self.compiler, target)?;
        // Lints are for the host's compilation to report.
        rustflags.push("--cap-lints=warn".to_owned());
        rustflags.extend(self.format_panics.then(|| FORMAT_PANICS_FLAG.to_owned()));
        // For profiles and fault reports, neither of which PTX has.
        if self.package.has_debug_info && matches!(target, Target::Amd(_)) {
            rustflags.push("-Cdebuginfo=line-tables-only".to_owned());
        }
        let subject = format!("`{}`", self.package.name);
        let explain = |cause| self.compiler.failure(&subject, target, &cause);
        self.compile(target, &rustflags)
            .map_err(|failure| match failure {
                Failure::Source(cause) => Failure::Source(explain(cause)),
                Failure::Other(cause) => Failure::Other(explain(cause)),
            })
    }

    fn compile<'a>(
        &self,
        target: &'a Target,
        rustflags: &[String],
    ) -> std::result::Result<Module<'a>, Failure> {
        let directory = &self.package.out_dir.join(target.directory());
        // Later builds compile only what has changed, which is quick.
        if !directory.exists() {
            let work = format!("{} and its dependencies for {target}", self.package.name);
            outer_cargo::announce("Compiling", &work);
        }
        let library = cargo::compile(&self.package, target, rustflags, directory)?;
        let linker = Linker {
            compiler: &self.compiler,
            target,
            rustflags,
            library: &library,
            directory,
        };
        let needs_context = library.device_rlib.is_some();
        let workgroups = Workgroups::of_library(&library.rlib)?;
        let (kernels, code) = match target {
            Target::Amd(amd) => {
                let mut arguments = self.inlining(target)?;
                arguments.extend(workgroups.link_arguments(directory)?);
                arguments.extend(self.static_lds(&library, directory)?);
                let code = linker.code_object(&self.shim_bitcode, &arguments)?;
                (
                    amdgpu::inspect(&code, amd, &self.shim_source, needs_context)?,
                    code.linked,
                )
            }
            Target::Ptx(_) => {
                let mut code = linker.ptx(self.format_panics)?;
                workgroups.annotate(&mut code)?;
                (
                    ptx::inspect(&code, target.processor(), needs_context)?,
                    code.into_bytes(),
                )
            }
        };
        Ok(Module {
            target,
            code,
            kernels,
            inputs: library.inputs,
        })
    }

    /// The file that gives memory to the library's `lds!` declarations, if it has any.
    fn static_lds(&self, library: &Library, directory: &Path) -> Result<Option<String>> {
        let names = lds::declared_in(library.dependencies.iter().chain([&library.rlib]))?;
        if names.is_empty() {
            return Ok(None);
        }
        let source = shim::header(&self.data_layout) + &lds::amdgpu_source(&names);
        let bitcode = directory.join("lds.bc");
        llvm::assemble(&self.compiler, &source, &bitcode)?;
        Ok(Some(bitcode.display().to_string()))
    }

    /// Formatting needs the whole message, so inlining its construction would only add code.
    fn inlining(&self, target: &Target) -> Result<Vec<String>> {
        if self.format_panics {
            return Ok(Vec::new());
        }
        panic_paths::link_arguments(&sysroot::core(&self.compiler, target)?)
    }

    /// Writes what each kernel costs to a file, and to the output that `cargo build -vv` shows.
    fn report(&self, modules: &[Module<'_>]) -> Result<()> {
        let mut report = String::new();
        for Module {
            target, kernels, ..
        } in modules
        {
            for Kernel {
                name, resources, ..
            } in kernels
            {
                report.extend(
                    resources
                        .iter()
                        .map(|used| format!("{name} on {target}: {used}\n")),
                );
            }
        }
        eprint!("{report}");
        let path = self.package.out_dir.join("resources.txt");
        fs::write(&path, report).at(&path)
    }
}

/// Tells Cargo when to run the build script again.
fn watch(modules: Vec<Module<'_>>) {
    let mut all = Inputs::default();
    all.variables
        .extend([cache::VARIABLE, rust_src::VARIABLE].map(str::to_owned));
    for Module { inputs, .. } in modules {
        all.files.extend(inputs.files);
        all.variables.extend(inputs.variables);
    }
    all.files
        .iter()
        .for_each(|file| println!("cargo::rerun-if-changed={}", file.display()));
    all.variables
        .iter()
        .for_each(|name| println!("cargo::rerun-if-env-changed={name}"));
}
