//! Kernels that apply one of the maths functions, which the host applies through the same code.

use aqlrt_device::math::{Float, f16, fast};
use aqlrt_device::prelude::*;

macro_rules! table {
    ($names:ident, $apply:ident[$($generics:tt)*]($x:ident, $y:ident, $z:ident: $float:ty) {
        $($name:ident = $result:expr;)*
    }) => {
        pub const $names: &[&str] = &[$(stringify!($name)),*];

        /// Applies the function at this place among the names.
        #[inline(always)]
        pub fn $apply<$($generics)*>(which: usize, [$x, $y, $z]: [$float; 3]) -> $float {
            #[allow(non_camel_case_types)]
            enum Place { $($name),* }
            $(if which == Place::$name as usize { return $result; })*
            $z
        }
    };
}

table!(ACCURATE, accurate[T: Float](x, y, z: T) {
    add = x + y; sub = x - y; mul = x * y; div = x / y; mul_add = x.mul_add(y, z);
    floor = x.floor(); ceil = x.ceil(); round = x.round(); round_ties_even = x.round_ties_even();
    trunc = x.trunc(); fract = x.fract(); rem_euclid = x.rem_euclid(y);
    sqrt = x.sqrt(); cbrt = x.cbrt(); hypot = x.hypot(y);
    exp = x.exp(); exp2 = x.exp2(); exp_m1 = x.exp_m1();
    ln = x.ln(); ln_1p = x.ln_1p(); log2 = x.log2(); log10 = x.log10();
    powf = x.powf(y); power_7 = x.powi(7); power_minus_2 = x.powi(-2); power_0 = x.powi(0);
    sin = x.sin(); cos = x.cos(); tan = x.tan();
    sin_of_both = x.sin_cos().0; cos_of_both = x.sin_cos().1;
    asin = x.asin(); acos = x.acos(); atan = x.atan(); atan2 = x.atan2(y);
    sinh = x.sinh(); cosh = x.cosh(); tanh = x.tanh();
    asinh = x.asinh(); acosh = x.acosh(); atanh = x.atanh(); erf = x.erf();
});

table!(FAST, approximate[](x, _y, z: f32) {
    recip = fast::recip(x); sqrt = fast::sqrt(x); rsqrt = fast::rsqrt(x);
    exp2 = fast::exp2(x); exp = fast::exp(x); log2 = fast::log2(x); ln = fast::ln(x);
    sin = fast::sin(x); cos = fast::cos(x);
});

macro_rules! kernels {
    ($($kernel:ident: $float:ty = $apply:ident;)*) => {$(
        #[kernel]
        pub fn $kernel(which: usize, inputs: &[[$float; 3]], results: Each<$float>) {
            for (index, result) in results.strided() {
                *result = $apply(which, inputs[index]);
            }
        }
    )*};
}

kernels! {
    apply_f16: f16 = accurate;
    apply_f32: f32 = accurate;
    apply_f64: f64 = accurate;
    apply_fast: f32 = approximate;
}
