//! The per-user cache: directories that are filled once and never changed.

use std::fs::{self, File, TryLockError};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::{env, io};

use crate::error::{At, Result, error};
use crate::outer_cargo;

pub(crate) const VARIABLE: &str = "AQLRT_CACHE_DIR";

/// A variable's value as a path; empty counts as unset.
pub(crate) fn path_variable(name: &str) -> Option<PathBuf> {
    env::var_os(name)
        .filter(|value| !value.is_empty())
        .map(PathBuf::from)
}

pub(crate) fn root() -> Result<PathBuf> {
    let root = path_variable(VARIABLE)
        .or_else(|| Some(path_variable("XDG_CACHE_HOME")?.join("aqlrt")))
        .or_else(|| Some(env::home_dir()?.join(".cache/aqlrt")))
        .ok_or_else(|| error!("there is no home directory to keep a cache in; set {VARIABLE}"))?;
    std::path::absolute(&root).at(&root)
}

/// A short name for `value`, the same in every build by one compiler.
pub(crate) fn key(value: impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}

/// Returns the cache's directory `name`, which `fill` makes if it is not there.
///
/// One process fills while the others wait. It works under another name and renames at the end,
/// so an interrupted build leaves nothing that could pass for a finished one.
pub(crate) fn entry(name: &str, fill: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    entry_in(&root()?, name, fill)
}

fn entry_in(root: &Path, name: &str, fill: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    let finished = root.join(name);
    if finished.is_dir() {
        return Ok(finished);
    }
    let _lock = fs::create_dir_all(root)
        .and_then(|()| File::create(root.join(format!("{name}.lock"))))
        .and_then(|file| lock(file, name))
        .at(root)
        .map_err(|cause| error!("{cause}; set {VARIABLE} to a directory that can be written"))?;
    if !finished.is_dir() {
        let partial = root.join(format!("{name}.partial"));
        if partial.exists() {
            fs::remove_dir_all(&partial).at(&partial)?;
        }
        fill(&partial)?;
        fs::rename(&partial, &finished).at(&finished)?;
    }
    Ok(finished)
}

fn lock(file: File, name: &str) -> io::Result<File> {
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::Error(cause)) => Err(cause),
        Err(TryLockError::WouldBlock) => {
            let work = format!("waiting for another build to finish {name}");
            outer_cargo::announce("Blocking", &work);
            file.lock().map(|()| file)
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
    use std::thread;
    use std::time::Duration;

    use super::*;

    #[test]
    fn one_of_many_builders_fills_and_all_see_it_finished() {
        let root = tempfile::tempdir().unwrap();
        let fills = AtomicU32::new(0);
        let fill = |directory: &Path| {
            fills.fetch_add(1, Relaxed);
            fs::create_dir(directory).at(directory)?;
            // Time for the others to arrive.
            thread::sleep(Duration::from_millis(100));
            fs::write(directory.join("last"), "").at(directory)
        };
        thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| {
                    assert!(
                        entry_in(root.path(), "e", fill)
                            .unwrap()
                            .join("last")
                            .exists()
                    )
                });
            }
        });
        assert_eq!(fills.into_inner(), 1);
    }

    #[test]
    fn what_an_interrupted_builder_left_is_discarded() {
        let root = tempfile::tempdir().unwrap();
        let interrupted = entry_in(root.path(), "e", |directory| {
            fs::create_dir_all(directory.join("half")).at(directory)?;
            Err(error!("interrupted"))
        });
        assert!(interrupted.is_err());
        let finished = entry_in(root.path(), "e", |directory| {
            fs::create_dir(directory).at(directory)
        });
        assert_eq!(fs::read_dir(finished.unwrap()).unwrap().count(), 0);
    }
}
