//! The files and commands that make one target's code object.
//!
//! Each source becomes bitcode, with what it needs of the device libraries. The linker joins those,
//! optimises them as one and generates the code, so calls and LDS work across sources.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;

use super::job::Job;
use super::source::{Language, Source};
use super::{CodeObjectVersion, libm, rocm, toolchain};
use crate::target::{AMDGPU_TRIPLE, Amd, Target};

/// The directory of the sources in memory, within the scratch directory.
pub(super) const SOURCES: &str = "sources";
/// The linker's output, likewise.
pub(super) const OUTPUT: &str = "code";

const OWN_HIP_HEADER: &str = "hip/hip/hip_runtime.h";

/// Clang keeps a callable copy of each OpenCL kernel. If exported, it doubles the code, and draws a
/// false warning where the kernel has LDS.
const EXPORTS: &str = "{ global: *; local: __clang_ocl_kern_imp_*; };";

pub(super) struct Plan<'a> {
    pub(super) job: &'a Job<'a>,
    pub(super) target: &'a Target,
    pub(super) amd: &'a Amd,
    pub(super) version: CodeObjectVersion,
    /// Empty unless the device libraries were asked for.
    pub(super) libraries: &'a [PathBuf],
    pub(super) scratch: &'a Path,
}

pub(super) struct Step {
    pub(super) command: Command,
    /// Where it lists the files that it has read.
    pub(super) dependencies: Option<PathBuf>,
}

fn joined(flag: &str, value: impl AsRef<OsStr>) -> OsString {
    OsString::from_iter([flag.as_ref(), value.as_ref()])
}

/// Passes arguments by clang's driver, to the compiler proper.
fn to_front_end(clang: &mut Command, arguments: &[&dyn AsRef<OsStr>]) {
    for argument in arguments {
        clang.arg("-Xclang").arg(argument);
    }
}

