//! Checks on an ELF file before it is read or loaded. ROCr's loader crashes on a damaged one.

use std::ops::Range;

use object::elf::{self, FileHeader64};
use object::read::elf::{
    FileHeader, ProgramHeader, Rela, SectionHeader, SectionTable, Sym, SymbolTable,
};
use object::{LittleEndian as Le, SectionIndex};

use super::{Plain, damaged};
use crate::Result;

type Header = FileHeader64<Le>;

const MAX_IMAGE_BYTES: u64 = 1 << 30;
/// Linkers make about 20 and 10. The bounds keep down the cost of searching them.
const MAX_SECTIONS: usize = 1024;
const MAX_SEGMENTS: usize = 64;
/// Names can share their bytes, as a rule only two ways.
const MAX_NAME_SHARING: usize = 8;
const MAX_ALIGN: u64 = 1 << 21;
const DESCRIPTOR_BYTES: u64 = size_of::<aqlrt_abi::KernelDescriptor>() as u64;

/// What is wrong, for the error.
struct Flaw(String);

impl<T: std::fmt::Display> From<T> for Flaw {
    fn from(cause: T) -> Self {
        Self(cause.to_string())
    }
}

fn require(holds: bool, flaw: &str) -> Result<(), Flaw> {
    holds.then_some(()).ok_or_else(|| flaw.into())
}

/// Refuses a file whose tables point outside it or its image. `file` is aligned to 8.
pub(super) fn check_loadable(file: &[u8]) -> Result<()> {
    check(file).map_err(|flaw| damaged("code object", flaw.0))
}

fn check(file: &[u8]) -> Result<(), Flaw> {
    let header = Header::parse(file)?;
    let image = Image::new(header, file)?;
    let sections = header.sections(Le, file)?;
    require(!sections.is_empty(), "it has no sections")?;
    require(
        sections.len() <= MAX_SECTIONS,
        "it has more than 1,024 sections",
    )?;
    // ROCr does not know the forms that these take for larger counts.
    let names = sections.section(SectionIndex(header.e_shstrndx(Le).into()))?;
    require(
        names.sh_type(Le) == elf::SHT_STRTAB
            && usize::from(header.e_shnum(Le)) == sections.len()
            && header.e_phnum(Le) != elf::PN_XNUM,
        "its header does not describe its tables",
    )?;
    let stored = sections.iter().filter_map(|it| Some(it.file_range(Le)?.1));
    require(
        stored.fold(0, u64::saturating_add) <= file.len() as u64,
        "its sections exceed it",
    )?;
    let mut name_bytes = MAX_NAME_SHARING * file.len();
    for (index, section) in sections.enumerate().skip(1) {
        require(
            section.sh_type(Le) != elf::SHT_NULL,
            "a section has no type",
        )?;
        sections.section_name(Le, section)?;
        section.data(Le, file)?;
        let linked = [
            section.sh_link(Le),
            if [elf::SHT_RELA, elf::SHT_REL].contains(&section.sh_type(Le)) {
                section.sh_info(Le)
            } else {
                0
            },
        ];
        require(
            linked.iter().all(|it| (*it as usize) < sections.len()),
            "a section links to none",
        )?;
        if is_loaded(section) && section.sh_size(Le) > 0 {
            let inside = image.holds(section.sh_addr(Le), section.sh_size(Le));
            require(inside, "a section lies outside the image")?;
        }
        for note in section.notes(Le, file)?.into_iter().flatten() {
            note?;
        }
        if let Some(symbols) = section.symbols(Le, file, &sections, index)? {
            check_symbols(&sections, &symbols, &mut name_bytes)?;
        }
        if let Some((relocations, link)) = section.rela(Le, file)? {
            let symbols = sections.symbol_table_by_index(Le, file, link)?;
            match (is_loaded(section), section.sh_info(Le)) {
                (_, 0) => check_relocations(relocations, &symbols, &image)?,
                // The linker's own, which `--emit-relocs` keeps and loaders pass over.
                (false, _) => {}
                (true, _) => return Err("its relocations are not a loader's".into()),
            }
        }
    }
    Ok(())
}

