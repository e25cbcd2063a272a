//! The declared globals.

use std::sync::{Arc, OnceLock};

use clew_json::{Node, js};
use indexmap::IndexMap;
use serde_json::Value;

use crate::{
    fault::Place,
    limits::{Limit, MAX_JSON_DEPTH},
    schema::{InvalidSchema, Schema},
    text::ends_with_word,
    variables::Datum,
};

/// A global whose name ends with one of these words is a fragment.
#[rustfmt::skip]
const FRAGMENT_WORDS: [&str; 11] = [
    "directive", "instruction", "ctx", "fragment", "template", "prompt", "guide", "detail",
    "checklist", "patterns", "practices",
];

#[derive(Debug, Default)]
pub(crate) struct Registry {
    /// `None` for a workflow that has no registry, where every answer field becomes a global.
    pub(crate) globals: Option<IndexMap<Arc<str>, Global>>,
    /// Whether the workflow is in the current format.
    pub(crate) is_current: bool,
}

#[derive(Debug)]
pub(crate) struct Global {
    pub(crate) place: Place,
    /// The registry entry as written. It is a JSON Schema.
    pub(crate) entry: Value,
    pub(crate) default: Option<Arc<Datum>>,
    pub(crate) is_parameter: bool,
    pub(crate) compiled: OnceLock<Result<Schema, InvalidSchema>>,
}

impl Registry {
    pub(crate) fn is_declared(&self) -> bool {
        self.globals.is_some()
    }

    pub(crate) fn get(&self, name: &str) -> Option<&Global> {
        self.globals.as_ref()?.get(name)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&Arc<str>, &Global)> {
        self.globals.iter().flatten()
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.iter().map(|(name, _)| &**name)
    }

    /// Whether the author's text in this global is rendered when it is printed.
    pub(crate) fn is_fragment(&self, name: &str) -> bool {
        let default = || self.get(name)?.default.as_ref()?.template.as_ref();
        ends_with_word(name, &FRAGMENT_WORDS) || default().is_some()
    }

    /// Whether an expression's assignments must be declared, and fit their schemas.
    pub(crate) fn guards_assignments(&self) -> bool {
        self.is_current && self.is_declared()
    }
}

impl Global {
    pub(crate) fn schema(&self) -> Result<&Schema, &InvalidSchema> {
        self.compiled.get_or_init(|| Schema::of(&self.entry)).as_ref()
    }

    /// What keeps `value` from being this global's value.
    pub(crate) fn errors(&self, name: &str, value: Node<'_>) -> Vec<String> {
        if js::nests_deeper_than(value, MAX_JSON_DEPTH) {
            return vec![format!("{name}: {}", Limit::JsonDepth)];
        }
        match self.schema() {
            Ok(schema) => schema.errors(name, value),
            Err(invalid) => vec![format!("{name}: its registry entry is invalid: {invalid}.")],
        }
    }
}
