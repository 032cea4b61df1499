//! Exact decimal numbers, and arithmetic that rounds as the reference does.

use std::cmp::Ordering;
use std::fmt;
use std::rc::Rc;

use num_bigint::{BigInt, Sign};
use num_integer::Integer;
use num_traits::{Pow, Signed, ToPrimitive, Zero};

use crate::limits;

/// Significant digits of the result of arithmetic.
pub(crate) const PRECISION: usize = 34;

/// `coefficient × 10^exponent`. Trailing zeros are kept, and so is the kind: 1 is not 1.0.
#[derive(Clone, Debug)]
pub(crate) struct Number(Rc<Decimal>);

#[derive(Debug)]
struct Decimal {
    coefficient: BigInt,
    exponent: i64,
    float: bool,
}

pub(crate) fn power_of_ten(exponent: u64) -> BigInt {
    BigInt::from(10).pow(exponent)
}

fn digit_count(value: &BigInt) -> usize {
    match value.magnitude().to_u128() {
        Some(small) => small.checked_ilog10().map_or(1, |log| log as usize + 1),
        None => value.magnitude().to_string().len(),
    }
}

impl Number {
    pub fn new(coefficient: BigInt, exponent: i64, float: bool) -> Self {
        Self(Rc::new(Decimal {
            coefficient,
            exponent,
            float,
        }))
    }

    pub fn integer(value: impl Into<BigInt>) -> Self {
        Self::new(value.into(), 0, false)
    }

    /// Reads a CUE or JSON literal, with an optional sign. `None` if it is malformed or
    /// beyond [`limits::NUMBER_DIGITS`].
    pub fn parse(text: &str) -> Option<Self> {
        if let Ok(small) = text.parse::<i64>() {
            return Some(Self::integer(small));
        }
        if text.len() > limits::NUMBER_DIGITS {
            return None;
        }
        let unsigned = text
            .strip_prefix(['-', '+'])
            .unwrap_or(text)
            .replace('_', "");
        let number = Self::parse_unsigned(&unsigned)?;
        Some(if text.starts_with('-') {
            number.negate()
        } else {
            number
        })
    }

    fn parse_unsigned(text: &str) -> Option<Self> {
        let digits = |text: &str, radix| {
            let valid = text.chars().all(|digit| digit.is_digit(radix));
            BigInt::parse_bytes(text.as_bytes(), radix).filter(|_| valid)
        };
        for (prefix, radix) in [("0x", 16), ("0X", 16), ("0o", 8), ("0b", 2)] {
            if let Some(rest) = text.strip_prefix(prefix) {
                return digits(rest, radix).map(Self::integer);
            }
        }
        let (mantissa, suffix) =
            text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let coefficient = digits(&format!("{whole}{fraction}"), 10)?;
        let scale = -(fraction.len() as i64);
        if suffix.is_empty() {
            return Some(Self::new(coefficient, scale, mantissa.contains('.')));
        }
        if let Some(exponent) = suffix.strip_prefix(['e', 'E']) {
            let exponent = i64::from(exponent.parse::<i32>().ok()?);
            return Self::new(coefficient, scale + exponent, true).within_limits();
        }
        let (letter, base) = suffix
            .strip_suffix('i')
            .map_or((suffix, 1000), |letter| (letter, 1024));
        let rank = ["K", "M", "G", "T", "P"]
            .iter()
            .position(|known| *known == letter)?;
        let scaled = Self::new(coefficient * BigInt::from(base).pow(rank + 1), scale, true);
        scaled.to_integer().map(Self::integer)
    }

    pub fn coefficient(&self) -> &BigInt {
        &self.0.coefficient
    }

    pub fn exponent(&self) -> i64 {
        self.0.exponent
    }

    pub fn is_float(&self) -> bool {
        self.0.float
    }

    pub fn is_zero(&self) -> bool {
        self.0.coefficient.is_zero()
    }

    pub fn is_negative(&self) -> bool {
        self.0.coefficient.is_negative()
    }

    /// The greatest integer that is not above it, and whether that is the number itself.
    pub fn floor(&self) -> (BigInt, bool) {
        let Decimal {
            coefficient,
            exponent,
            ..
        } = &*self.0;
        if *exponent >= 0 {
            return (coefficient * power_of_ten(exponent.unsigned_abs()), true);
        }
        let (quotient, remainder) =
            coefficient.div_mod_floor(&power_of_ten(exponent.unsigned_abs()));
        (quotient, remainder.is_zero())
    }

    /// The value if it has no fraction, whatever its kind.
    pub fn to_integer(&self) -> Option<BigInt> {
        let (floor, exact) = self.floor();
        exact.then_some(floor)
    }

    pub fn to_i64(&self) -> Option<i64> {
        if self.0.exponent == 0 {
            self.0.coefficient.to_i64()
        } else {
            self.to_integer()?.to_i64()
        }
    }

    pub fn negate(&self) -> Self {
        Self::new(-&self.0.coefficient, self.0.exponent, self.0.float)
    }

