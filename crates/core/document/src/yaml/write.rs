//! Writing YAML that a person can edit, and that readers of YAML 1.1 take the same way.

use serde_json::Value;

const INDENT: &str = "  ";
/// YAML allows 1,024 characters from the start of a key to its colon.
const MAX_SIMPLE_KEY_BYTES: usize = 1_000;
const WORDS_WITH_A_MEANING: [&str; 9] =
    ["null", "true", "false", "yes", "no", "on", "off", "y", "n"];

pub(crate) fn write(value: &Value) -> String {
    let mut out = String::new();
    block(&mut out, value, 0);
    out + "\n"
}

/// Writes a value from where the line has got to. Further lines are indented `depth` times.
fn block(out: &mut String, value: &Value, depth: usize) {
    match value {
        Value::Array(items) if !items.is_empty() => {
            for (index, item) in items.iter().enumerate() {
                if index > 0 {
                    new_line(out, depth);
                }
                out.push_str("- ");
                block(out, item, depth + 1);
            }
        }
        Value::Object(fields) if !fields.is_empty() => {
            for (index, (key, value)) in fields.iter().enumerate() {
                if index > 0 {
                    new_line(out, depth);
                }
                field(out, key, value, depth);
            }
        }
        Value::String(text) if depth > 0 && fits_a_literal(text) => literal(out, text, depth),
        Value::String(text) => out.push_str(&inline(text)),
        other => out.push_str(&other.to_string()),
    }
}

fn field(out: &mut String, key: &str, value: &Value, depth: usize) {
    let key = inline(key);
    if key.len() > MAX_SIMPLE_KEY_BYTES {
        out.extend(["? ", &key]);
        new_line(out, depth);
    } else {
        out.push_str(&key);
    }
    out.push(':');
    match value {
        Value::Array(items) if !items.is_empty() => new_line(out, depth + 1),
        Value::Object(fields) if !fields.is_empty() => new_line(out, depth + 1),
        _ => out.push(' '),
    }
    block(out, value, depth + 1);
}

fn new_line(out: &mut String, depth: usize) {
    out.push('\n');
    out.push_str(&INDENT.repeat(depth));
}

/// Several lines, with no white space that an editor or the indentation could swallow.
fn fits_a_literal(text: &str) -> bool {
    text.contains('\n')
        && !text.starts_with(char::is_whitespace)
        && !text.ends_with("\n\n")
        && text.split('\n').all(|line| !line.ends_with(' ') && !line.contains(needs_an_escape))
}

fn literal(out: &mut String, text: &str, depth: usize) {
    out.push_str(if text.ends_with('\n') { "|" } else { "|-" });
    for line in text.lines() {
        new_line(out, if line.is_empty() { 0 } else { depth });
        out.push_str(line);
    }
}

fn inline(text: &str) -> String {
    let is_plain = text.starts_with(char::is_alphabetic)
        && !text.ends_with([' ', ':'])
        && !text.contains(": ")
        && !text.contains(" #")
        && !text.contains(needs_an_escape)
        && !WORDS_WITH_A_MEANING.iter().any(|word| word.eq_ignore_ascii_case(text));
    if is_plain {
        return text.into();
    }
    // A JSON string is a YAML one, once the few characters that only YAML forbids are escaped.
    let escape = |c| if needs_an_escape(c) { format!("\\u{:04x}", c as u32) } else { c.into() };
    Value::from(text).to_string().chars().map(escape).collect()
}

fn needs_an_escape(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}
