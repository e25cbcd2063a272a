//! A file of knowledge, and what can be wrong with one.

use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema,
)]
#[serde(rename_all = "lowercase")]
#[schema(as = KnowledgeKind)]
pub enum Kind {
    Skill,
    Standard,
    Doc,
    /// The method of a role.
    Role,
    /// An override of a block.
    Prompt,
    /// A project context file, such as `AGENTS.md`.
    Context,
    Policy,
}

impl Kind {
    pub fn parse(name: &str) -> Option<Self> {
        serde_json::from_value(name.into()).ok()
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// One item's files, as they were written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Source {
    pub kind: Kind,
    pub name: String,
    /// Of its main file, within the folder.
    pub path: String,
    pub text: String,
    /// A skill's other files, by their paths within its own folder.
    pub files: BTreeMap<String, String>,
}

/// What is wrong with a file, and how to mend it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{path}: {message}.")]
pub struct Fault {
    pub path: String,
    pub message: String,
}

impl Fault {
    pub fn at(path: &str, message: impl AsRef<str>) -> Self {
        let message = message.as_ref().trim_end_matches('.').to_owned();
        Self { path: crate::text::one_line(path, 200), message }
    }
}
