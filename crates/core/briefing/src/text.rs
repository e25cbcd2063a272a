//! Cutting, fencing and hashing text.

use clew_json::Node;
use sha2::{Digest, Sha256};

const MAX_INDENT_BYTES: usize = 64 * 1024;

/// At most the first `bytes`, ending between two characters.
pub(crate) fn head(text: &str, bytes: usize) -> &str {
    text.get(..text.floor_char_boundary(bytes)).unwrap_or_default()
}

pub(crate) fn tail(text: &str, bytes: usize) -> &str {
    text.get(text.ceil_char_boundary(text.len().saturating_sub(bytes))..).unwrap_or_default()
}

/// On one line, so that it cannot pose as a heading or an entry of a list.
pub(crate) fn one_line(text: &str, bytes: usize) -> String {
    let is_break = |c: char| c.is_whitespace() || c.is_control();
    let words: Vec<_> = head(text, bytes).split(is_break).filter(|word| !word.is_empty()).collect();
    words.join(" ") + if text.len() > bytes { "…" } else { "" }
}

/// A fence that nothing in the text can close.
pub(crate) fn fence_for(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(longest.max(2) + 1)
}

pub(crate) fn fenced(text: &str) -> String {
    let fence = fence_for(text);
    format!("{fence}\n{text}\n{fence}")
}

pub(crate) fn sha256(text: &str) -> String {
    let mut digits = [0; 64];
    // The lengths agree. `hex::encode` would take as long as the hashing.
    let _ = hex::encode_to_slice(Sha256::digest(text), &mut digits);
    String::from_utf8_lossy(&digits).into()
}

/// Enough to tell whether something has changed.
pub(crate) fn short_digest(text: &str) -> String {
    head(&sha256(text), 12).to_owned()
}

/// A result as an agent reads it. One of very many values has no indents, which would be most of it.
pub(crate) fn printed(value: Node<'_>) -> String {
    match value {
        Node::String(text) => text.into(),
        other if indent_bytes(other, 0) <= MAX_INDENT_BYTES => format!("{other:#}"),
        other => other.to_string(),
    }
}

/// What the indents of a value at this depth come to.
fn indent_bytes(value: Node<'_>, depth: usize) -> usize {
    2 * depth + value.children().map(|child| indent_bytes(child, depth + 1)).sum::<usize>()
}
