//! Translation units: each has the same kernels, for some targets.

use std::ops::Range;

use super::compressed::{self, Allowance};
use super::layout::Layout;
use super::{Header, Object, Plain, Target, bundle, damaged, some_of};
use crate::Result;
use crate::error::bail;

const MANIFEST_LABEL: &str = "aqlrt-manifest-1";

/// One bundle or bare code object.
pub(super) struct Index {
    #[cfg_attr(not(feature = "capture"), allow(dead_code))]
    stored: Stored,
    /// What the ranges are of, if not of the file.
    expanded: Option<Vec<u8>>,
    objects: Vec<(Target, Range<usize>)>,
    manifest: Option<Range<usize>>,
}

/// How the file holds a unit.
#[cfg_attr(not(feature = "capture"), allow(dead_code))]
enum Stored {
    Whole(Range<usize>),
    Sections(Vec<bundle::Entry>),
}

impl Index {
    fn new(stored: Stored) -> Self {
        Self {
            stored,
            expanded: None,
            objects: Vec::new(),
            manifest: None,
        }
    }
}

/// An [`Index`] and its bytes.
#[derive(Clone, Copy)]
pub(crate) struct Unit<'a> {
    number: usize,
    index: &'a Index,
    bytes: &'a [u8],
    #[cfg_attr(not(feature = "capture"), allow(dead_code))]
    file: &'a [u8],
}

impl<'a> Unit<'a> {
    pub(super) fn new(number: usize, index: &'a Index, file: &'a [u8]) -> Self {
        let bytes = index.expanded.as_deref().unwrap_or(file);
        Self {
            number,
            index,
            bytes,
            file,
        }
    }

    /// A file that holds it alone, compressed if it came so.
    #[cfg(feature = "capture")]
    pub(crate) fn to_file(self) -> std::borrow::Cow<'a, [u8]> {
        match &self.index.stored {
            Stored::Whole(range) => self.file[range.clone()].into(),
            Stored::Sections(entries) => bundle::write(entries, self.file).into(),
        }
    }

    pub(crate) fn number(self) -> usize {
        self.number
    }

    pub(super) fn objects(self) -> impl Iterator<Item = Object<'a>> {
        (self.index.objects.iter()).map(move |(target, range)| Object {
            unit: self.number,
            target,
            bytes: &self.bytes[range.clone()],
        })
    }

    /// It has one if `aqlrt-build` made it.
    pub(super) fn manifest(self) -> Option<&'a [u8]> {
        Some(&self.bytes[self.index.manifest.clone()?])
    }
}

/// Gives `visit` each unit in turn, so that only one need be expanded at a time.
pub(super) fn walk(
    file: &[u8],
    layout: Layout,
    visit: impl FnMut(Index) -> Result<()>,
) -> Result<()> {
    let mut walk = Walk {
        file,
        visit,
        allowance: Allowance::of_file(file.len()),
        found: false,
        others: Vec::new(),
    };
    match layout {
        Layout::Object => walk.found(Index {
            objects: vec![(Header::target(file)?, 0..file.len())],
            ..Index::new(Stored::Whole(0..file.len()))
        })?,
        Layout::Entries(entries) => {
            walk.bundle(Stored::Sections(entries.clone()), entries, 0, None)?
        }
        Layout::Bundles(ranges) => ranges.into_iter().try_for_each(|it| walk.bundles(it))?,
    }
    match walk.others.as_slice() {
        _ if walk.found => Ok(()),
        [] => bail!(
            Load,
            "the bundle has code for no GPU; compile it with `--offload-arch=TARGET`"
        ),
        others => bail!(
            Load,
            "the bundle has no AMDGPU code object, only {}; compile it with `--offload-arch=TARGET`",
            some_of(others.iter(), 4)
        ),
    }
}

struct Walk<'a, F> {
    file: &'a [u8],
    visit: F,
    allowance: Allowance,
    found: bool,
    /// The entries that are for no GPU that we know, of the first bundle that has any.
    others: Vec<String>,
}

impl<F: FnMut(Index) -> Result<()>> Walk<'_, F> {
    fn found(&mut self, index: Index) -> Result<()> {
        self.found = true;
        (self.visit)(index)
    }

    /// The linker lays them end to end, with zeros between.
    fn bundles(&mut self, Range { mut start, end }: Range<usize>) -> Result<()> {
        while let Some(zeros) = self.file[start..end].iter().position(|it| *it != 0) {
            start += zeros;
            let rest = &self.file[start..end];
            start += if rest.starts_with(compressed::MAGIC) {
                let (plain, len) = compressed::expand(rest, &mut self.allowance)?;
                let stored = Stored::Whole(start..start + len);
                self.bundle(stored, bundle::read(&plain)?.0, 0, Some(plain))?;
                len
            } else if rest.starts_with(bundle::MAGIC) {
                let (entries, len) = bundle::read(rest)?;
                self.bundle(Stored::Whole(start..start + len), entries, start, None)?;
                len
            } else {
                return Err(damaged(
                    "file",
                    "where an offload bundle should start there is none",
                ));
            };
        }
        Ok(())
    }

    /// The entries count from `base`.
    fn bundle(
        &mut self,
        stored: Stored,
        entries: Vec<bundle::Entry>,
        base: usize,
        expanded: Option<Vec<u8>>,
    ) -> Result<()> {
        let (mut index, mut others) = (Index::new(stored), Vec::new());
        for bundle::Entry { label, range } in entries {
            let range = base + range.start..base + range.end;
            let bytes = &expanded.as_deref().unwrap_or(self.file)[range.clone()];
            match Target::parse(&label) {
                // The bundler takes a triple alone, too.
                Some(target) if !target.has_processor() => {
                    index.objects.push((Header::target(bytes)?, range));
                }
                Some(target) => index.objects.push((target, range)),
                None if label == MANIFEST_LABEL => index.manifest = Some(range),
                None if label.starts_with("host-") => {}
                None if label.contains("spirv") => {
                    others.push(format!("SPIR-V (`{}`)", Plain(label)))
                }
                None => others.push(format!("`{}`", Plain(label))),
            }
        }
        if self.others.is_empty() {
            self.others = others;
        }
        match index.objects.is_empty() {
            true => Ok(()),
            false => self.found(Index { expanded, ..index }),
        }
    }
}
