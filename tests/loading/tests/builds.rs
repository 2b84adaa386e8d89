//! Making the files.

use std::fs;
use std::ops::Range;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSection};
use tempfile::TempDir;

use crate::llvm_support::{compile, link, llvm_tool, output_of, tool};

pub const AFFINE: &str = include_str!("../kernels/affine.c");
pub const UNIT: &str = include_str!("../kernels/unit.hip");
pub const NAMES: &str = include_str!("../kernels/names.hip");
const HIP_HEADER: &str = include_str!("../kernels/hip.h");

/// affine.c for gfx1100, in waves of 32.
pub static OBJECT: LazyLock<Vec<u8>> = LazyLock::new(|| from_c(AFFINE, "gfx1100", &[]));
pub static FOR_GFX942: LazyLock<Vec<u8>> = LazyLock::new(|| from_c(AFFINE, "gfx942:xnack-", &[]));
/// Both of them.
pub static BUNDLE: LazyLock<Vec<u8>> = LazyLock::new(|| {
    bundle(
        &[("gfx942:xnack-", &FOR_GFX942), ("gfx1100", &OBJECT)],
        None,
    )
});

/// Where the section `name` lies in [`OBJECT`].
pub fn section_of_object(name: &str) -> Range<usize> {
    let elf = ElfFile64::<LittleEndian>::parse(&OBJECT[..]).unwrap();
    let (start, len) = elf.section_by_name(name).unwrap().file_range().unwrap();
    start as usize..(start + len) as usize
}

pub fn from_c(source: &str, target: &str, flags: &[&str]) -> Vec<u8> {
    link(&compile(
        source,
        &[&["-xc", &format!("-mcpu={target}")], flags].concat(),
    ))
}

/// What clang makes of HIP. `flags` name the targets.
pub fn from_hip(source: &str, flags: &[&str]) -> Vec<u8> {
    let common = [
        "-xhip",
        "-nogpulib",
        "-nogpuinc",
        "-O2",
        "-fPIC",
        "-c",
        "-w",
    ];
    tool(
        "clang",
        &[&common, flags].concat(),
        [HIP_HEADER, source].concat().as_bytes(),
    )
}

/// A bare code object for gfx1100.
pub fn device_side(source: &str, flags: &[&str]) -> Vec<u8> {
    let common = [
        "--offload-arch=gfx1100",
        "--offload-device-only",
        "--no-gpu-bundle-output",
    ];
    from_hip(source, &[&common, flags].concat())
}

/// The host's object of translation unit `number` of unit.hip.
pub fn unit(number: u32, flags: &[&str]) -> Vec<u8> {
    let (name, id) = (format!("-DUNIT={number}"), format!("-cuid={number}"));
    from_hip(UNIT, &[&[&*name, &id], flags].concat())
}

/// A temporary directory.
pub struct Files(pub TempDir);

impl Files {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: &[u8]) -> PathBuf {
        fs::write(self.path(name), bytes).unwrap();
        self.path(name)
    }

    /// Runs `command` here, and returns the file `out` that it makes.
    pub fn made_by(&self, command: &mut Command) -> Vec<u8> {
        output_of(command.current_dir(self.0.path()));
        fs::read(self.path("out")).unwrap()
    }
}

/// Runs the linker `name` on `objects`.
pub fn link_all(name: &str, objects: &[Vec<u8>], flags: &[&str]) -> Vec<u8> {
    let files = Files::new();
    let paths = (objects.iter().enumerate()).map(|(at, it)| files.write(&format!("{at}.o"), it));
    files.made_by(llvm_tool(name).args(flags).args(paths).args(["-o", "out"]))
}

/// The bundler's bundle of each target's object, compressed under a header of this version.
pub fn bundle(objects: &[(&str, &[u8])], compressed: Option<u16>) -> Vec<u8> {
    let label = |(id, _): &(&str, _)| format!("hipv4-amdgcn-amd-amdhsa--{id}");
    let labels = Vec::from_iter(objects.iter().map(label));
    let entries = labels
        .iter()
        .zip(objects)
        .map(|(label, it)| (label.as_str(), it.1));
    labelled(b"", &Vec::from_iter(entries), compressed)
}

/// The same with whole labels. If `host` is an ELF file, the entries become its sections.
pub fn labelled(host: &[u8], entries: &[(&str, &[u8])], compressed: Option<u16>) -> Vec<u8> {
    let (files, mut bundler) = (Files::new(), llvm_tool("clang-offload-bundler"));
    let entries = [&[("host-x86_64-unknown-linux-gnu-", host)], entries].concat();
    for (at, (_, contents)) in entries.iter().enumerate() {
        files.write(&at.to_string(), contents);
        bundler.arg(format!("--input={at}"));
    }
    if let Some(version) = compressed {
        bundler
            .arg("--compress")
            .env("COMPRESSED_BUNDLE_FORMAT_VERSION", version.to_string());
    }
    let labels = Vec::from_iter(entries.iter().map(|it| it.0)).join(",");
    files.made_by(bundler.args(["--type=o", "--output=out", &format!("--targets={labels}")]))
}

#[derive(Clone, Copy, Debug)]
pub enum Method {
    Zlib = 0,
    Zstd = 1,
}

/// `stream`, which expands to `plain`, under a compressed bundle's header. The bundler no longer
/// writes version 1, nor zlib where it has zstd.
pub fn with_header(version: u16, method: Method, plain: &[u8], stream: &[u8]) -> Vec<u8> {
    let (header_len, width) = [(20, 4), (24, 4), (32, 8)][usize::from(version) - 1];
    let sizes = [header_len + stream.len(), plain.len()].map(usize::to_le_bytes);
    let mut file = [
        &b"CCOB"[..],
        &version.to_le_bytes(),
        &(method as u16).to_le_bytes(),
    ]
    .concat();
    file.extend(
        sizes[usize::from(version == 1)..]
            .iter()
            .flat_map(|it| &it[..width]),
    );
    [&file, &md5::compute(plain)[..8], stream].concat()
}

pub fn with_zlib(version: u16, plain: &[u8]) -> Vec<u8> {
    let stream = miniz_oxide::deflate::compress_to_vec_zlib(plain, 1);
    with_header(version, Method::Zlib, plain, &stream)
}

/// [`BUNDLE`] under each version of header, with each method.
pub static COMPRESSED: LazyLock<Vec<Vec<u8>>> = LazyLock::new(|| {
    let objects = [("gfx942:xnack-", &FOR_GFX942[..]), ("gfx1100", &OBJECT[..])];
    let [second, third] = [2, 3].map(|version| bundle(&objects, Some(version)));
    let first = with_header(1, Method::Zstd, &BUNDLE, &third[32..]);
    let zlib = [1, 2, 3].map(|version| with_zlib(version, &BUNDLE));
    [[first, second, third], zlib].concat()
});

/// Three units of unit.hip: a plain one, a compressed one, and one that is for gfx942 alone.
pub static UNITS: LazyLock<[Vec<u8>; 3]> = LazyLock::new(|| {
    let (ours, other) = ("--offload-arch=gfx1100", "--offload-arch=gfx942");
    [
        unit(0, &[other, ours]),
        unit(1, &[ours, "--offload-compress", "-O0"]),
        unit(2, &[other]),
    ]
});

pub static LIBRARY: LazyLock<Vec<u8>> = LazyLock::new(|| link_all("ld.lld", &*UNITS, &["-shared"]));
