//! Reads what a fault report needs from the image of a code object in GPU memory.
//!
//! Loaders copy a code object's segments whole, so the ELF header, the notes and the dynamic symbols
//! lie below the kernel descriptor. The file or buffer that they came from may be long gone.

use object::LittleEndian as Le;
use object::elf::{self, Dyn64, FileHeader64, ProgramHeader64, Sym64};
use object::read::elf::NoteIterator;
use rmpv::Value;

use super::port::Port;
use crate::Operation;
use crate::loader::DESCRIPTOR_SUFFIX;

/// An image starts at a multiple of this.
const IMAGE_ALIGN: u64 = 4096;
const LONGEST_NAME: usize = 4096;
const NT_AMDGPU_METADATA: u32 = 32;
const MAX_NOTE_BYTES: u64 = 64 << 20;
/// Real metadata nests 5 deep; the decoder counts each level twice.
const MAX_NESTING: usize = 64;

pub(super) struct LoadedImage<'m> {
    port: Port<'m>,
    base: u64,
    header: FileHeader64<Le>,
}

impl<'m> LoadedImage<'m> {
    /// The image that holds `address`, if one does.
    pub(super) fn around(address: u64, port: Port<'m>) -> Option<Self> {
        let pages = (0..=address / IMAGE_ALIGN).rev();
        let (base, header) = (pages.map(|page| page * IMAGE_ALIGN))
            .map_while(|base| Some((base, read::<FileHeader64<Le>>(port, base)?)))
            .find(|(_, it)| {
                it.e_ident.magic == elf::ELFMAG && it.e_machine.get(Le) == elf::EM_AMDGPU
            })?;
        Some(Self { port, base, header })
    }

    /// The name of the kernel whose descriptor is at `descriptor`.
    pub(super) fn kernel_name(&self, descriptor: u64) -> Option<String> {
        let dynamic = self.segments(elf::PT_DYNAMIC).next()?;
        let locate = |tag: u32| {
            let entry = (self.table::<Dyn64<Le>>(dynamic.p_vaddr.get(Le)))
                .take_while(|entry| entry.d_tag.get(Le) != elf::DT_NULL.into())
                .find(|entry| entry.d_tag.get(Le) == tag.into())?;
            Some(entry.d_val.get(Le))
        };
        let (symbols, strings) = (locate(elf::DT_SYMTAB)?, locate(elf::DT_STRTAB)?);

        // The table has no recorded length, but linkers put it before the strings.
        let count = strings.checked_sub(symbols)? as usize / size_of::<Sym64<Le>>();
        (self.table::<Sym64<Le>>(symbols).take(count))
            .filter(|symbol| symbol.st_value.get(Le) == descriptor - self.base)
            .find_map(|symbol| {
                let letters = self.table::<u8>(strings.wrapping_add(symbol.st_name.get(Le).into()));
                let letters = letters.take(LONGEST_NAME).take_while(|&it| it != 0);
                let name = String::from_utf8_lossy(&letters.collect::<Vec<_>>()).into_owned();
                name.strip_suffix(DESCRIPTOR_SUFFIX).map(String::from)
            })
    }

    /// The entry of the kernel `name` in the metadata.
    pub(super) fn kernel_metadata(&self, name: &str) -> Option<Value> {
        let symbol = [name, DESCRIPTOR_SUFFIX].concat();
        self.segments(elf::PT_NOTE).find_map(|segment| {
            let bytes = Some(segment.p_filesz.get(Le)).filter(|&it| it <= MAX_NOTE_BYTES)? as usize;
            let start = self.base.wrapping_add(segment.p_vaddr.get(Le));
            let span = self.port.reach(Operation::Load, start, bytes).ok()?;
            let mut words = vec![0u32; bytes.div_ceil(4)];
            let copy = &mut bytemuck::cast_slice_mut(&mut words)[..bytes];
            span.read(copy, 1);
            // A linker keeps the note of each file that it joins.
            (NoteIterator::<FileHeader64<Le>>::new(Le, segment.p_align.get(Le), copy).ok()?)
                .map_while(Result::ok)
                .filter(|note| note.name() == b"AMDGPU" && note.n_type(Le) == NT_AMDGPU_METADATA)
                .find_map(|note| {
                    let all =
                        rmpv::decode::read_value_with_max_depth(&mut note.desc(), MAX_NESTING);
                    let all = all.ok()?;
                    let mut kernels = all["amdhsa.kernels"].as_array()?.iter();
                    kernels
                        .find(|it| it[".symbol"].as_str() == Some(&symbol))
                        .cloned()
                })
        })
    }

    fn segments(&self, kind: u32) -> impl Iterator<Item = ProgramHeader64<Le>> {
        (self.table::<ProgramHeader64<Le>>(self.header.e_phoff.get(Le)))
            .take(self.header.e_phnum.get(Le).into())
            .filter(move |segment| segment.p_type.get(Le) == kind)
    }

    /// The values from the ELF address `start` to the end of mapped memory.
    fn table<T: object::Pod>(&self, start: u64) -> impl Iterator<Item = T> {
        let addresses = (self.base.wrapping_add(start)..u64::MAX).step_by(size_of::<T>());
        addresses.map_while(|address| read(self.port, address))
    }
}

fn read<T: object::Pod>(port: Port<'_>, address: u64) -> Option<T> {
    let mut words = [0u64; 8];
    let bytes = &mut bytemuck::bytes_of_mut(&mut words)[..size_of::<T>()];
    (port.reach(Operation::Load, address, bytes.len()).ok()?).read(bytes, 1);
    Some(*object::from_bytes(bytes).ok()?.0)
}
