//! Each maths function is as accurate as its documentation says, and the same on the host.

use std::f64::consts::{E, FRAC_PI_2, FRAC_PI_4, PI};
use std::fmt::Debug;

use aqlrt::{Gpu, Grid};
use aqlrt_device::math::{Float, f16};
use aqlrt_tests_maths::functions::*;
use bytemuck::Pod;

use crate::on_each_gpu;
use crate::quad::{Format, Quad};
use crate::support::run;

/// Seeded inputs for each function. `AQLRT_TEST_INPUTS` asks for more.
fn seeded_count() -> usize {
    std::env::var("AQLRT_TEST_INPUTS").map_or(2000, |count| count.parse().unwrap())
}

trait Number: Float + Pod + Debug + Into<f64> {
    const FORMAT: Format;
    fn near(x: f64) -> Self;
    /// The number this many places further from zero.
    fn step(self, by: i8) -> Self;
    fn apply(gpu: &Gpu, which: usize, inputs: &[[Self; 3]]) -> Vec<Self>;
}

macro_rules! apply {
    ($kernel:ty, $gpu:expr, $which:expr, $inputs:expr) => {{
        let mut results = $gpu
            .buffer(&Vec::from_iter($inputs.iter().map(|it| it[0])))
            .unwrap();
        let args = ($which, &$gpu.buffer($inputs).unwrap(), &mut results);
        run($gpu
            .queue()
            .unwrap()
            .launch::<$kernel>(Grid::linear(256, 64), args))
        .unwrap();
        results.read().unwrap()
    }};
}

macro_rules! numbers {
    ($($float:ident: $kernel:ty, $near:expr;)*) => {$(
        impl Number for $float {
            const FORMAT: Format = Format {
                digits: $float::MANTISSA_DIGITS as i32,
                max_exponent: $float::MAX_EXP - 1,
            };

            fn near(x: f64) -> Self {
                $near(x)
            }

            fn step(self, by: i8) -> Self {
                Self::from_bits(self.to_bits().wrapping_add_signed(by.into()))
            }

            fn apply(gpu: &Gpu, which: usize, inputs: &[[Self; 3]]) -> Vec<Self> {
                apply!($kernel, gpu, which, inputs)
            }
        }
    )*};
}

numbers! {
    f16: apply_f16, f16::from_f64;
    f32: apply_f32, |x| x as f32;
    f64: apply_f64, |x| x;
}

/// Edge values and their neighbours, every pair of the chief ones, and seeded values of every size.
fn inputs<T: Number>() -> Vec<[T; 3]> {
    let Format {
        digits,
        max_exponent,
    } = T::FORMAT;
    let power = |n: i32| f64::from(n).exp2();
    let (least, largest) = (
        power(2 - max_exponent - digits),
        T::near(f64::INFINITY).step(-1).into(),
    );
    let chief = [
        0.0,
        least,
        power(1 - max_exponent),
        0.5,
        1.0,
        2.0,
        3.0,
        largest,
        f64::INFINITY,
        f64::NAN,
    ];
    let others = [
        1.5,
        2.5,
        10.0,
        E,
        FRAC_PI_4,
        FRAC_PI_2,
        PI,
        355.0,
        1e9,
        1e22,
        power(digits - 2) + 0.5,
        power(digits - 1) + 1.0,
        power(digits),
        largest.ln(),
        (largest.ln() + 2f64.ln()),
        least.ln(),
        largest.log2(),
        least.log2(),
        largest.sqrt(),
        least.sqrt(),
        // Of all `f32` and all `f64`, the nearest to a multiple of π/2.
        16_367_173.0 * power(72),
        6_381_956_970_095_103.0 * power(797),
    ];
    let signed = |all: &[f64]| Vec::from_iter(all.iter().flat_map(|&x| [x, -x]).map(T::near));
    let (chief, others) = (signed(&chief), signed(&others));

    let mut state = 0x9e37_79b9_7f4a_7c15u64;
    let mut unit = move || {
        state = state
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1);
        (state >> 11) as f64 / power(52) - 1.0
    };
    let mut seeded = |kind: usize| {
        let exponent = (unit() * f64::from(max_exponent + digits)) as i32;
        let size = [
            1.0,
            4.0,
            100.0,
            power(exponent % 16),
            power(exponent.min(max_exponent)),
        ];
        T::near(unit() * size[kind % 5])
    };
    let mut all = Vec::new();
    for &x in &chief {
        all.extend(chief.iter().map(|&y| [x, y, -x]));
    }
    // A signalling NaN is no part of the promise, so none is made from a neighbour.
    let around = chief
        .iter()
        .chain(&others)
        .flat_map(|x| [-1, 0, 1].map(|by| x.step(by)));
    all.extend(
        around
            .filter(|&x| !x.into().is_nan())
            .map(|x| [x, seeded(1), seeded(1)]),
    );
    for n in 0..seeded_count() {
        let (x, y) = (seeded(n), seeded(n / 5));
        // Where the sum cancels, only a fused multiplication keeps the product's low bits.
        all.push([x, y, if n % 2 == 0 { -(x * y) } else { seeded(n) }]);
    }
    // Powers of numbers near 1 that span the whole range, which magnify any error in the logarithm.
    for n in 0..seeded_count() as i32 / 4 {
        let x = T::near(1.0 + seeded(0).into() * power(-1 - n % digits));
        let y = seeded(0).into() * 1.1 * largest.ln() / x.into().ln();
        all.extend([
            [x, T::near(y), x],
            [-x, T::near(y), x],
            [-x, T::near(y.round()), x],
        ]);
    }
    all
}

