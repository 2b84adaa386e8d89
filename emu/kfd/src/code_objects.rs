//! Finds the file that loaded code came from, as a debugger does, for the sake of its DWARF.
//!
//! ROCr gives the driver the address of an `r_debug` from `link.h`. Each entry of its list has a load
//! address, and a name as in "Loaded Code Object Path Uniform Resource Identifier" of LLVM's
//! AMDGPUUsage. The program may change all this at any time, so it is read through `/proc`.

use std::ffi::OsString;
use std::fs::File;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::FileExt;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

const OWN_MEMORY: &str = "/proc/self/mem";
const FIRST_ENTRY: u64 = 8;
const MOST_ENTRIES: usize = 1 << 16;
const LONGEST_NAME: u64 = 16 << 10;
const LARGEST_FILE: u64 = 1 << 30;

/// Relaxed: what it points to is read by system calls, and is not trusted.
static LIST: AtomicU64 = AtomicU64::new(0);

pub(crate) fn set_list(r_debug: u64) {
    LIST.store(r_debug, Relaxed);
}

/// The load address and the bytes of the code object that is loaded nearest below `address`.
pub(crate) fn find(address: u64) -> Option<(u64, Vec<u8>)> {
    let memory = File::open(OWN_MEMORY).ok()?;
    let words = |at: u64| {
        let mut words = [0u64; 4];
        (memory.read_exact_at(bytemuck::bytes_of_mut(&mut words), at)).ok()?;
        Some(words)
    };
    let [first, ..] = words(LIST.load(Relaxed).checked_add(FIRST_ENTRY)?)?;
    let entries = std::iter::successors(words(first), |&[.., next]| words(next));
    let below = (entries.take(MOST_ENTRIES)).filter(|&[base, ..]| base <= address);
    let [base, name, ..] = below.max()?;

    let mut uri = vec![0; LONGEST_NAME as usize];
    let read = memory.read_at(&mut uri, name).ok()?;
    let uri = uri[..read].split(|&it| it == 0).next()?;
    Some((base, contents(str::from_utf8(uri).ok()?)?))
}

fn contents(uri: &str) -> Option<Vec<u8>> {
    let (place, range) = uri.split_once(['#', '?']).unwrap_or((uri, ""));
    let path = match place.split_once("://")? {
        ("memory", _) => OWN_MEMORY.into(),
        ("file", path) => unescape(path)?,
        _ => return None,
    };
    let number = |name| {
        let text = range.split('&').find_map(|it| it.strip_prefix(name))?;
        match text.strip_prefix("0x") {
            Some(digits) => u64::from_str_radix(digits, 16).ok(),
            None => text.parse().ok(),
        }
    };
    let file = File::open(path).ok()?;
    let size = number("size=").or_else(|| Some(file.metadata().ok()?.len()));
    let mut bytes = vec![0; size.filter(|&it| it <= LARGEST_FILE)? as usize];
    (file.read_exact_at(&mut bytes, number("offset=").unwrap_or(0))).ok()?;
    Some(bytes)
}

fn unescape(path: &str) -> Option<OsString> {
    let mut parts = path.split('%');
    let mut bytes = Vec::from(parts.next()?);
    for part in parts {
        let (digits, rest) = part.split_at_checked(2)?;
        bytes.push(u8::from_str_radix(digits, 16).ok()?);
        bytes.extend(rest.bytes());
    }
    Some(OsString::from_vec(bytes))
}
