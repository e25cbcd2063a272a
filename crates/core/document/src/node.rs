//! A value in which everything knows its place. Both syntaxes are read into this.

use std::{ops::Range, sync::Arc};

use clew_workflow::limits::MAX_JSON_DEPTH;
use indexmap::IndexMap;
use serde_json::Value;

use crate::{Flaw, Position};

/// serde_json gives an object with this key a meaning of its own, and would not read it back.
const RESERVED_KEY: &str = "$serde_json::private::RawValue";

#[derive(Clone, Debug)]
pub(crate) struct Node {
    pub(crate) bytes: Range<usize>,
    /// Shared, so that a YAML alias costs nothing until the whole is known to be small enough.
    content: Arc<Content>,
    /// The levels of arrays and objects, this one included.
    depth: usize,
    /// The length of its texts, and a little for each value.
    pub(crate) weight: usize,
}

#[derive(Debug)]
pub(crate) enum Content {
    Scalar(Value),
    Array(Vec<Node>),
    Object(Fields),
}

const WEIGHT_OF_A_VALUE: usize = 16;

impl Node {
    pub(crate) fn scalar(bytes: Range<usize>, value: Value) -> Self {
        let weight = WEIGHT_OF_A_VALUE + value.as_str().map_or(0, str::len);
        Self { bytes, content: Arc::new(Content::Scalar(value)), depth: 0, weight }
    }

    pub(crate) fn array(bytes: Range<usize>, items: Vec<Self>) -> Result<Self, Flaw> {
        let depth = items.iter().map(|item| item.depth).max();
        let weight = items.iter().map(|item| item.weight).sum();
        Self::around(bytes, Content::Array(items), depth, weight)
    }

    pub(crate) fn object(bytes: Range<usize>, fields: Fields) -> Result<Self, Flaw> {
        let depth = fields.0.values().map(|(_, value)| value.depth).max();
        let weight = fields.0.iter().map(|(key, (_, value))| key.len() + value.weight).sum();
        Self::around(bytes, Content::Object(fields), depth, weight)
    }

    fn around(
        bytes: Range<usize>,
        content: Content,
        inner_depth: Option<usize>,
        inner_weight: usize,
    ) -> Result<Self, Flaw> {
        let (depth, weight) = (inner_depth.unwrap_or(0) + 1, inner_weight + WEIGHT_OF_A_VALUE);
        match depth {
            ..=MAX_JSON_DEPTH => Ok(Self { bytes, content: Arc::new(content), depth, weight }),
            _ => Err(Flaw::too_deep(bytes)),
        }
    }

    pub(crate) fn content(&self) -> &Content {
        &self.content
    }

    pub(crate) fn as_str(&self) -> Option<&str> {
        match &*self.content {
            Content::Scalar(value) => value.as_str(),
            _ => None,
        }
    }

    /// An item or a field, and the bytes of a field's key.
    pub(crate) fn member(&self, name: &str) -> Option<(Option<&Range<usize>>, &Self)> {
        match &*self.content {
            Content::Scalar(_) => None,
            Content::Array(items) => Some((None, items.get(name.parse::<usize>().ok()?)?)),
            Content::Object(fields) => fields.0.get(name).map(|(key, value)| (Some(key), value)),
        }
    }

    pub(crate) fn to_value(&self) -> Value {
        match &*self.content {
            Content::Scalar(value) => value.clone(),
            Content::Array(items) => items.iter().map(Self::to_value).collect(),
            Content::Object(fields) => {
                fields.0.iter().map(|(key, (_, value))| (key, value.to_value())).collect()
            }
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Fields(pub(crate) IndexMap<String, (Range<usize>, Node)>);

impl Fields {
    /// Most readers keep only the last of two equal keys, and say nothing.
    pub(crate) fn add(
        &mut self,
        text: &str,
        (key, at): (String, Range<usize>),
        value: Node,
    ) -> Result<(), Flaw> {
        if key == RESERVED_KEY {
            return Err(Flaw::new("reserved-key", at, "This key is reserved.", "Rename it."));
        }
        let Some((earlier, _)) = self.0.insert(key, (at.clone(), value)) else { return Ok(()) };
        let message =
            format!("This key is on line {} too.", Position::of(text, earlier.start).line);
        Err(Flaw::new("duplicate-key", at, message, "Remove or rename one of the two."))
    }
}
