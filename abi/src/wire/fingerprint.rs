//! Telling whether a kernel's type on the host and its code on a GPU come from the same source.

use super::MarkerId;

/// A hash of a kernel's path, its text and the layout of its parameters. A crate is compiled once
/// for the host and again for each GPU, and `cfg` or a namesake could make them differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fingerprint(pub u64);

impl Fingerprint {
    /// Ends the scalars in a kernel's declaration; the fingerprint's bytes follow it.
    pub const SEPARATOR: u8 = 0xff;

    /// Of some text.
    pub const fn of(text: &str) -> Self {
        Self(MarkerId::of(text.as_bytes()).0)
    }

    /// Of a kind of parameter, over `T`.
    pub const fn of_layout<T>(kind: &str) -> Self {
        // A 128-bit integer is aligned to 16 on the host and to 8 on an AMD GPU. That moves no field
        // of a type that has no padding on the host.
        let align = match align_of::<T>() {
            16 => 8,
            align => align,
        };
        let layout = Self((size_of::<T>() as u64) << 8 | align.ilog2() as u64);
        Self::of(kind).and(layout)
    }

    /// Of this, then that.
    #[must_use]
    pub const fn and(self, next: Self) -> Self {
        Self((self.0.rotate_left(23) ^ next.0).wrapping_mul(0x9e37_79b9_7f4a_7c15))
    }

    /// `text`, and then this as 16 letters.
    pub const fn label<const LEN: usize>(self, text: &[u8]) -> [u8; LEN] {
        let mut bytes = [0; LEN];
        let (start, letters) = bytes.split_at_mut(text.len());
        start.copy_from_slice(text);
        let mut at = 0;
        while at < 16 {
            letters[at] = b'a' + (self.0 >> (4 * at) & 0xf) as u8;
            at += 1;
        }
        bytes
    }

    /// A kernel's declaration: `scalars`, the separator, and this.
    pub const fn declare<const LEN: usize>(self, scalars: &[u8]) -> [u8; LEN] {
        let mut bytes = [Self::SEPARATOR; LEN];
        let (start, rest) = bytes.split_at_mut(scalars.len());
        start.copy_from_slice(scalars);
        rest.split_at_mut(1)
            .1
            .copy_from_slice(&self.0.to_le_bytes());
        bytes
    }
}
