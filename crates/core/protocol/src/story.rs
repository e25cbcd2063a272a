//! A run's present and past, as far as the person who looks may see them.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{Basis, Diagnosis, EntryKind, EntryOutcome, PresentedStep, RunDetail, Timestamp};

#[derive(Debug, Serialize, Deserialize)]
pub struct Story {
    pub detail: Box<RunDetail>,
    pub step: Option<PresentedStep>,
    /// If the step is at a `humanGate`.
    pub for_person: Option<ForPerson>,
    /// The node of the run's own workflow that has called the subgraph which it is in.
    pub calling_node: Option<String>,
    /// If it cannot go on.
    pub trouble: Option<Diagnosis>,
    /// Newest first.
    pub entries: Vec<StoryEntry>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct ForPerson {
    pub label: Option<String>,
    /// Markdown, in place of the directive.
    pub message: Option<String>,
    /// Each with the words on its button.
    pub answers: Vec<(String, Map<String, Value>)>,
    /// The one field in which what the person types replaces what a button says.
    pub comment: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct StoryEntry {
    pub sequence: i64,
    pub at: Timestamp,
    pub kind: EntryKind,
    pub outcome: EntryOutcome,
    /// What its result rests on.
    pub basis: Option<Basis>,
    /// The entry that presented the step which this one answers.
    pub presented_in: Option<i64>,
    pub by_name: Option<String>,
    pub model: Option<String>,
    pub node_id: Option<String>,
    pub next_node_id: Option<String>,
    pub elapsed_ms: Option<i64>,
    pub directive: Option<String>,
    /// All that the agent was given with the directive.
    pub given: Option<String>,
    /// Each field by its name. An answer that has none, or was cut, is one field with no name.
    pub answer: Vec<(String, String)>,
    pub errors: Vec<String>,
}
