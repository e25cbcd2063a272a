//! How a value looks in rendered text.

use std::{borrow::Cow, ops::Range};

use clew_json::{Node, js};

use crate::{
    limits::{Budget, Limit, MAX_RENDERED_BYTES},
    outside::{Marks, is_name},
};

pub(crate) const UNDEFINED: &str = "[[UNDEFINED_VARIABLE]]";
const MAX_PRINTED_DEPTH: usize = 10;

/// The markup that substituted values must not be able to produce.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Escape {
    #[default]
    Nothing,
    Markdown,
    /// Telegram's legacy dialect, in which a backslash escapes only these four.
    TelegramMarkdown,
    Html,
}

impl Escape {
    pub(crate) fn apply(self, text: &str) -> Cow<'_, str> {
        if self == Self::Nothing {
            return text.into();
        }
        let mut escaped = String::with_capacity(text.len());
        for c in text.chars() {
            match (self, c) {
                (Self::Html, '&') => escaped.push_str("&amp;"),
                (Self::Html, '<') => escaped.push_str("&lt;"),
                (Self::Html, '>') => escaped.push_str("&gt;"),
                (Self::Html, '"') => escaped.push_str("&quot;"),
                (Self::Markdown, '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '~')
                | (Self::TelegramMarkdown, '`' | '*' | '_' | '[') => {
                    escaped.extend(['\\', c]);
                }
                _ => escaped.push(c),
            }
        }
        escaped.into()
    }
}

/// Rendered text, charged to the step's budget before it grows.
#[derive(Debug)]
pub(super) struct Output<'a> {
    pub(super) text: String,
    pub(super) budget: &'a mut Budget,
    pub(super) escape: Escape,
    /// What is to be marked wherever it is printed.
    pub(super) marks: Option<&'a Marks>,
    pub(super) noted: Option<Noted>,
}

/// What the template of a trigger has taken from its event.
#[derive(Debug, Default)]
pub(crate) struct Noted {
    /// Where its texts stand in what is printed.
    pub(crate) parts: Vec<Range<usize>>,
    /// The first path that was to be printed, and leads nowhere.
    pub(crate) missing: Option<String>,
}

impl Output<'_> {
    /// Appends what the author wrote.
    pub(super) fn literal(&mut self, text: &str) -> Result<(), Limit> {
        self.budget.render(text.len())?;
        self.text.push_str(text);
        Ok(())
    }

    fn data(&mut self, text: &str) -> Result<(), Limit> {
        self.literal(&self.escape.apply(text))
    }

    /// A note's text, which a node may have filled from an event.
    pub(super) fn inserted(&mut self, text: &str) -> Result<(), Limit> {
        if self.marks.is_some() { self.string(text) } else { self.literal(text) }
    }

    fn string(&mut self, text: &str) -> Result<(), Limit> {
        let start = self.text.len();
        self.data(&self.marks.map_or(text.into(), |marks| marks.text(text)))?;
        if let Some(noted) = self.noted.as_mut().filter(|_| !is_name(text)) {
            noted.parts.push(start..self.text.len());
        }
        Ok(())
    }

    pub(super) fn value(&mut self, value: Node<'_>, depth: usize) -> Result<(), Limit> {
        match value {
            _ if depth > MAX_PRINTED_DEPTH => self.data("[Circular]"),
            Node::Null if self.noted.is_some() => self.data(if depth == 0 { "" } else { "null" }),
            Node::Null => self.data(UNDEFINED),
            Node::String(text) => self.string(text),
            Node::Array(items) => {
                self.data("[")?;
                for (index, item) in items.iter().enumerate() {
                    self.data(if index == 0 { "" } else { "," })?;
                    self.value(item, depth + 1)?;
                }
                self.data("]")
            }
            Node::Object(fields) => self.object(fields.iter(), depth),
            scalar => self.data(&js::to_text(scalar)),
        }
    }

    pub(super) fn object<'v>(
        &mut self,
        fields: impl Iterator<Item = (&'v str, Node<'v>)> + Clone,
        depth: usize,
    ) -> Result<(), Limit> {
        // Sorting takes memory, which is not spent on what could never be printed.
        if fields.clone().map(|(key, _)| key.len() + 4).sum::<usize>() > MAX_RENDERED_BYTES {
            return Err(Limit::RenderedBytes);
        }
        let mut first: Vec<_> =
            fields.clone().filter(|(key, _)| integer_key(key).is_some()).collect();
        first.sort_unstable_by_key(|(key, _)| integer_key(key));
        let fields = first.into_iter().chain(fields.filter(|(key, _)| integer_key(key).is_none()));
        self.data("{")?;
        for (index, (key, value)) in fields.enumerate() {
            let is_text = value.as_str().is_some();
            let quote = if is_text && depth < MAX_PRINTED_DEPTH { "\"" } else { "" };
            self.data(if index == 0 { "\"" } else { ",\"" })?;
            self.string(key)?;
            self.data("\":")?;
            self.data(quote)?;
            self.value(value, depth + 1)?;
            self.data(quote)?;
        }
        self.data("}")
    }
}

/// JavaScript lists the keys that are canonical integers first, in ascending order.
fn integer_key(key: &str) -> Option<u32> {
    key.parse().ok().filter(|n| *n < u32::MAX && (key == "0" || !key.starts_with(['0', '+'])))
}
