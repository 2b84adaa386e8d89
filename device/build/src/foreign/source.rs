//! One source, and its language.

use std::borrow::Cow;
use std::fs;
use std::path::{Component, Path, PathBuf};

use crate::error::{At, Result, bail};

#[derive(Clone, Debug)]
pub(super) struct Source {
    /// A file's path, or what diagnostics call one in memory.
    pub(super) name: PathBuf,
    pub(super) in_memory: Option<Vec<u8>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Language {
    C,
    OpenCl,
    Hip,
    /// Text or bitcode.
    Ir,
}

impl Source {
    pub(super) fn file(path: &Path) -> Self {
        // Clang would take these for a flag or for a file of flags.
        let is_odd = matches!(path.as_os_str().as_encoded_bytes(), [b'-' | b'@', ..]);
        Self {
            name: Path::new(if is_odd { "." } else { "" }).join(path),
            in_memory: None,
        }
    }

    pub(super) fn in_memory(name: &Path, contents: &[u8]) -> Self {
        Self {
            name: name.to_owned(),
            in_memory: Some(contents.to_vec()),
        }
    }

    /// `None` for a header in memory.
    pub(super) fn language(&self) -> Result<Option<Language>> {
        let name = self.name.display();
        let is_plain = |part| matches!(part, Component::Normal(_));
        if self.in_memory.is_some() && !self.name.components().all(is_plain) {
            bail!(
                "`{name}` cannot name a source in memory; use a relative path with no `.` or `..`"
            );
        }
        let extension = self.name.extension().unwrap_or_default();
        Ok(Some(match extension.as_encoded_bytes() {
            b"c" => Language::C,
            b"cl" => Language::OpenCl,
            b"hip" => Language::Hip,
            b"ll" | b"bc" => Language::Ir,
            b"h" | b"hpp" | b"inc" if self.in_memory.is_some() => return Ok(None),
            _ => bail!(
                "the language of `{name}` is not known; end its name in .c, .cl, .hip, .ll or .bc"
            ),
        }))
    }

    pub(super) fn contents(&self) -> Result<Cow<'_, [u8]>> {
        if let Some(contents) = &self.in_memory {
            return Ok(contents.into());
        }
        if !fs::metadata(&self.name).at(&self.name)?.is_file() {
            bail!("{} is not an ordinary file", self.name.display());
        }
        Ok(fs::read(&self.name).at(&self.name)?.into())
    }
}
