//! What a compilation found on disk, so that the cache can tell whether it would find the same again.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::store::{Digest, digest};

/// What makes a compilation depend on more than the files that clang lists.
const UNTRACEABLE: [&str; 7] = [
    "__DATE__",
    "__TIME__",
    "__TIMESTAMP__",
    "__has_embed",
    "--embed-dir",
    ".incbin",
    // The assembler's, up to the escape of its quote.
    ".include \\",
];

#[derive(Debug, PartialEq, Eq)]
pub(super) enum State {
    Missing,
    /// A directory, say.
    NoFile,
    /// Its contents, and its [`stamp`].
    File(Digest, String),
}

/// The files that were read, and the places where a header would have been found if it were there.
#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Inputs(pub(super) BTreeMap<PathBuf, State>);

/// Gathers [`Inputs`] during a compilation.
pub(super) struct Trace {
    start: SystemTime,
    read: BTreeSet<PathBuf>,
    searched: BTreeSet<PathBuf>,
    /// The names that `__has_include` asks about.
    probed: BTreeSet<PathBuf>,
    is_whole: bool,
}

/// Text that changes whenever the file does.
pub(super) fn stamp(path: &Path) -> String {
    let file = fs::metadata(path).ok().map(|it| {
        let times = [it.mtime(), it.mtime_nsec(), it.ctime(), it.ctime_nsec()];
        (it.ino(), it.len(), times)
    });
    format!("{file:?}")
}

impl State {
    fn holds_for(&self, path: &Path) -> bool {
        match self {
            Self::Missing => !path.exists(),
            Self::NoFile => !path.is_file(),
            // Most files are untouched, and HIP's headers are megabytes.
            Self::File(_, then) if stamp(path) == *then => true,
            Self::File(then, _) => {
                path.is_file() && fs::read(path).is_ok_and(|now| digest(&now) == *then)
            }
        }
    }
}

impl Inputs {
    pub(super) fn are_unchanged(&self) -> bool {
        (self.0.iter()).all(|(path, state)| state.holds_for(path))
    }

    pub(super) fn files(&self) -> impl Iterator<Item = &Path> {
        let files = self
            .0
            .iter()
            .filter(|(_, it)| matches!(it, State::File(..)));
        files.map(|(path, _)| path.as_path())
    }
}

/// Without a leading `./`, which clang drops from the files that it lists.
fn plain(path: &Path) -> PathBuf {
    path.strip_prefix(".").unwrap_or(path).to_owned()
}

/// The files of a Makefile rule, as clang escapes them.
fn prerequisites(rule: &[u8]) -> Vec<PathBuf> {
    let (mut rest, mut names, mut name) = (rule, Vec::new(), Vec::new());
    loop {
        rest = match rest {
            [b'\\', byte @ (b' ' | b'#'), rest @ ..] | [b'$', byte @ b'$', rest @ ..] => {
                name.push(*byte);
                rest
            }
            [b'\\', b'\n', rest @ ..] | [b' ' | b'\n', rest @ ..] => {
                names.extend((!name.is_empty()).then(|| std::mem::take(&mut name)));
                rest
            }
            [byte, rest @ ..] => {
                name.push(*byte);
                rest
            }
            [] => break,
        };
    }
    let files = names.into_iter().skip(1);
    files.map(|name| OsString::from_vec(name).into()).collect()
}

impl Trace {
    pub(super) fn start() -> Self {
        Self {
            start: SystemTime::now(),
            read: BTreeSet::new(),
            // `-include` looks in the working directory first.
            searched: [PathBuf::new()].into(),
            probed: BTreeSet::new(),
            is_whole: true,
        }
    }

    pub(super) fn add_file(&mut self, path: &Path) {
        self.read.insert(plain(path));
    }

    pub(super) fn add_rule(&mut self, rule: &[u8]) {
        self.read.extend(prerequisites(rule));
    }

    /// Notes the files that a flag may name, such as a plugin or a file of further flags.
    pub(super) fn add_flag(&mut self, flag: &OsStr) {
        self.scan(flag.as_bytes());
        let parts = flag.as_bytes().split(|byte| b"=,@".contains(byte));
        // Nobody tells which file the linker finds for a library's name.
        let is_library = |it: &[u8]| it.starts_with(b"-l") || it == b"--library";
        self.is_whole &= !(flag.as_bytes().starts_with(b"-Wl,") && parts.clone().any(is_library));
        let paths = parts.map(OsStr::from_bytes).chain([flag]).map(Path::new);
        self.read.extend(paths.filter(|it| it.is_file()).map(plain));
    }

