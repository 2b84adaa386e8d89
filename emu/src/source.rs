//! Which line of source an instruction came from, by its code object's DWARF.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};

use addr2line::gimli::{self, Dwarf, DwarfSections, EndianSlice, LittleEndian};
use addr2line::{Context, Location};
use object::{Object, ObjectSection};

use crate::loader::Elf;

/// `addr2line` recurses through inlined calls, so deeper DWARF could overflow the stack. `aqlrt`'s
/// profiler has the same guard, since it must build without this crate.
const MAX_NESTING: isize = 200;

type Reader<'d> = EndianSlice<'d, LittleEndian>;

/// A place in a source file.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SourceLine {
    /// The file's path, with anything that a terminal would act on escaped.
    pub file: String,
    /// Counted from 1.
    pub line: u32,
    /// Counted from 1, if the compiler gave one.
    pub column: Option<u32>,
}

impl SourceLine {
    /// A line and the calls that inlined it, as reports give them.
    pub(crate) fn chain(lines: &[Self]) -> String {
        Vec::from_iter(lines.iter().map(Self::to_string)).join(" inlined at ")
    }

    fn new(location: Location<'_>) -> Option<Self> {
        Some(Self {
            file: (location.file?.escape_debug().to_string()).replace("\\'", "'"),
            line: location.line.filter(|&it| it != 0)?,
            column: location.column.filter(|&it| it != 0),
        })
    }
}

impl fmt::Display for SourceLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)?;
        self.column.map_or(Ok(()), |column| write!(f, ":{column}"))
    }
}

/// A copy of a code object's debug sections. Nothing is parsed until a line is asked for.
pub struct DebugInfo(DwarfSections<Vec<u8>>);

impl DebugInfo {
    /// Reads a linked code object for any GPU, which is aligned to 8 bytes. Gives `None` if it has
    /// no line table, or a compressed one.
    pub fn read(code_object: &[u8]) -> Option<Self> {
        let file = Elf::parse(code_object).ok()?;
        let section = |name| file.section_by_name(name)?.uncompressed_data().ok();
        section(".debug_line")?;
        let copy =
            |id: gimli::SectionId| Ok::<_, ()>(section(id.name()).unwrap_or_default().into());
        DwarfSections::load(copy).ok().map(Self)
    }

    /// For each ELF address, its own line and then those of the calls that inlined it, innermost
    /// first. The list is empty where the DWARF is silent or damaged.
    pub fn lines(&self, addresses: &[u64]) -> Vec<Vec<SourceLine>> {
        let find_all = || {
            let dwarf = self.0.borrow(|bytes| Reader::new(bytes, LittleEndian));
            let has_calls = is_shallow(&dwarf) == Ok(true);
            let context = Context::from_dwarf(dwarf).ok()?;
            let find = |&address| find(&context, address, has_calls).unwrap_or_default();
            Some(addresses.iter().map(find).collect())
        };
        // Arithmetic on damaged DWARF can overflow in the parser.
        let found = catch_unwind(AssertUnwindSafe(find_all)).ok().flatten();
        found.unwrap_or_else(|| vec![Vec::new(); addresses.len()])
    }
}

fn find(context: &Context<Reader<'_>>, address: u64, has_calls: bool) -> Option<Vec<SourceLine>> {
    let mut lines = vec![SourceLine::new(context.find_location(address).ok()??)?];
    if has_calls && let Ok(mut frames) = context.find_frames(address).skip_all_loads() {
        let callers = std::iter::from_fn(|| frames.next().ok()?).skip(1);
        lines.extend(callers.filter_map(|frame| SourceLine::new(frame.location?)));
    }
    Some(lines)
}

fn is_shallow(dwarf: &Dwarf<Reader<'_>>) -> gimli::Result<bool> {
    let mut units = dwarf.units();
    while let Some(unit) = units.next()? {
        let abbreviations = dwarf.abbreviations(&unit)?;
        let mut entries = unit.entries_raw(&abbreviations, None)?;
        while !entries.is_empty() {
            if !(0..=MAX_NESTING).contains(&entries.next_depth()) {
                return Ok(false);
            }
            if let Some(entry) = entries.read_abbreviation()? {
                entries.skip_attributes(entry.attributes())?;
            }
        }
    }
    Ok(true)
}
