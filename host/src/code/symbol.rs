//! The symbols of a code object.

use aqlrt_abi::wire::{Attributes, CONTEXT_SYMBOL, STEWARD_SYMBOL};
use object::LittleEndian as Le;
use object::elf::{self, Sym64};
use object::read::elf::Sym;

use super::mangling;

pub(super) const DESCRIPTOR_SUFFIX: &str = ".kd";
/// `#[kernel]` exports one of these for each kernel, so that the build can find it.
const KERNEL_RECORD_PREFIX: &str = "aqlrt_kernel_";

/// Something that a code object defines.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Symbol {
    /// Its name as the file has it. Print it through [`Plain`](super::Plain).
    pub name: String,
    /// What it is.
    pub kind: SymbolKind,
    /// Its address in the ELF file, which is its distance from the start of the loaded image.
    pub offset: u64,
    /// Its bytes.
    pub size: u64,
    /// Whether it is visible outside the code object.
    pub exported: bool,
}

/// What a [`Symbol`] stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum SymbolKind {
    /// A kernel's descriptor, `NAME.kd`. Its address is the kernel object.
    Kernel,
    /// The instructions of a function or a kernel.
    Function,
    /// Data, constant or not.
    Variable,
}

impl Symbol {
    /// `None` for what is undefined, or only a label or a number.
    pub(super) fn new(name: &[u8], symbol: &Sym64<Le>) -> Option<Self> {
        let is_descriptor = name.ends_with(DESCRIPTOR_SUFFIX.as_bytes());
        let kind = match symbol.st_type() {
            _ if [elf::SHN_UNDEF, elf::SHN_ABS].contains(&symbol.st_shndx(Le)) => return None,
            _ if is_descriptor => SymbolKind::Kernel,
            elf::STT_FUNC => SymbolKind::Function,
            elf::STT_OBJECT => SymbolKind::Variable,
            _ => return None,
        };
        Some(Self {
            name: String::from_utf8_lossy(name).into_owned(),
            kind,
            offset: symbol.st_value(Le),
            size: symbol.st_size(Le),
            exported: !symbol.is_local(),
        })
    }

    /// Its name as C++ spells it, if it is mangled.
    pub fn demangled(&self) -> Option<String> {
        mangling::demangle(
            self.name
                .strip_suffix(DESCRIPTOR_SUFFIX)
                .unwrap_or(&self.name),
        )
    }

    /// Whether it is data that only aqlrt has a use for.
    pub(super) fn is_internal(&self) -> bool {
        let prefixes = [KERNEL_RECORD_PREFIX, Attributes::SYMBOL_PREFIX];
        match self.kind {
            SymbolKind::Kernel => self.name.strip_suffix(DESCRIPTOR_SUFFIX) == Some(STEWARD_SYMBOL),
            SymbolKind::Function => false,
            SymbolKind::Variable => {
                self.name == CONTEXT_SYMBOL || prefixes.iter().any(|it| self.name.starts_with(it))
            }
        }
    }
}
