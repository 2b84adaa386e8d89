//! Kernels of one function each, whose code is inspected.

use aqlrt_device::math::{Float, Half, f16, fast};
use aqlrt_device::prelude::*;

macro_rules! kernels {
    ($($kernel:ident($x:ident: $float:ty) = $result:expr;)*) => {$(
        #[kernel]
        pub fn $kernel(values: Each<$float>) {
            if let Some(value) = values.mine() {
                let $x = *value;
                *value = $result;
            }
        }
    )*};
}

kernels! {
    exact_f32(x: f32) = Float::mul_add(Float::sqrt(x), Float::floor(x), Float::round(x));
    exact_f64(x: f64) = Float::mul_add(Float::sqrt(x), Float::floor(x), Float::round(x));
    exact_f16(x: f16) = f16::narrow(x.widen() * 3.3).mul_add(x, x);
    fast_f32(x: f32) = fast::exp(fast::sin(fast::ln(x)));
    exp_f32(x: f32) = Float::exp(x);
    exp_f64(x: f64) = Float::exp(x);
    ln_f32(x: f32) = Float::ln(x);
    ln_f64(x: f64) = Float::ln(x);
    pow_f32(x: f32) = Float::powf(x, x);
    pow_f64(x: f64) = Float::powf(x, x);
    sin_f32(x: f32) = Float::sin(x);
    sin_f64(x: f64) = Float::sin(x);
}
