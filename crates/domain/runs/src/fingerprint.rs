//! What makes two calls the same call. History rows store the result, so the method is fixed.

use std::io;

use clew_json::{Json, Node, Number};
use clew_protocol::{Basis, Step};
use serde_json::Value;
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

/// What the history keeps of a step.
pub(crate) fn fingerprint(step: &Step) -> Vec<u8> {
    of_step(step, LargeIntegers::Exact)
}

/// Whether `stored` was taken of this step with its large integers rounded. For a step that has
/// any, no exact fingerprint is the same as that.
pub(crate) fn is_rounded_fingerprint(stored: &[u8], step: &Step) -> bool {
    stored == of_step(step, LargeIntegers::Rounded)
}

fn of_step(step: &Step, integers: LargeIntegers) -> Vec<u8> {
    let mut hash = hash(step.input.node(), step.teleport_to.as_deref(), integers);
    if step.is_persons {
        hash.extend(Basis::PERSONS_MARK);
    }
    hash
}

/// An opaque 64 characters that change when `value` does.
pub(crate) fn digest(value: &Value) -> String {
    hex::encode(hash(Json::from(value).node(), None, LargeIntegers::Exact))
}

/// SHA-256 of `[input, teleportTo]` as canonical JSON: no spaces, keys in byte order, and numbers
/// other than large integers as JavaScript prints them.
fn hash(input: Node<'_>, teleport_to: Option<&str>, integers: LargeIntegers) -> Vec<u8> {
    let mut canonical = Canonical { hash: Sha256::new(), integers };
    let parts = [input, teleport_to.map_or(Node::Null, Node::String)];
    canonical.list(*b"[]", parts, Canonical::value);
    canonical.hash.finalize().to_vec()
}

/// Text that is hashed as it is written, and never held.
struct Canonical {
    hash: Sha256,
    integers: LargeIntegers,
}

impl Canonical {
    fn value(&mut self, value: Node<'_>) {
        match value {
            Node::Null | Node::Bool(_) | Node::String(_) => {
                // Hashing cannot fail.
                let _ = serde_json::to_writer(self, &value);
            }
            Node::Number(number) => self.number(number),
            Node::Array(items) => self.list(*b"[]", items.iter(), Self::value),
            Node::Object(fields) => self.list(*b"{}", fields.sorted(), |out, (key, value)| {
                out.value(Node::String(key));
                out.hash.update(":");
                out.value(value);
            }),
        }
    }

    fn number(&mut self, number: Number) {
        let float = number.as_f64();
        match self.integers {
            LargeIntegers::Exact if (EXACT_FLOATS..=u64::MAX as f64).contains(&float.abs()) => {
                self.hash.update(format!("{}n", number.as_i128().unwrap_or(float as i128)));
            }
            _ => self.hash.update(ryu_js::Buffer::new().format(float)),
        }
    }

    fn list<T>(
        &mut self,
        [open, close]: [u8; 2],
        items: impl IntoIterator<Item = T>,
        write_item: impl Fn(&mut Self, T),
    ) {
        self.hash.update([open]);
        for (index, item) in items.into_iter().enumerate() {
            if index > 0 {
                self.hash.update(",");
            }
            write_item(self, item);
        }
        self.hash.update([close]);
    }
}

impl io::Write for Canonical {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.hash.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(input: &str, teleport_to: Option<&str>) -> Vec<u8> {
        hash(serde_json::from_str::<Json>(input).unwrap().node(), teleport_to, LargeIntegers::Exact)
    }

    #[test]
    fn key_order_spacing_and_number_spelling_do_not_count() {
        let canonical = Sha256::digest(r#"[{"a":[2,null,true],"b":{"x":"é\n","y":0.5}},null]"#);
        let spelled_otherwise = r#"{"b": {"y": 5e-1, "x": "\u00e9\n"}, "a": [2.0, null, true]}"#;
        assert_eq!(of(spelled_otherwise, None), canonical.to_vec());
    }

    #[test]
    fn neighbouring_ids_differ_and_a_rounded_receipt_is_still_known() {
        let rounded = hash(1_234_567_890_123_456_789.into(), None, LargeIntegers::Rounded);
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
