//! Naming what cannot be loaded.

use object::{LittleEndian as Le, elf};

use super::{bundle, compressed, damaged, header};
use crate::Error;
use crate::error::error;

/// How much of its start tells what a file is.
pub(super) const TELLING_BYTES: usize = 4096;

const EM_CUDA: u16 = 190;

const REBUILD: &str = "compile its source with clang for an AMD GPU";
const FINISH: &str = "compile and link it with `clang --target=amdgcn-amd-amdhsa -mcpu=TARGET`";
const LINK: &str = "compile and link it with `clang --target=amdgcn-amd-amdhsa -mcpu=TARGET`, or, if \
                    `-fgpu-rdc` made it, name the program or library that it is linked into";
const UNPACK: &str = "unpack it first";
const ELF_ONLY: &str = "only Linux's programs and libraries are read";

/// Each format's first bytes, its name, and what to do about it.
#[rustfmt::skip]
const OTHERS: &[(&[u8], &str, &str)] = &[
    (b"HSA BRIG", "BRIG, the binary form of HSAIL", REBUILD),
    (b"\x03\x02\x23\x07", "SPIR-V", REBUILD),
    (b"\x07\x23\x02\x03", "SPIR-V", REBUILD),
    (b"\x50\xed\x55\xba", "a CUDA fatbin, for NVIDIA GPUs", REBUILD),
    (b"\xb1\x43\x62\x46", "a CUDA fatbin, for NVIDIA GPUs", REBUILD),
    (b"BC\xc0\xde", "LLVM bitcode", LINK),
    (b"\xde\xc0\x17\x0b", "LLVM bitcode", LINK),
    (b"; ModuleID", "LLVM IR", FINISH),
    (b"\x10\xff\x10\xad", "an LLVM offload binary", "link it, or extract its image with `llvm-offload-binary`"),
    (b"!<arch>\n", "an archive (a static library)", "link it into a program or a shared library"),
    (b"!<thin>\n", "an archive (a static library)", "link it into a program or a shared library"),
    (b"\x1f\x8b", "compressed with gzip", UNPACK),
    (b"\x28\xb5\x2f\xfd", "compressed with zstd, and no offload bundle", UNPACK),
    (b"\xfd7zXZ\0", "compressed with xz", UNPACK),
    (b"PK\x03\x04", "a zip archive", UNPACK),
    (b"MZ", "a Windows program", ELF_ONLY),
    (b"\xcf\xfa\xed\xfe", "a macOS program", ELF_ONLY),
];

/// Whether an ELF file for `machine` may be a host's program.
pub(super) fn is_host(machine: u16) -> bool {
    ![elf::EM_AMDGPU, EM_CUDA].contains(&machine)
}

/// Why `bytes`, which are no AMDGPU code object, cannot be loaded.
pub(super) fn refusal(bytes: &[u8]) -> Error {
    let start = &bytes[..bytes.len().min(TELLING_BYTES)];
    let magics = [&elf::ELFMAG, bundle::MAGIC, compressed::MAGIC];
    let is_cut_elf =
        start.starts_with(&elf::ELFMAG) && start.len() < size_of::<elf::FileHeader64<Le>>();
    if start.is_empty() {
        return error!(Load, "it is empty; build it again");
    }
    if is_cut_elf || magics.iter().any(|magic| magic.starts_with(start)) {
        return damaged("file", "it ends within its header");
    }
    match name(start) {
        Some((name, remedy)) => error!(Load, "it is {name}, not an AMDGPU code object; {remedy}"),
        None => error!(
            Load,
            "it is neither an AMDGPU code object, an offload bundle nor a program that holds one"
        ),
    }
}

fn name(start: &[u8]) -> Option<(&'static str, &'static str)> {
    if let Some((_, name, remedy)) = OTHERS.iter().find(|it| start.starts_with(it.0)) {
        return Some((name, remedy));
    }
    if start.starts_with(&elf::ELFMAG) {
        let name = match header::of_elf(start).map(|it| it.e_machine.get(Le)) {
            Some(EM_CUDA) => "a cubin, for NVIDIA GPUs",
            Some(_) => "an ELF file for another kind of processor",
            None => "a 32-bit or big-endian ELF file",
        };
        return Some((name, REBUILD));
    }
    let text = String::from_utf8_lossy(start);
    let has_line = |word: &str| text.lines().any(|it| it.trim_start().starts_with(word));
    if has_line(".version") && has_line(".target") {
        return Some(("PTX, for NVIDIA GPUs", REBUILD));
    }
    if has_line("target triple") {
        return Some(("LLVM IR", FINISH));
    }
    has_line(".amdgcn_target").then_some(("AMDGPU assembly", FINISH))
}
