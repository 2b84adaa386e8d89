//! The cache of compiled code: a directory with one file for each key.
//!
//! A file is [`MAGIC`], the BLAKE2b digest of the key and the rest, then a MessagePack array of the
//! code, the warnings and the inputs. It is written under another name and renamed, so nobody needs a
//! lock. Whatever goes wrong, the outcome is a miss.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use blake2b_simd::Params;
use rmpv::Value;

use super::inputs::{Inputs, State};

/// Ends in the version of the format.
const MAGIC: &[u8] = b"aqlrt-compiled-1\n";

/// How an entry's name starts while it is being written.
const UNFINISHED: &str = ".aqlrt-";

const MOST_BYTES: u64 = 256 << 20;
/// What the smallest entry counts as, which bounds their number too.
const LEAST_ENTRY_BYTES: u64 = 64 << 10;

pub(super) type Digest = [u8; 32];

/// One target's code.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Entry {
    pub(super) code: Vec<u8>,
    pub(super) warnings: String,
    pub(super) inputs: Inputs,
}

pub(super) struct Store {
    directory: PathBuf,
    most_bytes: u64,
}

pub(super) fn digest(bytes: &[u8]) -> Digest {
    digest_all([bytes])
}

/// The digest of a list, in which the boundaries count.
pub(super) fn digest_all<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> Digest {
    let mut state = Params::new().hash_length(size_of::<Digest>()).to_state();
    for part in parts {
        state.update(&part.len().to_le_bytes()).update(part);
    }
    let mut digest = Digest::default();
    digest.copy_from_slice(state.finalize().as_bytes());
    digest
}

/// Whether this is an entry's name or an unfinished one's. The user chooses the directory, and may
/// keep other things in it.
fn is_ours(name: &[u8]) -> bool {
    let is_key = name.len() == 2 * size_of::<Digest>() && name.iter().all(u8::is_ascii_hexdigit);
    is_key || name.starts_with(UNFINISHED.as_bytes())
}

impl Entry {
    fn encode(&self) -> io::Result<Vec<u8>> {
        let inputs = self.inputs.0.iter().map(|(path, state)| {
            let state = match state {
                State::Missing => Value::Nil,
                State::NoFile => false.into(),
                State::File(digest, stamp) => {
                    Value::Array(vec![digest[..].into(), stamp[..].into()])
                }
            };
            (path.as_os_str().as_bytes().into(), state)
        });
        let inputs = Value::Map(inputs.collect());
        let fields = vec![self.code[..].into(), self.warnings[..].into(), inputs];
        let mut body = Vec::new();
        rmpv::encode::write_value(&mut body, &Value::Array(fields))?;
        Ok(body)
    }

    fn decode(mut body: &[u8]) -> Option<Self> {
        let fields = rmpv::decode::read_value(&mut body).ok()?;
        let inputs = fields[2].as_map()?.iter().map(|(path, state)| {
            let state = match state {
                Value::Nil => State::Missing,
                Value::Boolean(_) => State::NoFile,
                file => State::File(
                    file[0].as_slice()?.try_into().ok()?,
                    file[1].as_str()?.into(),
                ),
            };
            Some((OsStr::from_bytes(path.as_slice()?).into(), state))
        });
        Some(Self {
            code: fields[0].as_slice()?.to_vec(),
            warnings: fields[1].as_str()?.to_owned(),
            inputs: Inputs(inputs.collect::<Option<_>>()?),
        })
    }
}

impl Store {
    pub(super) fn within(cache: &Path) -> Self {
        Self {
            directory: cache.join("compiled"),
            most_bytes: MOST_BYTES,
        }
    }

    fn path(&self, key: &Digest) -> PathBuf {
        let name = String::from_iter(key.map(|byte| format!("{byte:02x}")));
        self.directory.join(name)
    }

    /// The entry for `key`, if it is sound and its inputs are as they were.
    pub(super) fn get(&self, key: &Digest) -> Option<Entry> {
        let path = self.path(key);
        let file = fs::metadata(&path).ok()?;
        let is_likely = file.is_file() && file.len() <= self.most_bytes;
        let bytes = is_likely.then(|| fs::read(&path))?.ok()?;
        let (checksum, body) = bytes.strip_prefix(MAGIC)?.split_first_chunk()?;
        let entry = (*checksum == digest_all([key, body])).then(|| Entry::decode(body))??;
        entry.inputs.are_unchanged().then(|| {
            // The time says which entries to keep.
            let _ = File::open(&path).and_then(|file| file.set_modified(SystemTime::now()));
            entry
        })
    }

