//! Numbers. An integer of up to 64 bits is exact, and any other number is a double.

use std::cmp::Ordering;

use serde_json::{Number, Value};

/// The largest magnitude below which a double holds every integer.
const MAX_SAFE_INTEGER: f64 = 9_007_199_254_740_991.0;

#[derive(Debug, Clone, Copy)]
pub enum Numeric {
    Integer(i128),
    Double(f64),
}

impl Numeric {
    /// It compares as neither less, equal nor greater.
    pub const NAN: Self = Self::Double(f64::NAN);

    pub fn of(number: crate::Number) -> Self {
        number.as_i128().map_or_else(|| Self::of_double(number.as_f64()), Self::Integer)
    }

    pub fn of_double(double: f64) -> Self {
        match double.fract() == 0.0 && double.abs() <= MAX_SAFE_INTEGER {
            true => Self::Integer(double as i128),
            false => Self::Double(double),
        }
    }

    /// JavaScript's `Number(text)`, except that blank text is no number.
    pub fn parse(text: &str) -> Option<Self> {
        let in_radix = |digits: &str, radix: u32| {
            let push =
                |sum: f64, c: char| Some(sum * f64::from(radix) + f64::from(c.to_digit(radix)?));
            if digits.is_empty() { None } else { digits.chars().try_fold(0.0, push) }
        };
        let double = || match (text, text.split_at_checked(2)) {
            ("Infinity" | "+Infinity", _) => Some(f64::INFINITY),
            ("-Infinity", _) => Some(f64::NEG_INFINITY),
            (_, Some(("0x" | "0X", digits))) => in_radix(digits, 16),
            (_, Some(("0o" | "0O", digits))) => in_radix(digits, 8),
            (_, Some(("0b" | "0B", digits))) => in_radix(digits, 2),
            // Rust would also read words such as "inf".
            _ if text.bytes().all(|b| b"0123456789+-.eE".contains(&b)) => text.parse().ok(),
            _ => None,
        };
        text.parse().ok().map(Self::Integer).or_else(|| double().map(Self::of_double))
    }

    /// `None` for an integer that a double would round.
    pub fn to_double(self) -> Option<f64> {
        match self {
            Self::Integer(integer) => Some(integer as f64).filter(|it| *it as i128 == integer),
            Self::Double(double) => Some(double),
        }
    }

    /// `None` if JSON cannot keep it as it is.
    pub fn to_value(self) -> Option<Value> {
        let integer = match self {
            Self::Integer(integer) => Number::from_i128(integer),
            Self::Double(_) => None,
        };
        integer.or_else(|| Number::from_f64(self.to_double()?)).map(Value::Number)
    }
}

impl PartialEq for Numeric {
    fn eq(&self, other: &Self) -> bool {
        self.partial_cmp(other) == Some(Ordering::Equal)
    }
}

impl PartialOrd for Numeric {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        match (*self, *other) {
            (Self::Integer(a), Self::Integer(b)) => Some(a.cmp(&b)),
            (Self::Double(a), Self::Double(b)) => a.partial_cmp(&b),
            // Rounding may make the two look equal, and then the double is whole.
            (Self::Integer(a), Self::Double(b)) => {
                Some((a as f64).partial_cmp(&b)?.then_with(|| a.cmp(&(b as i128))))
            }
            (Self::Double(_), Self::Integer(_)) => other.partial_cmp(self).map(Ordering::reverse),
        }
    }
}
