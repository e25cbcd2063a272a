//! Numbers that cannot be kept. Readers of JSON round them and say nothing, so that one id turns
//! into another.

use std::fmt::Write;

use clew_workflow::limits::MAX_JSON_DEPTH;
use serde_json::Value;

/// From here on, not every integer is a 64-bit float.
const EXACT_FLOATS: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;
const MAX_FIELD_CHARS: usize = 200;

/// Whether a literal is a number that would be read as another: an integer past 64 bits, a large
/// one that a `.0` makes a float, or a float past the range. Rounding a fraction does not count.
pub(crate) fn is_unkeepable(literal: &str) -> bool {
    let literal = literal.strip_prefix('+').unwrap_or(literal);
    let unsigned = literal.strip_prefix('-').unwrap_or(literal);
    if !unsigned.starts_with(|c: char| c.is_ascii_digit() || c == '.')
        || literal.parse::<i64>().is_ok()
        || literal.parse::<u64>().is_ok()
    {
        return false;
    }
    let Ok(float) = unsigned.parse::<f64>() else { return false };
    let digits = unsigned.split(['e', 'E']).next().unwrap_or_default();
    let has_exponent = digits.len() < unsigned.len();
    match digits.split_once('.') {
        _ if float.is_infinite() => true,
        _ if float == 0.0 => digits.contains(|c| matches!(c, '1'..='9')),
        _ if has_exponent => false,
        None => true,
        Some((whole, _)) => float >= EXACT_FLOATS && whole != float.to_string(),
    }
}

/// A number that cannot be kept, by the field that it is in.
#[derive(Debug, PartialEq, Eq, derive_more::Display)]
#[display("{} Send it as a string.", self.cause())]
pub struct UnkeepableNumber {
    /// Such as `input.ids[2]`. It is empty if the number stands alone.
    field: String,
}

impl UnkeepableNumber {
    pub(crate) fn at(field: &str) -> Self {
        Self { field: field.chars().take(MAX_FIELD_CHARS).collect() }
    }

    pub(crate) fn cause(&self) -> String {
        let subject = match self.field.as_str() {
            "" => "This number".into(),
            field => format!("The number in `{field}`"),
        };
        format!("{subject} cannot be kept exactly: an integer or a float has 64 bits.")
    }
}

impl std::error::Error for UnkeepableNumber {}

/// Strict JSON, in which each number is the one that was written.
pub fn parse_exact(text: &str) -> Result<Value, String> {
    check_numbers(text).map_err(|number| number.to_string())?;
    serde_json::from_str(&clew_json::mend_surrogates(text))
        .map_err(|error| format!("The JSON cannot be read: {error}."))
}

/// One step on the way to a value.
enum Place<'a> {
    Key(&'a str),
    Index(usize),
}

/// Looks through JSON or JSON5 before a parser does, which would have lost the digits. All other
/// faults of the text are left for that parser.
pub fn check_numbers(text: &str) -> Result<(), UnkeepableNumber> {
    let (mut path, mut word, mut rest) = (Vec::new(), "", text);
    loop {
        rest = rest.trim_start();
        let (token, after) = rest.split_at(token_length(rest));
        rest = after;
        if matches!(token, "" | "," | "]" | "}") && is_unkeepable(word) {
            return Err(UnkeepableNumber::at(&field(&path)));
        }
        match (token, path.last_mut()) {
            ("", _) => return Ok(()),
            ("[", _) => path.push(Place::Index(0)),
            ("{", _) => path.push(Place::Key("")),
            ("]" | "}", _) => drop(path.pop()),
            (",", Some(Place::Index(index))) => *index += 1,
            (":", Some(Place::Key(key))) => *key = word.trim_matches(['"', '\'']),
            _ if token.starts_with('/') => continue,
            _ => {}
        }
        // Every caller refuses what is this deep.
        if path.len() > 2 * MAX_JSON_DEPTH {
            return Ok(());
        }
        word = token;
    }
}

/// Of the sign, string, comment or bare word that `text` begins with.
fn token_length(text: &str) -> usize {
    let is_sign = |c: char| matches!(c, '{' | '}' | '[' | ']' | ',' | ':' | '/');
    let length = match text.as_bytes() {
        [quote @ (b'"' | b'\''), inside @ ..] => {
            let mut is_escaped = false;
            let is_end = |byte: &u8| {
                let is_end = byte == quote && !is_escaped;
                is_escaped = *byte == b'\\' && !is_escaped;
                is_end
            };
            inside.iter().position(is_end).map(|end| end + 2)
        }
        [b'/', b'/', ..] => text.find('\n'),
        [b'/', b'*', ..] => text.find("*/").map(|end| end + 2),
        _ if text.starts_with(is_sign) => Some(1),
        _ => text.find(|c: char| is_sign(c) || c.is_whitespace()),
    };
    length.unwrap_or(text.len())
}

fn field(path: &[Place<'_>]) -> String {
    let mut field = String::new();
    for place in path {
        // Writing to a string cannot fail.
        let _ = match place {
            Place::Key(key) if field.is_empty() => write!(field, "{key}"),
            Place::Key(key) => write!(field, ".{key}"),
            Place::Index(index) => write!(field, "[{index}]"),
        };
    }
    field
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_is_kept_unless_it_would_become_another() {
        let kept = "18446744073709551615 -9223372036854775808 0.1234567890123456789012 1e308 -0 \
                    0e999 1e22 1.2345678901234568e18 10000000000000000.0 Infinity 0x1F 1.2.3";
        for literal in kept.split(' ') {
            assert!(!is_unkeepable(literal), "{literal}");
        }
        let lost = "18446744073709551616 -9223372036854775809 1e999 -1E999 1e-999 \
                    1234567890123456789.0 +99999999999999999999";
        for literal in lost.split(' ') {
            assert!(is_unkeepable(literal), "{literal}");
        }
    }

    #[test]
    fn it_is_named_by_its_field_in_any_spelling() {
        for (text, field) in [
            ("1e999", Some("")),
            (r#"{"a": {"x": [], "ids": [1, {"b": 2}, 1e999]}}"#, Some("a.ids[2]")),
            (r#"{"say": "\\", "я": 1e999}"#, Some("я")),
            ("{a: 'it\\'s', // it's\n id: 1e999 /* big */ }", Some("id")),
            (r#"{"a": "\", 1e999]", "1e999": 1}"#, None),
            ("[1e999 is large]", None),
        ] {
            assert_eq!(check_numbers(text).err(), field.map(UnkeepableNumber::at), "{text}");
        }
    }
}
