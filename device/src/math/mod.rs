//! Floating-point maths for kernels, and for the code that they share with the host.
//!
//! `core` has arithmetic, `abs`, `min`, `max` and `copysign`. [`Float`] adds the methods that `std`
//! would, and [`fast`] has the GPU's own approximations.
//!
//! ```
//! use aqlrt_device::math::Float;
//!
//! fn softplus<T: Float>(x: T) -> T {
//!     x.exp().ln_1p()
//! }
//! assert_eq!(softplus(0.0), core::f64::consts::LN_2);
//! ```

mod exact;
pub mod fast;
#[cfg(feature = "f16")]
mod half;
mod mended;

use core::ops::{Add, AddAssign, Div, DivAssign, Mul, MulAssign, Neg, Sub, SubAssign};

#[cfg(feature = "f16")]
pub use {self::half::Half, ::half::f16};

mod sealed {
    pub trait Sealed {}
}

/// Declares the trait and implements it, from one row for each function.
macro_rules! functions {
    ($(
        $(#[$doc:meta])*
        fn $name:ident($($other:ident),*) = $from:ident::{$single:ident, $double:ident};
    )*) => {
        /// The maths methods of `std`, for `f32`, `f64` and, with the feature of that name, `f16`.
        ///
        /// Each gives its largest error in units in the last place (ulp) of the true result. That
        /// holds for all arguments, subnormal ones too, and zeros, infinities and NaN are treated
        /// as in `std`. For `f16`, no error is more than 1 ulp, but for `powi`'s.
        ///
        /// Every GPU and the host give the same bits for `f32` and `f64`, a NaN's aside. But where
        /// `std` is linked, `x.exp()` names its method: write `Float::exp(x)` for this one.
        pub trait Float:
            sealed::Sealed
            + Copy
            + PartialOrd
            + Neg<Output = Self>
            + Add<Output = Self>
            + Sub<Output = Self>
            + Mul<Output = Self>
            + Div<Output = Self>
            + AddAssign
            + SubAssign
            + MulAssign
            + DivAssign
        {
            $(
                $(#[$doc])*
                #[must_use]
                fn $name(self $(, $other: Self)*) -> Self;
            )*

            /// `self * a + b` with one rounding. `*` and `+` are never fused unasked.
            #[must_use]
            fn mul_add(self, a: Self, b: Self) -> Self;

            /// The sine and the cosine, as accurate as each alone.
            #[must_use]
            fn sin_cos(self) -> (Self, Self);

            /// `self` to the power `n`, by repeated squaring. It is within `|n| + 1` ulp if `self`
            /// to the power `|n|` is a normal number.
            #[must_use]
            fn powi(self, n: i32) -> Self;
        }

        functions!(@for f32, fmaf, sincosf, $($name($($other),*) $from::$single)*);
        functions!(@for f64, fma, sincos, $($name($($other),*) $from::$double)*);

        #[cfg(feature = "f16")]
        impl Float for f16 {
            $(
                #[inline(always)]
                fn $name(self $(, $other: Self)*) -> Self {
                    Self::narrow($from::$single(self.widen() $(, $other.widen())*))
                }
            )*

            #[inline(always)]
            fn mul_add(self, a: Self, b: Self) -> Self {
                half::mul_add(self, a, b)
            }

            #[inline(always)]
            fn sin_cos(self) -> (Self, Self) {
                let (sin, cos) = libm::sincosf(self.widen());
                (Self::narrow(sin), Self::narrow(cos))
            }

            #[inline(always)]
            fn powi(self, n: i32) -> Self {
                Self::narrow(Float::powi(self.widen(), n))
            }
        }
    };
    (
        @for $float:ty, $fma:ident, $sincos:ident,
        $($name:ident($($other:ident),*) $from:ident::$function:ident)*
    ) => {
        impl sealed::Sealed for $float {}

        impl Float for $float {
            $(
                #[inline(always)]
                fn $name(self $(, $other: Self)*) -> Self {
                    $from::$function(self $(, $other)*)
                }
            )*

            #[inline(always)]
            fn mul_add(self, a: Self, b: Self) -> Self {
                exact::$fma(self, a, b)
            }

            #[inline(always)]
            fn sin_cos(self) -> (Self, Self) {
                libm::$sincos(self)
            }

            #[inline]
            fn powi(self, n: i32) -> Self {
                let (mut power, mut square, mut bits) = (1.0, self, n.unsigned_abs());
                while bits != 0 {
                    if bits & 1 != 0 {
                        power *= square;
                    }
                    (square, bits) = (square * square, bits >> 1);
                }
                if n < 0 { 1.0 / power } else { power }
            }
        }
    };
}

functions! {
    /// The largest integer that is not above it. Exact.
    fn floor() = exact::{floorf, floor};
    /// The smallest integer that is not below it. Exact.
    fn ceil() = exact::{ceilf, ceil};
    /// The nearest integer; a half goes away from zero. Exact.
    fn round() = exact::{roundf, round};
    /// The nearest integer; a half goes to the even one. Exact.
    fn round_ties_even() = exact::{rintf, rint};
    /// Its integer part. Exact.
    fn trunc() = exact::{truncf, trunc};
    /// `self - self.trunc()`. Exact.
    fn fract() = exact::{fractf, fract};
    /// The remainder that is not negative. Correctly rounded.
    fn rem_euclid(divisor) = exact::{rem_euclidf, rem_euclid};
    /// The square root. Correctly rounded.
    fn sqrt() = exact::{sqrtf, sqrt};
    /// The cube root. Within 1 ulp.
    fn cbrt() = libm::{cbrtf, cbrt};
    /// The square root of `self² + other²`, with no overflow on the way. Within 1.5 ulp.
    fn hypot(other) = libm::{hypotf, hypot};
    /// e to this power. Within 1 ulp.
    fn exp() = libm::{expf, exp};
    /// 2 to this power. Within 1 ulp.
    fn exp2() = libm::{exp2f, exp2};
    /// `self.exp() - 1`, accurate near 0. Within 1 ulp.
    fn exp_m1() = libm::{expm1f, expm1};
    /// The natural logarithm. Within 1 ulp.
    fn ln() = libm::{logf, log};
    /// `(1 + self).ln()`, accurate near 0. Within 1 ulp.
    fn ln_1p() = libm::{log1pf, log1p};
    /// The logarithm to base 2. Within 1 ulp.
    fn log2() = libm::{log2f, log2};
    /// The logarithm to base 10. Within 1 ulp.
    fn log10() = libm::{log10f, log10};
    /// `self` to the power `n`. Within 1.5 ulp.
    fn powf(n) = mended::{powf, pow};
    /// The sine of this many radians. Within 1 ulp.
    fn sin() = libm::{sinf, sin};
    /// The cosine of this many radians. Within 1 ulp.
    fn cos() = libm::{cosf, cos};
    /// The tangent of this many radians. Within 1.5 ulp.
    fn tan() = libm::{tanf, tan};
    /// The arcsine. Within 1 ulp.
    fn asin() = libm::{asinf, asin};
    /// The arccosine. Within 1 ulp.
    fn acos() = libm::{acosf, acos};
    /// The arctangent. Within 1 ulp.
    fn atan() = libm::{atanf, atan};
    /// The angle of the point (`x`, `self`), from -π to π. Within 2 ulp.
    fn atan2(x) = libm::{atan2f, atan2};
    /// The hyperbolic sine. Within 3 ulp.
    fn sinh() = libm::{sinhf, sinh};
    /// The hyperbolic cosine. Within 3 ulp.
    fn cosh() = libm::{coshf, cosh};
    /// The hyperbolic tangent. Within 3 ulp.
    fn tanh() = libm::{tanhf, tanh};
    /// The inverse hyperbolic sine. Within 2 ulp.
    fn asinh() = libm::{asinhf, asinh};
    /// The inverse hyperbolic cosine. Within 3 ulp.
    fn acosh() = mended::{acoshf, acosh};
    /// The inverse hyperbolic tangent. Within 2 ulp.
    fn atanh() = libm::{atanhf, atanh};
    /// The error function. Within 1.5 ulp.
    fn erf() = libm::{erff, erf};
}
