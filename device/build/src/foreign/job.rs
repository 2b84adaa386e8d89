//! Gets each target's code from the cache, or else from clang.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use super::inputs::{Trace, stamp};
use super::plan::{self, Plan};
use super::rocm::{DeviceLibraries, Rocm};
use super::source::{Language, Source};
use super::store::{self, Digest, Entry, Store};
use super::toolchain::Toolchain;
use super::{CodeObjectVersion, Compiled, ForeignKernels, hints, ir};
use crate::error::{At, Result, bail, capture, error};
use crate::target::Target;
use crate::{amdgpu, bundle, cache};

/// What the compilations for all targets share.
pub(super) struct Job<'a> {
    pub(super) options: &'a ForeignKernels,
    /// The sources that are not headers.
    pub(super) units: Vec<(&'a Source, Language)>,
    pub(super) tools: Toolchain,
    /// The prefix that has ROCm's HIP headers.
    pub(super) hip: Option<PathBuf>,
    libraries: Option<DeviceLibraries>,
    store: Option<Store>,
}

/// One target's code, and where it came from.
pub(super) struct Object {
    pub(super) entry: Entry,
    pub(super) libraries: Vec<PathBuf>,
    is_cached: bool,
}

/// The objects of `targets`, as one file.
pub(super) fn join(targets: &[Target], objects: &[Object]) -> Compiled {
    let entries = || objects.iter().map(|object| &object.entry);
    let bytes = match objects {
        [only] => only.entry.code.clone(),
        _ => {
            let names = targets.iter().map(Target::bundle_entry);
            bundle::pack(&Vec::from_iter(names.zip(entries().map(|it| &it.code[..]))))
        }
    };
    // Targets mostly agree.
    let mut seen = BTreeSet::new();
    let warnings = entries().map(|it| &it.warnings[..]);
    Compiled {
        bytes,
        warnings: warnings.filter(|it| seen.insert(*it)).collect(),
        is_cached: objects.iter().all(|object| object.is_cached),
    }
}

/// Diagnostics with the names that the user knows, and without clang's count of them.
fn readable(said: &[u8], scratch: &Path) -> String {
    let mut text = String::from_utf8_lossy(said).into_owned();
    for directory in [&scratch.join(plan::SOURCES), scratch] {
        text = text.replace(&format!("{}/", directory.display()), "");
    }
    let is_count = |line: &str| line.starts_with(char::is_numeric) && line.contains(" generated");
    let lines = text.split_inclusive('\n');
    lines
        .filter(|line| !is_count(line) || line.contains(':'))
        .collect()
}

impl<'a> Job<'a> {
    pub(super) fn new(options: &'a ForeignKernels) -> Result<Self> {
        let (mut units, mut names) = (Vec::new(), BTreeSet::new());
        for source in &options.sources {
            units.extend(source.language()?.map(|language| (source, language)));
            if !names.insert((&source.name, source.in_memory.is_some())) {
                bail!("two sources are called `{}`", source.name.display());
            }
        }
        if units.is_empty() {
            bail!("there is nothing to compile; add a `file` or a `source`");
        }
        let rocm = Rocm::new(options.rocm_path.as_deref());
        let cache = options.cache_dir.clone().or_else(|| cache::root().ok());
        Ok(Self {
            options,
            units,
            tools: Toolchain::find(options.compiler.as_deref(), &rocm)?,
            hip: rocm.hip(),
            libraries: (options.device_libraries.then(|| rocm.device_libraries())).transpose()?,
            store: (cache.filter(|_| !options.skips_cache)).map(|it| Store::within(&it)),
        })
    }

    pub(super) fn has(&self, language: Language) -> bool {
        self.units.iter().any(|(_, it)| *it == language)
    }

    pub(super) fn object(&self, target: &Target) -> Result<Object> {
        self.get_or_compile(target).map_err(|cause| {
            let names = self.units.iter().map(|(it, _)| it.name.to_string_lossy());
            let (names, clang) = (Vec::from_iter(names).join(", "), self.tools.clang.display());
            error!("cannot compile {names} for {target} with {clang}:\n\n{cause}")
        })
    }

    fn get_or_compile(&self, target: &Target) -> Result<Object> {
        let Target::Amd(amd) = target else {
            bail!("it is not an AMD GPU");
        };
        let (processor, flags) = (target.processor(), &self.options.flags);
        let version = match (self.options.version, processor.ends_with("-generic")) {
            (None | Some(CodeObjectVersion::V6), true) => CodeObjectVersion::V6,
            (Some(_), true) => bail!("a generic target takes code object version 6"),
            (version, false) => version.unwrap_or(CodeObjectVersion::V5),
        };
        let libraries = match &self.libraries {
            Some(all) => all.select(processor, amd.wave_size(), version, flags)?,
            None => Vec::new(),
        };
        let plan = Plan {
            job: self,
            target,
            amd,
            version,
            libraries: &libraries,
            scratch: Path::new("/scratch"),
        };
        let key = self.key(&plan)?;
        let found = self.store.as_ref().and_then(|store| store.get(&key));
        let is_cached = found.is_some();
        let entry = found.map_or_else(|| self.compile(plan, &key), Ok)?;
        Ok(Object {
            entry,
            libraries,
            is_cached,
        })
    }

