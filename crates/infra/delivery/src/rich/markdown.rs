//! The Markdown of chat messages: `*bold*`, `_italic_`, `~strike~`, `` `code` `` and `[a](link)`.
//!
//! CommonMark would not do. It finds markup in characters that are not escaped in substituted
//! values (`#`, `-`, `&`, indentation), and ignores escapes inside code.

use super::{Rich, Style, text::link_to};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Token {
    Text(char),
    /// A character that may be markup, and how often it stands in a row.
    Mark(char, usize),
}

/// How far ahead a closing mark is looked for, in all. It keeps parsing linear.
const SEARCH_BUDGET: usize = 4 << 20;
const MAX_DEPTH: usize = 8;

/// The two differ in what is escaped in substituted values, and so in what may be markup.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Dialect {
    Clew,
    /// Telegram's legacy mode: it has no `~`, and no escape for a backslash.
    Telegram,
}

pub(super) fn parse(text: &str, dialect: Dialect) -> Rich {
    let mut parser = Parser { rich: Rich::default(), budget: SEARCH_BUDGET };
    parser.inline(&tokens(text, dialect), &Style::default(), 0);
    parser.rich
}

fn tokens(text: &str, dialect: Dialect) -> Vec<Token> {
    let is_escapable = |character: &char| match dialect {
        Dialect::Clew => character.is_ascii_punctuation(),
        Dialect::Telegram => "_*`[".contains(*character),
    };
    let mut characters = text.chars().peekable();
    let mut tokens = Vec::new();
    while let Some(character) = characters.next() {
        tokens.push(match character {
            '\\' => Token::Text(characters.next_if(is_escapable).unwrap_or('\\')),
            '~' if dialect == Dialect::Telegram => Token::Text(character),
            '[' | ']' | '(' | ')' => Token::Mark(character, 1),
            '*' | '_' | '~' | '`' => {
                let more = std::iter::from_fn(|| characters.next_if_eq(&character)).count();
                Token::Mark(character, 1 + more)
            }
            _ => Token::Text(character),
        });
    }
    tokens
}

fn literal(tokens: &[Token]) -> String {
    let spell = |token: &Token| match *token {
        Token::Text(character) => std::iter::repeat_n(character, 1),
        Token::Mark(character, count) => std::iter::repeat_n(character, count),
    };
    tokens.iter().flat_map(spell).collect()
}

fn is(token: Option<&Token>, test: fn(char) -> bool) -> bool {
    matches!(token, Some(&Token::Text(character)) if test(character))
}

struct Parser {
    rich: Rich,
    budget: usize,
}

/// What a pair of marks encloses, and what follows it.
struct Enclosed<'a> {
    inner: &'a [Token],
    style: Style,
    rest: &'a [Token],
}

impl Parser {
    fn inline(&mut self, mut tokens: &[Token], style: &Style, depth: usize) {
        let (mut text, mut previous) = (String::new(), None);
        while let Some((token, rest)) = tokens.split_first() {
            let enclosed = match *token {
                _ if style.code || depth == MAX_DEPTH => None,
                Token::Mark('`', count) => self.code(count, rest, style),
                Token::Mark('[', _) => self.link(rest, style),
                // Inside a word, as in snake_case, an underscore is text.
                Token::Mark('_', _) if is(previous, char::is_alphanumeric) => None,
                Token::Mark(mark @ ('*' | '_' | '~'), 1..=3) => {
                    self.emphasis(mark, token, rest, style)
                }
                _ => None,
            };
            previous = Some(token);
            if let Some(enclosed) = enclosed {
                self.rich.push(&std::mem::take(&mut text), style);
                self.inline(enclosed.inner, &enclosed.style, depth + 1);
                tokens = enclosed.rest;
            } else {
                text.push_str(&literal(&[*token]));
                tokens = rest;
            }
        }
        self.rich.push(&text, style);
    }