    pub(super) fn put(&self, key: &Digest, entry: &Entry) -> io::Result<()> {
        let body = entry.encode()?;
        fs::create_dir_all(&self.directory)?;
        let mut file = tempfile::NamedTempFile::with_prefix_in(UNFINISHED, &self.directory)?;
        file.write_all(&[MAGIC, &digest_all([key, &body[..]]), &body].concat())?;
        file.persist(self.path(key))?;
        self.trim()
    }

    /// Removes what was used longest ago, and with it what interrupted writers have left.
    fn trim(&self) -> io::Result<()> {
        let files = fs::read_dir(&self.directory)?.filter_map(|file| {
            let file = file.ok().filter(|it| is_ours(it.file_name().as_bytes()))?;
            let (path, file) = (file.path(), file.metadata().ok()?);
            Some((file.modified().ok()?, file.len(), path))
        });
        let mut files = Vec::from_iter(files);
        files.sort();
        let mut kept = 0;
        for (_, bytes, path) in files.into_iter().rev() {
            kept += bytes.max(LEAST_ENTRY_BYTES);
            if kept > self.most_bytes {
                // Another user may have been quicker.
                let _ = fs::remove_file(path);
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::thread;
    use std::time::Duration;

    use super::*;

    fn entry(byte: u8, len: usize) -> Entry {
        Entry {
            code: vec![byte; len],
            warnings: format!("warning {byte}"),
            inputs: Inputs([("/no such file".into(), State::Missing)].into()),
        }
    }

    #[test]
    fn readers_always_find_a_whole_entry_while_writers_replace_it() {
        let cache = tempfile::tempdir().unwrap();
        let (store, key) = (&Store::within(cache.path()), &digest(b"key"));
        let sized = |byte| entry(byte, 1000 * usize::from(byte));
        store.put(key, &sized(1)).unwrap();
        thread::scope(|scope| {
            let write = |byte| move || (0..150).for_each(|_| store.put(key, &sized(byte)).unwrap());
            let writers = [1, 2, 3].map(|byte| scope.spawn(write(byte)));
            while !writers.iter().all(|writer| writer.is_finished()) {
                let found = store.get(key).expect("the entry was not whole");
                assert_eq!(found, sized(found.code[0]));
            }
        });
        assert_eq!(fs::read_dir(&store.directory).unwrap().count(), 1);
    }

    #[test]
    fn any_cut_or_changed_byte_is_a_miss_and_so_is_another_keys_entry() {
        let cache = tempfile::tempdir().unwrap();
        let (store, key, other) = (Store::within(cache.path()), digest(b"a"), digest(b"b"));
        store.put(&key, &entry(7, 20)).unwrap();
        let sound = fs::read(store.path(&key)).unwrap();
        let is_hit = |key, bytes: &[u8]| {
            fs::write(store.path(key), bytes).unwrap();
            store.get(key).is_some()
        };
        for at in 0..sound.len() {
            let mut changed = sound.clone();
            changed[at] ^= 1;
            assert!(
                !is_hit(&key, &sound[..at]) && !is_hit(&key, &changed),
                "{at}"
            );
        }
        assert!(is_hit(&key, &sound) && !is_hit(&other, &sound));
    }

    #[test]
    fn a_full_cache_drops_the_entries_that_were_used_longest_ago() {
        let cache = tempfile::tempdir().unwrap();
        let mut store = Store::within(cache.path());
        store.most_bytes = 3 * LEAST_ENTRY_BYTES;
        let keys = [0, 1, 2, 3].map(|byte| digest(&[byte]));
        for (key, age) in keys.iter().zip([300, 200, 100]) {
            store.put(key, &entry(0, 10)).unwrap();
            let then = SystemTime::now() - Duration::from_secs(age);
            let file = File::open(store.path(key)).unwrap();
            file.set_modified(then).unwrap();
        }
        let others = ["notes", ".aqlrt-left"].map(|name| store.directory.join(name));
        for path in &others {
            let file = File::create(path).unwrap();
            file.set_modified(SystemTime::UNIX_EPOCH).unwrap();
        }
        store.get(&keys[0]).unwrap();
        store.put(&keys[3], &entry(0, 10)).unwrap();
        let kept = keys.map(|key| store.get(&key).is_some());
        assert_eq!(kept, [true, false, true, true]);
        assert_eq!(others.map(|path| path.exists()), [true, false]);
    }
}
