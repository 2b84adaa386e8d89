//! A trace's file: a JSON array that is whole after every write, shared by a process's runtimes.

use std::fs::{File, Metadata, TryLockError};
use std::io::{self, Write};
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Instant, SystemTime};

use crate::Result;
use crate::error::error;
use crate::util::{lock, warn};

/// The first element lets every other begin with a comma.
const HEAD: &str = r#"[{"ph":"M","name":"process_sort_index","pid":1,"args":{"sort_index":1}}"#;
const TAIL: &str = "\n]\n";

/// Every file that this process has traced to. A later runtime adds to one that is as it was left.
static FILES: Mutex<Vec<Arc<Mutex<Shared>>>> = Mutex::new(Vec::new());

struct Shared {
    path: PathBuf,
    /// Its device and inode.
    identity: (u64, u64),
    state: State,
    users: usize,
    /// Where the tail starts. `None` for a pipe or the like, which gets none: the format allows that.
    end: Option<u64>,
    epoch: Instant,
    /// The process and thread ids that have been given out.
    ids: u32,
}

enum State {
    Open(File),
    /// With its length and the time of its last change.
    Left(u64, Option<SystemTime>),
    Broken,
}

/// One runtime's hold on a file.
pub(super) struct TraceFile {
    shared: Arc<Mutex<Shared>>,
    /// The timeline's zero.
    pub(super) epoch: Instant,
}

impl TraceFile {
    pub(super) fn open(path: &Path) -> Result<Self> {
        Self::try_open(path).map_err(|cause| {
            error!(
                InvalidInput,
                "cannot write the trace to `{}`: {cause}; give AQLRT_TRACE or `Builder::trace` \
                 another path",
                path.display()
            )
        })
    }

    fn try_open(path: &Path) -> io::Result<Self> {
        let file = (File::options().write(true).create(true).truncate(false)).open(path)?;
        let mut files = lock(&FILES);
        let facts = file.metadata()?;
        let identity = (facts.dev(), facts.ino());
        let known = files.iter().find(|it| lock(it).identity == identity);
        if let Some(shared) = known
            && lock(shared).resume(&file, &facts)?
        {
            let (shared, epoch) = (Arc::clone(shared), lock(shared).epoch);
            return Ok(Self { shared, epoch });
        }
        let (end, epoch) = (begin(&file, &facts)?, Instant::now());
        let shared = Arc::new(Mutex::new(Shared {
            path: path.to_owned(),
            identity,
            state: State::Open(file),
            users: 1,
            end,
            epoch,
            ids: 0,
        }));
        files.retain(|it| lock(it).identity != identity);
        files.push(Arc::clone(&shared));
        Ok(Self { shared, epoch })
    }

    /// Ids that nothing else in the file has, from 1 on.
    pub(super) fn ids(&self, count: u32) -> Range<u32> {
        let mut shared = lock(&self.shared);
        let first = shared.ids + 1;
        shared.ids += count;
        first..first + count
    }

    /// Adds `elements`, each of which begins with a comma.
    pub(super) fn append(&self, elements: String) {
        let mut shared = lock(&self.shared);
        if let Err(cause) = shared.append(elements) {
            let path = shared.path.display();
            warn(format_args!("the trace in `{path}` ends early: {cause}"));
            shared.state = State::Broken;
        }
    }
}

fn claim(file: &File) -> io::Result<()> {
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => Err(io::Error::other("another process is tracing to it")),
        // Some file systems have no locks.
        Ok(()) | Err(TryLockError::Error(_)) => Ok(()),
    }
}

/// Makes `file` an empty trace, and says where its tail is.
fn begin(mut file: &File, facts: &Metadata) -> io::Result<Option<u64>> {
    if !facts.is_file() {
        return file.write_all(HEAD.as_bytes()).map(|()| None);
    }
    claim(file)?;
    file.write_all_at([HEAD, TAIL].concat().as_bytes(), 0)?;
    file.set_len((HEAD.len() + TAIL.len()) as u64)?;
    Ok(Some(HEAD.len() as u64))
}

impl Shared {
    /// Takes on another user, unless the file no longer holds this trace.
    fn resume(&mut self, file: &File, facts: &Metadata) -> io::Result<bool> {
        match self.state {
            State::Open(_) => {}
            State::Left(len, changed) if (len, changed) == (facts.len(), facts.modified().ok()) => {
                claim(file)?;
                self.state = State::Open(file.try_clone()?);
            }
            _ => return Ok(false),
        }
        self.users += 1;
        Ok(true)
    }

    fn append(&mut self, mut elements: String) -> io::Result<()> {
        let State::Open(file) = &mut self.state else {
            return Ok(());
        };
        let Some(end) = &mut self.end else {
            return file.write_all(elements.as_bytes());
        };
        let added = elements.len() as u64;
        elements.push_str(TAIL);
        file.write_all_at(elements.as_bytes(), *end)
            .inspect_err(|_| {
                // What there was needs no new room, even on a full disk.
                let _ = file.set_len(*end + TAIL.len() as u64);
                let _ = file.write_all_at(TAIL.as_bytes(), *end);
            })?;
        *end += added;
        Ok(())
    }
}

impl Drop for TraceFile {
    fn drop(&mut self) {
        let mut shared = lock(&self.shared);
        shared.users -= 1;
        // A pipe stays open, or its reader would not wait for the next runtime.
        if let (0, Some(_), State::Open(file)) = (shared.users, shared.end, &shared.state) {
            let facts = file.metadata();
            // Closing is not enough while a child that is being spawned has a copy.
            let _ = file.unlock();
            let left = |facts: Metadata| State::Left(facts.len(), facts.modified().ok());
            shared.state = facts.map_or(State::Broken, left);
        }
    }
}