    fn code<'a>(
        &mut self,
        ticks: usize,
        tokens: &'a [Token],
        style: &Style,
    ) -> Option<Enclosed<'a>> {
        let (mut inner, rest) = self.split(tokens, Token::Mark('`', ticks), |_, _| true)?;
        if ticks >= 3 {
            // A fence's first line names a language, and is not part of the code.
            let name = inner.iter().take_while(|token| is(Some(token), char::is_alphanumeric));
            inner = inner.get(name.count()..)?.strip_prefix(&[Token::Text('\n')]).unwrap_or(inner);
            inner = inner.strip_suffix(&[Token::Text('\n')]).unwrap_or(inner);
        }
        Some(Enclosed { inner, style: Style { code: true, ..style.clone() }, rest })
    }

    fn link<'a>(&mut self, tokens: &'a [Token], style: &Style) -> Option<Enclosed<'a>> {
        let (inner, rest) = self.split(tokens, Token::Mark(']', 1), |_, _| true)?;
        let rest = rest.strip_prefix(&[Token::Mark('(', 1)])?;
        let (target, rest) = self.split(rest, Token::Mark(')', 1), |_, _| true)?;
        let link = Some(link_to(&literal(target))?);
        Some(Enclosed { inner, style: Style { link, ..style.clone() }, rest })
    }

    fn emphasis<'a>(
        &mut self,
        mark: char,
        opening: &Token,
        tokens: &'a [Token],
        style: &Style,
    ) -> Option<Enclosed<'a>> {
        if is(tokens.first(), char::is_whitespace) {
            return None;
        }
        let (inner, rest) = self.split(tokens, *opening, |inner, rest| {
            let is_inside_word = mark == '_' && is(rest.first(), char::is_alphanumeric);
            !is_inside_word && !is(inner.last(), char::is_whitespace)
        })?;
        let mut style = style.clone();
        match mark {
            '*' => style.bold = true,
            '_' => style.italic = true,
            _ => style.strike = true,
        }
        Some(Enclosed { inner, style, rest })
    }

    /// The tokens before and after the first `closing` that `closes`.
    fn split<'a>(
        &mut self,
        tokens: &'a [Token],
        closing: Token,
        closes: impl Fn(&[Token], &[Token]) -> bool,
    ) -> Option<(&'a [Token], &'a [Token])> {
        for (at, token) in tokens.iter().enumerate() {
            self.budget = self.budget.checked_sub(1)?;
            if *token == closing {
                let (before, after) = (tokens.get(..at)?, tokens.get(at + 1..)?);
                if closes(before, after) {
                    return Some((before, after));
                }
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use crate::{Format::Markdown, rich::tests::sketch};

    #[test]
    fn marks_become_styles() {
        for (text, expected) in [
            ("*a* **b** _c_ ~~d~~ `e`", "{b:a} {b:b} {i:c} {s:d} {c:e}"),
            ("*a _b_*", "{b:a }{bi:b}"),
            ("[*a*](https://example.com/a\\_b)", "{bhttps://example.com/a_b:a}"),
            ("```sh\nls *a*\n```", "{c:ls *a*}"),
        ] {
            assert_eq!(sketch(text, Markdown), expected);
        }
    }

    #[test]
    fn what_is_escaped_stays_text_even_in_code() {
        assert_eq!(
            sketch(r"\*a\* \[b\](https://b.example) \\", Markdown),
            r"*a* [b](https://b.example) \"
        );
        assert_eq!(sketch(r"`a\_b\`c`", Markdown), "{c:a_b`c}");
    }

    #[test]
    fn what_only_looks_like_markup_is_left_alone() {
        for text in [
            "snake_case_name",
            "2 * 3 * 4",
            "* one\n* two",
            "# 1. &amp;\n    x",
            "[a](javascript:b) [c](tg://user?id=1)",
            r"C:\temp",
        ] {
            assert_eq!(sketch(text, Markdown), text);
        }
    }
}
