//! Kubernetes' resource quantities, such as `500m` and `4Gi`, held exactly.

use std::cmp::Ordering;
use std::fmt;

use super::time::{digits, split_decimal};

/// Kubernetes rounds anything finer than this power of ten away from zero.
const FINEST: i32 = -9;

const DECIMAL_SUFFIXES: [(&str, i32); 10] = [
    ("", 0),
    ("n", -9),
    ("u", -6),
    ("m", -3),
    ("k", 3),
    ("M", 6),
    ("G", 9),
    ("T", 12),
    ("P", 15),
    ("E", 18),
];
const BINARY_SUFFIXES: [(&str, u32); 6] = [
    ("Ki", 10),
    ("Mi", 20),
    ("Gi", 30),
    ("Ti", 40),
    ("Pi", 50),
    ("Ei", 60),
];

/// `mantissa` times ten to the `exponent`. The mantissa never ends in a zero,
/// so equal quantities have equal fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Quantity {
    mantissa: i128,
    exponent: i32,
}

impl Quantity {
    fn new(mut mantissa: i128, mut exponent: i32) -> Self {
        if mantissa == 0 {
            return Self {
                mantissa,
                exponent: 0,
            };
        }
        while mantissa % 10 == 0 {
            mantissa /= 10;
            exponent += 1;
        }
        Self { mantissa, exponent }
    }

    /// The mantissa and the exponent.
    pub fn parts(self) -> (i128, i32) {
        (self.mantissa, self.exponent)
    }

    /// Parses a quantity. `None` for bad text, and for more than 38 significant digits.
    pub fn parse(text: &str) -> Option<Self> {
        let (whole, fraction, suffix) =
            split_decimal(text.strip_prefix(['+', '-']).unwrap_or(text))?;
        let fraction = fraction.trim_end_matches('0');
        let kept = if fraction.is_empty() {
            whole.trim_end_matches('0')
        } else {
            whole
        };
        let mut exponent = i32::from(i16::try_from(whole.len() - kept.len()).ok()?)
            - i32::from(i16::try_from(fraction.len()).ok()?);
        let mut mantissa = digits(fraction)?;
        if digits(kept)? != 0 {
            mantissa = mantissa.checked_add(shifted(digits(kept)?, fraction.len() as i32)?)?;
        }
        let binary = BINARY_SUFFIXES.iter().find(|(name, _)| *name == suffix);
        if let Some((_, bits)) = binary {
            mantissa = mantissa.checked_mul(1 << bits)?;
        } else if let Some((_, power)) = DECIMAL_SUFFIXES.iter().find(|(name, _)| *name == suffix) {
            exponent += power;
        } else {
            exponent += i32::from(suffix.strip_prefix(['e', 'E'])?.parse::<i16>().ok()?);
        }
        if exponent < FINEST && mantissa != 0 {
            mantissa = shifted(1, FINEST - exponent).map_or(1, |step| (mantissa - 1) / step + 1);
            exponent = FINEST;
        }
        let mut size = Self::new(mantissa, exponent);
        if binary.is_some() {
            size = size.min(i64::MAX.into());
        }
        Some(if text.starts_with('-') {
            size.negated()
        } else {
            size
        })
    }

    pub(super) fn negated(self) -> Self {
        Self {
            mantissa: -self.mantissa,
            ..self
        }
    }

    /// The exact sum, or `None` when it needs more than 38 digits.
    pub(super) fn checked_add(self, other: Self) -> Option<Self> {
        if self.mantissa == 0 || other.mantissa == 0 {
            return Some(if self.mantissa == 0 { other } else { self });
        }
        let exponent = self.exponent.min(other.exponent);
        let sum = self
            .scaled_to(exponent)?
            .checked_add(other.scaled_to(exponent)?)?;
        (sum != i128::MIN).then(|| Self::new(sum, exponent))
    }

    pub(super) fn sign(self) -> i64 {
        self.mantissa.signum() as i64
    }

    pub(super) fn as_integer(self) -> Option<i64> {
        self.scaled_to(0)?.try_into().ok()
    }

    pub(super) fn as_float(self) -> f64 {
        self.to_string().parse().unwrap_or(f64::NAN)
    }

    fn scaled_to(self, exponent: i32) -> Option<i128> {
        shifted(self.mantissa, self.exponent - exponent)
    }
}

/// `number` with so many zeros appended.
fn shifted(number: i128, zeros: i32) -> Option<i128> {
    number.checked_mul(10_i128.checked_pow(zeros.try_into().ok()?)?)
}

impl From<i64> for Quantity {
    fn from(number: i64) -> Self {
        Self::new(number.into(), 0)
    }
}

impl Ord for Quantity {
    fn cmp(&self, other: &Self) -> Ordering {
        if self.sign() != other.sign() {
            return self.sign().cmp(&other.sign());
        }
        let exponent = self.exponent.min(other.exponent);
        // Only one side is scaled, and if that overflows, it is the further from zero.
        match (self.scaled_to(exponent), other.scaled_to(exponent)) {
            (Some(a), Some(b)) => a.cmp(&b),
            (None, _) => self.sign().cmp(&0),
            (_, None) => 0.cmp(&other.sign()),
        }
    }
}

impl PartialOrd for Quantity {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.as_integer() {
            Some(whole) => write!(f, "{whole}"),
            None => write!(f, "{}e{}", self.mantissa, self.exponent),
        }
    }
}