fn check_relocations(
    relocations: &[elf::Rela64<Le>],
    symbols: &SymbolTable<'_, Header>,
    image: &Image,
) -> Result<(), Flaw> {
    for relocation in relocations {
        let symbol = symbols.symbols().get(relocation.r_sym(Le, false) as usize);
        let symbol = symbol.ok_or("a relocation has no symbol")?;
        let has_address = [elf::STT_OBJECT, elf::STT_FUNC].contains(&symbol.st_type());
        require(
            image.holds(relocation.r_offset(Le), size_of::<u64>() as u64)
                && (!has_address || symbol.st_value(Le) < image.end()),
            "a relocation points outside the image",
        )?;
    }
    Ok(())
}

fn is_loaded(section: &elf::SectionHeader64<Le>) -> bool {
    section.sh_flags(Le) & u64::from(elf::SHF_ALLOC) != 0
}

fn check_symbols(
    sections: &SectionTable<'_, Header>,
    symbols: &SymbolTable<'_, Header>,
    name_bytes: &mut usize,
) -> Result<(), Flaw> {
    for symbol in symbols.iter() {
        let name = symbols.symbol_name(Le, symbol)?;
        *name_bytes = name_bytes
            .checked_sub(name.len())
            .ok_or("its symbols' names exceed it")?;
        let is_descriptor = name.ends_with(b".kd");
        let home = symbol.st_shndx(Le);
        require(
            symbol.st_type() < elf::STT_LOOS,
            "a symbol is of an obsolete type",
        )?;
        // ROCr looks at the section of each variable, whether it has one or not.
        if [elf::STT_OBJECT, elf::STT_COMMON].contains(&symbol.st_type())
            && [elf::SHN_UNDEF, elf::SHN_ABS].contains(&home)
        {
            let name = Plain(String::from_utf8_lossy(name));
            return Err(format!("the variable `{name}` is undefined").into());
        }
        let is_number =
            symbol.is_local() || [elf::STT_NOTYPE, elf::STT_FILE].contains(&symbol.st_type());
        if !is_descriptor && (home == elf::SHN_UNDEF || home == elf::SHN_ABS && is_number) {
            continue;
        }
        let section = sections.section(SectionIndex(home.into()))?;
        let bytes = symbol
            .st_size(Le)
            .max(if is_descriptor { DESCRIPTOR_BYTES } else { 0 });
        let offset = symbol.st_value(Le).checked_sub(section.sh_addr(Le));
        let inside = offset.is_some_and(|it| it.saturating_add(bytes) <= section.sh_size(Le));
        require(inside || bytes == 0, "a symbol lies outside its section")?;
        let has_bytes = is_loaded(section) && section.sh_type(Le) == elf::SHT_PROGBITS;
        require(
            has_bytes || !is_descriptor,
            "a kernel descriptor is not loaded",
        )?;
    }
    Ok(())
}

/// The addresses of the loaded segments.
struct Image(Vec<Range<u64>>);

impl Image {
    fn new(header: &Header, file: &[u8]) -> Result<Self, Flaw> {
        let mut loaded: Vec<Range<u64>> = Vec::new();
        let segments = header.program_headers(Le, file)?;
        require(
            segments.len() <= MAX_SEGMENTS,
            "it has more than 64 segments",
        )?;
        let notes = segments.iter().filter(|it| it.p_type(Le) == elf::PT_NOTE);
        let note_bytes = notes.map(|it| it.p_filesz(Le)).fold(0, u64::saturating_add);
        require(note_bytes <= file.len() as u64, "its notes exceed it")?;
        for segment in segments {
            require(
                segment.data(Le, file).is_ok(),
                "a segment lies outside the file",
            )?;
            if segment.p_type(Le) == elf::PT_LOAD {
                let (start, align) = (segment.p_vaddr(Le), segment.p_align(Le));
                let end = start.saturating_add(segment.p_memsz(Le));
                let follows = loaded.last().map_or(start == 0, |last| start >= last.end);
                require(
                    follows && end <= MAX_IMAGE_BYTES,
                    "its segments overlap or exceed 1 GiB",
                )?;
                require(
                    segment.p_filesz(Le) <= end - start,
                    "a segment exceeds its room",
                )?;
                require(
                    align.is_power_of_two() && align <= MAX_ALIGN,
                    "a segment is misaligned",
                )?;
                loaded.push(start..end);
            }
        }
        require(!loaded.is_empty(), "it has no segment to load")?;
        Ok(Self(loaded))
    }

    fn end(&self) -> u64 {
        self.0.last().map_or(0, |last| last.end)
    }

    fn holds(&self, start: u64, bytes: u64) -> bool {
        let end = start.saturating_add(bytes);
        self.0
            .iter()
            .any(|segment| segment.start <= start && end <= segment.end)
    }
}