    /// `None` if the exponent is beyond [`limits::NUMBER_DIGITS`].
    pub fn within_limits(self) -> Option<Self> {
        (self.magnitude().unsigned_abs() <= limits::NUMBER_DIGITS as u64).then_some(self)
    }

    /// The power of ten of the first digit.
    fn magnitude(&self) -> i64 {
        self.0.exponent + digit_count(&self.0.coefficient) as i64 - 1
    }

    fn aligned(&self, other: &Self) -> (BigInt, BigInt, i64) {
        let exponent = self.0.exponent.min(other.0.exponent);
        let scale = |number: &Self| match number.0.exponent - exponent {
            0 => number.0.coefficient.clone(),
            shift => &number.0.coefficient * power_of_ten(shift as u64),
        };
        (scale(self), scale(other), exponent)
    }

    pub fn compare(&self, other: &Self) -> Ordering {
        if self.0.exponent == other.0.exponent {
            return self.0.coefficient.cmp(&other.0.coefficient);
        }
        let (left, right, _) = self.aligned(other);
        left.cmp(&right)
    }

    /// Rounds to [`PRECISION`] digits, halves away from zero.
    pub fn rounded(mut coefficient: BigInt, mut exponent: i64, float: bool) -> Self {
        loop {
            let excess = digit_count(&coefficient).saturating_sub(PRECISION) as u64;
            if excess == 0 {
                return Self::new(coefficient, exponent, float);
            }
            let unit = power_of_ten(excess);
            let half = &unit / 2;
            coefficient = match coefficient.sign() {
                Sign::Minus => (coefficient - half) / unit,
                _ => (coefficient + half) / unit,
            };
            exponent += excess as i64;
        }
    }

    pub fn add(&self, other: &Self) -> Self {
        let (left, right, exponent) = self.aligned(other);
        Self::rounded(left + right, exponent, self.0.float || other.0.float)
    }

    pub fn subtract(&self, other: &Self) -> Self {
        self.add(&other.negate())
    }

    pub fn multiply(&self, other: &Self) -> Self {
        let product = &self.0.coefficient * &other.0.coefficient;
        Self::rounded(
            product,
            self.0.exponent + other.0.exponent,
            self.0.float || other.0.float,
        )
    }

    /// Always a float. `None` for a division by zero.
    pub fn divide(&self, other: &Self) -> Option<Self> {
        if other.is_zero() {
            return None;
        }
        if self.is_zero() {
            let exponent = (self.0.exponent - other.0.exponent).clamp(-1, 0);
            return Some(Self::new(BigInt::zero(), exponent, true));
        }
        let shift = (PRECISION + 2 + digit_count(&other.0.coefficient)) as u64;
        let quotient = &self.0.coefficient * power_of_ten(shift) / &other.0.coefficient;
        let exponent = self.0.exponent - other.0.exponent - shift as i64;
        Some(Self::rounded(quotient, exponent, true).reduced())
    }

    /// Drops trailing zeros, but keeps one where the number would no longer look like a float.
    pub fn reduced(&self) -> Self {
        let (mut coefficient, mut exponent) = (self.0.coefficient.clone(), self.0.exponent);
        while !coefficient.is_zero() && (&coefficient % 10u8).is_zero() {
            coefficient /= 10u8;
            exponent += 1;
        }
        if self.0.exponent < 0 && exponent >= 0 {
            coefficient *= 10u8;
            exponent -= 1;
        }
        Self::new(coefficient, exponent, self.0.float)
    }

    /// Text that reads back with the same kind, which the displayed form does not promise.
    pub fn to_literal(&self) -> String {
        let mut text = self.to_string();
        if !self.0.float {
            return if self.0.exponent == 0 {
                text
            } else {
                self.floor().0.to_string()
            };
        }
        if !text.contains(['.', 'E']) {
            text.push_str(".0");
        }
        text.replace('E', "e")
    }
}

/// The scientific string of the General Decimal Arithmetic specification, as in exported JSON.
impl fmt::Display for Number {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Decimal {
            coefficient,
            exponent,
            ..
        } = &*self.0;
        if *exponent == 0 {
            return match coefficient.to_i64() {
                Some(small) => write!(formatter, "{small}"),
                None => write!(formatter, "{coefficient}"),
            };
        }
        let sign = if coefficient.is_negative() { "-" } else { "" };
        let digits = coefficient.magnitude().to_string();
        let magnitude = self.magnitude();
        if *exponent > 0 || magnitude < -6 {
            let (first, rest) = digits.split_at(1);
            let point = if rest.is_empty() { "" } else { "." };
            write!(formatter, "{sign}{first}{point}{rest}E{magnitude:+}")
        } else if magnitude >= 0 {
            let (whole, fraction) = digits.split_at(magnitude as usize + 1);
            write!(formatter, "{sign}{whole}.{fraction}")
        } else {
            write!(
                formatter,
                "{sign}0.{}{digits}",
                "0".repeat((-magnitude - 1) as usize)
            )
        }
    }
}