    /// Covers all but the headers, which are known only afterwards.
    fn key(&self, plan: &Plan<'_>) -> Result<Digest> {
        let mut setting = format!("{:?} {}", self.options.version, self.tools.identity);
        setting.extend(plan.libraries.iter().map(|it| stamp(it)));
        setting.extend(plan.steps().iter().map(|it| format!("{:?}\n", it.command)));
        // Debug information holds the working directory.
        if (self.options.flags.iter()).any(|it| it.as_encoded_bytes().starts_with(b"-g")) {
            setting += &format!("{:?}", env::current_dir().ok());
        }
        let mut parts = vec![setting.into_bytes()];
        for (path, contents) in plan.files() {
            parts.extend([path.into_os_string().into_encoded_bytes(), contents]);
        }
        for (source, _) in self.units.iter().filter(|(it, _)| it.in_memory.is_none()) {
            parts.push(source.contents()?.into_owned());
        }
        Ok(store::digest_all(parts.iter().map(Vec::as_slice)))
    }

    fn compile(&self, plan: Plan<'_>, key: &Digest) -> Result<Entry> {
        self.tools.version()?;
        let temporary = std::path::absolute(env::temp_dir()).at(&env::temp_dir())?;
        let directory = tempfile::TempDir::with_prefix_in("aqlrt-", &temporary).at(&temporary)?;
        let scratch = directory.path();
        let plan = Plan { scratch, ..plan };
        for (path, contents) in plan.files() {
            fs::create_dir_all(path.parent().unwrap_or(scratch)).at(&path)?;
            fs::write(&path, contents).at(&path)?;
        }

        let mut trace = Trace::start();
        (self.options.flags.iter()).for_each(|flag| trace.add_flag(flag));
        for &(source, language) in &self.units {
            if source.in_memory.is_none() {
                trace.add_file(&source.name);
            }
            if language == Language::Ir {
                self.check_ir(&plan, source, &mut trace)?;
            }
        }
        let mut warnings = String::new();
        for mut step in plan.steps() {
            warnings += &self.run(&mut step.command, scratch, &mut trace)?.1;
            if let Some(list) = step.dependencies {
                trace.add_rule(&fs::read(&list).at(&list)?);
            }
        }
        let output = scratch.join(plan::OUTPUT);
        let code = fs::read(&output).at(&output)?;
        self.check_code(&plan, &code)?;

        let (inputs, is_traced) = trace.finish(scratch);
        let entry = Entry {
            code,
            warnings,
            inputs,
        };
        if let Some(store) = self.store.as_ref().filter(|_| is_traced) {
            // A cache that cannot be written only costs time.
            let _ = store.put(key, &entry);
        }
        Ok(entry)
    }

    /// Returns a tool's output and its warnings.
    fn run(
        &self,
        tool: &mut Command,
        scratch: &Path,
        trace: &mut Trace,
    ) -> Result<(Vec<u8>, String)> {
        let output = capture(tool)?;
        let said = readable(&trace.take_search_path(&output.stderr).concat(), scratch);
        if output.status.success() {
            return Ok((output.stdout, said));
        }
        let mut message = said.trim_end().to_owned();
        if !said.contains("error") {
            let (tool, status) = (tool.get_program().display(), output.status);
            message += &format!("\n({tool} ended with {status})");
        }
        message.extend(hints::for_failure(&said, self).map(|it| format!("\n\nhelp: {it}")));
        bail!("{message}")
    }

    fn check_ir(&self, plan: &Plan<'_>, source: &Source, trace: &mut Trace) -> Result<()> {
        let mut contents = source.contents()?.into_owned();
        if ir::is_bitcode(&contents) {
            contents = self.run(&mut plan.print_ir(source), plan.scratch, trace)?.0;
        }
        let (name, text) = (
            source.name.to_string_lossy(),
            String::from_utf8_lossy(&contents),
        );
        ir::check_triple(&name, &text)?;
        ir::check_functions(&name, &text, plan.target.processor(), plan.amd)
    }

    fn check_code(&self, plan: &Plan<'_>, code: &[u8]) -> Result<()> {
        let (built, wanted) = (amdgpu::check_foreign(code, plan.amd)?, plan.version as u8);
        // IR keeps its own version. 5 and 6 have the same hidden arguments, so either will do.
        let will_do = self.options.version.is_none() && built >= wanted;
        if built != wanted && !will_do {
            bail!(
                "the IR or a flag asks for code object version {built} instead of {wanted}; give \
                 that to `code_object_version`"
            );
        }
        Ok(())
    }
}
