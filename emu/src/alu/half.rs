//! Half precision, for the units that convert to and from it outside the ALU.

use super::float::{Exact, F16, Float, Rounding};

pub(crate) fn value(bits: u16) -> f64 {
    F16(bits).wide()
}

pub(crate) fn nearest(value: f64) -> u16 {
    F16::narrow(value).0
}

pub(crate) fn truncated(value: f64) -> u16 {
    Exact::of(value).to::<F16>(Rounding::TowardZero).0
}
