//! Splits a template into tags and the text between them.

use std::ops::Range;

use super::{
    Source,
    parts::{Keyword, Opening, Operand, Part},
};
use crate::{
    path::{Dialect, Path},
    text::{Scanner, is_word_char},
};

#[derive(Debug)]
pub(super) enum Token<'a> {
    Text(&'a str),
    /// A `{{` that starts no tag. Only its first brace is consumed, since `{{{x}}}` holds one.
    StrayBraces,
    /// `}}`, which ends a reference and is text anywhere else.
    ClosingBraces,
    Value(Part),
    Open(Opening),
    Else,
    Close(Keyword),
    OpenReference(Source),
}

pub(super) fn next<'a>(scanner: &mut Scanner<'a>, in_reference: bool) -> Option<Token<'a>> {
    let text = scanner.take_while(|c| !matches!(c, '{' | '}' | '\\'));
    if !text.is_empty() {
        return Some(Token::Text(text));
    }
    if scanner.eat("\\{{") {
        return Some(Token::Text("{{"));
    }
    if in_reference && scanner.eat("}}") {
        return Some(Token::ClosingBraces);
    }
    if let Some(source) =
        [Source::Note, Source::Playbook].into_iter().find(|s| scanner.eat(s.opener()))
    {
        return Some(Token::OpenReference(source));
    }
    if let Some(tag) = scanner.attempt(tag) {
        return Some(tag);
    }
    let start = *scanner;
    scanner.next_char()?;
    let is_stray = start.rest().starts_with("{{");
    Some(if is_stray { Token::StrayBraces } else { Token::Text(scanner.since(start)) })
}

/// The first `{{` that starts no tag, and so prints as it was written.
pub(crate) fn stray_braces(source: &str) -> Option<Range<usize>> {
    let mut scanner = Scanner::new(source);
    loop {
        let start = scanner.offset();
        if matches!(next(&mut scanner, false)?, Token::StrayBraces)
            && !scanner.rest().starts_with("{{")
        {
            return Some(start..start + 2);
        }
    }
}

fn tag<'a>(scanner: &mut Scanner<'a>) -> Option<Token<'a>> {
    scanner.expect("{{")?;
    if scanner.eat("else}}") {
        return Some(Token::Else);
    }
    if scanner.eat("context.variables}}") {
        return Some(Token::Value(Part::Variables));
    }
    let token = if scanner.eat("#") {
        Token::Open(opening(scanner)?)
    } else if scanner.eat("/") {
        Token::Close(keyword(scanner)?)
    } else {
        Token::Value(Part::Value(operand(scanner)?))
    };
    scanner.expect("}}")?;
    Some(token)
}

fn opening(scanner: &mut Scanner<'_>) -> Option<Opening> {
    let keyword = keyword(scanner)?;
    space(scanner)?;
    let operand = operand(scanner)?;
    if matches!(&operand, Operand::Path { path, .. } if path.has_brackets()) {
        return None;
    }
    let mut literal = String::new();
    if matches!(keyword, Keyword::Eq | Keyword::Neq) {
        let is_quote = |c: char| matches!(c, '\'' | '"');
        space(scanner)?;
        let quote = scanner.next_char().filter(|c| is_quote(*c))?;
        literal.push_str(scanner.take_while(|c| !is_quote(c)));
        scanner.next_char().filter(|c| *c == quote)?;
    }
    Some(Opening { keyword, operand, literal })
}

fn keyword(scanner: &mut Scanner<'_>) -> Option<Keyword> {
    let word = scanner.take_while(is_word_char);
    Keyword::ALL.into_iter().find(|keyword| keyword.as_str() == word)
}

fn operand(scanner: &mut Scanner<'_>) -> Option<Operand> {
    if scanner.eat("@index") {
        return Some(Operand::Index);
    }
    let offset = scanner.offset();
    Some(Operand::Path { path: Path::scan(scanner, Dialect::Template)?, offset })
}

fn space(scanner: &mut Scanner<'_>) -> Option<()> {
    (!scanner.take_while(char::is_whitespace).is_empty()).then_some(())
}
