//! The functions that IEEE 754 gives one right answer, under their names in C.
//!
//! A GPU has instructions for these, or short sequences that LLVM rounds correctly. Its other
//! intrinsics, such as `llvm.sin` and `llvm.pow`, are bare approximations.

#[cfg(any(target_arch = "amdgpu", target_arch = "nvptx64"))]
pub(super) use core::intrinsics::{
    ceilf32 as ceilf, ceilf64 as ceil, floorf32 as floorf, floorf64 as floor, fmaf32 as fmaf,
    fmaf64 as fma, round_ties_even_f32 as rintf, round_ties_even_f64 as rint, roundf32 as roundf,
    roundf64 as round, sqrtf32 as sqrtf, sqrtf64 as sqrt, truncf32 as truncf, truncf64 as trunc,
};

#[cfg(not(any(target_arch = "amdgpu", target_arch = "nvptx64")))]
pub(super) use libm::{
    ceil, ceilf, floor, floorf, fma, fmaf, rint, rintf, round, roundf, sqrt, sqrtf, trunc, truncf,
};

macro_rules! derived {
    ($float:ty: $fract:ident from $trunc:ident, $rem_euclid:ident from $fmod:ident) => {
        #[inline(always)]
        pub(super) fn $fract(x: $float) -> $float {
            x - $trunc(x)
        }

        /// Not with `%`, which on NVIDIA GPUs goes through a rounded quotient.
        #[inline(always)]
        pub(super) fn $rem_euclid(x: $float, divisor: $float) -> $float {
            let rest = libm::$fmod(x, divisor);
            if rest < 0.0 {
                rest + divisor.abs()
            } else {
                rest
            }
        }
    };
}

derived!(f32: fractf from truncf, rem_euclidf from fmodf);
derived!(f64: fract from trunc, rem_euclid from fmod);
