//! Reading code objects and the bundles that hold them. Nothing here trusts its input.

mod bundle;
mod kernel;
mod loadable;
mod manifest;
mod metadata;
mod target;

pub(crate) use bundle::Bundle;
#[cfg(feature = "cuda")]
pub(crate) use kernel::Workgroups;
pub(crate) use kernel::{Explicit, KernelInfo, Takes};
pub(crate) use loadable::check_loadable;
pub(crate) use manifest::Manifest;
pub(crate) use metadata::read_kernels;
pub(crate) use target::Target;

use crate::Result;
use crate::error::bail;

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

/// Takes `len` bytes off the front of `bytes`.
fn take<'a>(bytes: &mut &'a [u8], len: u64) -> Option<&'a [u8]> {
    bytes.split_off(..usize::try_from(len).ok()?)
}

fn take_array<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    take(bytes, N as u64)?.try_into().ok()
}
