//! Loads ELF code objects into a GPU's memory.

use std::collections::BTreeMap;
use std::ops::Range;

use object::elf;
use object::read::elf::{ElfFile64, ProgramHeader};
use object::{LittleEndian, Object, ObjectSymbol, ObjectSymbolTable};
use object::{RelocationFlags, RelocationTarget};

use crate::{Allocation, Attributes, DebugInfo, Error, GpuId, Machine};

pub(crate) type Elf<'a> = ElfFile64<'a, LittleEndian>;

// From "ELF Code Object" in LLVM's AMDGPUUsage.
const MACHINE_MASK: u32 = 0xff;
const MACHINE_GFX1100: u32 = 0x41;
const MACHINE_GFX11_GENERIC: u32 = 0x54;
const R_AMDGPU_NONE: u32 = 0;
const R_AMDGPU_ABS64: u32 = 3;
const R_AMDGPU_RELATIVE64: u32 = 13;
pub(crate) const DESCRIPTOR_SUFFIX: &str = ".kd";

const PAGE: u64 = 4096;
const MAX_ALIGN: u64 = 1 << 21;
const MAX_IMAGE_BYTES: u64 = 1 << 30;

/// A function, variable or kernel descriptor of a loaded code object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Symbol {
    /// Its guest address.
    pub address: u64,
    /// Its size.
    pub bytes: u64,
}

/// A code object in the coarse-grained memory of one GPU. Dropping it unloads it.
#[derive(Debug)]
pub struct Image {
    memory: Allocation,
    host_copy: Vec<u8>,
    symbols: BTreeMap<String, Symbol>,
}

impl Machine {
    /// Loads a linked gfx1100 code object for `gpu`, which alone can run it.
    pub fn load(&self, gpu: GpuId, code_object: &[u8]) -> Result<Image, Error> {
        let file = parse(code_object)?;
        let (mut host_copy, align) = lay_out(&file)?;
        let attributes = Attributes::private(gpu, "code object");
        let memory = self.allocate(host_copy.len(), align, attributes)?;
        relocate(&file, &mut host_copy, memory.address())?;
        // SAFETY: the allocation is as long as the copy, and no packet knows its address yet.
        unsafe {
            let start = memory.as_ptr().as_ptr();
            start.copy_from_nonoverlapping(host_copy.as_ptr(), host_copy.len());
        }
        if let Some(info) = DebugInfo::read(code_object) {
            (self.shared.lock().memory).set_debug_info(memory.address(), info)?;
        }
        let image = Image {
            symbols: symbols(&file, &memory),
            memory,
            host_copy,
        };
        for (name, kernel_object) in image.kernels() {
            self.name_kernel(kernel_object, name);
        }
        Ok(image)
    }
}

impl Image {
    /// The symbol called `name`.
    pub fn symbol(&self, name: &str) -> Option<Symbol> {
        self.symbols.get(name).copied()
    }

    /// The address of the descriptor of the kernel `name`: a dispatch packet's `kernel_object`.
    pub fn kernel(&self, name: &str) -> Option<u64> {
        let descriptor = self.symbol(&format!("{name}{DESCRIPTOR_SUFFIX}"))?;
        Some(descriptor.address)
    }

    /// The name and descriptor address of every kernel.
    pub fn kernels(&self) -> impl Iterator<Item = (&str, u64)> {
        self.symbols.iter().filter_map(|(name, symbol)| {
            Some((name.strip_suffix(DESCRIPTOR_SUFFIX)?, symbol.address))
        })
    }

    /// The guest addresses that it covers. ELF address 0 is at the start.
    pub fn range(&self) -> Range<u64> {
        self.memory.address()..self.memory.address() + self.memory.size() as u64
    }

    /// The image from `address` to its end, as it was loaded. As with ROCr's copy, it misses what
    /// kernels have written, and the pointers in it are guest addresses.
    pub fn host_copy(&self, address: u64) -> Option<&[u8]> {
        let offset = usize::try_from(address.checked_sub(self.memory.address())?).ok()?;
        self.host_copy.get(offset..).filter(|rest| !rest.is_empty())
    }

    /// The live image, through which the host reads and writes its variables.
    pub fn memory(&self) -> &Allocation {
        &self.memory
    }
}

pub(crate) fn malformed(reason: impl ToString) -> Error {
    Error::BadCodeObject(reason.to_string())
}

