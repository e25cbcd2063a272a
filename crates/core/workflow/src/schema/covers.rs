//! The keyword `xCovers`: an answer accounts for each item of a list that the run holds.

use std::collections::HashSet;

use clew_json::{Node, js};
use indexmap::IndexSet;
use serde::Deserialize;
use serde_json::Value;

use crate::{scope::Scope, text::clip};

/// Each one is a pass over the answer.
const MAX_PATHS: usize = 8;
const SHOWN_CHARS: usize = 200;

/// In its paths, which have only dots, a list stands for each of its items.
#[derive(Debug, Deserialize)]
#[serde(expecting = "an object", deny_unknown_fields)]
pub(crate) struct Covers<S = String> {
    /// From a variable.
    pub(crate) each: S,
    /// From the answer.
    pub(crate) by: Vec<S>,
}

impl<'a> Covers<&'a str> {
    /// The schema's rule, if it has one that can be read.
    pub(crate) fn of(schema: &'a Value) -> Option<Self> {
        let rule = Self::deserialize(schema.get(Covers::KEYWORD)?).ok();
        rule.filter(|rule| rule.by.len() <= MAX_PATHS)
    }
}

impl Covers {
    pub(crate) const KEYWORD: &'static str = "xCovers";

    pub(super) fn checked(self) -> Result<Self, String> {
        match (1..=MAX_PATHS).contains(&self.by.len()) {
            true => Ok(self),
            false => Err(format!("`by` lists 1 to {MAX_PATHS} paths into the answer")),
        }
    }

    pub(super) fn errors(&self, answer: Node<'_>, scope: &Scope<'_>) -> Vec<String> {
        let mut fields = self.each.split('.');
        let variable = fields.next().and_then(|name| scope.deciding().get(name));
        let wanted: IndexSet<_> = texts_at(variable.unwrap_or_default(), fields).collect();
        let given = self.by.iter().flat_map(|path| texts_at(answer, path.split('.')));
        // A step may show an item with its secrets redacted, and then only its number can name it.
        let named = |text: String| wanted.get_index_of(&text).or_else(|| numbered(&text));
        let covered: HashSet<_> = given.filter_map(named).collect();

        let subject = self.by.join(" or ");
        let missing = wanted.iter().enumerate().filter(|(index, _)| !covered.contains(index));
        super::abridge(missing.map(|(index, text)| {
            format!(
                "{subject}: none is \"{}\". Give it an entry of its own, with those very words or \
                 starting with \"#{}\".",
                clip(text, SHOWN_CHARS),
                index + 1
            )
        }))
    }
}

/// The values at a path, each as text with single spaces.
fn texts_at<'a, 'p>(
    root: Node<'a>,
    fields: impl Iterator<Item = &'p str>,
) -> impl Iterator<Item = String> {
    let mut values = Vec::new();
    spread(root, &mut values);
    for field in fields {
        let outer = std::mem::take(&mut values);
        outer.iter().filter_map(|it| it.get(field)).for_each(|it| spread(it, &mut values));
    }
    values.into_iter().map(|value| match value {
        Node::String(text) => text.split_whitespace().collect::<Vec<_>>().join(" "),
        other => js::stringify(other),
    })
}

fn spread<'a>(value: Node<'a>, into: &mut Vec<Node<'a>>) {
    match value {
        Node::Null => {}
        Node::Array(_) => value.items().for_each(|item| spread(item, into)),
        _ => into.push(value),
    }
}

/// The index that a text such as `#2 The tests pass` names.
fn numbered(text: &str) -> Option<usize> {
    let digits = text.strip_prefix('#')?.split(|it: char| !it.is_ascii_digit()).next()?;
    digits.parse::<usize>().ok()?.checked_sub(1)
}
