//! Rewrites the ECMAScript patterns that the validator would refuse, or would read differently.

use std::collections::HashMap;

use serde_json::Value;

use super::structure::for_each_mut;
use crate::text::Scanner;

// ECMAScript's words are ASCII, as `\w` is here, while the engine's own boundaries are Unicode.
const BOUNDARY: &str = r"(?:(?<=\w)(?!\w)|(?<!\w)(?=\w))";
const NO_BOUNDARY: &str = r"(?:(?<=\w)(?=\w)|(?<!\w)(?!\w))";
const NOTHING: &str = r"\P{Any}";

/// Each rewritten pattern as its author wrote it, for messages.
#[derive(Debug, Default)]
pub(super) struct Originals(HashMap<String, String>);

impl Originals {
    pub(super) fn of<'a>(&'a self, pattern: &'a str) -> &'a str {
        self.0.get(pattern).map_or(pattern, String::as_str)
    }
}

pub(super) fn rewrite_all(schema: &mut Value) -> Originals {
    let mut originals = HashMap::new();
    for_each_mut(schema, &mut |keywords| {
        if let Some(Value::String(pattern)) = keywords.get_mut("pattern") {
            let written = std::mem::take(pattern);
            *pattern = rewrite(&written);
            originals.insert(pattern.clone(), written);
        }
        if let Some(Value::Object(fields)) = keywords.get_mut("patternProperties") {
            let written = std::mem::take(fields);
            fields.extend(written.into_iter().map(|(pattern, part)| (rewrite(&pattern), part)));
        }
    });
    Originals(originals)
}

pub(super) fn rewrite(pattern: &str) -> String {
    let mut scanner = Scanner::new(pattern);
    let mut out = String::with_capacity(pattern.len());
    loop {
        let start = scanner;
        let Some(c) = scanner.next_char() else { return out };
        match c {
            '[' if scanner.eat("^]") => out.push_str(r"[\s\S]"),
            '[' if scanner.eat("]") => out.push_str(NOTHING),
            '[' => class(&mut scanner, &mut out),
            '\\' if scanner.eat("b") => out.push_str(BOUNDARY),
            '\\' if scanner.eat("B") => out.push_str(NO_BOUNDARY),
            '\\' => escape(&mut scanner).write(&mut out),
            '{' if scanner.attempt(repeat).is_some() => out.push_str(scanner.since(start)),
            '{' | '}' | ']' => out.extend(['\\', c]),
            _ => out.push(c),
        }
    }
}

/// The rest of `{2}`, `{2,}` or `{2,5}`. Any other brace stands for itself.
fn repeat(scanner: &mut Scanner<'_>) -> Option<()> {
    scanner.take_while(|c| c.is_ascii_digit()).chars().next()?;
    if scanner.eat(",") {
        scanner.take_while(|c| c.is_ascii_digit());
    }
    scanner.expect("}")
}

#[derive(Clone, Copy)]
enum Atom<'a> {
    Plain(char),
    /// One character, by what follows its backslash.
    Escaped(&'a str),
    /// `\d`, `\p{L}` and the like, by what follows the backslash.
    Set(&'a str),
    Code(u32),
    /// Half of a UTF-16 pair, which no text holds.
    Surrogate,
}

impl Atom<'_> {
    fn write(self, out: &mut String) {
        match self {
            Self::Plain('-') => out.push_str(r"\-"),
            Self::Plain(c) => out.push(c),
            Self::Escaped(text) | Self::Set(text) => out.extend(["\\", text]),
            Self::Code(code) => out.push_str(&format!(r"\u{{{code:X}}}")),
            Self::Surrogate => out.push_str(NOTHING),
        }
    }

    fn or_if_surrogate(self, code: u32) -> Self {
        if matches!(self, Self::Surrogate) { Self::Code(code) } else { self }
    }
}

/// Reads what follows a backslash.
fn escape<'a>(scanner: &mut Scanner<'a>) -> Atom<'a> {
    let start = *scanner;
    if let Some(atom) = scanner.attempt(code_point) {
        return atom;
    }
    let letter = scanner.next_char();
    match letter {
        Some('p' | 'P' | 'u') if scanner.eat("{") => {
            scanner.take_while(|c| c != '}');
            scanner.eat("}");
        }
        Some('x') => {
            scanner.attempt(|scanner| hex(scanner, 2));
        }
        _ => {}
    }
    match letter {
        Some('d' | 'D' | 's' | 'S' | 'w' | 'W' | 'p' | 'P') => Atom::Set(scanner.since(start)),
        // The engine takes `\<` and `\>` for the edges of a word.
        Some(c) if matches!(c, '<' | '>') || !c.is_ascii() => Atom::Code(c.into()),
        _ => Atom::Escaped(scanner.since(start)),
    }
}

/// `uXXXX`, or two of them that make a UTF-16 pair.
fn code_point<'a>(scanner: &mut Scanner<'a>) -> Option<Atom<'a>> {
    let unit = |scanner: &mut Scanner<'_>| {
        scanner.expect("u")?;
        u16::try_from(hex(scanner, 4)?).ok()
    };
    let first = unit(scanner)?;
    let decoded = char::from_u32(first.into()).or_else(|| {
        scanner.attempt(|scanner| {
            scanner.expect("\\")?;
            char::decode_utf16([first, unit(scanner)?]).next()?.ok()
        })
    });
    Some(decoded.map_or(Atom::Surrogate, |c| Atom::Code(c.into())))
}

fn hex(scanner: &mut Scanner<'_>, digits: usize) -> Option<u32> {
    (0..digits).try_fold(0, |code, _| Some(code * 16 + scanner.next_char()?.to_digit(16)?))
}

/// Reads what follows a `[`.
fn class(scanner: &mut Scanner<'_>, out: &mut String) {
    out.push_str(if scanner.eat("^") { "[^" } else { "[" });
    while let Some(first) = scanner.attempt(member) {
        match (first, scanner.attempt(|scanner| scanner.expect("-").and_then(|()| member(scanner))))
        {
            (_, None) | (Atom::Surrogate, Some(Atom::Surrogate)) => first.write(out),
            // A set cannot bound a range, so the hyphen of `[\w-.]` stands for itself.
            (Atom::Set(_), Some(last)) | (_, Some(last @ Atom::Set(_))) => {
                [first, Atom::Plain('-'), last].into_iter().for_each(|atom| atom.write(out));
            }
            (_, Some(last)) => {
                first.or_if_surrogate(0xE000).write(out);
                out.push('-');
                last.or_if_surrogate(0xD7FF).write(out);
            }
        }
    }
    if scanner.eat("]") {
        out.push(']');
    }
}

fn member<'a>(scanner: &mut Scanner<'a>) -> Option<Atom<'a>> {
    match scanner.next_char()? {
        ']' => None,
        '\\' => Some(escape(scanner)),
        c => Some(Atom::Plain(c)),
    }
}
