//! All that is read from one code object.

use std::collections::{HashMap, HashSet};

use aqlrt_abi::wire::Attributes;
use object::elf::{self, FileHeader64};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader, SectionTable, Sym};
use object::{LittleEndian as Le, SectionIndex};

use super::loadable::check_loadable;
use super::metadata::Metadata;
use super::{Header, Kernel, Symbol, SymbolKind, aligned, malformed};
use crate::Result;
use crate::error::bail;

const NT_AMDGPU_METADATA: u32 = 32;

type Sections<'a> = SectionTable<'a, FileHeader64<Le>>;

/// A code object that is fit to hand to a loader.
#[derive(Default)]
pub(crate) struct Contents {
    /// That of the format.
    pub(super) version: u32,
    /// As its metadata names it.
    pub(super) target: Option<String>,
    pub(super) kernels: Vec<Kernel>,
    pub(crate) symbols: Vec<Symbol>,
    /// The offset and size of each exported variable and descriptor, aqlrt's own included.
    pub(crate) exports: HashMap<String, (u64, u64)>,
    /// A symbol that it uses and does not define.
    undefined: Option<String>,
}

impl Contents {
    pub(super) fn read(object: &[u8]) -> Result<Self> {
        let version = Header::read(object)?.version;
        let mut room = Vec::new();
        let file = aligned(object, &mut room);
        check_loadable(file)?;
        let header = FileHeader64::<Le>::parse(file).map_err(malformed)?;
        let sections = header.sections(Le, file).map_err(malformed)?;
        let Metadata { target, kernels } = read_notes(header, file)?;
        let mut contents = Self {
            version,
            target,
            kernels,
            ..Self::default()
        };
        contents.read_symbols(&sections, file).map_err(malformed)?;
        contents.check_descriptors()?;
        contents.apply_attributes(&sections, file)?;
        let data = contents
            .symbols
            .iter()
            .filter(|it| it.exported && it.kind != SymbolKind::Function);
        contents.exports = data
            .map(|it| (it.name.clone(), (it.offset, it.size)))
            .collect();
        contents.symbols.retain(|it| !it.is_internal());
        Ok(contents)
    }

    /// Also refuses what can be inspected but not loaded.
    pub(crate) fn read_to_load(object: &[u8]) -> Result<Self> {
        let contents = Self::read(object)?;
        if let Some(name) = &contents.undefined {
            bail!(
                Load,
                "the code object uses `{}`, which is undefined; link it with what defines that, \
                 such as AMD's device libraries",
                super::Plain(name)
            );
        }
        Ok(contents)
    }

    /// Loaders know the dynamic symbols alone; the other table, if there is one, adds the local ones.
    fn read_symbols(&mut self, sections: &Sections<'_>, file: &[u8]) -> object::Result<()> {
        for kind in [elf::SHT_DYNSYM, elf::SHT_SYMTAB] {
            let table = sections.symbols(Le, file, kind)?;
            let is_wanted = |it: &&elf::Sym64<Le>| it.is_local() == (kind == elf::SHT_SYMTAB);
            for symbol in table.iter().skip(1).filter(is_wanted) {
                let name = table.symbol_name(Le, symbol)?;
                if symbol.is_undefined(Le) && symbol.st_bind() == elf::STB_GLOBAL {
                    self.undefined = Some(String::from_utf8_lossy(name).into_owned());
                }
                self.symbols.extend(Symbol::new(name, symbol));
            }
        }
        self.symbols.sort_by_key(|it| it.offset);
        Ok(())
    }

    fn check_descriptors(&self) -> Result<()> {
        let descriptors = (self.symbols.iter()).filter(|it| it.kind == SymbolKind::Kernel);
        let names: HashSet<_> = descriptors.map(|it| &it.name).collect();
        match self.kernels.iter().find(|it| !names.contains(&it.symbol)) {
            Some(kernel) => Err(kernel.lacks_descriptor()),
            None => Ok(()),
        }
    }

    /// Rust cannot tell LLVM a kernel's workgroup or stack, so `#[kernel]` leaves them in a record.
    fn apply_attributes(&mut self, sections: &Sections<'_>, file: &[u8]) -> Result<()> {
        let is_record = |it: &&Symbol| it.name.starts_with(Attributes::SYMBOL_PREFIX);
        let read = |symbol: &Symbol| {
            let loaded =
                (1..sections.len()).filter_map(|it| sections.section(SectionIndex(it)).ok());
            let record = loaded.filter(|it| it.sh_addr(Le) != 0).find_map(|section| {
                let start = symbol.offset.checked_sub(section.sh_addr(Le))? as usize;
                let len = Attributes::record_len(&symbol.name[Attributes::SYMBOL_PREFIX.len()..]);
                section.data(Le, file).ok()?.get(start..)?.get(..len)
            });
            Attributes::from_record(record?)
        };
        let records = self
            .symbols
            .iter()
            .filter(|it| it.exported)
            .filter(is_record);
        let all: Option<HashMap<_, _>> = records.map(read).collect();
        let all = all.ok_or_else(|| malformed("a kernel's attributes are damaged"))?;
        for kernel in &mut self.kernels {
            if let Some(attributes) = all.get(kernel.name.as_str()) {
                kernel.required_workgroup = kernel.required_workgroup.or(attributes.workgroup);
                kernel.stack_bytes = attributes.stack;
            }
        }
        Ok(())
    }
}

/// Linking several objects leaves a note for each.
fn read_notes(header: &FileHeader64<Le>, file: &[u8]) -> Result<Metadata> {
    let mut metadata: Option<Metadata> = None;
    for segment in header.program_headers(Le, file).map_err(malformed)? {
        let notes = segment.notes(Le, file).map_err(malformed)?;
        for note in notes.into_iter().flatten() {
            let note = note.map_err(malformed)?;
            if note.name() == b"AMDGPU" && note.n_type(Le) == NT_AMDGPU_METADATA {
                metadata.get_or_insert_default().add_note(note.desc())?;
            }
        }
    }
    let mut metadata = metadata.ok_or_else(|| malformed("it has no metadata"))?;
    // Of a weak kernel that several define, the linker keeps the first.
    let mut seen = HashSet::new();
    metadata.kernels.retain(|it| seen.insert(it.name.clone()));
    Ok(metadata)
}
