//! A capture on disk: read with no trust, and written in one step.

use std::ffi::CString;
use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use super::manifest::{self, MAX_MANIFEST_BYTES, Manifest, Stored};
use super::{Capture, Files};
use crate::code::Plain;
use crate::error::error;
use crate::{Error, Result};

/// A folder of ours beside the target. Dropping it removes whatever then has its name.
struct Staging(PathBuf);

pub(super) fn read(folder: &Path) -> Result<Capture, String> {
    if !(fs::metadata(folder).map_err(|cause| cause.to_string())?).is_dir() {
        return Err(format!(
            "it is not a folder; name the one that holds {}",
            manifest::NAME
        ));
    }
    let manifest = read_manifest(folder)?;
    // Every size first, so that a cut copy is refused at once.
    (manifest.files()).try_for_each(|stored| open_stored(folder, stored).map(drop))?;
    let mut files = Files::default();
    for stored in manifest.files() {
        let name = &stored.file;
        let contents = contents(open_stored(folder, stored)?, stored.bytes);
        let contents = contents.map_err(|cause| unreadable(name, &cause))?;
        if files.add(name.clone(), contents) != *stored {
            return Err(format!(
                "`{name}` does not match its checksum; copy or capture it again"
            ));
        }
    }
    Ok(Capture { manifest, files })
}

fn read_manifest(folder: &Path) -> Result<Manifest, String> {
    let (file, bytes) = open(folder, manifest::NAME)?;
    if bytes > MAX_MANIFEST_BYTES {
        return Err(format!(
            "its {} has {bytes} bytes, and the most is {MAX_MANIFEST_BYTES}",
            manifest::NAME
        ));
    }
    let text = contents(file, bytes).map_err(|cause| unreadable(manifest::NAME, &cause))?;
    Manifest::parse(&text)
}

fn open_stored(folder: &Path, stored: &Stored) -> Result<File, String> {
    match open(folder, &stored.file)? {
        (file, bytes) if bytes == stored.bytes => Ok(file),
        (_, bytes) => Err(format!(
            "`{}` has {bytes} bytes, not {}; copy or capture it again",
            stored.file, stored.bytes
        )),
    }
}

/// An ordinary file and its size. A link could lead out of the folder, and a pipe could block.
fn open(folder: &Path, name: &str) -> Result<(File, u64), String> {
    let flags = libc::O_NOFOLLOW | libc::O_NONBLOCK;
    let file = (File::options().read(true).custom_flags(flags)).open(folder.join(name));
    match file.and_then(|file| Ok((file.metadata()?, file))) {
        Ok((facts, file)) if facts.is_file() => Ok((file, facts.len())),
        Err(cause) if cause.raw_os_error() != Some(libc::ELOOP) => Err(unreadable(name, &cause)),
        _ => Err(format!(
            "`{name}` is a link, a folder or a device; put the file itself there"
        )),
    }
}

fn contents(file: File, bytes: u64) -> io::Result<Vec<u8>> {
    let mut contents = Vec::new();
    contents.try_reserve_exact(bytes as usize)?;
    file.take(bytes).read_to_end(&mut contents)?;
    Ok(contents)
}

fn unreadable(name: &str, cause: &io::Error) -> String {
    match cause.kind() {
        ErrorKind::NotFound => format!("it has no `{name}`"),
        _ => format!("cannot read `{name}`: {cause}"),
    }
}

/// Says ahead of a launch whether [`Capture::save`] could write to `folder`, and leaves it as it is.
///
/// # Errors
/// It holds something other than a capture, or the folder that it is in cannot be written.
pub fn check_folder(folder: impl AsRef<Path>) -> Result<()> {
    let folder = folder.as_ref();
    let staging = replaceable(folder).and_then(|target| Staging::beside(&target));
    staging.map(drop).map_err(|cause| unsaved(folder, &cause))
}

