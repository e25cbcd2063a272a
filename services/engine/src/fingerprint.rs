//! What makes two calls the same call. History rows store the result, so the method is fixed.

use clew_protocol::{Basis, Step};
use serde_json::{Number, Value};
use sha2::{Digest, Sha256};

/// From here on, not every integer is a 64-bit float.
const EXACT_FLOATS: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;

#[derive(Clone, Copy)]
enum LargeIntegers {
    /// All of the digits and an `n`, so that none reads like a rounded one.
    Exact,
    /// As JavaScript prints them. Receipts from before integers were exact have this form.
    Rounded,
}

/// What the history keeps of a step, whose `input` has been taken out of it.
pub(crate) fn fingerprint(step: &Step, input: &Value) -> Vec<u8> {
    of_step(step, input, LargeIntegers::Exact)
}

/// Whether `stored` was taken of this step with its large integers rounded. For a step that has
/// any, no exact fingerprint is the same as that.
pub(crate) fn is_rounded_fingerprint(stored: &[u8], step: &Step, input: &Value) -> bool {
    stored == of_step(step, input, LargeIntegers::Rounded)
}

fn of_step(step: &Step, input: &Value, integers: LargeIntegers) -> Vec<u8> {
    let mut hash = hash(input, step.teleport_to.as_deref(), integers);
    if step.is_persons {
        hash.extend(Basis::PERSONS_MARK);
    }
    hash
}

/// An opaque 64 characters that change when `value` does.
pub(crate) fn digest(value: &Value) -> String {
    hex::encode(hash(value, None, LargeIntegers::Exact))
}

/// SHA-256 of `[input, teleportTo]` as canonical JSON: no spaces, keys in byte order, and numbers
/// other than large integers as JavaScript prints them.
fn hash(input: &Value, teleport_to: Option<&str>, integers: LargeIntegers) -> Vec<u8> {
    let mut canonical = b"[".to_vec();
    write_value(&mut canonical, input, integers);
    canonical.push(b',');
    write_value(&mut canonical, &teleport_to.into(), integers);
    canonical.push(b']');
    Sha256::digest(canonical).to_vec()
}

fn write_value(out: &mut Vec<u8>, value: &Value, integers: LargeIntegers) {
    match value {
        Value::Null => out.extend(b"null"),
        Value::Bool(flag) => out.extend(flag.to_string().bytes()),
        Value::Number(number) => write_number(out, number, integers),
        Value::String(text) => write_string(out, text),
        Value::Array(items) => {
            write_list(out, *b"[]", items, |out, item| write_value(out, item, integers));
        }
        Value::Object(fields) => {
            let mut fields: Vec<_> = fields.iter().collect();
            fields.sort_unstable_by_key(|&(key, _)| key);
            write_list(out, *b"{}", fields, |out, (key, value)| {
                write_string(out, key);
                out.push(b':');
                write_value(out, value, integers);
            });
        }
    }
}

fn write_number(out: &mut Vec<u8>, number: &Number, integers: LargeIntegers) {
    let float = number.as_f64().unwrap_or(f64::NAN);
    match integers {
        LargeIntegers::Exact if (EXACT_FLOATS..=u64::MAX as f64).contains(&float.abs()) => {
            out.extend(format!("{}n", number.as_i128().unwrap_or(float as i128)).bytes());
        }
        _ => out.extend(ryu_js::Buffer::new().format(float).bytes()),
    }
}

fn write_list<T>(
    out: &mut Vec<u8>,
    [open, close]: [u8; 2],
    items: impl IntoIterator<Item = T>,
    write_item: impl Fn(&mut Vec<u8>, T),
) {
    out.push(open);
    for (index, item) in items.into_iter().enumerate() {
        if index > 0 {
            out.push(b',');
        }
        write_item(out, item);
    }
    out.push(close);
}

fn write_string(out: &mut Vec<u8>, text: &str) {
    // Writing a string to memory cannot fail.
    let _ = serde_json::to_writer(out, text);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(input: &str, teleport_to: Option<&str>) -> Vec<u8> {
        hash(&serde_json::from_str(input).unwrap(), teleport_to, LargeIntegers::Exact)
    }

    #[test]
    fn key_order_spacing_and_number_spelling_do_not_count() {
        let canonical = Sha256::digest(r#"[{"a":[2,null,true],"b":{"x":"é\n","y":0.5}},null]"#);
        let spelled_otherwise = r#"{"b": {"y": 5e-1, "x": "\u00e9\n"}, "a": [2.0, null, true]}"#;
        assert_eq!(of(spelled_otherwise, None), canonical.to_vec());
    }

    #[test]
    fn neighbouring_ids_differ_and_a_rounded_receipt_is_still_known() {
        let rounded = hash(&1_234_567_890_123_456_789_u64.into(), None, LargeIntegers::Rounded);
        assert_eq!(rounded, Sha256::digest("[1234567890123456800,null]").to_vec());
        let ids = ["1234567890123456789", "1234567890123456800", "1.2345678901234568e18"];
        let all = ids.map(|id| of(id, None)).into_iter().chain([rounded]);
        assert_eq!(all.collect::<std::collections::HashSet<_>>().len(), 4);
        assert_eq!(of("1e18", None), of("1000000000000000000", None));
    }

    #[test]
    fn anything_else_does() {
        assert_ne!(of(r#"{"a":1}"#, None), of(r#"{"a":"1"}"#, None));
        assert_ne!(of("[1,2]", None), of("[2,1]", None));
        assert_ne!(of("{}", None), of("{}", Some("replan")));
    }
}
