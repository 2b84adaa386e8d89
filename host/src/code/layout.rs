//! Where in a file its GPU code lies. Of a host's program this reads the section table alone.

use std::io::{Read, Seek};
use std::ops::Range;

use object::elf::{self, FileHeader64};
use object::read::elf::{FileHeader, SectionHeader};
use object::{LittleEndian as Le, ReadCache, ReadRef};

use super::{Header, bundle, compressed, damaged, format, header};
use crate::error::{bail, error};
use crate::{Error, Result};

/// Where HIP and `aqlrt-build` embed their bundles.
const BUNDLE_SECTIONS: [&[u8]; 2] = [b".hip_fatbin", b".aqlrt_fatbin"];

/// Sections that tell why a host's file has no bundle.
const OTHER_SECTIONS: [(&[u8], &str); 2] = [
    (
        b".nv_fatbin",
        "its GPU code is a CUDA fatbin, for NVIDIA GPUs; compile it with HIP for an AMD GPU",
    ),
    (
        b".llvm.offloading",
        "its GPU code is an LLVM offload binary, as OpenMP and `-fgpu-rdc` make; \
         link it with clang if it is HIP, or else extract its image with `llvm-offload-binary`",
    ),
];

/// What a file's GPU code consists of.
pub(super) enum Layout {
    /// It is one code object.
    Object,
    /// Each range holds bundles, one after another.
    Bundles(Vec<Range<usize>>),
    /// One bundle, as the bundler writes it into a host's object: a section for each entry.
    Entries(Vec<bundle::Entry>),
}

impl Layout {
    /// The span of `file` that holds its code, and the layout of that span.
    pub(super) fn of(file: impl Read + Seek) -> Result<(Range<usize>, Self)> {
        let file = &ReadCache::new(file);
        let unreadable = |()| error!(Load, "it cannot be read");
        let len = file.len().map_err(unreadable)?;
        let start = file.read_bytes_at(0, len.min(format::TELLING_BYTES as u64));
        let (start, whole) = (start.map_err(unreadable)?, 0..len as usize);
        if start.starts_with(bundle::MAGIC) || start.starts_with(compressed::MAGIC) {
            return Ok((whole.clone(), Self::Bundles(vec![whole])));
        }
        match header::of_elf(start) {
            Some(header) if format::is_host(header.e_machine.get(Le)) => {
                of_host(&header, file, len)
            }
            _ => Header::read(start).map(|_| (whole, Self::Object)),
        }
    }
}

fn broken(reason: impl std::fmt::Display) -> Error {
    damaged("host program", reason)
}

fn of_host<'a>(
    header: &FileHeader64<Le>,
    file: impl ReadRef<'a>,
    len: u64,
) -> Result<(Range<usize>, Layout)> {
    let sections = header.section_headers(Le, file).map_err(broken)?;
    if sections.is_empty() {
        bail!(
            Load,
            "it is a host program with no section table, so its GPU code cannot be found; \
             use a copy that has one"
        );
    }
    let names = header.shstrndx(Le, file).map_err(broken)?;
    let names = sections.get(names as usize).map(|it| it.data(Le, file));
    let names =
        (names.and_then(|it| it.ok())).ok_or_else(|| broken("its sections have no names"))?;

    let (mut bundles, mut entries, mut other, mut unclaimed) = (Vec::new(), Vec::new(), None, len);
    for section in sections
        .iter()
        .filter(|it| it.sh_type(Le) != elf::SHT_NOBITS)
    {
        let name = names
            .get(section.sh_name(Le) as usize..)
            .unwrap_or_default();
        let name = name[..name.len().min(bundle::MAX_LABEL_BYTES)]
            .split(|it| *it == 0)
            .next();
        let name = name.unwrap_or_default();
        let (offset, size) = (section.sh_offset(Le), section.sh_size(Le));
        let mut claim = || {
            let left = unclaimed.checked_sub(size).filter(|_| offset <= len - size);
            unclaimed = left.ok_or_else(|| broken("its GPU code lies outside it"))?;
            Ok::<_, Error>(offset as usize..(offset + size) as usize)
        };
        if BUNDLE_SECTIONS.contains(&name) && size > 0 {
            bundles.push(claim()?);
        } else if let Some(label) = name.strip_prefix(bundle::MAGIC) {
            let (label, range) = (String::from_utf8_lossy(label).into_owned(), claim()?);
            entries.push(bundle::Entry { label, range });
        }
        other = other.or(OTHER_SECTIONS.iter().find(|it| it.0 == name));
    }

    if let Some(span) = narrow(bundles.iter_mut().collect()) {
        return Ok((span, Layout::Bundles(bundles)));
    }
    if let Some(span) = narrow(entries.iter_mut().map(|it| &mut it.range).collect()) {
        return Ok((span, Layout::Entries(entries)));
    }
    let what = match header.e_type(Le) {
        elf::ET_REL => "an unlinked host object",
        _ => "a host program or library",
    };
    match other {
        Some((_, cause)) => bail!(Load, "it is {what}, and {cause}"),
        None => bail!(
            Load,
            "it is {what} with no GPU code (host-only: it has no `.hip_fatbin` section); \
             compile its kernels with `--offload-arch=TARGET`, or name the library that holds them"
        ),
    }
}

/// The span that covers `ranges`, which then count from its start.
fn narrow(ranges: Vec<&mut Range<usize>>) -> Option<Range<usize>> {
    let start = ranges.iter().map(|it| it.start).min()?;
    let end = ranges.iter().map(|it| it.end).max()?;
    for range in ranges {
        *range = range.start - start..range.end - start;
    }
    Some(start..end)
}
