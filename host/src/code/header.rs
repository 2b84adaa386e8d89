//! What the ELF header of a code object says ("ELF Code Object" in LLVM's AMDGPU guide).

use std::ops::RangeInclusive;

use object::LittleEndian as Le;
use object::elf::{self, FileHeader64};

use super::{Contents, Target, damaged, format, malformed, processors};
use crate::Result;
use crate::error::bail;

const ELFOSABI_AMDGPU_HSA: u8 = 64;
const VERSIONS: RangeInclusive<u32> = 4..=6;
/// The version that `EI_ABIVERSION` counts from.
const FIRST_VERSION: u32 = 2;

/// The header of a linked code object of a version that can be loaded.
pub(crate) struct Header {
    pub(super) version: u32,
    flags: u32,
}

/// The header that `file` starts with, if it is that of a 64-bit little-endian ELF file.
pub(super) fn of_elf(file: &[u8]) -> Option<FileHeader64<Le>> {
    let mut room = [0u64; size_of::<FileHeader64<Le>>() / size_of::<u64>()];
    let copy: &mut [u8] = bytemuck::cast_slice_mut(&mut room);
    copy.copy_from_slice(file.get(..copy.len())?);
    let (header, _) = object::from_bytes::<FileHeader64<Le>>(copy).ok()?;
    let ident = header.e_ident;
    ((ident.magic, ident.class, ident.data) == (elf::ELFMAG, elf::ELFCLASS64, elf::ELFDATA2LSB))
        .then_some(*header)
}

impl Header {
    pub(crate) fn read(object: &[u8]) -> Result<Self> {
        let header = of_elf(object).filter(|it| it.e_machine.get(Le) == elf::EM_AMDGPU);
        let Some(header) = header else {
            return Err(format::refusal(object));
        };
        if header.e_ident.os_abi != ELFOSABI_AMDGPU_HSA {
            return Err(malformed(
                "it is not for HSA, but for Mesa, PAL or no system; \
                 compile it with `--target=amdgcn-amd-amdhsa`",
            ));
        }
        let version = FIRST_VERSION + u32::from(header.e_ident.abi_version);
        if !VERSIONS.contains(&version) {
            bail!(
                Load,
                "it is a code object of version {version}, and only versions 4, 5 and 6 are read; \
                 compile it with `-mcode-object-version=5`"
            );
        }
        match header.e_type.get(Le) {
            elf::ET_DYN => {}
            elf::ET_REL => bail!(
                Load,
                "it is an unlinked (relocatable) object; link it with `ld.lld -shared`"
            ),
            _ => {
                return Err(malformed(
                    "it is linked as a program; link it with `ld.lld -shared`",
                ));
            }
        }
        let flags = header.e_flags.get(Le);
        let header = Self { version, flags };
        if header.is_generic() && (version < 6 || header.generic_version() == 0) {
            let reason = "its target is generic, but of no version";
            return Err(damaged("code object", reason));
        }
        Ok(header)
    }

    fn processor(&self) -> Option<&'static str> {
        processors::named(self.flags as u8)
    }

    pub(crate) fn is_generic(&self) -> bool {
        self.processor().is_some_and(processors::is_generic)
    }

    fn generic_version(&self) -> u32 {
        self.flags >> 24
    }

    /// What `object` was built for. Loaders go by its header, and kernels written in assembly
    /// often name no target in their metadata, so that serves only for a processor newer than this.
    pub(super) fn target(object: &[u8]) -> Result<Target> {
        let header = Self::read(object)?;
        let Some(processor) = header.processor() else {
            let named = Contents::read(object)?.target;
            let machine = header.flags as u8;
            return (named.as_deref().and_then(Target::parse))
                .ok_or_else(|| malformed(format!("its processor, {machine:#x}, is unknown")));
        };
        let setting = |name: &str, shift: u32| match header.flags >> shift & 3 {
            2 => format!(":{name}-"),
            3 => format!(":{name}+"),
            _ => String::new(),
        };
        let (sramecc, xnack) = (setting("sramecc", 10), setting("xnack", 8));
        Ok(Target::amd(&[processor, &sramecc, &xnack].concat()))
    }
}
