//! The functions that `libm` 0.2.16 gets wrong for some arguments.

use core::f64::consts::LOG2_E;

use super::exact::{fma, fract, rint};

/// Beyond this exponent, `libm` may take a short cut to a power.
const HUGE: u32 = 1 << 27;

/// What `LOG2_E` lacks of the true number.
const LOG2_E_REST: f64 = 2.035_527_374_093_103_3e-17;

macro_rules! mended {
    ($float:ident: $acosh:ident, $pow:ident, $scalbn:ident) => {
        /// `libm` gives numbers for some negative arguments.
        #[inline(always)]
        pub(super) fn $acosh(x: $float) -> $float {
            if x < 1.0 {
                $float::NAN
            } else {
                libm::$acosh(x)
            }
        }

        /// `libm` is out by hundreds of ulps, or overflows early, for a huge power of a number near 1.
        #[inline]
        pub(super) fn $pow(x: $float, y: $float) -> $float {
            let split = if y.abs() > HUGE as $float {
                Split::of(x.into(), y.into())
            } else {
                None
            };
            let (x, y) = split.map_or((x, y), |it| (2.0, it.fraction as $float));
            let power = libm::$pow(x, y);
            split.map_or(power, |it| {
                libm::$scalbn(it.sign as $float * power, it.whole)
            })
        }
    };
}

mended!(f32: acoshf, powf, scalbnf);
mended!(f64: acosh, pow, scalbn);

/// `sign` times 2 to the power `whole + fraction`.
#[derive(Clone, Copy)]
struct Split {
    sign: f64,
    whole: i32,
    fraction: f64,
}

impl Split {
    /// `x` to the power `y`, which is beyond [`HUGE`], if the result may be in range.
    #[inline(always)]
    fn of(x: f64, y: f64) -> Option<Self> {
        let t = x.abs() - 1.0;
        ((y * t).abs() < 1024.0).then(|| {
            // With `t` below 2^-17, four terms of ln(1 + t) do. Its base-2 form is `high + low`.
            let tail = t * t * (t * (1.0 / 3.0 - t / 4.0) - 0.5);
            let high = t * LOG2_E;
            let low = fma(t, LOG2_E, -high) + t * LOG2_E_REST + tail * LOG2_E;
            let whole = rint(y * high);
            let sign = match x > 0.0 || fract(y / 2.0) == 0.0 {
                true => 1.0,
                false if fract(y) == 0.0 => -1.0,
                false => f64::NAN,
            };
            Self {
                sign,
                whole: whole as i32,
                fraction: fma(y, high, -whole) + y * low,
            }
        })
    }
}
