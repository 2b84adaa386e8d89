//! Plain values as 32-bit words, which is how lanes exchange them.

use bytemuck::Pod;

/// `value`, with each word replaced by `change` of its index and itself. The last may be short.
#[inline(always)]
pub(crate) fn map<T: Pod>(mut value: T, mut change: impl FnMut(usize, u32) -> u32) -> T {
    let parts = bytemuck::bytes_of_mut(&mut value).chunks_mut(size_of::<u32>());
    for (index, part) in parts.enumerate() {
        let mut word = [0; size_of::<u32>()];
        word[..part.len()].copy_from_slice(part);
        let word = change(index, u32::from_ne_bytes(word)).to_ne_bytes();
        part.copy_from_slice(&word[..part.len()]);
    }
    value
}
