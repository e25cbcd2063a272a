//! The nodes that ask the host about a run or a workflow, so that a route need not rest on what an
//! agent says of it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::machine::{Machine, Stop};
use crate::definition::{Subject, Text};

/// No id and no `handle/slug` is longer.
const MAX_NAME_BYTES: usize = 128;

/// What a host knows, by the name that it was asked for. `None` is what it did not find. Hosts and
/// traces store it, so a field is never renamed.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Facts {
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub runs: BTreeMap<String, Option<RunFacts>>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub workflows: BTreeMap<String, Option<WorkflowFacts>>,
}

/// One of the owner's runs. It holds nothing that a person or an agent wrote in that run.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RunFacts {
    pub execution_id: String,
    pub workflow_id: String,
    pub version_id: String,
    pub status: String,
    /// The length of its history.
    pub entries: u64,
    pub errors: u64,
    /// From its start to its end, or to its last change.
    pub seconds: u64,
}

/// A workflow that the owner may run, at its current version.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct WorkflowFacts {
    pub workflow_id: String,
    pub version_id: String,
    /// `handle/slug`.
    pub name: String,
    pub revision: u32,
    /// Whether that version was saved after the asking run began.
    pub saved_since_start: bool,
}

impl Facts {
    pub fn is_empty(&self) -> bool {
        self.runs.is_empty() && self.workflows.is_empty()
    }

    /// Adds `newer`, which wins.
    pub(crate) fn extend(&mut self, newer: &Self) {
        self.runs.extend(newer.runs.clone());
        self.workflows.extend(newer.workflows.clone());
    }
}

impl Subject {
    /// The node's result for a subject that is found, with no values filled in.
    pub(crate) fn blank_result(self) -> Map<String, Value> {
        result(Some(match self {
            Self::Run => json!(RunFacts::default()),
            Self::Workflow => json!(WorkflowFacts::default()),
        }))
    }
}

impl Machine {
    pub(super) fn read_facts(&mut self, subject: Subject, name: &Text) -> Result<(), Stop> {
        let name = self.renderer().render(name)?;
        let name = name.trim();
        // The name is kept in the history, so the host is asked only for one that could exist.
        let is_possible =
            name.len() <= MAX_NAME_BYTES && name.bytes().all(|byte| byte.is_ascii_graphic());
        let facts = match subject {
            _ if !is_possible => None,
            Subject::Run => self.lookups.run(name)?.map(|facts| json!(facts)),
            Subject::Workflow => self.lookups.workflow(name)?.map(|facts| json!(facts)),
        };
        Ok(self.write_result(Value::Object(result(facts)))?)
    }
}

fn result(facts: Option<Value>) -> Map<String, Value> {
    let mut result = Map::from_iter([("found".to_owned(), facts.is_some().into())]);
    if let Some(Value::Object(fields)) = facts {
        result.extend(fields);
    }
    result
}
