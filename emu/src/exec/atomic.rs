//! What each atomic does to a word, whichever memory holds it.

use crate::alu::{FloatAtomic, Flush};

/// A read-modify-write. Its first operand is the data; a second is what it compares with or adds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Atomic {
    Swap,
    CompareSwap,
    Add,
    Sub,
    ReverseSub,
    SaturatingSub,
    MinSigned,
    MinUnsigned,
    MaxSigned,
    MaxUnsigned,
    And,
    Or,
    Xor,
    MaskOr,
    Increment,
    Decrement,
    Wrap,
    /// Each half is stored, less its top bit, if that bit is set.
    ConditionalSwap,
    Float(FloatAtomic, Flush),
}

pub(super) const FLOAT_SWAP: Atomic = Atomic::Float(FloatAtomic::CompareSwap, Flush::Nothing);
pub(super) const FLOAT_MIN: Atomic = Atomic::Float(FloatAtomic::Min, Flush::Nothing);
pub(super) const FLOAT_MAX: Atomic = Atomic::Float(FloatAtomic::Max, Flush::Nothing);
pub(super) const FLOAT_ADD: Atomic = Atomic::Float(FloatAtomic::Add, Flush::Nothing);

impl Atomic {
    pub(super) fn has_second_operand(self) -> bool {
        matches!(
            self,
            Self::CompareSwap
                | Self::Float(FloatAtomic::CompareSwap, _)
                | Self::MaskOr
                | Self::Wrap
        )
    }

    /// Whether PCIe can carry it.
    pub(super) fn crosses_links(self) -> bool {
        matches!(self, Self::Swap | Self::CompareSwap | Self::Add)
    }

    /// The new value of a word of 4 or 8 `bytes`. All values are zero-extended.
    pub(super) fn apply(self, bytes: usize, old: u64, data: u64, second: u64) -> u64 {
        let spare = 64 - 8 * bytes as u32;
        let signed = |value: u64| (value << spare).cast_signed();
        let data_if = |taken| if taken { data } else { old };
        let new = match self {
            Self::Swap => data,
            Self::CompareSwap => data_if(old == second),
            Self::Add => old.wrapping_add(data),
            Self::Sub => old.wrapping_sub(data),
            Self::ReverseSub => data.wrapping_sub(old),
            Self::SaturatingSub => old.saturating_sub(data),
            Self::MinSigned => data_if(signed(data) < signed(old)),
            Self::MinUnsigned => old.min(data),
            Self::MaxSigned => data_if(signed(data) > signed(old)),
            Self::MaxUnsigned => old.max(data),
            Self::And => old & data,
            Self::Or => old | data,
            Self::Xor => old ^ data,
            Self::MaskOr => old & !data | second,
            Self::Increment if old >= data => 0,
            Self::Increment => old + 1,
            Self::Decrement if old == 0 || old > data => data,
            Self::Decrement => old - 1,
            Self::Wrap => old.checked_sub(data).unwrap_or(old.wrapping_add(second)),
            Self::ConditionalSwap => {
                let flags = data & 0x8000_0000_8000_0000;
                let taken = (flags >> 31) * u64::from(u32::MAX);
                old & !taken | data & taken & !flags
            }
            Self::Float(atomic, flush) => atomic.apply(bytes, flush, [old, data, second]),
        };
        new << spare >> spare
    }
}
