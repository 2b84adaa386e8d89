//! AMD's processors, from "AMDGPU Processors" and "AMDGPU Generic Processors" in LLVM's guide.

/// The values of `EF_AMDGPU_MACH`.
#[rustfmt::skip]
const MACHINES: &[(u8, &str)] = &[
    (0x20, "gfx600"), (0x21, "gfx601"), (0x3a, "gfx602"),
    (0x22, "gfx700"), (0x23, "gfx701"), (0x24, "gfx702"), (0x25, "gfx703"), (0x26, "gfx704"),
    (0x3b, "gfx705"),
    (0x28, "gfx801"), (0x29, "gfx802"), (0x2a, "gfx803"), (0x3c, "gfx805"), (0x2b, "gfx810"),
    (0x2c, "gfx900"), (0x2d, "gfx902"), (0x2e, "gfx904"), (0x2f, "gfx906"), (0x30, "gfx908"),
    (0x31, "gfx909"), (0x3f, "gfx90a"), (0x32, "gfx90c"),
    (0x40, "gfx940"), (0x4b, "gfx941"), (0x4c, "gfx942"), (0x4f, "gfx950"),
    (0x33, "gfx1010"), (0x34, "gfx1011"), (0x35, "gfx1012"), (0x42, "gfx1013"),
    (0x36, "gfx1030"), (0x37, "gfx1031"), (0x38, "gfx1032"), (0x39, "gfx1033"), (0x3e, "gfx1034"),
    (0x3d, "gfx1035"), (0x45, "gfx1036"),
    (0x41, "gfx1100"), (0x46, "gfx1101"), (0x47, "gfx1102"), (0x44, "gfx1103"),
    (0x43, "gfx1150"), (0x4a, "gfx1151"), (0x55, "gfx1152"), (0x58, "gfx1153"),
    (0x48, "gfx1200"), (0x4e, "gfx1201"), (0x49, "gfx1250"), (0x5a, "gfx1251"),
    (0x51, "gfx9-generic"), (0x5f, "gfx9-4-generic"), (0x52, "gfx10-1-generic"),
    (0x53, "gfx10-3-generic"), (0x54, "gfx11-generic"), (0x59, "gfx12-generic"),
    (0x5b, "gfx12-5-generic"),
];

/// The processors that each generic target covers. All have been there since its version 1.
#[rustfmt::skip]
const FAMILIES: &[(&str, &[&str])] = &[
    ("gfx9-generic", &["900", "902", "904", "906", "909", "90c"]),
    ("gfx9-4-generic", &["942", "950"]),
    ("gfx10-1-generic", &["1010", "1011", "1012", "1013"]),
    ("gfx10-3-generic", &["1030", "1031", "1032", "1033", "1034", "1035", "1036"]),
    ("gfx11-generic", &["1100", "1101", "1102", "1103", "1150", "1151", "1152", "1153"]),
    ("gfx12-generic", &["1200", "1201"]),
    ("gfx12-5-generic", &["1250", "1251"]),
];

/// The name of the processor that an ELF header calls `machine`.
pub(super) fn named(machine: u8) -> Option<&'static str> {
    let known = MACHINES.iter().find(|(number, _)| *number == machine);
    known.map(|(_, name)| *name)
}

pub(super) fn is_generic(processor: &str) -> bool {
    processor.ends_with("-generic")
}

/// Whether `generic` is a generic target whose code runs on `processor`.
pub(super) fn covers(generic: &str, processor: &str) -> bool {
    let number = processor.strip_prefix("gfx").unwrap_or_default();
    (FAMILIES.iter()).any(|(family, members)| *family == generic && members.contains(&number))
}

/// Whether its waves have 64 lanes whatever the compiler is told, as before gfx10.
pub(super) fn is_always_wide(processor: &str) -> bool {
    !processor.starts_with("gfx1")
}
