//! Files of GPU code from any compiler, read without a GPU.
//!
//! A [`File`] is a code object, an offload bundle, or a host program or library with bundles in it.
//! [`raw::Module`](crate::raw::Module) loads one. Nothing here trusts its input.
//!
//! ```no_run
//! use aqlrt::code::{File, Plain};
//!
//! for object in File::read("libkernels.so")?.objects() {
//!     for kernel in object.kernels()? {
//!         println!("{}: {}, {} VGPRs", object.target(), Plain(&kernel.name), kernel.vgprs);
//!     }
//! }
//! # Ok::<(), aqlrt::Error>(())
//! ```

mod bundle;
mod choice;
mod compressed;
mod contents;
mod file;
mod format;
mod header;
mod kernel;
mod launchable;
mod layout;
mod loadable;
mod lookup;
mod mangling;
mod manifest;
mod message_pack;
mod metadata;
mod object;
mod plain;
mod processors;
mod symbol;
mod target;
mod unit;

pub use self::object::Object;
pub use file::File;
pub use metadata::{Argument, Kernel};
pub use plain::Plain;
pub use symbol::{Symbol, SymbolKind};

pub(crate) use choice::{Choice, Refusal};
pub(crate) use contents::Contents;
pub(crate) use file::Source;
pub(crate) use header::Header;
#[cfg(feature = "cuda")]
pub(crate) use kernel::Workgroups;
pub(crate) use kernel::{Explicit, KernelInfo, Takes};
pub(crate) use lookup::Names;
pub(crate) use mangling::demangle;
pub(crate) use target::Target;
pub(crate) use unit::Unit;

use std::fmt::Display;

use crate::error::{bail, error};
use crate::{Error, Result};

/// Refuses to fill a static of `size` bytes with `bytes` of another length.
pub(crate) fn check_static_size(name: &str, size: u64, bytes: &[u8]) -> Result<()> {
    if size != bytes.len() as u64 {
        bail!(
            Load,
            "the code object's `{name}` has {size} bytes, not {}; \
             rebuild it with this version of aqlrt",
            bytes.len()
        );
    }
    Ok(())
}

/// `object`, copied into `room` unless it is aligned already. The ELF reader wants aligned headers,
/// which a caller's bytes or a bundle's entry need not have.
pub(crate) fn aligned<'a>(object: &'a [u8], room: &'a mut Vec<u64>) -> &'a [u8] {
    if object.as_ptr().cast::<u64>().is_aligned() {
        return object;
    }
    room.resize(object.len().div_ceil(size_of::<u64>()), 0);
    let copy = &mut bytemuck::cast_slice_mut(room)[..object.len()];
    copy.copy_from_slice(object);
    copy
}

/// `reason` may quote the file.
fn malformed(reason: impl Display) -> Error {
    let reason = Plain(reason);
    error!(Load, "not a loadable AMDGPU code object: {reason}")
}

fn damaged(what: &str, reason: impl Display) -> Error {
    error!(
        Load,
        "the {what} is cut short or damaged: {reason}; copy or build it again"
    )
}

/// The first few of `items`, and how many more there are.
fn some_of(items: impl ExactSizeIterator<Item = impl Display>, most: usize) -> String {
    let more = items.len().saturating_sub(most);
    let shown: Vec<_> = items.take(most).map(|it| it.to_string()).collect();
    match more {
        0 => shown.join(", "),
        _ => format!("{} and {more} more", shown.join(", ")),
    }
}

/// Takes `len` bytes off the front of `bytes`.
fn take<'a>(bytes: &mut &'a [u8], len: u64) -> Option<&'a [u8]> {
    bytes.split_off(..usize::try_from(len).ok()?)
}

fn take_array<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    take(bytes, N as u64)?.try_into().ok()
}
