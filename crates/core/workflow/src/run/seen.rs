//! The notes and facts that a turn was given, so that it can be played again on the same ones.

use serde::{Deserialize, Serialize};

use super::{Facts, Note};

/// Hosts store it, so a field is never renamed.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct NotesSeen {
    /// With no values, which the host has under each note's version.
    pub notes: Vec<(Note, NoteUse)>,
    /// The keys that were asked for and had no note.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) missing: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) searches: Vec<Search>,
    #[serde(skip_serializing_if = "Facts::is_empty")]
    pub(super) facts: Facts,
}

/// What became of a note's value.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum NoteUse {
    #[default]
    Unused,
    /// It was in the step that the turn presented.
    Shown,
    /// It went into the run's state.
    Kept,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Search {
    pub(super) tag: Option<String>,
    pub(super) key_contains: Option<String>,
    pub(super) limit: usize,
    /// The keys that it found.
    pub(super) hits: Vec<String>,
}

impl NotesSeen {
    pub fn is_empty(&self) -> bool {
        self.notes.is_empty()
            && self.missing.is_empty()
            && self.searches.is_empty()
            && self.facts.is_empty()
    }
}
