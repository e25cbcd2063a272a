//! Counts a file's values before it is read, since each takes hundreds of bytes as a node.

use std::iter;

use jsonc_parser::{Scanner, ScannerOptions, tokens::Token};

use crate::{Flaw, Syntax};

/// As many as the JSON of a request may have.
const MAX_VALUES: usize = 250_000;

pub(crate) fn check_count(text: &str, syntax: Syntax) -> Result<(), Flaw> {
    let past_the_limit = match syntax {
        _ if text.len() <= MAX_VALUES => None,
        Syntax::Json => json_marks(text).nth(MAX_VALUES),
        Syntax::Yaml => yaml_marks(text).nth(MAX_VALUES),
    };
    let Some(at) = past_the_limit else { return Ok(()) };
    let message = format!("The file has more than the limit of {MAX_VALUES} values.");
    Err(Flaw::new("too-large", at..at + 1, message, "Keep bulk data out of the workflow."))
}

/// Where each mark is that a value may follow. It ends at a fault, which the parser then names.
fn json_marks(text: &str) -> impl Iterator<Item = usize> {
    let mut scanner = Scanner::new(text, &ScannerOptions::default());
    let tokens = iter::from_fn(move || Some((scanner.scan().ok()??, scanner.token_start())));
    tokens
        .filter(|(token, _)| matches!(token, Token::Comma | Token::OpenBracket | Token::OpenBrace))
        .map(|(_, at)| at)
}

/// Marks in text count too: only the parser can tell, and it may read far ahead to do so.
fn yaml_marks(text: &str) -> impl Iterator<Item = usize> {
    let is_mark = |pair: &[u8]| {
        matches!(pair, [b',' | b'[' | b'{', _] | [b'-' | b':' | b'?', b' ' | b'\t' | b'\n'])
    };
    text.as_bytes().windows(2).enumerate().filter(move |(_, pair)| is_mark(pair)).map(|(at, _)| at)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Document;

    #[test]
    fn a_file_of_too_many_values_is_refused_in_either_syntax() {
        let flaw =
            |text: String| Document::read(text.as_bytes(), None).err().map(|it| it.flaw.code);
        let zeros = "0,".repeat(MAX_VALUES);
        let lines = "- 0\n".repeat(MAX_VALUES + 1);
        for text in [format!("[{zeros}0]"), format!("a: [{zeros}0]"), lines] {
            assert_eq!(flaw(text), Some("too-large"));
        }
        assert_eq!(flaw(format!(r#"{{"csv": "{zeros}"}}"#)), None);
    }
}
