//! The formats of a buffer's elements, and what their channels are in registers.
//!
//! The manual does not say how a store narrows a value. Here it saturates, normalised and scaled
//! values round to nearest, and floats round toward zero.

use std::fmt;

use super::field;
use crate::alu::half;

/// What the bits of a channel mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Number {
    Unorm,
    Snorm,
    Uscaled,
    Sscaled,
    Uint,
    Sint,
    Float,
}

use Number::{Float, Sint, Snorm, Sscaled, Uint, Unorm, Uscaled};

const ANY: &[Number] = &[Unorm, Snorm, Uscaled, Sscaled, Uint, Sint, Float];
const FIXED_POINT: &[Number] = &[Unorm, Snorm, Uscaled, Sscaled, Uint, Sint];
const UNCONVERTED: &[Number] = &[Uint, Sint, Float];

/// The channels' widths from X on, and the numbers that they can hold, in the order of their codes.
const LAYOUTS: [(&[u32], &[Number]); 14] = [
    (&[8], FIXED_POINT),
    (&[16], ANY),
    (&[8; 2], FIXED_POINT),
    (&[32], UNCONVERTED),
    (&[16; 2], ANY),
    (&[11, 11, 10], &[Float]),
    (&[10, 11, 11], &[Float]),
    (&[2, 10, 10, 10], &[Unorm, Snorm, Uint, Sint]),
    (&[10, 10, 10, 2], FIXED_POINT),
    (&[8; 4], FIXED_POINT),
    (&[32; 2], UNCONVERTED),
    (&[16; 4], ANY),
    (&[32; 3], UNCONVERTED),
    (&[32; 4], UNCONVERTED),
];

/// How wide a channel is in a register.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Precision {
    Full,
    Half,
}

/// The format of an element. It prints as LLVM names it.
#[derive(Clone, Copy)]
pub(super) struct Format {
    widths: &'static [u32],
    number: Number,
}

impl Format {
    /// Code 0 stands for no format, as do those from 64 on.
    pub(super) fn new(code: u32) -> Option<Self> {
        let mut formats = (LAYOUTS.into_iter())
            .flat_map(|(widths, numbers)| numbers.iter().map(move |&it| (widths, it)));
        let (widths, number) = formats.nth(code.checked_sub(1)? as usize)?;
        Some(Self { widths, number })
    }

    pub(super) fn bytes(self) -> u8 {
        (self.widths.iter().sum::<u32>() / 8) as u8
    }

    /// What a register gets for the constant 1.
    pub(super) fn one(self, precision: Precision) -> u32 {
        match self.number {
            Uint | Sint => 1,
            _ => float_bits(1.0, precision),
        }
    }

    /// The channels of `element`, as registers hold them. Those that it lacks are 0.
    pub(super) fn unpack(self, mut element: u128, precision: Precision) -> [u32; 4] {
        let mut channels = [0; 4];
        for (channel, &width) in channels.iter_mut().zip(self.widths) {
            *channel = self.widen(element as u32 & mask(width), width, precision);
            element >>= width;
        }
        channels
    }

    /// The element that is nearest to `channels`. Those that it lacks are dropped.
    pub(super) fn pack(self, channels: [u32; 4], precision: Precision) -> u128 {
        let channels = channels.into_iter().zip(self.widths);
        channels.rfold(0, |element, (value, &width)| {
            element << width | u128::from(self.narrow(value, width, precision) & mask(width))
        })
    }

    /// The least and the greatest integer in a channel.
    fn range(self, width: u32) -> (f64, f64) {
        match self.number {
            Snorm | Sscaled | Sint => {
                let greatest = f64::from(mask(width) >> 1);
                (-greatest - 1.0, greatest)
            }
            _ => (0.0, mask(width).into()),
        }
    }

    fn widen(self, bits: u32, width: u32, precision: Precision) -> u32 {
        let (signed, (_, greatest)) = (super::signed(bits, width), self.range(width));
        let value = match (self.number, width, precision) {
            (Uint, ..) | (Float, 32, Precision::Full) | (Float, 16, Precision::Half) => {
                return bits;
            }
            (Sint, ..) => return signed.cast_unsigned(),
            (Float, 32, _) => return half::truncated(f32::from_bits(bits).into()).into(),
            (Float, 16, _) => half::value(bits as u16),
            // These are halves without the sign and the last bits.
            (Float, ..) => half::value((bits << (15 - width)) as u16),
            (Unorm, ..) => f64::from(bits) / greatest,
            (Snorm, ..) => (f64::from(signed) / greatest).max(-1.0),
            (Uscaled, ..) => bits.into(),
            (Sscaled, ..) => signed.into(),
        };
        float_bits(value, precision)
    }

    fn narrow(self, bits: u32, width: u32, precision: Precision) -> u32 {
        let (float, signed) = match precision {
            Precision::Full => (f32::from_bits(bits).into(), bits.cast_signed()),
            Precision::Half => (half::value(bits as u16), super::signed(bits, 16)),
        };
        let (least, greatest) = self.range(width);
        let integer = match (self.number, width, precision) {
            (Float, 32, Precision::Full) | (Float, 16, Precision::Half) => return bits,
            (Float, 32, _) => return float_bits(float, Precision::Full),
            (Float, 16, _) => return half::truncated(float).into(),
            (Float, ..) if float < 0.0 => return 0,
            (Float, ..) => return field(half::truncated(float).into(), 15 - width, width),
            (Unorm | Snorm, ..) => float.clamp(-1.0, 1.0) * greatest,
            (Uscaled | Sscaled, ..) => float,
            (Uint, ..) => bits.into(),
            (Sint, ..) => signed.into(),
        };
        // The cast makes 0 of a NaN.
        integer.clamp(least, greatest).round_ties_even() as i64 as u32
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("BUF_FMT_")?;
        (self.widths.iter().rev()).try_for_each(|width| write!(f, "{width}_"))?;
        f.write_str(&format!("{:?}", self.number).to_uppercase())
    }
}

fn mask(width: u32) -> u32 {
    u32::MAX >> (32 - width)
}

fn float_bits(value: f64, precision: Precision) -> u32 {
    match precision {
        Precision::Full => (value as f32).to_bits(),
        Precision::Half => half::nearest(value).into(),
    }
}
