//! The form in which Clew holds what agents send.
//!
//! A tree such as [`serde_json::Value`] takes 72 bytes for each `0`, and 450 for `{"a":0}`, so its
//! sender would decide how much memory an answer takes. A [`Json`] is one buffer, about as long
//! as its text. It never changes, so a clone copies nothing, and a [`Node`] reads
//! it in place.
//!
//! ```
//! use clew_json::{Json, Node};
//!
//! let answer: Json = serde_json::from_str(r#"{"passed": true, "lines": [3, 14]}"#)?;
//! assert_eq!(answer.get("passed"), Some(Node::Bool(true)));
//! assert_eq!(answer.with("lines", Node::Null).to_string(), r#"{"passed":true,"lines":null}"#);
//! # Ok::<(), serde_json::Error>(())
//! ```

mod convert;
pub mod js;
mod layout;
mod node;
mod numeric;
mod pack;
mod read;
mod surrogates;
#[cfg(test)]
mod tests;
mod write;

use std::{ops::Range, sync::Arc};

pub use node::{Array, Fields, Items, Node, Number, Object};
pub use numeric::Numeric;
pub use read::{Bounds, ReadError, keeping_null};
pub use surrogates::mend_surrogates;
pub use write::to_bytes;

use crate::pack::Packer;

/// A JSON value. Two are equal only if they print the same, key order included.
#[derive(Clone, derive_more::Display, derive_more::Debug)]
#[display("{}", self.node())]
#[debug("{}", self.node())]
pub struct Json {
    buffer: Arc<String>,
    span: Range<usize>,
}

/// What an array or an object can be built from.
pub trait AsNode {
    fn node(&self) -> Node<'_>;
}

impl Json {
    pub fn array(items: impl IntoIterator<Item = impl AsNode>) -> Self {
        Packer::pack(|packer| packer.array(items, |packer, item| packer.node(item.node())))
    }

    /// A key that is repeated keeps its first place and its last value.
    pub fn object(fields: impl IntoIterator<Item = (impl AsRef<str>, impl AsNode)>) -> Self {
        Packer::pack(|packer| packer.object(fields, |packer, value| packer.node(value.node())))
    }

    pub fn empty_object() -> Self {
        Self::object(Node::Null.fields())
    }

    pub fn node(&self) -> Node<'_> {
        Node::unpack(self.packed())
    }

    pub fn get(&self, key: &str) -> Option<Node<'_>> {
        self.node().get(key)
    }

    /// A field that outlives its object. It shares the buffer if it is most of it, and is otherwise
    /// copied, so that a small value never keeps a large one in memory.
    pub fn field(&self, key: &str) -> Option<Self> {
        let packed = self.node().as_object()?.find(key)?;
        let start = packed.as_ptr().addr() - self.buffer.as_ptr().addr();
        Some(match packed.len() > self.buffer.len() / 2 {
            true => Self { buffer: Arc::clone(&self.buffer), span: start..start + packed.len() },
            false => Self::of_packed(packed.into()),
        })
    }

    /// This object with one field set. Any other value counts as an empty object.
    #[must_use]
    pub fn with(&self, key: &str, value: Node<'_>) -> Self {
        self.node().with(key, value)
    }

    /// As compact text.
    pub fn to_bytes(&self) -> Vec<u8> {
        to_bytes(self, self.span.len())
    }

    /// The bytes that it keeps in memory.
    pub fn footprint(&self) -> usize {
        self.buffer.len()
    }

    fn of_packed(packed: String) -> Self {
        Self { span: 0..packed.len(), buffer: Arc::new(packed) }
    }

    fn packed(&self) -> &str {
        self.buffer.get(self.span.clone()).unwrap_or_default()
    }
}

impl AsNode for Json {
    fn node(&self) -> Node<'_> {
        self.node()
    }
}

impl<T: AsNode> AsNode for &T {
    fn node(&self) -> Node<'_> {
        T::node(self)
    }
}

impl AsNode for Node<'_> {
    fn node(&self) -> Node<'_> {
        *self
    }
}

impl From<Node<'_>> for Json {
    fn from(node: Node<'_>) -> Self {
        Packer::pack(|packer| packer.node(node))
    }
}

impl From<&str> for Json {
    fn from(text: &str) -> Self {
        Node::String(text).into()
    }
}

impl From<String> for Json {
    fn from(text: String) -> Self {
        Node::String(&text).into()
    }
}

impl Default for Json {
    fn default() -> Self {
        Node::Null.into()
    }
}

impl PartialEq for Json {
    fn eq(&self, other: &Self) -> bool {
        self.packed() == other.packed()
    }
}

impl Eq for Json {}

impl<'a> Node<'a> {
    /// This object with one field set. Any other value counts as an empty object.
    pub fn with(self, key: &'a str, value: Self) -> Json {
        let kept = self.fields().map(|(name, old)| (name, if name == key { value } else { old }));
        Json::object(kept.chain(self.get(key).is_none().then_some((key, value))))
    }
}

impl Packer {
    pub(crate) fn pack(write: impl FnOnce(&mut Self)) -> Json {
        let mut packer = Self::default();
        write(&mut packer);
        packer.finish()
    }

    pub(crate) fn finish(mut self) -> Json {
        self.out.shrink_to_fit();
        // All but the strings is ASCII.
        Json::of_packed(String::from_utf8(self.out).unwrap_or_default())
    }
}