pub(super) fn write(capture: &Capture, folder: &Path) -> Result<()> {
    let write = || {
        let text = capture.manifest.to_text();
        if text.len() as u64 > MAX_MANIFEST_BYTES {
            return Err(io::Error::other("it has too many arguments and variables"));
        }
        let staging = Staging::beside(&replaceable(folder)?)?;
        let files = (capture.files.0.iter()).map(|(name, contents)| (&name[..], &contents[..]));
        for (name, contents) in files.chain([(manifest::NAME, text.as_bytes())]) {
            let mut file = File::create_new(staging.0.join(name))?;
            file.write_all(contents)?;
            file.sync_all()?;
        }
        // Not every file system can sync a folder.
        let _ = File::open(&staging.0)?.sync_all();
        // Again, since writing may have taken long.
        staging.replace(&replaceable(folder)?)
    };
    write().map_err(|cause| unsaved(folder, &cause))
}

fn unsaved(folder: &Path, cause: &io::Error) -> Error {
    let folder = Plain(folder.display());
    error!(System, "cannot save a capture to `{folder}`: {cause}")
}

/// `folder` without links, if nothing but a capture would go with it.
fn replaceable(folder: &Path) -> io::Result<PathBuf> {
    let refuse = |reason: &str| Err(io::Error::other(format!("{reason}; name a new folder")));
    let target = match folder.canonicalize() {
        Err(cause) if cause.kind() == ErrorKind::NotFound => return new_folder(folder),
        target => target?,
    };
    if !target.is_dir() {
        return refuse("it is a file");
    }
    if std::env::current_dir().is_ok_and(|it| it == target) {
        return refuse("it is the current folder, which would be replaced");
    }
    let entries = fs::read_dir(&target)?.collect::<io::Result<Vec<_>>>()?;
    if entries.is_empty() {
        return Ok(target);
    }
    let Ok(old) = read_manifest(&target) else {
        return refuse("it holds files, and is no capture that this aqlrt can read");
    };
    let mut ours = Vec::from_iter(old.files().map(|it| &it.file[..]).chain([manifest::NAME]));
    ours.sort_unstable();
    for entry in entries {
        let name = entry.file_name().to_string_lossy().into_owned();
        if ours.binary_search(&&name[..]).is_err() || entry.file_type()?.is_dir() {
            let name = Plain(name);
            return refuse(&format!("it holds `{name}`, which is no part of a capture"));
        }
    }
    Ok(target)
}

fn new_folder(folder: &Path) -> io::Result<PathBuf> {
    let folder = std::path::absolute(folder)?;
    let parent = folder.parent().and_then(|it| it.canonicalize().ok());
    match parent.zip(folder.file_name()).map(|(to, it)| to.join(it)) {
        Some(target) if target.is_symlink() => Err(io::Error::other("it is a link to nothing")),
        Some(target) => Ok(target),
        None => Err(io::Error::other(
            "the folder that it would be in does not exist; make that first",
        )),
    }
}

impl Staging {
    fn beside(target: &Path) -> io::Result<Self> {
        let path = unused_name_beside(target);
        fs::create_dir(&path).map(|()| Self(path))
    }

    fn replace(self, target: &Path) -> io::Result<()> {
        let Ok(old) = fs::metadata(target) else {
            return fs::rename(&self.0, target);
        };
        // Not every file system has permissions.
        let _ = fs::set_permissions(&self.0, old.permissions());
        match exchange(&self.0, target) {
            Err(cause) if matches!(cause.raw_os_error(), Some(libc::EINVAL | libc::ENOSYS)) => {
                self.replace_in_two_steps(target)
            }
            outcome => outcome,
        }
    }

    /// For file systems that cannot exchange, such as NFS.
    fn replace_in_two_steps(self, target: &Path) -> io::Result<()> {
        let aside = unused_name_beside(target);
        fs::rename(target, &aside)?;
        fs::rename(&self.0, target).inspect_err(|_| _ = fs::rename(&aside, target))?;
        drop(Self(aside));
        Ok(())
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.0);
    }
}

fn unused_name_beside(target: &Path) -> PathBuf {
    target.with_file_name(format!(".aqlrt-{:016x}", RandomState::new().hash_one(0)))
}

fn exchange(a: &Path, b: &Path) -> io::Result<()> {
    let [a, b] = [a, b].map(|path| CString::new(path.as_os_str().as_bytes()));
    let (a, b, here, flags) = (a?, b?, libc::AT_FDCWD, libc::RENAME_EXCHANGE);
    // SAFETY: both paths end in NUL.
    match unsafe { libc::renameat2(here, a.as_ptr(), here, b.as_ptr(), flags) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}
