//! Quantities as the API server formats them: `0.5` becomes `500m`, `1024Mi` becomes `1Gi`.

use tidegate_cel::Quantity;

const DECIMAL: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
const BINARY: [&str; 7] = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];

/// The power of ten to which any quantity is rounded up.
pub const NANO: i32 = -9;
/// The power of ten to which requests and limits are rounded up.
pub const MILLI: i32 = -3;

/// The canonical form of `text`, rounded up to the power of ten `finest`, if it is a quantity.
pub fn canonical(text: &str, finest: i32) -> Option<String> {
    let text = text.trim();
    let (mantissa, mut exponent) = Quantity::parse(text)?.parts();
    let sign = if mantissa < 0 { "-" } else { "" };
    let mut digits = mantissa.unsigned_abs();
    if digits == 0 {
        return Some("0".to_owned());
    }
    if exponent < finest {
        digits = digits.div_ceil(10_u128.pow(finest.abs_diff(exponent)));
        exponent = finest;
    }
    if text.ends_with('i')
        && let Some(formatted) = binary(digits, exponent)
    {
        return Some(format!("{sign}{formatted}"));
    }
    while digits.is_multiple_of(10) {
        (digits, exponent) = (digits / 10, exponent + 1);
    }
    let spare = exponent.rem_euclid(3);
    let (zeros, exponent) = ("0".repeat(spare as usize), exponent - spare);
    let scientific = text.contains(['e', 'E']) && text.ends_with(|c: char| c.is_ascii_digit());
    let suffix = match DECIMAL.get((exponent - NANO) as usize / 3) {
        Some(suffix) if !scientific || exponent == 0 => (*suffix).to_owned(),
        _ => format!("e{exponent}"),
    };
    Some(format!("{sign}{digits}{zeros}{suffix}"))
}

/// The form with a binary suffix. A fraction of a byte, or less than 1Ki, has none.
fn binary(digits: u128, exponent: i32) -> Option<String> {
    let bytes = digits.checked_mul(10_u128.checked_pow(exponent.try_into().ok()?)?)?;
    let power = (bytes.trailing_zeros() as usize / 10).min(BINARY.len() - 1);
    (bytes >= 1024).then(|| format!("{}{}", bytes >> (10 * power), BINARY[power]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings() {
        for (text, expected) in [
            ("0.5", "500m"),
            ("1000m", "1"),
            ("2000", "2k"),
            ("1.5G", "1500M"),
            ("1024Mi", "1Gi"),
            ("1.5Gi", "1536Mi"),
            ("0.5Ki", "512"),
            ("0.1Gi", "107374182400m"),
            ("129e6", "129e6"),
            ("1e4", "10e3"),
            ("0.0001", "1m"),
            ("0.9999", "1"),
            ("0Gi", "0"),
            ("-1.5", "-1500m"),
        ] {
            assert_eq!(canonical(text, MILLI).as_deref(), Some(expected), "{text}");
        }
        assert_eq!(canonical("0.0001", NANO).as_deref(), Some("100u"));
        assert_eq!(canonical("512MB", MILLI), None);
    }
}
