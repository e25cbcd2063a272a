//! What a value without quotes means, by YAML 1.2's core schema: `no` and `on` are text.

use std::ops::Range;

use serde_json::{Number, Value};

use crate::Flaw;

/// `plain` is the scalar, which stands at `bytes` of `text`.
pub(super) fn resolve(plain: &str, text: &str, bytes: &Range<usize>) -> Result<Value, Flaw> {
    let ambiguous = |message, fix| Err(Flaw::new("ambiguous-value", bytes.clone(), message, fix));
    let digits = plain.strip_prefix(['+', '-']).unwrap_or(plain);
    match plain {
        "" | "~" | "null" | "Null" | "NULL" => Ok(Value::Null),
        "true" | "True" | "TRUE" => Ok(true.into()),
        "false" | "False" | "FALSE" => Ok(false.into()),
        _ if digits.len() > 1 && digits.starts_with('0') && is_in_base(digits, 10) => ambiguous(
            "A number with a leading zero is octal in YAML 1.1, and decimal in YAML 1.2.",
            "Remove the zero, or put quotes around it if it is text.",
        ),
        _ if is_number(plain, digits) => {
            number(plain).map(Value::Number).ok_or_else(|| Flaw::not_finite(bytes.clone()))
        }
        _ if plain.contains(' ') && is_cut_short(text.get(bytes.end..).unwrap_or_default()) => {
            ambiguous(
                "YAML ends this text at the `#`, and takes the rest of the line for a comment.",
                "Put quotes around the whole text, or a space after the `#` if it is a comment.",
            )
        }
        _ => Ok(plain.into()),
    }
}

/// As in `directive: Close issue #12 today`.
fn is_cut_short(rest: &str) -> bool {
    rest.strip_prefix(" #").is_some_and(|comment| comment.starts_with(|c: char| !c.is_whitespace()))
}

fn is_in_base(digits: &str, base: u32) -> bool {
    !digits.is_empty() && digits.chars().all(|c| c.is_digit(base))
}

/// The digits of a hexadecimal or octal number, and their base.
fn prefixed(plain: &str) -> Option<(&str, u32)> {
    let (digits, base) = match plain.split_at_checked(2)? {
        ("0x", digits) => (digits, 16),
        ("0o", digits) => (digits, 8),
        _ => return None,
    };
    is_in_base(digits, base).then_some((digits, base))
}

fn is_number(plain: &str, unsigned: &str) -> bool {
    // Rust's own grammar is the same, but for its words `inf` and `nan`.
    let is_decimal = unsigned.starts_with(|c: char| c.is_ascii_digit() || c == '.')
        && plain.parse::<f64>().is_ok();
    is_decimal
        || prefixed(plain).is_some()
        || matches!(unsigned, ".inf" | ".Inf" | ".INF" | ".nan" | ".NaN" | ".NAN")
}

fn number(plain: &str) -> Option<Number> {
    if let Some((digits, base)) = prefixed(plain) {
        return u64::from_str_radix(digits, base).ok().map(Number::from);
    }
    let as_json = plain.strip_prefix('+').unwrap_or(plain).parse().ok();
    as_json.or_else(|| Number::from_f64(plain.parse().ok()?))
}
