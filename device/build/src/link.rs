//! Links a compiled library into GPU code.
//!
//! This is a step of its own, outside Cargo, so that targets are linked side by side while they
//! share one build directory.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::cargo::Library;
use crate::compiler::Compiler;
use crate::error::{At, Error, Result, stdout_of};
use crate::target::Target;
use crate::{lds, panic_paths, ptx_parameters};

/// The source file of the crate that is linked.
const ROOT: &str = "aqlrt_module.rs";

const AMDGPU_LINK_ARGUMENTS: [&str; 8] = [
    // A kernel's descriptor is exported by name, but exists only once its code is generated.
    "--undefined-version",
    "--no-undefined",
    "--no-gc-sections",
    // Otherwise a small local array can take 48 KiB of LDS: a copy for each possible lane.
    "-mllvm=-disable-promote-alloca-to-lds",
    // Otherwise LLVM 22 drops the mask from `(a & 0xff_ffff) * b + c` on 64-bit integers.
    "-mllvm=-amdgpu-codegenprepare-mul24=false",
    // Otherwise LLVM takes a function that can trap or end its wave for recursive, and gives its
    // kernels a stack of unknown size.
    "--lto-newpm-passes=forceattrs,lto<O3>",
    "-mllvm=-force-attribute=llvm.trap:nocallback",
    "-mllvm=-force-attribute=llvm.amdgcn.endpgm:nocallback",
];

/// What the code generator says when it meets an operation that a GPU lacks, and the way round.
const REMEDIES: [(&[&str], &str); 4] = [
    (
        &["undefined symbol: "],
        "a GPU has no libraries to link with; define the function in Rust or, for maths, use `aqlrt_device::math::Float` or the `libm` crate",
    ),
    (
        &[
            "no libcall available for",
            "= fsin",
            "= fcos",
            "= fpow",
            "= fexp",
            "= flog",
        ],
        "a GPU has no instruction for this; use `aqlrt_device::math::Float` or the `libm` crate instead",
    ),
    (
        &["local memory ("],
        "that kernel's `lds!` declarations take more LDS than a workgroup can have; make them smaller",
    ),
    (
        &["unsupported library call operation"],
        "a float cannot be converted to or from a 128-bit integer on a GPU; go through 64 bits",
    ),
];

pub(crate) struct Linker<'a> {
    pub(crate) compiler: &'a Compiler,
    pub(crate) target: &'a Target,
    pub(crate) rustflags: &'a [String],
    pub(crate) library: &'a Library,
    pub(crate) directory: &'a Path,
}

/// AMD machine code, in two forms.
pub(crate) struct CodeObject {
    /// The shared object that a runtime loads.
    pub(crate) linked: Vec<u8>,
    /// The object it was linked from, in which each function and datum has its own section.
    pub(crate) relocatable: Vec<u8>,
}

impl Linker<'_> {
    pub(crate) fn code_object(&self, shim: &Path, arguments: &[String]) -> Result<CodeObject> {
        let linked = self.directory.join("kernels.elf");
        let relocatable = self.directory.join("kernels.o");
        let mut rustc = self.rustc()?;
        rustc.arg("--crate-type=cdylib").arg("-o").arg(&linked);
        rustc.arg(joined("-Clink-arg=", shim));
        rustc.arg(joined("-Clink-arg=--lto-obj-path=", &relocatable));
        rustc.args(AMDGPU_LINK_ARGUMENTS.map(|argument| format!("-Clink-arg={argument}")));
        rustc.args(
            arguments
                .iter()
                .map(|argument| format!("-Clink-arg={argument}")),
        );
        // Functions carry their own features, but the file's header takes them from here.
        rustc.args(
            self.target
                .features()
                .map(|list| format!("-Clink-arg=-mllvm=-mattr={list}")),
        );
        run(&mut rustc)?;
        let read = |path: PathBuf| fs::read(&path).at(&path);
        Ok(CodeObject {
            linked: read(linked)?,
            relocatable: read(relocatable)?,
        })
    }

    pub(crate) fn ptx(&self, format_panics: bool) -> Result<String> {
        // A `cdylib` would need a linker that is not shipped with Rust. Nothing reads the
        // archive, but unless it is asked for, rustc leaves the other crates out of the PTX.
        let mut rustc = self.rustc()?;
        let ptx = self.directory.join(ROOT).with_extension("s");
        rustc.args(["--crate-type=staticlib", "--emit=asm,link", "--out-dir"]);
        run(rustc.arg(self.directory))?;
        let mut code = lds::declare_in_ptx(&fs::read_to_string(&ptx).at(&ptx)?);
        code = ptx_parameters::read_in_place(&code);
        if !format_panics {
            code = panic_paths::without_formatters(&code);
        }
        // So that the file can be given to an assembler.
        fs::write(&ptx, &code).at(&ptx)?;
        Ok(code)
    }

    /// Compiles a crate that only names the library. It names the device crate too, so that a
    /// library which does not use it still has a panic handler.
    fn rustc(&self) -> Result<Command> {
        let mut rustc = self.compiler.gpu_command(self.target.triple());
        let mut source = String::from("#![no_std]\n");
        let rlibs = [
            ("kernels", Some(&self.library.rlib)),
            ("device", self.library.device_rlib.as_ref()),
        ];
        for (name, rlib) in rlibs {
            if let Some(rlib) = rlib {
                source += &format!("extern crate {name};\n");
                rustc.arg(joined(&format!("--extern={name}="), rlib));
            }
        }
        let root = self.directory.join(ROOT);
        fs::write(&root, source).at(&root)?;
        rustc.arg(root).args(self.rustflags);
        rustc.args([
            "--edition=2024",
            "-Copt-level=3",
            "-Clto=fat",
            "-Ccodegen-units=1",
        ]);
        rustc.args(
            self.library
                .search_paths
                .iter()
                .map(|path| joined("-Ldependency=", path)),
        );
        Ok(rustc)
    }
}

pub(crate) fn joined(option: &str, path: &Path) -> OsString {
    OsString::from_iter([option.as_ref(), path.as_os_str()])
}

fn run(rustc: &mut Command) -> Result<()> {
    stdout_of(rustc).map(drop).map_err(|Error(mut text)| {
        for (symptoms, remedy) in REMEDIES {
            if symptoms.iter().any(|symptom| text.contains(symptom)) {
                text += &format!("\n\nhelp: {remedy}");
            }
        }
        Error(text)
    })
}