/// The error that the documentation allows, and the true function. That is `None` where nothing is
/// promised.
fn promise(name: &'static str, format: Format) -> (f64, impl Fn([f64; 3]) -> Option<Quad>) {
    let (ulps, in_c) = match name {
        "floor" | "ceil" | "round" | "trunc" => (0.0, name),
        "round_ties_even" => (0.0, "roundeven"),
        "fract" => (0.0, "fma"),
        "power_0" => (0.0, "pow"),
        "add" | "sub" | "mul" | "div" | "mul_add" | "rem_euclid" => (0.5, "fma"),
        "sqrt" => (0.5, name),
        "exp_m1" => (1.0, "expm1"),
        "ln" => (1.0, "log"),
        "ln_1p" => (1.0, "log1p"),
        "powf" => (1.5, "pow"),
        "sin_of_both" | "cos_of_both" => (1.0, &name[..3]),
        "tan" | "hypot" | "erf" => (1.5, name),
        "atan2" | "asinh" | "atanh" => (2.0, name),
        "sinh" | "cosh" | "tanh" | "acosh" => (3.0, name),
        "power_7" => (8.0, "pow"),
        "power_minus_2" => (3.0, "pow"),
        _ => (1.0, name),
    };
    let function = Quad::function(in_c);
    let normal = f64::from(1 - format.max_exponent).exp2()..f64::from(format.max_exponent).exp2();
    let truth = move |[x, y, z]: [f64; 3]| {
        let power = |n: f64| {
            normal
                .contains(&x.abs().powf(n.abs()))
                .then_some([x, n, 0.0])
        };
        Some(function(match name {
            "add" => [x, 1.0, y],
            "sub" => [x, 1.0, -y],
            "mul" => [x, y, -0.0],
            // The host's own division is correctly rounded, and twice as wide for all but `f64`.
            "div" => [x / y, 1.0, -0.0],
            "fract" => [x, 1.0, -x.trunc()],
            "rem_euclid" => [x % y, 1.0, if x % y < 0.0 { y.abs() } else { -0.0 }],
            "power_7" => power(7.0)?,
            "power_minus_2" => power(-2.0)?,
            "power_0" => [x, 0.0, 0.0],
            _ => [x, y, z],
        }))
    };
    let is_half = format.digits == 11;
    (if is_half { f64::min(ulps, 1.0) } else { ulps }, truth)
}

fn check<T: Number>() {
    let inputs = inputs::<T>();
    on_each_gpu(|gpu| {
        let mut faults = Vec::new();
        for (which, &name) in ACCURATE.iter().enumerate() {
            let (allowed, truth) = promise(name, T::FORMAT);
            let (mut worst, mut unlike) = ((0.0, [T::near(0.0); 3]), None);
            for (&input, on_gpu) in inputs.iter().zip(T::apply(gpu, which, &inputs)) {
                let [on_gpu, on_host]: [f64; 2] = [on_gpu, accurate(which, input)].map(T::into);
                if on_gpu.to_bits() != on_host.to_bits() && !(on_gpu.is_nan() && on_host.is_nan()) {
                    unlike = Some(format!(
                        "{name}{input:?} is {on_gpu:e}, but {on_host:e} on the host"
                    ));
                }
                let ulps =
                    truth(input.map(T::into)).map_or(0.0, |it| it.ulps_from(on_gpu, T::FORMAT));
                if ulps > worst.0 {
                    worst = (ulps, input);
                }
            }
            println!("{name}: {:.3} ulp", worst.0);
            faults.extend(unlike);
            if worst.0 > allowed {
                faults.push(format!("{name}{:?} is out by {} ulp", worst.1, worst.0));
            }
        }
        assert!(faults.is_empty(), "{faults:#?}");
    });
}

#[test]
fn of_f16() {
    check::<f16>();
}

#[test]
fn of_f32() {
    check::<f32>();
}

#[test]
fn of_f64() {
    check::<f64>();
}

#[test]
fn of_the_fast_functions() {
    let inputs = inputs::<f32>();
    on_each_gpu(|gpu| {
        for (which, &name) in FAST.iter().enumerate() {
            for (&input, on_gpu) in inputs.iter().zip(apply!(apply_fast, gpu, which, &inputs)) {
                let x = f64::from(input[0]);
                let relative = |y: f64, bits: f64| (y, y.abs() / bits.exp2());
                let logarithm = |y: f64| (y, y.abs().max(1.0) / 21f64.exp2());
                let (y, allowed) = match name {
                    _ if input[0].is_subnormal() => continue,
                    "recip" => relative(x.recip(), 22.0),
                    "sqrt" => relative(x.sqrt(), 22.0),
                    "rsqrt" => relative(x.sqrt().recip(), 22.0),
                    "exp2" => relative(x.exp2(), 21.0),
                    "exp" => relative(x.exp(), 21.0 - (1.0 + x.abs()).log2()),
                    "log2" => logarithm(x.log2()),
                    "ln" => logarithm(x.ln()),
                    _ if x.abs() > PI => continue,
                    "sin" => (x.sin(), (-19f64).exp2()),
                    _ => (x.cos(), (-19f64).exp2()),
                };
                for got in [on_gpu, approximate(which, input)] {
                    // A result that is too large or too small for a normal number stands for all such.
                    let normal = f64::from(f32::MIN_POSITIVE)..=f64::from(f32::MAX);
                    let limit = |y: f64| y.abs().clamp(*normal.start(), *normal.end()).copysign(y);
                    let is_near = (f64::from(got) - y).abs() <= allowed
                        || (limit(got.into()) - limit(y)).abs()
                            <= if y.is_finite() { allowed.max(0.0) } else { 0.0 };
                    assert!(
                        is_near || got.is_nan() && y.is_nan(),
                        "{name}({x:e}) is {got:e}, not {y:e}"
                    );
                }
            }
        }
    });
}
