//! Numbers as a command line spells them.

use std::num::{IntErrorKind, ParseFloatError};
use std::str::FromStr;
use std::time::Duration;

/// A whole number from `least` to `most`, in decimal or, behind `0x`, in hexadecimal.
pub(crate) fn integer(text: &str, least: i128, most: i128) -> Result<i128, String> {
    let magnitude = text.strip_prefix(['-', '+']).unwrap_or(text);
    let hexadecimal = ["0x", "0X"]
        .iter()
        .find_map(|it| magnitude.strip_prefix(it));
    let (digits, radix) = hexadecimal.map_or((magnitude, 10), |digits| (digits, 16));
    let out_of_range = || format!("{text} is out of range; give {least} to {most}");
    let magnitude = match i128::from_str_radix(digits, radix) {
        Ok(magnitude) if !digits.starts_with(['-', '+']) => magnitude,
        Err(cause) if *cause.kind() == IntErrorKind::PosOverflow => return Err(out_of_range()),
        _ => {
            return Err(format!(
                "`{text}` is not a whole number, such as 12 or 0x1f"
            ));
        }
    };
    let sign = if text.starts_with('-') { -1 } else { 1 };
    (Some(sign * magnitude).filter(|it| (least..=most).contains(it))).ok_or_else(out_of_range)
}

/// The nearest `F`, unless that is infinite or 0 and the text is not.
pub(crate) fn float<F>(text: &str) -> Result<F, String>
where
    F: FromStr<Err = ParseFloatError> + Into<f64> + Copy,
{
    let malformed = |_| format!("`{text}` is not a number, such as -1.5, 2e-3, inf or nan");
    let value: F = text.parse().map_err(malformed)?;
    let mantissa = text.split(['e', 'E']).next().unwrap_or(text);
    let wide: f64 = value.into();
    if mantissa.contains(|it| matches!(it, '1'..='9')) && (wide.is_infinite() || wide == 0.0) {
        return Err(format!("{text} is out of range, and would become {wide}"));
    }
    Ok(value)
}

pub(crate) fn bytes(text: &str) -> Result<usize, String> {
    integer(text, 0, isize::MAX as i128).map(|it| it as usize)
}

/// `X[,Y[,Z]]`, with 1 for an axis that is left out.
pub(crate) fn axes(text: &str) -> Result<[u32; 3], String> {
    let mut axes = [1; 3];
    for (index, size) in text.split(',').enumerate() {
        let axis = axes.get_mut(index).ok_or("there are at most three axes")?;
        *axis = integer(size.trim(), 1, u32::MAX.into())? as u32;
    }
    Ok(axes)
}

pub(crate) fn seconds(text: &str) -> Result<Duration, String> {
    match text.parse() {
        Ok(seconds) if seconds > 0.0 => {
            Ok(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX))
        }
        _ => Err("give a number of seconds above 0, such as 10 or 0.5".to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn integers_are_decimal_or_hexadecimal_and_never_wrap() {
        let byte = |text: &str| integer(text, -128, 127);
        for (text, value) in [("-128", -128), ("+7", 7), ("010", 10), ("-0X7f", -127)] {
            assert_eq!(byte(text), Ok(value));
        }
        for text in ["128", "-129", "0xff", &"9".repeat(60)] {
            assert!(byte(text).unwrap_err().contains("-128 to 127"), "{text}");
        }
        for text in ["", "-", "0x", "--1", "0x-1", "1.0", "1e2", " 1", "١"] {
            assert!(byte(text).unwrap_err().contains("not a whole"), "{text}");
        }
    }

    #[test]
    fn floats_round_but_neither_overflow_nor_vanish() {
        let bits = |text| float::<f32>(text).map(f32::to_bits);
        assert_eq!(bits("-0"), Ok(0x8000_0000));
        assert_eq!(bits("0e9"), Ok(0));
        assert_eq!(bits("1e-45"), Ok(1));
        assert_eq!(bits("-inf"), Ok(0xff80_0000));
        assert!(float::<f32>("NaN").unwrap().is_nan());
        assert_eq!(float::<f64>("1e40"), Ok(1e40));
        for text in ["1e40", "-1e-60", "1,5", "0x10", ""] {
            assert!(bits(text).is_err(), "{text}");
        }
    }
}
