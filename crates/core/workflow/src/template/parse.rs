//! Builds a template's tree, without recursion and without ever failing.
//!
//! An opening tag first goes into the output as text. Its closer then folds it, with all that
//! came after, into one part. So whatever is never closed simply stays as it was written.

use std::ops::Range;

use super::{
    Flaw, FlawKind, Source, Template,
    parts::{Block, Keyword, Opening, Part},
    token::{self, Token},
};
use crate::{limits::MAX_SYNTAX_DEPTH, text::Scanner};

/// A block or a reference that waits for its closer.
struct Unclosed {
    /// The index of the text part that stands in for the opening tag.
    start: usize,
    bytes: Range<usize>,
    kind: UnclosedKind,
}

enum UnclosedKind {
    Block { opening: Opening, else_at: Option<usize> },
    Reference(Source),
}

#[derive(Default)]
struct Parser {
    parts: Vec<Part>,
    /// Whether the last part is plain text that further text may join.
    is_text_open: bool,
    stack: Vec<Unclosed>,
    flaws: Vec<Flaw>,
}

pub(super) fn parse(source: &str) -> Template {
    let last_closing_braces = source.rfind("}}");
    let mut parser = Parser::default();
    let mut scanner = Scanner::new(source);
    let mut has_unclosed_braces = false;
    loop {
        let start = scanner;
        let Some(token) = token::next(&mut scanner, parser.reference().is_some()) else { break };
        let bytes = start.offset()..scanner.offset();
        let opens_braces = matches!(token, Token::StrayBraces | Token::OpenReference(_));
        if opens_braces && !has_unclosed_braces && last_closing_braces < Some(bytes.start) {
            has_unclosed_braces = true;
            parser.flaw(FlawKind::UnclosedBraces, bytes.start..bytes.start + 2);
        }
        parser.accept(token, scanner.since(start), bytes.clone());
        if parser.stack.len() > MAX_SYNTAX_DEPTH {
            let flaws = vec![Flaw { kind: FlawKind::TooDeep, bytes }];
            return Template { parts: vec![Part::Text(source.to_owned())], flaws };
        }
    }
    parser.abandon_from(0);
    Template { parts: parser.parts, flaws: parser.flaws }
}

impl Parser {
    fn accept(&mut self, token: Token<'_>, written: &str, bytes: Range<usize>) {
        match token {
            Token::Text(text) => self.text(text),
            Token::StrayBraces => self.text(written),
            Token::Value(part) => self.push(part),
            Token::Open(opening) => {
                self.open(UnclosedKind::Block { opening, else_at: None }, written, bytes);
            }
            Token::OpenReference(source) => {
                self.open(UnclosedKind::Reference(source), written, bytes);
            }
            Token::Else => self.otherwise(written, bytes),
            Token::Close(keyword) => self.close_block(keyword, written, bytes),
            Token::ClosingBraces => self.fold(),
        }
    }

    fn push(&mut self, part: Part) {
        self.parts.push(part);
        self.is_text_open = false;
    }

    fn text(&mut self, text: &str) {
        self.abandon_references_unless(|source| text.chars().all(|c| source.allows(c)));
        match self.parts.last_mut() {
            Some(Part::Text(open)) if self.is_text_open => open.push_str(text),
            _ => self.parts.push(Part::Text(text.to_owned())),
        }
        self.is_text_open = true;
    }

    fn flaw(&mut self, kind: FlawKind, bytes: Range<usize>) {
        self.flaws.push(Flaw { kind, bytes });
    }

    /// The reference whose name is being read.
    fn reference(&self) -> Option<Source> {
        match self.stack.last()?.kind {
            UnclosedKind::Reference(source) => Some(source),
            UnclosedKind::Block { .. } => None,
        }
    }

    fn abandon_references_unless(&mut self, keep: impl Fn(Source) -> bool) {
        while self.reference().is_some_and(|source| !keep(source)) {
            self.stack.pop();
        }
    }

    fn abandon_from(&mut self, depth: usize) {
        for unclosed in self.stack.split_off(depth) {
            if let UnclosedKind::Block { opening, .. } = unclosed.kind {
                self.flaw(FlawKind::UnclosedBlock(opening.keyword.as_str()), unclosed.bytes);
            }
        }
    }

    fn open(&mut self, kind: UnclosedKind, written: &str, bytes: Range<usize>) {
        self.stack.push(Unclosed { start: self.parts.len(), bytes, kind });
        self.push(Part::Text(written.to_owned()));
    }

    fn otherwise(&mut self, written: &str, bytes: Range<usize>) {
        self.abandon_references_unless(|_| false);
        match self.stack.last_mut().map(|unclosed| &mut unclosed.kind) {
            Some(UnclosedKind::Block { opening, else_at: else_at @ None })
                if opening.keyword != Keyword::Each =>
            {
                *else_at = Some(self.parts.len());
            }
            _ => self.flaw(FlawKind::StrayElse, bytes),
        }
        self.push(Part::Text(written.to_owned()));
    }

    fn close_block(&mut self, keyword: Keyword, written: &str, bytes: Range<usize>) {
        let opened = self.stack.iter().rposition(|unclosed| match &unclosed.kind {
            UnclosedKind::Block { opening, .. } => opening.keyword == keyword,
            UnclosedKind::Reference(_) => false,
        });
        if let Some(depth) = opened {
            self.abandon_from(depth + 1);
            self.fold();
        } else {
            self.flaw(FlawKind::StrayCloser(keyword.as_str()), bytes);
            self.text(written);
        }
    }

    /// Closes the innermost block or reference.
    fn fold(&mut self) {
        let Some(Unclosed { start, kind, .. }) = self.stack.pop() else { return };
        let mut take_after = |tag: usize| self.parts.drain(tag..).skip(1).collect::<Vec<_>>();
        let part = match kind {
            UnclosedKind::Reference(source) => Part::Reference(source, take_after(start)),
            UnclosedKind::Block { opening, else_at } => {
                let otherwise = else_at.map(&mut take_after).unwrap_or_default();
                Part::Block(Box::new(Block { opening, body: take_after(start), otherwise }))
            }
        };
        self.push(part);
    }
}
