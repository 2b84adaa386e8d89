//! A kernel's argument, as the command line gives it.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use aqlrt::code::Plain;

use crate::failure::Failure;
use crate::number;

/// The most that is read from a pipe or a device, which may never end.
const MAX_STREAM_BYTES: u64 = 1 << 30;

const FORMS: &str = "write TYPE:VALUE, where TYPE is u8 to u64, i8 to i64, f32 or f64; in:PATH; \
                     out:PATH:BYTES; inout:IN_PATH:OUT_PATH; bytes:PATH; lds:BYTES; or null";

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Argument {
    Scalar(Vec<u8>),
    /// A value, such as a struct, whose bytes are in this file.
    Value(PathBuf),
    Buffer {
        from: Contents,
        to: Option<PathBuf>,
    },
    Lds(usize),
    Null,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Contents {
    File(PathBuf),
    Zeros(usize),
}

impl Argument {
    pub(super) fn parse(text: OsString) -> Result<Self, String> {
        if text == "null" {
            return Ok(Self::Null);
        }
        let (kind, rest) = splits(text.as_bytes()).next().ok_or(FORMS)?;
        let buffer = |from, to| Self::Buffer { from, to };
        Ok(match kind {
            b"in" => buffer(Contents::File(path(rest)?), None),
            b"out" => {
                let (to, bytes) = splits(rest).last().ok_or("write out:PATH:BYTES")?;
                let bytes = number::bytes(&String::from_utf8_lossy(bytes))
                    .map_err(|cause| format!("{cause}; write out:PATH:BYTES"))?;
                buffer(Contents::Zeros(bytes), Some(path(to)?))
            }
            b"inout" => {
                let (from, to) = two_paths(rest)?;
                buffer(Contents::File(path(from)?), Some(path(to)?))
            }
            b"bytes" => Self::Value(path(rest)?),
            b"lds" => Self::Lds(number::bytes(&String::from_utf8_lossy(rest))?),
            _ => Self::Scalar(scalar(kind, &String::from_utf8_lossy(rest))?),
        })
    }

    pub(super) fn output(&self) -> Option<&Path> {
        match self {
            Self::Buffer { to, .. } => to.as_deref(),
            _ => None,
        }
    }
}

/// What lies before and after each colon.
fn splits(text: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    let colons = (0..text.len()).filter(|at| text[*at] == b':');
    colons.map(|at| (&text[..at], &text[at + 1..]))
}

fn path(text: &[u8]) -> Result<PathBuf, String> {
    match text {
        [] => Err("a path is missing".to_owned()),
        text => Ok(OsStr::from_bytes(text).into()),
    }
}

/// Among several colons, the one that ends the name of a file.
fn two_paths(text: &[u8]) -> Result<(&[u8], &[u8]), &'static str> {
    let mut ways = Vec::from_iter(splits(text));
    if ways.is_empty() {
        return Err("write inout:IN_PATH:OUT_PATH, which may be the same");
    }
    if ways.len() > 1 {
        let is_input = |path: &Path| path.exists() && !path.is_dir();
        ways.retain(|(from, _)| is_input(OsStr::from_bytes(from).as_ref()));
    }
    match ways[..] {
        [way] => Ok(way),
        [] => Err("it has several colons, and none of them ends the name of a file that exists"),
        _ => Err("several of its colons end the name of a file that exists; rename one of those"),
    }
}

fn scalar(kind: &[u8], text: &str) -> Result<Vec<u8>, String> {
    macro_rules! integer {
        ($type:ty) => {
            (number::integer(text, <$type>::MIN.into(), <$type>::MAX.into())? as $type)
                .to_le_bytes()
                .into()
        };
    }
    Ok(match kind {
        b"u8" => integer!(u8),
        b"u16" => integer!(u16),
        b"u32" => integer!(u32),
        b"u64" => integer!(u64),
        b"i8" => integer!(i8),
        b"i16" => integer!(i16),
        b"i32" => integer!(i32),
        b"i64" => integer!(i64),
        b"f32" => number::float::<f32>(text)?.to_le_bytes().into(),
        b"f64" => number::float::<f64>(text)?.to_le_bytes().into(),
        _ => return Err(FORMS.to_owned()),
    })
}

/// All of an input, which may be a pipe.
pub(super) fn read(path: &Path) -> Result<Vec<u8>, Failure> {
    let read = || {
        let file = File::open(path)?;
        let (size, mut contents) = (file.metadata()?.len(), Vec::new());
        let most = size.max(MAX_STREAM_BYTES);
        contents.try_reserve_exact(size as usize)?;
        if (&file).take(most).read_to_end(&mut contents)? as u64 == most
            && (&file).read(&mut [0])? > 0
        {
            return Err(io::Error::other(format!(
                "it goes on past {most} bytes; put so large an input in a file"
            )));
        }
        Ok(contents)
    };
    read().map_err(|cause: io::Error| {
        Failure::Work(format!("cannot read `{}`: {cause}", Plain(path.display())))
    })
}