impl Plan<'_> {
    /// What to write before the first step.
    pub(super) fn files(&self) -> Vec<(PathBuf, Vec<u8>)> {
        let mut files = Vec::new();
        let mut add = |name: &str, text: &str| files.push((self.scratch.join(name), text.into()));
        add("include/aqlrt.h", include_str!("../../include/aqlrt.h"));
        add(
            "include/aqlrt_abi.h",
            include_str!("../../include/aqlrt_abi.h"),
        );
        add("exports", EXPORTS);
        if self.job.has(Language::Hip) {
            add(OWN_HIP_HEADER, include_str!("hip_runtime.h"));
        }
        if self.job.has(Language::C) {
            add("c/math.h", &libm::header());
        }
        if self.links_libm() {
            add("libm.c", &libm::source());
        }
        let sources = self.job.options.sources.iter();
        files.extend(sources.filter_map(|it| Some((self.path_of(it), it.in_memory.clone()?))));
        files
    }

    pub(super) fn steps(&self) -> Vec<Step> {
        let libm = self.links_libm().then(|| self.compile_libm());
        let sources = (0..self.job.units.len()).map(|index| self.compile(index));
        libm.into_iter()
            .chain(sources)
            .chain([self.link()])
            .collect()
    }

    /// Prints an IR source as text, with nothing changed.
    pub(super) fn print_ir(&self, source: &Source) -> Command {
        let mut clang = self.clang(Language::Ir);
        to_front_end(&mut clang, &[&"-disable-llvm-passes"]);
        clang.args(["-S", "-emit-llvm", "-o-", "-xir"]);
        clang.arg(self.path_of(source));
        clang
    }

    fn links_libm(&self) -> bool {
        !self.libraries.is_empty() && (self.job.has(Language::C) || self.job.has(Language::Ir))
    }

    fn path_of(&self, source: &Source) -> PathBuf {
        match source.in_memory {
            Some(_) => self.scratch.join(SOURCES).join(&source.name),
            None => source.name.clone(),
        }
    }

    fn bitcode(&self, index: usize) -> PathBuf {
        self.scratch.join(format!("{index}.bc"))
    }

    /// Clang, set up for the target.
    fn clang(&self, language: Language) -> Command {
        let mut clang = toolchain::command(&self.job.tools.clang);
        clang.args(["--no-default-config", "-nogpulib", "-Qunused-arguments"]);
        clang.args(["-fno-color-diagnostics", "-fno-crash-diagnostics"]);
        if language == Language::Hip {
            clang.args(["--offload-device-only", "--no-gpu-bundle-output"]);
            clang.arg(joined("--offload-arch=", self.amd.clang_id()));
        } else {
            clang.arg(joined("--target=", AMDGPU_TRIPLE));
            clang.arg(joined("-mcpu=", self.amd.clang_id()));
            // The host's headers describe a C library that is not there.
            clang.args(["-nostdlibinc", "-Wno-override-module"]);
        }
        clang.args((self.amd.wave_size() == 64).then_some("-mwavefrontsize64"));
        clang.arg(format!("-mcode-object-version={}", self.version as u8));
        clang
    }

    fn compile_libm(&self) -> Step {
        let mut command = self.clang(Language::C);
        // Not -O0, which would keep the functions from being inlined.
        command.args(["-O1", "-w", "-c", "-emit-llvm"]);
        to_front_end(&mut command, &[&"-disable-llvm-passes"]);
        // So that it links with IR of any version.
        to_front_end(&mut command, &[&"-mcode-object-version=none"]);
        command.arg("-o").arg(self.scratch.join("libm.bc"));
        command.arg(self.scratch.join("libm.c"));
        let dependencies = None;
        Step {
            command,
            dependencies,
        }
    }

    fn compile(&self, index: usize) -> Step {
        let (options, (source, language)) = (self.job.options, self.job.units[index]);
        let mut clang = self.clang(language);
        clang.arg(format!("-O{}", options.opt_level as u8));
        clang.arg(format!("-DAQLRT_WAVE_SIZE={}", self.amd.wave_size()));
        let sources = self.scratch.join(SOURCES);
        // The later of two maps wins.
        for directory in [self.scratch, &sources] {
            let mut map = joined("-ffile-prefix-map=", directory);
            map.push("/=");
            clang.arg(map);
        }
        for directory in [&sources].into_iter().chain(&options.includes) {
            clang.arg("-I").arg(directory);
        }
        clang.arg("-isystem").arg(self.scratch.join("include"));
        match language {
            Language::C => self.for_c(&mut clang),
            Language::OpenCl => drop(clang.args(["-xcl", "-flto"])),
            Language::Hip => self.for_hip(&mut clang, index),
            Language::Ir => drop(clang.args(["-xir", "-flto"])),
        }
        let libm = self.links_libm().then(|| self.scratch.join("libm.bc"));
        for library in libm.iter().chain(self.libraries) {
            to_front_end(&mut clang, &[&"-mlink-builtin-bitcode", library]);
        }
        let dependencies = (language != Language::Ir).then(|| {
            // The driver ignores -MD for HIP's device code. -v prints the search path.
            let list = self.scratch.join(format!("{index}.d"));
            to_front_end(&mut clang, &[&"-dependency-file", &list, &"-MT", &"code"]);
            to_front_end(&mut clang, &[&"-sys-header-deps", &"-v"]);
            list
        });
        clang.args(["-c", "-o"]).arg(self.bitcode(index));
        clang.arg(self.path_of(source)).args(&options.flags);
        Step {
            command: clang,
            dependencies,
        }
    }

    fn for_c(&self, clang: &mut Command) {
        clang.args(["-xc", "-flto", "-fconvergent-functions"]);
        clang.arg("-isystem").arg(self.scratch.join("c"));
        clang.args(libm::library_functions().map(|name| format!("-fno-builtin-{name}")));
    }

    fn for_hip(&self, clang: &mut Command, index: usize) {
        // The default id would come from the scratch directory's name.
        clang.args(["-xhip", "-emit-llvm", &format!("-cuid={index}")]);
        clang.args((self.job.units.len() > 1).then_some("-fgpu-rdc"));
        if self.job.options.flags.iter().any(|it| it == "-nogpuinc") {
            return;
        }
        let header = if let Some(prefix) = &self.job.hip {
            clang.arg(joined("--rocm-path=", prefix));
            clang.arg("-idirafter").arg(prefix.join("include"));
            // ROCm 6 needs these, and clang 22 no longer defines them.
            for name in ["__AMDGCN_WAVEFRONT_SIZE", "__AMDGCN_WAVEFRONT_SIZE__"] {
                clang.arg(format!("-D{name}={}", self.amd.wave_size()));
            }
            prefix.join(rocm::HIP_HEADER)
        } else {
            clang.args(["-nogpuinc", "-fdeclspec"]);
            clang.arg("-isystem").arg(self.scratch.join("hip"));
            self.scratch.join(OWN_HIP_HEADER)
        };
        clang.arg("-include").arg(header);
    }

    fn link(&self) -> Step {
        let options = self.job.options;
        let mut command = toolchain::command(&self.job.tools.linker);
        command.args(["-shared", "--no-undefined", "--no-color-diagnostics"]);
        command.arg(joined("--version-script=", self.scratch.join("exports")));
        command.arg(joined("-plugin-opt=mcpu=", self.target.processor()));
        command.args((self.target.features()).map(|it| joined("-plugin-opt=-mattr=", it)));
        command.args(["--lto-O", "--lto-CGO"].map(|it| format!("{it}{}", options.opt_level as u8)));
        // For IR that names no version.
        let version = self.version as u8;
        command.arg(format!("-plugin-opt=-amdhsa-code-object-version={version}"));
        command.args((0..self.job.units.len()).map(|index| self.bitcode(index)));
        let mut flags = options.flags.iter();
        while let Some(flag) = flags.next() {
            if let Some(list) = flag.to_str().and_then(|it| it.strip_prefix("-Wl,")) {
                command.args(list.split(','));
            } else if flag == "-mllvm" {
                command.arg(flag).args(flags.next());
            }
        }
        command.arg("-o").arg(self.scratch.join(OUTPUT));
        let dependencies = None;
        Step {
            command,
            dependencies,
        }
    }
}
