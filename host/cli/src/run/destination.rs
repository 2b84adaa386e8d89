//! Where an output goes, settled before the kernel runs.

use std::ffi::CString;
use std::fs::{self, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use aqlrt::code::Plain;
use tempfile::TempDir;

use crate::failure::Failure;

/// As many as Linux follows.
const MAX_LINKS: usize = 40;

pub(super) struct Destination {
    /// As the user spelt it.
    pub(super) given: PathBuf,
    pub(super) kind: Kind,
}

pub(super) enum Kind {
    /// A file to make or replace, by a path without links.
    File(PathBuf),
    /// A device, a pipe or an open descriptor, which can only be written to.
    Stream,
    StandardOutput,
}

impl Destination {
    /// Refuses a place that cannot be written, and leaves it as it is.
    pub(super) fn check(given: &Path) -> Result<Self, Failure> {
        Ok(Self {
            kind: kind_of(given).map_err(|cause| cannot_write(given, &cause))?,
            given: given.to_owned(),
        })
    }

    pub(super) fn file(&self) -> Option<&Path> {
        match &self.kind {
            Kind::File(path) => Some(path),
            Kind::Stream | Kind::StandardOutput => None,
        }
    }
}

pub(super) fn cannot_write(path: &Path, cause: &io::Error) -> Failure {
    Failure::Work(format!("cannot write `{}`: {cause}", Plain(path.display())))
}

/// A private folder beside `file`, from which a rename can reach that.
pub(super) fn folder_beside(file: &Path) -> io::Result<TempDir> {
    let folder = tempfile::Builder::new()
        .prefix(".aqlrt-")
        .tempdir_in(file.parent().unwrap_or(file));
    // Its text would name the folder that was never made.
    folder.map_err(|cause| cause.kind().into())
}

fn kind_of(given: &Path) -> io::Result<Kind> {
    let existing = match fs::metadata(given) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => None,
        facts => Some(facts?),
    };
    if existing.as_ref().is_some_and(is_standard_output) {
        return Ok(Kind::StandardOutput);
    }
    let name = given.as_os_str().as_bytes();
    if existing.as_ref().is_some_and(Metadata::is_dir)
        || name.ends_with(b"/")
        || name.ends_with(b"/.")
    {
        return Err(io::Error::other("it is a folder; name a file"));
    }
    if let Some(facts) = &existing {
        if facts.file_type().is_socket() || facts.file_type().is_block_device() {
            return Err(io::Error::other("it is a socket or a disk; name a file"));
        }
        check_writable(given)?;
    }
    match follow_links(given)?.filter(|_| existing.is_none_or(|it| it.is_file())) {
        Some(file) => folder_beside(&file).map(|_| Kind::File(file)),
        None => Ok(Kind::Stream),
    }
}

fn is_standard_output(facts: &Metadata) -> bool {
    let is_same = |ours: Metadata| (ours.dev(), ours.ino()) == (facts.dev(), facts.ino());
    fs::metadata("/proc/self/fd/1").is_ok_and(is_same)
}

/// A rename would replace even a file that is read-only.
fn check_writable(path: &Path) -> io::Result<()> {
    let path = CString::new(path.as_os_str().as_bytes())?;
    // SAFETY: the path ends in NUL.
    match unsafe { libc::access(path.as_ptr(), libc::W_OK) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

/// The file that `path` leads to, which need not exist. `None` if it stands for an open descriptor.
fn follow_links(path: &Path) -> io::Result<Option<PathBuf>> {
    let mut path = std::path::absolute(path)?;
    for _ in 0..MAX_LINKS {
        let (folder, name) = (path.parent().zip(path.file_name())).ok_or(ErrorKind::NotFound)?;
        let folder = folder.canonicalize().map_err(|cause| match cause.kind() {
            ErrorKind::NotFound => io::Error::other("its folder does not exist; make that first"),
            _ => cause,
        })?;
        path = match fs::read_link(folder.join(name)) {
            Ok(_) if folder.starts_with("/proc") => return Ok(None),
            Ok(target) => folder.join(target),
            Err(_) => return Ok(Some(folder.join(name))),
        };
    }
    Err(io::Error::from_raw_os_error(libc::ELOOP))
}
