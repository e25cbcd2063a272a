//! JSON values under the language's rules, which are JavaScript's but for exact integers.

use std::borrow::Cow;
use std::io;

use serde::Serialize;
use serde_json::Value;

use crate::number::Numeric;

/// Whether arrays and objects nest more than `levels` deep. It looks no deeper than that, so it
/// is safe on any value, and it guards every other recursion over one.
pub(crate) fn nests_deeper_than(value: &Value, levels: usize) -> bool {
    let below = |child| nests_deeper_than(child, levels - 1);
    match value {
        Value::Array(items) => levels == 0 || items.iter().any(below),
        Value::Object(fields) => levels == 0 || fields.values().any(below),
        _ => false,
    }
}

/// About the length of the value as compact JSON.
pub(crate) fn size(value: &Value) -> usize {
    match value {
        Value::String(text) => text.len() + 2,
        Value::Array(items) => 2 + items.iter().map(|item| size(item) + 1).sum::<usize>(),
        Value::Object(fields) => {
            2 + fields.iter().map(|(key, field)| key.len() + size(field) + 4).sum::<usize>()
        }
        _ => 4,
    }
}

/// Deep equality in which `2` equals `2.0` and key order plays no part.
pub(crate) fn equal(left: &Value, right: &Value) -> bool {
    match (left, right) {
        (Value::Number(a), Value::Number(b)) => Numeric::of(a) == Numeric::of(b),
        (Value::Array(a), Value::Array(b)) => all_equal(a, b),
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(key, x)| b.get(key).is_some_and(|y| equal(x, y)))
        }
        _ => left == right,
    }
}

pub(crate) fn all_equal(left: &[Value], right: &[Value]) -> bool {
    left.len() == right.len() && left.iter().zip(right).all(|(a, b)| equal(a, b))
}

/// Equality that also sees key order, so that one value can stand in for the other.
pub(crate) fn identical(left: &Value, right: &Value) -> bool {
    match (left, right) {
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(x, y)| identical(x, y))
        }
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(x, y)| x.0 == y.0 && identical(x.1, y.1))
        }
        _ => left == right,
    }
}

/// The value as an array index, if it is a whole number that is not negative.
pub(crate) fn as_index(value: &Value) -> Option<usize> {
    value.as_f64().filter(|n| *n >= 0.0 && n.fract() == 0.0).map(|n| n as usize)
}

/// JavaScript's `String(value)`, except that null is empty.
pub(crate) fn to_text(value: &Value) -> Cow<'_, str> {
    match value {
        Value::Null => "".into(),
        Value::Bool(true) => "true".into(),
        Value::Bool(false) => "false".into(),
        Value::Number(number) => match Numeric::of(number) {
            Numeric::Integer(integer) => integer.to_string().into(),
            Numeric::Double(double) => ryu_js::Buffer::new().format(double).to_owned().into(),
        },
        Value::String(text) => text.into(),
        Value::Array(items) => items.iter().map(to_text).collect::<Vec<_>>().join(",").into(),
        Value::Object(_) => "[object Object]".into(),
    }
}

/// JavaScript's `Number(value)`.
pub(crate) fn to_number(value: &Value) -> Numeric {
    match value {
        Value::Bool(flag) => Numeric::Integer(i128::from(*flag)),
        Value::Number(number) => Numeric::of(number),
        _ => match trim(&to_text(value)) {
            "" => Numeric::Integer(0),
            text => Numeric::parse(text).unwrap_or(Numeric::NAN),
        },
    }
}

/// Whether the value is a number, or text that spells one.
pub(crate) fn is_numeric(value: &Value) -> bool {
    value.is_number() || value.as_str().is_some_and(|text| Numeric::parse(trim(text)).is_some())
}

fn trim(text: &str) -> &str {
    text.trim_matches(|c: char| c == '\u{feff}' || (c.is_whitespace() && c != '\u{85}'))
}

/// Compact JSON with numbers as JavaScript writes them.
pub(crate) fn stringify(value: &Value) -> String {
    struct JavaScriptNumbers;
    impl serde_json::ser::Formatter for JavaScriptNumbers {
        fn write_f64<W: io::Write + ?Sized>(&mut self, out: &mut W, n: f64) -> io::Result<()> {
            out.write_all(ryu_js::Buffer::new().format(n).as_bytes())
        }
    }
    let mut bytes = Vec::new();
    let mut serializer = serde_json::Serializer::with_formatter(&mut bytes, JavaScriptNumbers);
    // Neither step can fail: a `Value` always serializes, and to UTF-8.
    value
        .serialize(&mut serializer)
        .ok()
        .and_then(|()| String::from_utf8(bytes).ok())
        .unwrap_or_default()
}

/// The value's type, worded for a message.
pub(crate) fn kind(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "a boolean",
        Value::Number(_) => "a number",
        Value::String(_) => "a string",
        Value::Array(_) => "an array",
        Value::Object(_) => "an object",
    }
}
