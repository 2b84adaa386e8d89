//! Which lines an instruction came from, by its code object's DWARF, which is not trusted.

use std::panic::{AssertUnwindSafe, catch_unwind};

use addr2line::Context;
use addr2line::gimli::{self, Dwarf, EndianSlice, LittleEndian, SectionId};
use object::elf::{FileHeader64, SHF_COMPRESSED};
use object::read::elf::{FileHeader, SectionHeader};

use super::Location;
use crate::code::Plain;

/// `addr2line` recurses through inlined calls, so deeper DWARF could overflow the stack. The
/// emulator has the same guard, but is optional.
const MAX_NESTING: isize = 200;

type Reader<'f> = EndianSlice<'f, LittleEndian>;

/// Empty if it is missing, damaged or compressed.
fn section(file: &[u8], id: SectionId) -> &[u8] {
    let (order, name) = (object::LittleEndian, id.name().as_bytes());
    let find = || {
        let sections = FileHeader64::parse(file).ok()?.sections(order, file).ok()?;
        let (_, section) = sections.section_by_name(order, name)?;
        let is_plain = section.sh_flags(order) & u64::from(SHF_COMPRESSED) == 0;
        section.data(order, file).ok().filter(|_| is_plain)
    };
    find().unwrap_or_default()
}

/// Whether a code object, aligned to 8 bytes, has line tables.
pub(crate) fn has_lines(file: &[u8]) -> bool {
    !section(file, SectionId::DebugLine).is_empty()
}

/// The [`locations`](super::Instruction::locations) of each of `addresses`, or of none.
pub(super) fn locate(file: &[u8], addresses: &[u64]) -> Option<Vec<Vec<Location>>> {
    let locate_all = || {
        let dwarf =
            Dwarf::load(|id| gimli::Result::Ok(Reader::new(section(file, id), LittleEndian)));
        let dwarf = (dwarf.ok()).filter(|it| has_lines(file) && is_shallow(it) == Ok(true))?;
        let context = Context::from_dwarf(dwarf).ok()?;
        let of_one = |&address| {
            let mut frames = context.find_frames(address).skip_all_loads().ok();
            let frames = std::iter::from_fn(|| frames.as_mut()?.next().ok()?);
            frames.filter_map(|it| location(it.location?)).collect()
        };
        Some(addresses.iter().map(of_one).collect())
    };
    // Arithmetic on damaged DWARF can overflow in the parser.
    catch_unwind(AssertUnwindSafe(locate_all)).ok()?
}

fn location(found: addr2line::Location<'_>) -> Option<Location> {
    // Each instruction gets a copy.
    let file = found.file.filter(|it| it.len() < libc::PATH_MAX as usize)?;
    Some(Location {
        file: Plain(file).to_string(),
        line: found.line.filter(|&it| it != 0)?,
    })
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
