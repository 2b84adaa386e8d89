//! Markers: byte strings in a code object that say what a kernel needs from the host.
//!
//! Device code stores a marker's address when it uses the thing, so the build can list the markers
//! that each kernel reaches. The first byte of the text is its [`MarkerKind`].

const PREFIX: &[u8] = b"\x7faqlrt1:";

/// What a marker stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MarkerKind {
    /// `f`: a host function. The text goes on with its path, a space, and what makes it unique.
    Function,
    /// `p`: a print statement. The text goes on with its template.
    Print,
    /// `h`: it holds frames.
    Holds,
    /// `t`: it has tails.
    Tails,
    /// `a`: it hands on plain memory as atomics.
    MakesAtomics,
    /// `z`: a zone. The text goes on with its name.
    Zone,
    /// `s`: a static that the host can write. The text goes on with its path.
    Static,
    /// `k`: no need, but the kernel's own [`Fingerprint`](super::Fingerprint), which the build adds.
    Fingerprint,
}

impl MarkerKind {
    /// The kind of the marker with this text, and the rest of the text.
    pub fn split(text: &[u8]) -> Option<(Self, &[u8])> {
        match text.split_first()? {
            (b'f', rest) => Some((Self::Function, rest)),
            (b'p', rest) => Some((Self::Print, rest)),
            (b'h', rest) => Some((Self::Holds, rest)),
            (b't', rest) => Some((Self::Tails, rest)),
            (b'a', rest) => Some((Self::MakesAtomics, rest)),
            (b'z', rest) => Some((Self::Zone, rest)),
            (b's', rest) => Some((Self::Static, rest)),
            (b'k', rest) => Some((Self::Fingerprint, rest)),
            _ => None,
        }
    }
}

/// The hash of a marker's text, by which a call names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MarkerId(pub u64);

impl MarkerId {
    /// The 64-bit FNV-1a hash of `text`.
    pub const fn of(text: &[u8]) -> Self {
        let mut hash = 0xcbf2_9ce4_8422_2325_u64;
        let mut at = 0;
        while at < text.len() {
            hash = (hash ^ text[at] as u64).wrapping_mul(0x100_0000_01b3);
            at += 1;
        }
        Self(hash)
    }
}

/// The length of the static for the marker with this text.
pub const fn marker_len(text: &[u8]) -> usize {
    PREFIX.len() + size_of::<u32>() + text.len()
}

/// The static for the marker with this text: a prefix, the text's length, and the text.
pub const fn marker_bytes<const LEN: usize>(text: &[u8]) -> [u8; LEN] {
    let mut bytes = [0; LEN];
    let (prefix, rest) = bytes.split_at_mut(PREFIX.len());
    let (length, rest) = rest.split_at_mut(size_of::<u32>());
    prefix.copy_from_slice(PREFIX);
    length.copy_from_slice(&(text.len() as u32).to_le_bytes());
    rest.copy_from_slice(text);
    bytes
}
