//! Reading MessagePack in one pass, without building a tree: that takes 32 times a hostile file's size.

use rmp::{Marker, decode};

use super::take;

/// The bytes that are left. Each method takes one value off them, or gives `None` if the next is
/// of another type or incomplete.
pub(super) struct Reader<'a>(pub(super) &'a [u8]);

impl<'a> Reader<'a> {
    pub(super) fn number(&mut self) -> Option<u32> {
        decode::read_int(&mut self.0).ok()
    }

    /// A boolean, which LLVM writes as a number in places.
    pub(super) fn flag(&mut self) -> Option<bool> {
        match Marker::from_u8(*self.0.first()?) {
            Marker::True | Marker::False => decode::read_bool(&mut self.0).ok(),
            _ => self.number().map(|it| it != 0),
        }
    }

    pub(super) fn bytes(&mut self) -> Option<&'a [u8]> {
        let len = decode::read_str_len(&mut self.0).ok()?;
        take(&mut self.0, len.into())
    }

    /// A symbol's name need not be UTF-8.
    pub(super) fn text(&mut self) -> Option<String> {
        Some(String::from_utf8_lossy(self.bytes()?).into_owned())
    }

    /// The start of a list: how many values follow.
    pub(super) fn list(&mut self) -> Option<u32> {
        decode::read_array_len(&mut self.0).ok()
    }

    /// The start of a map: how many pairs of a key and a value follow.
    pub(super) fn map(&mut self) -> Option<u32> {
        decode::read_map_len(&mut self.0).ok()
    }

    /// A value of any type and depth.
    pub(super) fn skip(&mut self) -> Option<()> {
        let mut values = 1u64;
        while values > 0 {
            let (bytes, inner) = self.head()?;
            take(&mut self.0, bytes)?;
            values = (values - 1).checked_add(inner)?;
        }
        Some(())
    }

    /// The start of any value: how many bytes, and then how many values, complete it.
    fn head(&mut self) -> Option<(u64, u64)> {
        use Marker::*;
        let marker = decode::read_marker(&mut self.0).ok()?;
        let mut length = |bytes| {
            let digits = take(&mut self.0, bytes)?.iter();
            Some(digits.fold(0, |high, low| high << 8 | u64::from(*low)))
        };
        Some(match marker {
            FixPos(_) | FixNeg(_) | Null | True | False => (0, 0),
            U8 | I8 => (1, 0),
            U16 | I16 | FixExt1 => (2, 0),
            FixExt2 => (3, 0),
            U32 | I32 | F32 => (4, 0),
            FixExt4 => (5, 0),
            U64 | I64 | F64 => (8, 0),
            FixExt8 => (9, 0),
            FixExt16 => (17, 0),
            FixStr(len) => (len.into(), 0),
            Str8 | Bin8 => (length(1)?, 0),
            Str16 | Bin16 => (length(2)?, 0),
            Str32 | Bin32 => (length(4)?, 0),
            Ext8 => (length(1)? + 1, 0),
            Ext16 => (length(2)? + 1, 0),
            Ext32 => (length(4)? + 1, 0),
            FixArray(len) => (0, len.into()),
            Array16 => (0, length(2)?),
            Array32 => (0, length(4)?),
            FixMap(len) => (0, 2 * u64::from(len)),
            Map16 => (0, 2 * length(2)?),
            Map32 => (0, 2 * length(4)?),
            Reserved => return None,
        })
    }
}
