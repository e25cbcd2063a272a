//! Workflow files as people save them: from bytes to a value, and from a value back to its line.
//!
//! Whatever only dresses a file (its encoding, line ends, comments and trailing commas) gives the
//! same value as a clean one. Whatever could be read in two ways is refused, with its place.

mod flaw;
mod json;
mod node;
mod number;
mod position;
mod rewrite;
mod syntax;
#[cfg(test)]
mod tests;
mod text;
mod values;
mod yaml;

use std::ops::Range;

use clew_workflow::Focus;
use serde_json::{Value, value::RawValue};

pub use self::{
    flaw::{Flaw, Unreadable},
    json::JSON_DIALECT,
    number::{UnkeepableNumber, check_numbers, parse_exact},
    position::Position,
    syntax::Syntax,
    text::decode,
};
use self::{node::Node, yaml::Unkeepable};

#[derive(Debug)]
pub struct Document {
    text: String,
    syntax: Syntax,
    root: Node,
}

impl Document {
    /// Without a `syntax`, the text itself says which it is.
    pub fn read(bytes: &[u8], syntax: Option<Syntax>) -> Result<Self, Unreadable> {
        let text = decode(bytes)?;
        let syntax = syntax.unwrap_or_else(|| Syntax::of_text(&text));
        let root = values::check_count(&text, syntax).and_then(|()| match syntax {
            Syntax::Json => json::parse(&text),
            Syntax::Yaml => yaml::parse(&text, Unkeepable::Refused),
        });
        Self::of(text, syntax, root)
    }

    /// YAML whose values are mostly wanted as text, as a number that cannot be kept then is.
    pub fn read_front_matter(bytes: &[u8]) -> Result<Self, Unreadable> {
        let text = decode(bytes)?;
        let root = values::check_count(&text, Syntax::Yaml)
            .and_then(|()| yaml::parse(&text, Unkeepable::Text));
        Self::of(text, Syntax::Yaml, root)
    }

    fn of(
        text: String,
        syntax: Syntax,
        root: Result<Option<Node>, Flaw>,
    ) -> Result<Self, Unreadable> {
        match root.and_then(|root| root.ok_or_else(Flaw::empty)) {
            Ok(root) => Ok(Self { text, syntax, root }),
            Err(flaw) => Err(Unreadable { text, flaw }),
        }
    }

    /// What all places refer to: the file as UTF-8, with `\n` at the end of each line.
    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn syntax(&self) -> Syntax {
        self.syntax
    }

    /// Whether any reader of JSON takes it: it has no comments and no trailing commas.
    pub fn is_plain_json(&self) -> bool {
        serde_json::from_str::<&RawValue>(&self.text).is_ok()
    }

    pub fn to_value(&self) -> Value {
        self.root.to_value()
    }

    /// The bytes to underline. A pointer that leads nowhere gives the last value on its way.
    pub fn find(&self, pointer: &str, focus: &Focus) -> Range<usize> {
        let (mut key, mut node) = (None, &self.root);
        for step in pointer.split('/').skip(1) {
            match node.member(&step.replace("~1", "/").replace("~0", "~")) {
                Some(member) => (key, node) = member,
                None => return node.bytes.clone(),
            }
        }
        let literal = self.text.get(node.bytes.clone()).unwrap_or_default();
        let inner = match (focus, self.syntax, node.as_str()) {
            (Focus::Key, ..) => return key.unwrap_or(&node.bytes).clone(),
            (Focus::Text(part), Syntax::Json, Some(_)) => Some(json::find_in_string(literal, part)),
            (Focus::Text(part), Syntax::Yaml, Some(text)) => {
                yaml::find_in_string(literal, text, part)
            }
            _ => None,
        };
        let start = node.bytes.start;
        inner.map_or(node.bytes.clone(), |inner| start + inner.start..start + inner.end)
    }
}
