//! Numbers as text: printed with the fewest digits, and read without rounding.

use warpwright::Element;
use warpwright_kernels::element::{Kind, convert};

/// The fewest digits that read back as the same value of type `T`, and NaN as NumPy spells it.
pub fn shortest<T: Element>(value: T) -> String {
    let is_half = T::KIND == Kind::Float && size_of::<T>() == 2;
    let text =
        if is_half { format!("{:?}", shortest_decimal(value)) } else { format!("{value:?}") };
    text.to_lowercase()
}

/// The decimal with the fewest digits that rounds to the 16-bit float `value`.
///
/// Those floats print by way of `f32`, whose finer steps call for more digits than they need.
fn shortest_decimal<T: Element>(value: T) -> f64 {
    let exact: f64 = convert(value);
    let with_digits = |digits: i32| {
        let nearest = format!("{:.*e}", digits as usize - 1, exact.abs());
        let (mantissa, exponent) = nearest.split_once('e')?;
        let mantissa: u32 = mantissa.replace('.', "").parse().ok()?;
        let exponent = exponent.parse::<i32>().ok()? + 1 - digits;
        // Floats lie twice as far apart above a power of two as below it. So the nearest decimal may
        // miss on the lower side, where the next one up does not.
        let decimal = |mantissa| format!("{mantissa}e{exponent}").parse::<f64>().ok();
        let mut candidates =
            (mantissa..=mantissa + 1).filter_map(decimal).map(|x| x.copysign(exact));
        candidates.find(|&candidate| convert::<f64, T>(candidate) == value)
    };
    // Five digits tell all 16-bit floats apart. An infinity or a NaN has none.
    (1..=5).find_map(with_digits).unwrap_or(exact)
}

/// The exact value of a decimal such as `-12`, `3.0` or `1.7e18`, if it is whole and fits.
pub fn whole_number(text: &str) -> Option<i128> {
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = format!("{whole}{fraction}");
    let significant = digits.trim_end_matches('0');
    if matches!(significant, "" | "+" | "-") {
        return (significant != digits).then_some(0);
    }
    let shift = (digits.len() - significant.len()) as i64 - fraction.len() as i64;
    let exponent = u32::try_from(i64::from(exponent.parse::<i32>().ok()?) + shift).ok()?;
    significant.parse::<i128>().ok()?.checked_mul(10i128.checked_pow(exponent)?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use warpwright::{bf16, f16};

    #[test]
    fn every_16_bit_float_reads_back_from_a_few_digits() {
        fn check<T: Element>(most_digits: usize) {
            for bits in 0..=u16::MAX {
                let value: T = bytemuck::cast(bits);
                let text = shortest(value);
                let read: T = convert(text.parse::<f64>().unwrap());
                let is_nan = convert::<T, f32>(value).is_nan();
                assert!(
                    if is_nan { text == "nan" } else { bytemuck::cast::<T, u16>(read) == bits },
                    "{text}"
                );
                let digits = text.split('e').next().unwrap().replace(['-', '.'], "");
                assert!(digits.trim_matches('0').len() <= most_digits, "{text}");
            }
        }
        check::<f16>(5);
        check::<bf16>(4);
        assert_eq!(
            [0.1, 0.015625, 65504.0].map(|x| shortest(f16::from_f32(x))),
            ["0.1", "0.01563", "65500.0"]
        );
    }

    #[test]
    fn whole_numbers_are_read_exactly() {
        for text in ["1700000000000003999", "+1700000000000003999.00", "1.700000000000003999E18"] {
            assert_eq!(whole_number(text), Some(1_700_000_000_000_003_999));
        }
        assert_eq!(["-0.0", "-1200e-2", ".5e1"].map(whole_number), [0, -12, 5].map(Some));
        assert_eq!(["", "-", "0.5", "1e-1", "1e39", "inf", "nan"].map(whole_number), [None; 7]);
    }
}
