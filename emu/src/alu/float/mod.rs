//! Float formats, and what the four of them share.

pub(super) mod atomic;
pub(super) mod divide;
mod exact;
pub(super) mod functions;
mod half;

use super::value::Value;
pub(super) use exact::{Exact, Rounding};
pub(super) use half::{Bf16, F16};

/// The layout of a binary float.
#[derive(Clone, Copy)]
pub(super) struct Format {
    exponent_bits: u32,
    fraction_bits: u32,
}

impl Format {
    pub(super) const fn sign(self) -> u64 {
        1 << (self.exponent_bits + self.fraction_bits)
    }

    pub(super) const fn smallest_normal(self) -> u64 {
        1 << self.fraction_bits
    }

    pub(super) const fn infinity(self) -> u64 {
        self.sign() - self.smallest_normal()
    }

    const fn quiet_bit(self) -> u64 {
        self.smallest_normal() / 2
    }

    const fn bias(self) -> i32 {
        (1 << (self.exponent_bits - 1)) - 1
    }
}

/// A float of any width.
pub(super) trait Float: Value + PartialOrd {
    const FORMAT: Format;

    /// The same value, exactly.
    fn wide(self) -> f64;

    /// The nearest value, ties to even.
    fn narrow(value: f64) -> Self;

    /// The NaN that an invalid operation gives.
    #[inline(always)]
    fn invalid() -> Self {
        Self::from_raw(Self::FORMAT.sign() | Self::FORMAT.infinity()).quiet()
    }

    /// The bits other than the sign.
    #[inline(always)]
    fn magnitude(self) -> u64 {
        self.raw() & (Self::FORMAT.sign() - 1)
    }

    /// The biased exponent.
    #[inline(always)]
    fn exponent(self) -> i32 {
        (self.magnitude() >> Self::FORMAT.fraction_bits) as i32
    }

    #[inline(always)]
    fn has_sign(self) -> bool {
        self.raw() & Self::FORMAT.sign() != 0
    }

    #[inline(always)]
    fn is_nan(self) -> bool {
        self.magnitude() > Self::FORMAT.infinity()
    }

    #[inline(always)]
    fn is_signalling(self) -> bool {
        self.is_nan() & (self.raw() & Self::FORMAT.quiet_bit() == 0)
    }

    #[inline(always)]
    fn quiet(self) -> Self {
        Self::from_raw(self.raw() | Self::FORMAT.quiet_bit())
    }

    /// A denormal becomes the zero of its sign.
    #[inline(always)]
    fn flushed(self) -> Self {
        let zero = Self::from_raw(self.raw() & Self::FORMAT.sign());
        if self.exponent() == 0 { zero } else { self }
    }
}

impl Float for f32 {
    const FORMAT: Format = Format {
        exponent_bits: 8,
        fraction_bits: 23,
    };

    #[inline(always)]
    fn wide(self) -> f64 {
        self.into()
    }

    #[inline(always)]
    fn narrow(value: f64) -> Self {
        value as f32
    }
}

impl Float for f64 {
    const FORMAT: Format = Format {
        exponent_bits: 11,
        fraction_bits: 52,
    };

    #[inline(always)]
    fn wide(self) -> f64 {
        self
    }

    #[inline(always)]
    fn narrow(value: f64) -> Self {
        value
    }
}
