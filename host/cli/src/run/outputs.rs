//! Writing a run's outputs: all of them, or none.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::Path;

use aqlrt::code::Plain;
use tempfile::TempDir;

use super::destination::{Destination, Kind, cannot_write, folder_beside};
use crate::failure::{Failure, complain};
use crate::interruption::Postponed;

/// The new contents of one file. Dropping it takes them back, unless they are to stay.
struct Replacement<'a> {
    file: &'a Path,
    given: &'a Path,
    /// It holds `new`, and then `old`.
    folder: TempDir,
    undo: Undo,
}

enum Undo {
    Nothing,
    Remove,
    Restore,
}

/// Writes each of `outputs`, and then calls `last`. If anything fails, every file is as it was.
pub(super) fn write_all(
    outputs: &[(&Destination, Vec<u8>)],
    last: impl FnOnce() -> Result<(), Failure>,
) -> Result<(), Failure> {
    // First, since a stream may block, and cannot be taken back.
    for (to, contents) in outputs {
        let written = match to.kind {
            Kind::File(_) => continue,
            Kind::Stream => (File::options().append(true).open(&to.given))
                .and_then(|mut stream| stream.write_all(contents)),
            Kind::StandardOutput => {
                (io::stdout().write_all(contents)).and_then(|()| io::stdout().flush())
            }
        };
        match written {
            Err(cause) if cause.kind() != ErrorKind::BrokenPipe => {
                return Err(cannot_write(&to.given, &cause));
            }
            _ => {}
        }
    }

    let interruption = Postponed::new();
    let mut replacements = Vec::new();
    for (to, contents) in outputs {
        if let Some(file) = to.file() {
            let staged = Replacement::stage(file, &to.given, contents);
            replacements.push(staged.map_err(|cause| cannot_write(&to.given, &cause))?);
        }
        if interruption.has_come() {
            return Err(Failure::work("interrupted"));
        }
    }
    for replacement in &mut replacements {
        (replacement.put_in_place()).map_err(|cause| cannot_write(replacement.given, &cause))?;
    }
    last()?;
    (replacements.iter_mut()).for_each(|it| it.undo = Undo::Nothing);
    Ok(())
}

impl<'a> Replacement<'a> {
    fn stage(file: &'a Path, given: &'a Path, contents: &[u8]) -> io::Result<Self> {
        let folder = folder_beside(file)?;
        let mut new = File::create_new(folder.path().join("new"))?;
        if let Ok(old) = fs::metadata(file) {
            // Not every file system has permissions.
            let _ = new.set_permissions(old.permissions());
        }
        new.write_all(contents)?;
        new.sync_all()?;
        Ok(Self {
            file,
            given,
            folder,
            undo: Undo::Nothing,
        })
    }

    fn put_in_place(&mut self) -> io::Result<()> {
        let [new, old] = ["new", "old"].map(|name| self.folder.path().join(name));
        if self.file.is_file() {
            // With a link, there is no moment at which the file is missing.
            fs::hard_link(self.file, &old).or_else(|_| fs::rename(self.file, &old))?;
            self.undo = Undo::Restore;
            return fs::rename(new, self.file);
        }
        fs::rename(new, self.file).map(|()| self.undo = Undo::Remove)
    }
}

impl Drop for Replacement<'_> {
    fn drop(&mut self) {
        let old = self.folder.path().join("old");
        match self.undo {
            Undo::Nothing => {}
            Undo::Remove => _ = fs::remove_file(self.file),
            Undo::Restore => {
                if let Err(cause) = fs::rename(&old, self.file) {
                    self.folder.disable_cleanup(true);
                    let (file, old) = (Plain(self.given.display()), Plain(old.display()));
                    complain(format!(
                        "cannot restore `{file}`, which is kept as `{old}`: {cause}"
                    ));
                }
            }
        }
    }
}
