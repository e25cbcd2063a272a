//! From bytes to text.

use crate::{Flaw, Unreadable};

/// UTF-8, or UTF-16 after a byte-order mark. Every line of the result ends in `\n` alone.
pub fn decode(bytes: &[u8]) -> Result<String, Unreadable> {
    let (text, _, is_damaged) = encoding_rs::UTF_8.decode(bytes);
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    // NUL is how UTF-32, and UTF-16 without its mark, look from here.
    let is_bad = |it| it == '\0' || (is_damaged && it == char::REPLACEMENT_CHARACTER);
    let Some(at) = text.find(is_bad) else { return Ok(text) };
    let message = "The file is not in UTF-8, nor in UTF-16 with a byte-order mark.";
    Err(Unreadable { text, flaw: Flaw::new("bad-encoding", at..at, message, "Save it as UTF-8.") })
}
