//! Exact numbers.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

/// Numbers are written out in full, so the exponent bounds their size.
const LARGEST_EXPONENT: i64 = 10_000;
const INFINITY: &str = "+Inf";
const NEGATIVE_INFINITY: &str = "-Inf";

/// An exact decimal in canonical form: no exponent, no needless zero, no negative zero.
/// A provider may also return an infinity, written `+Inf` or `-Inf`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Number(String);

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NumberError {
    #[error("not a decimal number")]
    Syntax,
    #[error("the exponent of the number is out of range")]
    Range,
}

impl Number {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn as_i64(&self) -> Option<i64> {
        self.0.parse().ok()
    }

    pub fn is_finite(&self) -> bool {
        self.0 != INFINITY && self.0 != NEGATIVE_INFINITY
    }

    /// A whole float is taken exactly and a fraction as its shortest decimal, as cty compares them.
    pub(crate) fn from_f64(float: f64) -> Result<Self, NumberError> {
        if float.fract() == 0.0 {
            format!("{float:.0}").parse()
        } else {
            float.to_string().parse()
        }
    }

    /// The float that is exactly this number, if it is a fraction or an infinity.
    pub(crate) fn as_exact_f64(&self) -> Option<f64> {
        let float: f64 = self.0.parse().ok()?;
        if !self.is_finite() {
            return Some(float);
        }
        // A binary fraction ends in 5, and no float has more than 1074 decimal places.
        let exact = self.0.contains('.')
            && self.0.ends_with('5')
            && format!("{float:.1074}").trim_end_matches('0') == self.0;
        exact.then_some(float)
    }

    /// A number that travels as a float comes back as that float's shortest decimal.
    pub(crate) fn as_it_returns(&self) -> Self {
        let float = self
            .as_exact_f64()
            .and_then(|float| Self::from_f64(float).ok());
        float.unwrap_or_else(|| self.clone())
    }

    /// Orders numbers of one sign by size.
    fn magnitude(&self) -> (usize, &str) {
        let digits = self.0.trim_start_matches('-');
        let whole_digits = digits.find('.').unwrap_or(digits.len());
        (
            if self.is_finite() {
                whole_digits
            } else {
                usize::MAX
            },
            digits,
        )
    }
}

impl FromStr for Number {
    type Err = NumberError;

    fn from_str(text: &str) -> Result<Self, NumberError> {
        // Most numbers are whole, and are written in canonical form already.
        if text.starts_with(|first| matches!(first, '1'..='9'))
            && text.bytes().all(|byte| byte.is_ascii_digit())
        {
            return Ok(Self(text.to_owned()));
        }
        let negative = text.starts_with('-');
        let text = text.strip_prefix(['-', '+']).unwrap_or(text);
        if text.eq_ignore_ascii_case("inf") {
            return Ok(Self(
                if negative {
                    NEGATIVE_INFINITY
                } else {
                    INFINITY
                }
                .to_owned(),
            ));
        }
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let exponent: i64 = exponent.parse().map_err(|_| NumberError::Syntax)?;
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let digits = format!("{whole}{fraction}");
        if digits.is_empty() || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
            return Err(NumberError::Syntax);
        }
        if !(-LARGEST_EXPONENT..=LARGEST_EXPONENT).contains(&exponent) {
            return Err(NumberError::Range);
        }

        let significant = digits.trim_start_matches('0');
        let point = significant.len() as i64 - fraction.len() as i64 + exponent;
        let significant = significant.trim_end_matches('0');
        if significant.is_empty() {
            return Ok(Self("0".to_owned()));
        }
        let sign = if negative { "-" } else { "" };
        let places = point.unsigned_abs() as usize;
        Ok(Self(if point <= 0 {
            format!("{sign}0.{}{significant}", "0".repeat(places))
        } else if places >= significant.len() {
            format!(
                "{sign}{significant}{}",
                "0".repeat(places - significant.len())
            )
        } else {
            format!(
                "{sign}{}.{}",
                &significant[..places],
                &significant[places..]
            )
        }))
    }
}

impl From<i64> for Number {
    fn from(integer: i64) -> Self {
        Self(integer.to_string())
    }
}

impl fmt::Display for Number {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl Ord for Number {
    fn cmp(&self, other: &Self) -> Ordering {
        match (self.0.starts_with('-'), other.0.starts_with('-')) {
            (false, false) => self.magnitude().cmp(&other.magnitude()),
            (true, true) => other.magnitude().cmp(&self.magnitude()),
            (negative, other_negative) => other_negative.cmp(&negative),
        }
    }
}

impl PartialOrd for Number {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}