    /// Takes the search path out of what `clang -v` said, and returns the rest.
    pub(super) fn take_search_path<'a>(&mut self, said: &'a [u8]) -> Vec<&'a [u8]> {
        let (mut rest, mut is_inside) = (Vec::new(), false);
        for line in said.split_inclusive(|byte| *byte == b'\n') {
            let text = line.strip_suffix(b"\n").unwrap_or(line);
            let absent = text.strip_prefix(b"ignoring nonexistent directory \"");
            let directory = absent.and_then(|it| it.strip_suffix(b"\""));
            if text.starts_with(b"clang -cc1 version") || text == b"End of search list." {
                is_inside = text.starts_with(b"clang");
            } else if !is_inside {
                rest.push(line);
            } else if let Some(directory) = directory.or_else(|| text.strip_prefix(b" ")) {
                self.searched
                    .insert(plain(OsStr::from_bytes(directory).as_ref()));
            }
        }
        rest
    }

    /// Looks for what clang's list of files leaves out.
    fn scan(&mut self, contents: &[u8]) {
        let text = String::from_utf8_lossy(contents);
        self.is_whole &= !UNTRACEABLE.iter().any(|word| text.contains(word));
        for (at, word) in text.match_indices("__has_include") {
            let after = text[at + word.len()..].trim_start_matches("_next");
            let Some(argument) = after.trim_start().strip_prefix('(') else {
                continue;
            };
            match argument.trim_start().strip_prefix(['<', '"']) {
                Some(name) => self
                    .probed
                    .extend(name.split(['>', '"']).next().map(PathBuf::from)),
                // A macro gives the name, unless this only defines a stand-in for other compilers.
                None => self.is_whole &= text[..at].trim_end().ends_with("define"),
            }
        }
    }

    /// Whether `path` has changed since the start, so that clang may have seen something else.
    fn is_new(&self, path: &Path) -> bool {
        fs::metadata(path).is_ok_and(|file| {
            // Some file systems keep whole seconds, or only even ones.
            let slack = if file.ctime_nsec() == 0 { 2 } else { 0 };
            let changed = Duration::new(file.ctime() as u64 + slack, file.ctime_nsec() as u32);
            UNIX_EPOCH + changed > self.start
        })
    }

    /// Every path at which one of the headers, or one that was asked about, might be looked for.
    fn candidates(&self) -> BTreeSet<PathBuf> {
        // `#include "name"` looks beside the including file.
        let beside = self.read.iter().filter_map(|file| file.parent());
        let places = BTreeSet::from_iter(beside.chain(self.searched.iter().map(PathBuf::as_path)));
        let mut names = BTreeSet::from_iter(self.probed.iter().map(PathBuf::as_path));
        for file in &self.read {
            names.extend(places.iter().filter_map(|it| file.strip_prefix(it).ok()));
        }
        let paths = |name| places.iter().map(move |place| place.join(name));
        names.into_iter().flat_map(paths).collect()
    }

    /// The inputs outside `scratch`, and whether they tell all that the compilation depended on.
    pub(super) fn finish(mut self, scratch: &Path) -> (Inputs, bool) {
        let mut inputs = BTreeMap::new();
        for file in self.read.clone() {
            // A name that the rule has garbled cannot be read.
            let contents = file.is_file().then(|| fs::read(&file).ok()).flatten();
            self.is_whole &= contents.is_some();
            let contents = contents.unwrap_or_default();
            self.scan(&contents);
            if !file.starts_with(scratch) {
                let state = State::File(digest(&contents), stamp(&file));
                self.is_whole &= !self.is_new(&file);
                inputs.insert(file, state);
            }
        }
        for path in self
            .candidates()
            .iter()
            .filter(|it| !it.starts_with(scratch))
        {
            if path.is_file() {
                self.is_whole &= !self.is_new(path);
                continue;
            }
            // One missing directory stands for all that it might hold.
            let is_missing = |it: &&Path| !it.as_os_str().is_empty() && !it.exists();
            match path.ancestors().take_while(is_missing).last() {
                Some(missing) => inputs.insert(missing.to_owned(), State::Missing),
                None => inputs.insert(path.clone(), State::NoFile),
            };
        }
        (Inputs(inputs), self.is_whole)
    }
}
