//! What the options of `#[kernel]` say, and the record in which they reach the build and the host.

use super::Fingerprint;

/// A kernel's workgroup size and stack size.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Attributes {
    /// Its one workgroup size.
    pub workgroup: Option<[u32; 3]>,
    /// Bytes of stack for each work-item, where the compiler cannot bound it.
    pub stack: Option<u32>,
}

impl Attributes {
    /// Those of a kernel with no options.
    pub const NONE: Self = Self {
        workgroup: None,
        stack: None,
    };

    /// An AMD wave has under 8 MiB of scratch: 128 KiB for each of 64 lanes, fixed frames included.
    pub const MAX_STACK_BYTES: u32 = 120 << 10;

    /// A kernel that has any exports their record under this prefix and its name.
    pub const SYMBOL_PREFIX: &str = "aqlrt_attributes_";

    /// A record is this, then words for the workgroup's axes, the stack and the name's length, then
    /// the name. The build finds it by this start in a library that is not linked yet.
    const MAGIC: &[u8] = b"\x7faqlrt-attributes-1:";
    const WORDS: usize = 5;

    /// With this workgroup size. The macro calls it in a constant, so a panic is a compile error.
    #[must_use]
    pub const fn with_workgroup(mut self, [x, y, z]: [u64; 3]) -> Self {
        assert!(
            x != 0 && y != 0 && z != 0,
            "a workgroup must be at least 1 along each axis"
        );
        assert!(
            x.saturating_mul(y).saturating_mul(z) <= 1024,
            "a workgroup holds at most 1024 work-items"
        );
        self.workgroup = Some([x as u32, y as u32, z as u32]);
        self
    }

    /// With this stack size, likewise.
    #[must_use]
    pub const fn with_stack(mut self, bytes: u64) -> Self {
        assert!(
            bytes != 0 && bytes <= Self::MAX_STACK_BYTES as u64,
            "a stack has from 1 to 122880 bytes"
        );
        self.stack = Some(bytes.next_multiple_of(16) as u32);
        self
    }

    const fn words(self) -> [u32; 4] {
        let [x, y, z] = match self.workgroup {
            Some(workgroup) => workgroup,
            None => [0; 3],
        };
        match self.stack {
            Some(stack) => [x, y, z, stack],
            None => [x, y, z, 0],
        }
    }

    /// What the host's build and the GPU's must agree on.
    pub const fn fingerprint(self) -> Fingerprint {
        let [x, y, z, stack] = self.words();
        Fingerprint((x as u64) << 32 | y as u64).and(Fingerprint((z as u64) << 32 | stack as u64))
    }

    /// The length of the record for the kernel `name`.
    pub const fn record_len(name: &str) -> usize {
        Self::MAGIC.len() + 4 * Self::WORDS + name.len()
    }

    /// The record for the kernel `name`.
    pub const fn record<const LEN: usize>(self, name: &str) -> [u8; LEN] {
        let [x, y, z, stack] = self.words();
        let words = [x, y, z, stack, name.len() as u32];
        let mut bytes = [0; LEN];
        let (magic, rest) = bytes.split_at_mut(Self::MAGIC.len());
        let (numbers, text) = rest.split_at_mut(4 * Self::WORDS);
        magic.copy_from_slice(Self::MAGIC);
        text.copy_from_slice(name.as_bytes());
        let mut at = 0;
        while at < numbers.len() {
            numbers[at] = words[at / 4].to_le_bytes()[at % 4];
            at += 1;
        }
        bytes
    }

    /// The kernel's name and attributes, if `bytes` start with a record.
    pub fn from_record(bytes: &[u8]) -> Option<(&str, Self)> {
        let (numbers, rest) =
            (bytes.strip_prefix(Self::MAGIC)?).split_at_checked(4 * Self::WORDS)?;
        let word = |index: usize| u32::from_le_bytes(numbers.as_chunks().0[index]);
        let attributes = Self {
            workgroup: Some([0, 1, 2].map(word)).filter(|it| *it != [0; 3]),
            stack: Some(word(3)).filter(|it| *it != 0),
        };
        let name = str::from_utf8(rest.get(..word(4) as usize)?).ok()?;
        Some((name, attributes))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_is_read_back_only_when_whole() {
        let attributes = Attributes::NONE.with_workgroup([16, 8, 2]).with_stack(999);
        let record: [u8; Attributes::record_len("tile")] = attributes.record("tile");
        assert_eq!(attributes.stack, Some(1008));
        assert_eq!(Attributes::from_record(&record), Some(("tile", attributes)));
        for len in 0..record.len() {
            assert_eq!(Attributes::from_record(&record[..len]), None);
        }
    }
}
