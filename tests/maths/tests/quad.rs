//! The reference: the C library's functions on 128-bit floats, which have 113 bits of precision.

use std::arch::x86_64::__m128i;
use std::ffi::{CString, c_void};
use std::mem::transmute;

/// An IEEE 754 binary128 number.
#[derive(Clone, Copy)]
pub struct Quad(u128);

const BIAS: i32 = 16383;
const FRACTION_BITS: i32 = 112;

/// A binary format.
#[derive(Clone, Copy)]
pub struct Format {
    pub digits: i32,
    /// The exponent of its largest number.
    pub max_exponent: i32,
}

/// `x` times 2 to the power `n`.
fn scale(x: f64, n: i32) -> f64 {
    let n = n.clamp(-2000, 2000);
    x * 2f64.powi(n / 2) * 2f64.powi(n - n / 2)
}

impl From<f64> for Quad {
    fn from(x: f64) -> Self {
        let (sign, bits) = (u128::from(x.is_sign_negative()) << 127, x.abs().to_bits());
        if x.is_subnormal() {
            return Self(Self::from(scale(x, 64)).0 - (64 << FRACTION_BITS));
        }
        let rebias = match bits >> 52 {
            0 => 0,
            0x7ff => 0x7fff - 0x7ff,
            _ => BIAS as u128 - 1023,
        };
        Self(sign | ((u128::from(bits) << 60) + (rebias << FRACTION_BITS)))
    }
}

impl Quad {
    /// The C function `name`, for up to three arguments.
    pub fn function(name: &str) -> impl Fn([f64; 3]) -> Self + use<> {
        let symbol = CString::new(format!("{name}f128")).unwrap();
        // SAFETY: both names are C strings, and the library is one that `std` uses anyway.
        let address = unsafe {
            let library = libc::dlopen(c"libm.so.6".as_ptr(), libc::RTLD_NOW);
            libc::dlsym(library, symbol.as_ptr())
        };
        assert!(!address.is_null(), "the C library has no {symbol:?}");
        #[allow(improper_ctypes_definitions)]
        type Function = extern "C" fn(__m128i, __m128i, __m128i) -> __m128i;
        // SAFETY: on x86-64, a `_Float128` travels in a vector register as an `__m128i` does, and
        // registers that a function does not take are harmless.
        move |arguments| unsafe {
            let [x, y, z] = arguments.map(|it| transmute::<u128, __m128i>(Self::from(it).0));
            let function = transmute::<*mut c_void, Function>(address);
            Self(transmute::<__m128i, u128>(function(x, y, z)))
        }
    }

    fn exponent(self) -> i32 {
        (self.0 >> FRACTION_BITS & 0x7fff) as i32 - BIAS
    }

    /// Two numbers that add up to it times 2 to the power `n`, to 106 bits.
    fn parts(self, n: i32) -> [f64; 2] {
        let sign = if self.0 >> 127 == 1 { -1.0 } else { 1.0 };
        let fraction = self.0 & ((1 << FRACTION_BITS) - 1);
        match self.exponent() + BIAS {
            0 => [sign * 0.0, 0.0],
            0x7fff if fraction == 0 => [sign * f64::INFINITY, 0.0],
            0x7fff => [f64::NAN, 0.0],
            _ => {
                let high = (fraction | 1 << FRACTION_BITS) >> 60 << 60;
                [high, fraction & ((1 << 60) - 1)].map(|part| {
                    scale(
                        sign * scale(part as f64, -FRACTION_BITS),
                        self.exponent() + n,
                    )
                })
            }
        }
    }

    /// It, cut short.
    pub fn roughly(self) -> f64 {
        self.parts(0)[0]
    }

    /// How many of `format`'s last places lie between it and `got`. A wrong sign, even of a zero, or
    /// a wrong NaN is infinitely far, and infinity is the number after the largest.
    pub fn ulps_from(self, got: f64, format: Format) -> f64 {
        let (rough, overflow) = (self.roughly(), format.max_exponent + 1);
        let unless = |is_right| if is_right { 0.0 } else { f64::INFINITY };
        if rough.is_nan() || got.is_nan() {
            return unless(rough.is_nan() && got.is_nan());
        } else if rough.is_sign_negative() != got.is_sign_negative() {
            return f64::INFINITY;
        } else if self.exponent() >= overflow {
            return unless(got.is_infinite());
        }
        let last_place = self.exponent().max(1 - format.max_exponent) + 1 - format.digits;
        let got = match got.is_infinite() {
            true => scale(got.signum(), overflow - last_place),
            false => scale(got, -last_place),
        };
        let [high, low] = self.parts(-last_place);
        (got - high - low).abs()
    }
}

#[test]
fn the_measure_tells_neighbours_apart() {
    let (digits, max_exponent) = (53, 1023);
    let ulps = |truth: Quad, got| {
        truth.ulps_from(
            got,
            Format {
                digits,
                max_exponent,
            },
        )
    };
    for x in [1.5, -1e300, 5e-324, 1e-310, f64::MAX] {
        assert_eq!([x, x.next_up()].map(|got| ulps(x.into(), got)), [0.0, 1.0]);
    }
    assert_eq!(ulps(0.0.into(), -0.0), f64::INFINITY);
    assert_eq!(ulps(1.0.into(), f64::NAN), f64::INFINITY);
    let above_one = Quad::function("fma")([f64::EPSILON, 0.25, 1.0]);
    assert_eq!(ulps(above_one, 1.0), 0.25);
}
