//! JSON values under the rules of workflows, which are JavaScript's but for exact integers.

use std::{borrow::Cow, io};

use serde::Serialize;
use serde_json::Value;

use crate::{Json, Node, Numeric};

/// Whether arrays and objects nest more than `levels` deep. It looks no deeper than that, so it
/// is safe on any value, and it guards every other recursion over one.
pub fn nests_deeper_than(value: Node<'_>, levels: usize) -> bool {
    !value.is_scalar()
        && (levels == 0 || value.children().any(|child| nests_deeper_than(child, levels - 1)))
}

/// The same for a tree, which may be too deep to be packed.
pub fn tree_nests_deeper_than(value: &Value, levels: usize) -> bool {
    let below = |child| tree_nests_deeper_than(child, levels - 1);
    match value {
        Value::Array(items) => levels == 0 || items.iter().any(below),
        Value::Object(fields) => levels == 0 || fields.values().any(below),
        _ => false,
    }
}

/// About the length of the value as compact JSON.
pub fn size(value: Node<'_>) -> usize {
    match value {
        Node::String(text) => text.len() + 2,
        Node::Array(items) => 2 + items.iter().map(|item| size(item) + 1).sum::<usize>(),
        Node::Object(fields) => {
            2 + fields.iter().map(|(key, field)| key.len() + size(field) + 4).sum::<usize>()
        }
        _ => 4,
    }
}

/// Asks a question about a part of a definition, which is a tree.
pub fn of_tree<T>(tree: &Value, question: impl FnOnce(Node<'_>) -> T) -> T {
    question(Json::from(tree).node())
}

/// Deep equality in which `2` equals `2.0` and key order plays no part.
pub fn equal(left: Node<'_>, right: Node<'_>) -> bool {
    match (left, right) {
        (Node::Number(a), Node::Number(b)) => Numeric::of(a) == Numeric::of(b),
        (Node::Array(a), Node::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b.iter()).all(|(x, y)| equal(x, y))
        }
        (Node::Object(a), Node::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(key, x)| b.get(key).is_some_and(|y| equal(x, y)))
        }
        _ => left == right,
    }
}

/// The same with a tree, of which it looks at no more than the value has.
pub fn equals_tree(value: Node<'_>, tree: &Value) -> bool {
    match (value, tree) {
        (Node::Null, Value::Null) => true,
        (Node::Bool(a), Value::Bool(b)) => a == *b,
        (Node::Number(a), Value::Number(b)) => Numeric::of(a) == Numeric::of(b.into()),
        (Node::String(a), Value::String(b)) => a == b,
        (Node::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(x, y)| equals_tree(x, y))
        }
        (Node::Object(a), Value::Object(b)) => {
            a.len() == b.len()
                && a.iter().all(|(key, x)| b.get(key).is_some_and(|y| equals_tree(x, y)))
        }
        _ => false,
    }
}

/// The value as an array index, if it is a whole number that is not negative.
pub fn as_index(value: Node<'_>) -> Option<usize> {
    Some(value.as_number()?.as_f64()).filter(|n| *n >= 0.0 && n.fract() == 0.0).map(|n| n as usize)
}

/// JavaScript's `String(value)`, except that null is empty.
pub fn to_text(value: Node<'_>) -> Cow<'_, str> {
    match value {
        Node::Null => "".into(),
        Node::Bool(true) => "true".into(),
        Node::Bool(false) => "false".into(),
        Node::Number(number) => match Numeric::of(number) {
            Numeric::Integer(integer) => integer.to_string().into(),
            Numeric::Double(double) => ryu_js::Buffer::new().format(double).to_owned().into(),
        },
        Node::String(text) => text.into(),
        Node::Array(items) => {
            let comma = |index| Cow::from(if index == 0 { "" } else { "," });
            let pieces =
                items.iter().enumerate().flat_map(|(index, it)| [comma(index), to_text(it)]);
            String::from_iter(pieces).into()
        }
        Node::Object(_) => "[object Object]".into(),
    }
}

/// JavaScript's `Number(value)`.
pub fn to_number(value: Node<'_>) -> Numeric {
    match value {
        Node::Bool(flag) => Numeric::Integer(i128::from(flag)),
        Node::Number(number) => Numeric::of(number),
        _ => match trim(&to_text(value)) {
            "" => Numeric::Integer(0),
            text => Numeric::parse(text).unwrap_or(Numeric::NAN),
        },
    }
}

/// Whether the value is a number, or text that spells one.
pub fn is_numeric(value: Node<'_>) -> bool {
    value.as_number().is_some()
        || value.as_str().is_some_and(|text| Numeric::parse(trim(text)).is_some())
}

fn trim(text: &str) -> &str {
    text.trim_matches(|c: char| c == '\u{feff}' || (c.is_whitespace() && c != '\u{85}'))
}

/// Compact JSON with numbers as JavaScript writes them.
pub fn stringify(value: Node<'_>) -> String {
    struct JavaScriptNumbers;
    impl serde_json::ser::Formatter for JavaScriptNumbers {
        fn write_f64<W: io::Write + ?Sized>(&mut self, out: &mut W, n: f64) -> io::Result<()> {
            out.write_all(ryu_js::Buffer::new().format(n).as_bytes())
        }
    }
    let mut bytes = Vec::new();
    let mut serializer = serde_json::Serializer::with_formatter(&mut bytes, JavaScriptNumbers);
    // Neither step can fail: a value always serializes, and to UTF-8.
    value
        .serialize(&mut serializer)
        .ok()
        .and_then(|()| String::from_utf8(bytes).ok())
        .unwrap_or_default()
}

/// The value's type, worded for a message.
pub fn kind(value: Node<'_>) -> &'static str {
    match value {
        Node::Null => "null",
        Node::Bool(_) => "a boolean",
        Node::Number(_) => "a number",
        Node::String(_) => "a string",
        Node::Array(_) => "an array",
        Node::Object(_) => "an object",
    }
}
