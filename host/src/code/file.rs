//! Whole files.

use std::fmt;
use std::fs::OpenOptions;
use std::io::{self, Cursor, Read, Seek, SeekFrom};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use super::layout::Layout;
use super::unit::{self, Index, Unit};
use super::{Object, Plain};
use crate::error::{bail, error};
use crate::{Error, Result};

const MAX_FILE_BYTES: u64 = 32 << 30;

/// A code object of version 4, 5 or 6; an offload bundle, plain or compressed; or a host's program,
/// library or object with bundles in it.
///
/// It holds all its GPU code in memory, decompressed. Each [`Object`] is checked when it is used.
pub struct File {
    /// The part of the file that holds GPU code.
    bytes: Vec<u8>,
    units: Vec<Index>,
}

impl File {
    /// Reads the regular file at `path`.
    ///
    /// # Errors
    /// [`Load`](crate::ErrorKind::Load), naming the path: it cannot be read, has more than 32 GiB, or
    /// is refused as by [`parse`](Self::parse).
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let file = read_code(path).and_then(|(bytes, layout)| Self::new(bytes, layout));
        file.map_err(|cause| cause.context(Plain(path.display())))
    }

    /// Reads a file that is in memory.
    ///
    /// # Errors
    /// [`Load`](crate::ErrorKind::Load): it is damaged, of another format, has no GPU code, or
    /// expands to more than 1 GiB and 1,000 times its size, or to more than 64 GiB.
    pub fn parse(bytes: impl Into<Vec<u8>>) -> Result<Self> {
        let mut bytes = bytes.into();
        let (span, layout) = Layout::of(Cursor::new(&bytes))?;
        bytes.truncate(span.end);
        bytes.drain(..span.start);
        Self::new(bytes, layout)
    }

    fn new(bytes: Vec<u8>, layout: Layout) -> Result<Self> {
        let mut units = Vec::new();
        unit::walk(&bytes, layout, |index| {
            units.push(index);
            Ok(())
        })?;
        Ok(Self { bytes, units })
    }

    /// Its code for each target of each translation unit, in the file's order. There is at least one.
    pub fn objects(&self) -> impl Iterator<Item = Object<'_>> {
        self.units().flat_map(Unit::objects)
    }

    fn units(&self) -> impl Iterator<Item = Unit<'_>> {
        let units = self.units.iter().enumerate();
        units.map(|(number, index)| Unit::new(number, index, &self.bytes))
    }
}

impl fmt::Debug for File {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.objects()).finish()
    }
}

/// Where the code to load is.
#[derive(Clone, Copy)]
pub(crate) enum Source<'a> {
    Bytes(&'a [u8]),
    Path(&'a Path),
    File(&'a File),
}

impl Source<'_> {
    /// Copies no bytes, and has one unit at a time expanded. There is at least one.
    pub(crate) fn for_each_unit(self, mut visit: impl FnMut(Unit<'_>) -> Result<()>) -> Result<()> {
        let read;
        let (bytes, layout) = match self {
            Self::File(file) => return file.units().try_for_each(visit),
            Self::Bytes(bytes) => {
                let (span, layout) = Layout::of(Cursor::new(bytes))?;
                (&bytes[span], layout)
            }
            Self::Path(path) => {
                let (bytes, layout) = read_code(path)?;
                read = bytes;
                (read.as_slice(), layout)
            }
        };
        let mut count = 0;
        unit::walk(bytes, layout, |index| {
            count += 1;
            visit(Unit::new(count - 1, &index, bytes))
        })
    }
}

fn unreadable(cause: io::Error) -> Error {
    error!(Load, "it cannot be read: {cause}")
}

/// The part of the file at `path` that holds GPU code.
fn read_code(path: &Path) -> Result<(Vec<u8>, Layout)> {
    // Else opening a FIFO would wait for a writer.
    let flags = libc::O_NONBLOCK | libc::O_NOCTTY;
    let file = OpenOptions::new().read(true).custom_flags(flags).open(path);
    let mut file = file.map_err(unreadable)?;
    let facts = file.metadata().map_err(unreadable)?;
    if facts.is_dir() {
        bail!(Load, "it is a directory; name a file in it");
    }
    if !facts.is_file() {
        bail!(
            Load,
            "it is a pipe, a socket or a device, not a regular file; copy the code to one"
        );
    }
    if facts.len() > MAX_FILE_BYTES {
        bail!(
            Load,
            "it has {} bytes, and the limit on a file's size is 32 GiB; build it for fewer targets",
            facts.len()
        );
    }
    let (span, layout) = Layout::of(&file)?;
    let (mut bytes, len) = (Vec::new(), span.len());
    (bytes.try_reserve_exact(len)).map_err(|_| {
        error!(
            Exhausted,
            "there is no memory for its {len} bytes of GPU code"
        )
    })?;
    (file.seek(SeekFrom::Start(span.start as u64))).map_err(unreadable)?;
    if (file.take(len as u64).read_to_end(&mut bytes)).map_err(unreadable)? < len {
        bail!(Load, "it was cut short while it was read; try again");
    }
    Ok((bytes, layout))
}