pub(crate) fn parse(code_object: &[u8]) -> Result<Elf<'_>, Error> {
    let file = Elf::parse(code_object).map_err(malformed)?;
    let header = file.elf_header();
    if header.e_machine.get(LittleEndian) != elf::EM_AMDGPU {
        return Err(malformed("it is an ELF file for another processor"));
    }
    if header.e_type.get(LittleEndian) != elf::ET_DYN {
        return Err(malformed("it is not linked; link it with `ld.lld -shared`"));
    }
    match header.e_flags.get(LittleEndian) & MACHINE_MASK {
        MACHINE_GFX1100 | MACHINE_GFX11_GENERIC => Ok(file),
        other => Err(Error::WrongTarget(other)),
    }
}

/// The segments at their ELF addresses, and the alignment that they need.
fn lay_out(file: &Elf<'_>) -> Result<(Vec<u8>, usize), Error> {
    let mut image = Vec::new();
    let mut align = PAGE;
    let segments = file.elf_program_headers().iter();
    for segment in segments.filter(|segment| segment.p_type(LittleEndian) == elf::PT_LOAD) {
        let start = segment.p_vaddr(LittleEndian);
        let end = start.saturating_add(segment.p_memsz(LittleEndian));
        if end > MAX_IMAGE_BYTES {
            return Err(malformed("its segments span more than 1 GiB"));
        }
        let contents = (segment.data(LittleEndian, file.data()))
            .map_err(|()| malformed("a segment lies outside the file"))?;
        // Whole words, because scalar loads read no less.
        image.resize(image.len().max(end.next_multiple_of(4) as usize), 0);
        image[start as usize..end as usize]
            .get_mut(..contents.len())
            .ok_or_else(|| malformed("a segment is larger in the file than in memory"))?
            .copy_from_slice(contents);
        align = align.max(segment.p_align(LittleEndian));
    }
    if image.is_empty() {
        return Err(malformed("it has no segment to load"));
    }
    if !align.is_power_of_two() || align > MAX_ALIGN {
        return Err(malformed(format!("a segment is aligned to {align} bytes")));
    }
    Ok((image, align as usize))
}

fn relocate(file: &Elf<'_>, image: &mut [u8], base: u64) -> Result<(), Error> {
    for (offset, relocation) in file.dynamic_relocations().into_iter().flatten() {
        let RelocationFlags::Elf { r_type } = relocation.flags() else {
            return Err(malformed("a relocation is not ELF's"));
        };
        let target = match (r_type, relocation.target()) {
            (R_AMDGPU_NONE, _) => continue,
            (R_AMDGPU_RELATIVE64, _) => base,
            (R_AMDGPU_ABS64, RelocationTarget::Symbol(index)) => resolve(file, index, base)?,
            (R_AMDGPU_ABS64, _) => 0,
            _ => {
                return Err(malformed(format!(
                    "relocation type {r_type} is not supported"
                )));
            }
        };
        let value = target.wrapping_add_signed(relocation.addend());
        let place = (image.get_mut(offset as usize..)).and_then(|rest| rest.first_chunk_mut());
        *place.ok_or_else(|| malformed("a relocation lies outside the segments"))? =
            value.to_le_bytes();
    }
    Ok(())
}

fn resolve(file: &Elf<'_>, index: object::SymbolIndex, base: u64) -> Result<u64, Error> {
    let table = (file.dynamic_symbol_table()).ok_or_else(|| malformed("it has no symbols"))?;
    let symbol = table.symbol_by_index(index).map_err(malformed)?;
    match symbol.section() {
        object::SymbolSection::Undefined if symbol.is_weak() => Ok(0),
        object::SymbolSection::Undefined => {
            let name = symbol.name().map_err(malformed)?;
            Err(malformed(format!("the symbol `{name}` is undefined")))
        }
        object::SymbolSection::Absolute => Ok(symbol.address()),
        _ => Ok(base.wrapping_add(symbol.address())),
    }
}

/// The named symbols that lie inside the image. An exported one wins over a local namesake.
fn symbols(file: &Elf<'_>, memory: &Allocation) -> BTreeMap<String, Symbol> {
    (file.symbols().chain(file.dynamic_symbols()))
        .filter(|symbol| symbol.section_index().is_some())
        .filter(|symbol| symbol.address().saturating_add(symbol.size()) <= memory.size() as u64)
        .filter_map(|symbol| {
            let name = symbol.name().ok().filter(|name| !name.is_empty())?;
            let found = Symbol {
                address: memory.address() + symbol.address(),
                bytes: symbol.size(),
            };
            Some((name.to_owned(), found))
        })
        .collect()
}
