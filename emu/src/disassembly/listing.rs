//! Finds the code in a code object, and divides it into functions.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};

use aqlrt_abi::KernelDescriptor;
use object::{Object, ObjectSection, ObjectSegment, ObjectSymbol};
use object::{SectionKind, SegmentFlags, SymbolKind, elf};

use super::{Instruction, instructions};
use crate::Error;
use crate::loader::{DESCRIPTOR_SUFFIX, Elf, malformed, parse};
use crate::wave::WaveSize;

/// What fills the gaps between functions: nothing, `s_nop 0` and `s_code_end`.
const PADDING: [u32; 3] = [0, 0xbf80_0000, 0xbf9f_0000];

/// All the code of a code object. Addresses are those of the ELF file.
#[derive(Debug)]
pub struct Listing<'o> {
    functions: Vec<Function<'o>>,
}

/// A function, or code between functions that no symbol covers.
#[derive(Debug)]
pub struct Function<'o> {
    name: Option<&'o [u8]>,
    address: u64,
    code: &'o [u8],
    size: WaveSize,
}

impl<'o> Listing<'o> {
    /// Reads a linked gfx1100 code object. Only a kernel says what its wave size is, so other
    /// functions are read as `size`.
    pub fn new(code_object: &'o [u8], size: WaveSize) -> Result<Self, Error> {
        let file = parse(code_object)?;
        let (labels, sizes) = (labels(&file), kernel_wave_sizes(&file));
        let mut functions = Vec::new();
        for (start, mut code) in code_ranges(&file)? {
            let mut add = |name, address, code: &'o [u8]| {
                let size = sizes.get(&address).copied().unwrap_or(size);
                functions.push(Function {
                    name,
                    address,
                    code,
                    size,
                });
            };
            // Backwards, so that each function ends where the next starts at the latest.
            let end = start + code.len() as u64;
            for (&address, &(name, bytes)) in labels.range(start..end).rev() {
                let (before, rest) = code.split_at((address - start) as usize);
                let own = match bytes {
                    0 => unpadded(rest),
                    _ => &rest[..bytes.min(rest.len() as u64) as usize],
                };
                add(
                    None,
                    address + own.len() as u64,
                    unpadded(&rest[own.len()..]),
                );
                add(Some(name), address, own);
                code = before;
            }
            add(None, start, unpadded(code));
        }
        functions.retain(|it| it.name.is_some() || !it.code.is_empty());
        functions.sort_by_key(|it| it.address);
        Ok(Self { functions })
    }

    /// In the order of their addresses, without the padding that follows each.
    pub fn functions(&self) -> &[Function<'o>] {
        &self.functions
    }

    /// The function that holds `address`.
    pub fn function_at(&self, address: u64) -> Option<&Function<'o>> {
        let after = self.functions.partition_point(|it| it.address <= address);
        (self.functions[..after].last()).filter(|it| address - it.address < it.code.len() as u64)
    }
}

impl<'o> Function<'o> {
    /// Its symbol, as the file spells it.
    pub fn name(&self) -> Option<Cow<'o, str>> {
        self.name.map(String::from_utf8_lossy)
    }

    /// Where it starts.
    pub fn address(&self) -> u64 {
        self.address
    }

    /// Its code, from first to last.
    pub fn instructions(&self) -> impl Iterator<Item = Instruction<'o>> + use<'o> {
        instructions(self.code, self.address, self.size)
    }
}

/// The address and contents of each executable section; or segment, if there are no sections.
fn code_ranges<'o>(file: &Elf<'o>) -> Result<Vec<(u64, &'o [u8])>, Error> {
    let sections = file.sections().filter(|it| it.kind() == SectionKind::Text);
    let mut ranges: Vec<_> = sections.map(|it| (it.address(), it.data())).collect();
    if ranges.is_empty() {
        let is_code =
            |flags| matches!(flags, SegmentFlags::Elf { p_flags } if p_flags & elf::PF_X != 0);
        let segments = file.segments().filter(|it| is_code(it.flags()));
        ranges.extend(segments.map(|it| (it.address(), it.data())));
    }
    ranges.sort_by_key(|&(address, _)| address);
    // Ranges that share addresses or bytes would make a small file's listing endless.
    let (mut free_address, mut free_bytes) = (0, file.data().len());
    let check = |(address, code): (u64, object::Result<&'o [u8]>)| {
        let code = code.map_err(malformed)?;
        let end = address.checked_add(code.len() as u64);
        (free_address, free_bytes) = (end.filter(|_| address >= free_address))
            .zip(free_bytes.checked_sub(code.len()))
            .ok_or_else(|| malformed("its sections of code overlap"))?;
        Ok((address, code))
    };
    ranges.into_iter().map(check).collect()
}

/// The name and size of the function at each address. A size of 0 is unknown.
fn labels<'o>(file: &Elf<'o>) -> BTreeMap<u64, (&'o [u8], u64)> {
    let symbols = file.symbols().chain(file.dynamic_symbols());
    // Hand-written assembly may export a function without giving it a type.
    symbols
        .filter(|it| it.kind() == SymbolKind::Text || it.is_global())
        .filter(|it| it.section_index().is_some())
        .filter_map(|it| Some((it.address(), (it.name_bytes().ok()?, it.size()))))
        .collect()
}

/// By the address of the kernel's entry.
fn kernel_wave_sizes(file: &Elf<'_>) -> HashMap<u64, WaveSize> {
    let symbols = file.symbols().chain(file.dynamic_symbols());
    symbols
        .filter_map(|symbol| {
            (symbol.name_bytes().ok()?).strip_suffix(DESCRIPTOR_SUFFIX.as_bytes())?;
            let section = file.section_by_index(symbol.section_index()?).ok()?;
            let bytes = section.data_range(symbol.address(), size_of::<KernelDescriptor>() as u64);
            let descriptor: KernelDescriptor = bytemuck::pod_read_unaligned(bytes.ok()??);
            let entry = descriptor.kernel_code_entry_byte_offset;
            Some((
                symbol.address().wrapping_add_signed(entry),
                WaveSize::of(&descriptor),
            ))
        })
        .collect()
}

/// `code` without the padding at its end.
fn unpadded(code: &[u8]) -> &[u8] {
    let mut end = 0;
    // By instructions, as the last word of one may look like padding. Their lengths do not
    // depend on the wave size.
    for instruction in instructions(code, 0, WaveSize::Wave32) {
        let encoding = instruction.encoding();
        if !PADDING.iter().any(|word| word.to_le_bytes() == encoding) {
            end = instruction.address() as usize + encoding.len();
        }
    }
    &code[..end]
}
