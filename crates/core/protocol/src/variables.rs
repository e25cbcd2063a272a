//! A run's declared globals, and which of them may be set between steps.

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// An empty list, like `None`, lets every variable through.
#[derive(Debug, Serialize, Deserialize)]
pub struct ListVariables {
    pub names: Vec<String>,
    /// Text in the name or the description.
    pub search: Option<String>,
    pub types: Vec<String>,
    pub editable: Option<bool>,
    pub has_value: Option<bool>,
    pub write_phase: Option<WritePhase>,
}

/// Where the workflow lets a variable be set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum WritePhase {
    /// At the node that the run waits on.
    Current,
    /// Only at others.
    Other,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct VariableList {
    pub variables: Vec<Variable>,
    /// Those of `names` that the workflow does not declare.
    pub unknown_names: Vec<String>,
    pub revision: i32,
    pub context_revision: String,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Variable {
    pub name: String,
    pub description: String,
    #[serde(rename = "type")]
    pub kind: String,
    /// Its registry entry, less the description and the default.
    pub schema: Value,
    pub has_value: bool,
    pub value: Value,
    pub editable: bool,
    pub denial_reason: Option<String>,
}
