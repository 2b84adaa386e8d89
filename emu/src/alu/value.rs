//! The types that operations take and give. An operation's Rust signature is all that the decoder
//! needs to know about its operands.

use super::float::{Bf16, F16, Float, Format};

/// What an operand holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Type {
    None,
    B16,
    F16,
    Bf16,
    B32,
    F32,
    F16x2,
    Bf16x2,
    U64,
    I64,
    F64,
    B128,
    /// One bit for each lane, in scalar registers.
    Flag,
}

impl Type {
    /// How many registers hold one lane's value.
    pub(super) const fn registers(self) -> usize {
        match self {
            Self::None | Self::Flag => 0,
            Self::U64 | Self::I64 | Self::F64 => 2,
            Self::B128 => 4,
            _ => 1,
        }
    }

    /// Whether the value fills half a register.
    pub(super) const fn is_half(self) -> bool {
        matches!(self, Self::B16 | Self::F16 | Self::Bf16)
    }

    pub(super) fn is_pair(self) -> bool {
        matches!(self, Self::F16x2 | Self::Bf16x2)
    }

    pub(super) fn is_float(self) -> bool {
        self.is_pair() || self.format().is_some()
    }

    /// The sign bits, within the value's last register.
    pub(super) fn sign_bits(self) -> u32 {
        match self {
            _ if self.is_half() => 0x8000,
            _ if self.is_pair() => 0x8000_8000,
            _ => 0x8000_0000,
        }
    }

    /// The format of a single float.
    pub(super) fn format(self) -> Option<Format> {
        match self {
            Self::F16 => Some(F16::FORMAT),
            Self::Bf16 => Some(Bf16::FORMAT),
            Self::F32 => Some(f32::FORMAT),
            Self::F64 => Some(f64::FORMAT),
            _ => None,
        }
    }
}

/// A value that lives in one or two registers.
pub(super) trait Value: Copy {
    const TYPE: Type;
    /// Reads the low bits of `raw` and ignores the rest.
    fn from_raw(raw: u64) -> Self;
    /// The value's bits, extended with zeros.
    fn raw(self) -> u64;
}

macro_rules! values {
    ($($ty:ty: $tag:ident, $bits:ty, $from:expr, $to:expr;)*) => {$(
        impl Value for $ty {
            const TYPE: Type = Type::$tag;
            #[inline(always)]
            fn from_raw(raw: u64) -> Self {
                $from(raw as $bits)
            }
            #[inline(always)]
            fn raw(self) -> u64 {
                u64::from($to(self))
            }
        }
    )*};
}

values! {
    u16: B16, u16, u16::from, u16::from;
    i16: B16, u16, u16::cast_signed, i16::cast_unsigned;
    u32: B32, u32, u32::from, u32::from;
    i32: B32, u32, u32::cast_signed, i32::cast_unsigned;
    u64: U64, u64, u64::from, u64::from;
    i64: I64, u64, u64::cast_signed, i64::cast_unsigned;
    f32: F32, u32, f32::from_bits, f32::to_bits;
    f64: F64, u64, f64::from_bits, f64::to_bits;
    F16: F16, u16, F16, |half: F16| half.0;
    Bf16: Bf16, u16, Bf16, |half: Bf16| half.0;
}

/// Two 16-bit values in one register, the low half first.
impl<T: Value> Value for [T; 2] {
    const TYPE: Type = match T::TYPE {
        Type::F16 => Type::F16x2,
        Type::Bf16 => Type::Bf16x2,
        _ => Type::B32,
    };
    #[inline(always)]
    fn from_raw(raw: u64) -> Self {
        [T::from_raw(raw), T::from_raw(raw >> 16)]
    }
    #[inline(always)]
    fn raw(self) -> u64 {
        self[0].raw() | self[1].raw() << 16
    }
}

/// What an operation gives: a value, a flag (SCC, or the lane's bit of a mask), both or neither.
pub(super) trait Outcome {
    const VALUE: Type;
    const HAS_FLAG: bool;
    fn split(self) -> (u64, bool);
}

impl<T: Value> Outcome for T {
    const VALUE: Type = T::TYPE;
    const HAS_FLAG: bool = false;
    #[inline(always)]
    fn split(self) -> (u64, bool) {
        (self.raw(), false)
    }
}

impl<T: Value> Outcome for (T, bool) {
    const VALUE: Type = T::TYPE;
    const HAS_FLAG: bool = true;
    #[inline(always)]
    fn split(self) -> (u64, bool) {
        (self.0.raw(), self.1)
    }
}

impl Outcome for bool {
    const VALUE: Type = Type::None;
    const HAS_FLAG: bool = true;
    #[inline(always)]
    fn split(self) -> (u64, bool) {
        (0, self)
    }
}

impl Outcome for () {
    const VALUE: Type = Type::None;
    const HAS_FLAG: bool = false;
    fn split(self) -> (u64, bool) {
        (0, false)
    }
}

/// The operand types of an operation.
#[derive(Clone, Copy, Debug)]
pub(super) struct Signature {
    /// Padded with [`Type::None`].
    pub(super) sources: [Type; 4],
    pub(super) result: Type,
    pub(super) has_flag: bool,
}

impl Signature {
    /// Whether MODE may bear on the result.
    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    pub(super) fn has_floats(self) -> bool {
        let [a, b, c, _] = self.sources;
        a.is_float() || b.is_float() || c.is_float() || self.result.is_float()
    }

    pub(super) const fn new<R: Outcome>(given: &[Type]) -> Self {
        let mut sources = [Type::None; 4];
        sources.split_at_mut(given.len()).0.copy_from_slice(given);
        Self {
            sources,
            result: R::VALUE,
            has_flag: R::HAS_FLAG,
        }
    }
}

/// The position of the highest set bit counted from the top, or -1 as the hardware has it.
#[inline(always)]
pub(super) fn first_from_top(value: u32) -> u32 {
    if value == 0 {
        u32::MAX
    } else {
        value.leading_zeros()
    }
}

/// The position of the lowest set bit, or -1.
#[inline(always)]
pub(super) fn first_from_bottom(value: u64) -> u32 {
    if value == 0 {
        u32::MAX
    } else {
        value.trailing_zeros()
    }
}
