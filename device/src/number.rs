//! The numbers that atomics, LDS and collectives work on.

use bytemuck::Pod;

pub(crate) use sealed::Class;

mod sealed {
    #[derive(PartialEq, Eq)]
    pub enum Class {
        Unsigned,
        Signed,
        Float,
    }

    pub trait Arithmetic: Copy {
        const CLASS: Class;

        fn bits(self) -> u64;
        fn of_bits(bits: u64) -> Self;
        fn negated(self) -> Self;
        fn plus(self, other: Self) -> Self;
        fn lesser(self, other: Self) -> Self;
        fn greater(self, other: Self) -> Self;
    }
}

/// `u32`, `i32`, `f32`, `u64`, `i64` or `f64`.
pub trait Number: sealed::Arithmetic + Pod {}

/// `u32`, `i32`, `u64` or `i64`.
pub trait Integer: Number {}

macro_rules! numbers {
    ($($number:ty: $class:ident, $bits:ty, $negate:path, $add:path;)*) => {$(
        impl Number for $number {}

        impl sealed::Arithmetic for $number {
            const CLASS: Class = Class::$class;

            #[inline(always)]
            fn bits(self) -> u64 {
                <$bits>::from_ne_bytes(self.to_ne_bytes()).into()
            }

            #[inline(always)]
            fn of_bits(bits: u64) -> Self {
                Self::from_ne_bytes((bits as $bits).to_ne_bytes())
            }

            #[inline(always)]
            fn negated(self) -> Self {
                $negate(self)
            }

            #[inline(always)]
            fn plus(self, other: Self) -> Self {
                $add(self, other)
            }

            #[inline(always)]
            fn lesser(self, other: Self) -> Self {
                self.min(other)
            }

            #[inline(always)]
            fn greater(self, other: Self) -> Self {
                self.max(other)
            }
        }
    )*};
}

numbers! {
    u32: Unsigned, u32, u32::wrapping_neg, u32::wrapping_add;
    u64: Unsigned, u64, u64::wrapping_neg, u64::wrapping_add;
    i32: Signed, u32, i32::wrapping_neg, i32::wrapping_add;
    i64: Signed, u64, i64::wrapping_neg, i64::wrapping_add;
    f32: Float, u32, core::ops::Neg::neg, core::ops::Add::add;
    f64: Float, u64, core::ops::Neg::neg, core::ops::Add::add;
}

impl Integer for u32 {}
impl Integer for u64 {}
impl Integer for i32 {}
impl Integer for i64 {}
