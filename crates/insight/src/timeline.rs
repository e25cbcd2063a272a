//! What has happened in one run.

use std::collections::{HashMap, HashSet};

use clew_protocol::{Basis, LoggedError, Problem, Timestamp};
use clew_store::TimelineRow;
use serde_json::Value;

use crate::{Insight, Seen};

#[derive(Debug)]
pub struct Entry {
    pub sequence: i64,
    pub at: Timestamp,
    pub kind: String,
    pub outcome: String,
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

impl Entry {
    pub fn is_persons_answer(&self) -> bool {
        self.kind == "step" && self.basis == Some(Basis::Approved)
    }
}

/// The nodes that a run has entered, and where it went from each.
#[derive(Debug, Default)]
pub struct Trail(HashMap<String, HashSet<String>>);

impl Trail {
    pub fn has_entered(&self, node: &str) -> bool {
        self.0.contains_key(node)
    }

    pub fn has_taken(&self, from: &str, to: &str) -> bool {
        self.0.get(from).is_some_and(|targets| targets.contains(to))
    }
}

impl Insight {
    pub async fn trail(&self, run: &Seen) -> Result<Trail, Problem> {
        let mut trail = Trail::default();
        for nodes in self.store.tenant(run.viewer.tenant).await?.stretches(run.line.id).await? {
            for (index, node) in nodes.iter().enumerate() {
                trail.0.entry(node.clone()).or_default().extend(nodes.get(index + 1).cloned());
            }
        }
        Ok(trail)
    }
}

impl From<TimelineRow> for Entry {
    fn from(row: TimelineRow) -> Self {
        let text = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).into_owned();
        let errors = row.errors.and_then(|json| serde_json::from_slice(&json).ok());
        let errors: Vec<LoggedError> = errors.unwrap_or_default();
        Self {
            basis: Basis::of(&row.kind, &row.outcome, row.fingerprint.as_deref()),
            presented_in: row.presented_in,
            sequence: row.sequence,
            at: row.at,
            kind: row.kind,
            outcome: row.outcome,
            by_name: row.by_name,
            model: row.model,
            node_id: row.node_id,
            next_node_id: row.next_node_id,
            elapsed_ms: row.presented_at.map(|shown| row.at.epoch_millis() - shown.epoch_millis()),
            directive: row.directive.map(text),
            given: row.given.map(text),
            answer: row.input.map(text).zip(row.input_bytes).map(fields).unwrap_or_default(),
            errors: errors.iter().flat_map(|error| error.message.lines()).map(Into::into).collect(),
        }
    }
}

fn fields((json, whole_bytes): (String, i32)) -> Vec<(String, String)> {
    let shown = |value| match value {
        Value::String(text) => text,
        value => format!("{value:#}"),
    };
    match serde_json::from_str(&json) {
        Ok(Value::Object(fields)) => {
            let given = fields.into_iter().filter(|(_, value)| !value.is_null());
            given.map(|(name, value)| (name, shown(value))).collect()
        }
        Ok(value) => vec![(String::new(), shown(value))],
        Err(_) => vec![(String::new(), format!("{json}… [of {whole_bytes} bytes]"))],
    }
}
