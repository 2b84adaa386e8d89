//! Where a loaded translation unit came from, so that a capture can have its code for every target.

use std::path::PathBuf;

use crate::Result;
use crate::code::{Plain, Source, Unit};
use crate::error::error;

pub(crate) enum Origin {
    Embedded(&'static [u8]),
    Copy(Vec<u8>),
    /// A library may hold gigabytes for other targets, so it is read again.
    File {
        path: PathBuf,
        unit: usize,
        checksum: u32,
    },
}

impl Origin {
    pub(crate) fn of(source: Source<'_>, unit: Unit<'_>) -> Self {
        match source {
            Source::Path(path) => Self::File {
                path: path.canonicalize().unwrap_or_else(|_| path.to_owned()),
                unit: unit.number(),
                checksum: crc32fast::hash(&unit.to_file()),
            },
            Source::Bytes(_) | Source::File(_) => Self::Copy(unit.to_file().into_owned()),
        }
    }

    /// A code object or a bundle.
    pub(super) fn code(&self) -> Result<Vec<u8>> {
        match self {
            Self::Embedded(code) => Ok(code.to_vec()),
            Self::Copy(code) => Ok(code.clone()),
            Self::File {
                path,
                unit: number,
                checksum,
            } => {
                let mut code = None;
                let read = Source::Path(path).for_each_unit(|unit| {
                    if unit.number() == *number {
                        code = Some(unit.to_file().into_owned());
                    }
                    Ok(())
                });
                let path = Plain(path.display());
                read.map_err(|cause| cause.context(&path))?;
                let changed = || error!(Load, "`{path}` has changed; load it again");
                (code.filter(|code| crc32fast::hash(code) == *checksum)).ok_or_else(changed)
            }
        }
    }
}
