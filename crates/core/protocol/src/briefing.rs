//! What a step is given beside its task, and the record of it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::Timestamp;

/// What whoever starts a run says about its surroundings.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct StartContext {
    /// Groups overrides, knowledge and memory within the tenant.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub project: Option<String>,
    /// Whose memory the run shares. Without one, it is the project's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub thread_key: Option<String>,
    /// For prose that people read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub language: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<AgentProfile>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub system_message: Option<String>,
    /// Such as `AGENTS.md`, each with its path from the repository's root.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub context_files: Vec<TextFile>,
}

/// What an agent says of itself. It chooses hints, and grants nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct AgentProfile {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provider: Option<String>,
    /// In tokens.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub context_window: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub platform: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub os: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cwd: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct TextFile {
    pub path: String,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Layer {
    /// The same bytes throughout a run.
    Brief,
    Context,
    Volatile,
}

/// One titled part of a step's text.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Section {
    pub id: String,
    pub layer: Layer,
    pub text: String,
}

/// What only a client that owns its model loop can enforce.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Advice {
    pub role: Option<String>,
    pub max_tool_calls: Option<u32>,
    pub max_model_calls: Option<u32>,
    pub reasoning_effort: Option<String>,
    /// The most preferred first.
    pub models: Vec<String>,
    /// `finish` or `ask`.
    pub on_limit: String,
    /// How many more refused answers the step takes. Null if there is no bound.
    pub repairs_left: Option<u32>,
    /// Whether the step takes no answer until a person lets it go on.
    pub is_parked: bool,
    /// The field of the answer that must hold a unified diff.
    pub diff_field: Option<String>,
    /// The checks of the step's standards that are commands, which the server never runs.
    pub commands: Vec<CommandCheck>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct CommandCheck {
    pub standard: String,
    pub command: String,
    pub required: bool,
}

/// Which blocks a step was sent. It holds none of their text.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Manifest {
    pub agent: Option<AgentProfile>,
    pub budget: usize,
    /// Of the whole step, its task included.
    pub bytes: usize,
    #[schema(value_type = Vec<BlockRecord>)]
    pub blocks: Vec<Arc<BlockRecord>>,
    pub nudges: Vec<String>,
    /// How many secrets were taken out.
    pub redactions: usize,
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct BlockRecord {
    /// A block's name, or the ref of an item within one.
    pub id: String,
    /// `built-in`, `operator`, `tenant`, `project`, `personal`, `workflow`, `node` or `run`.
    pub source: String,
    pub version: Option<i64>,
    /// Of the bytes that were sent.
    pub sha256: Option<String>,
    pub bytes: usize,
    pub state: BlockState,
    pub why: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum BlockState {
    Full,
    Clipped,
    /// Only named, to be read on request.
    Listed,
    /// Switched off, or withheld.
    Off,
}

/// What one past step was given.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct StepRecord {
    /// The sequence number of the history entry that presented it.
    pub step: i64,
    pub node_id: Option<String>,
    pub at: Timestamp,
    /// The entry that holds its answer, or whatever else ended it.
    pub answered_in: Option<i64>,
    /// Null if it was given only its task, or if the tenant keeps no manifests.
    pub manifest: Option<Manifest>,
    /// What was read on request meanwhile.
    pub reads: Vec<Read>,
    /// Only for an administrator, for 7 days, under `prompt.log: full`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Read {
    /// `search` for a search.
    #[serde(rename = "ref")]
    pub reference: String,
    pub offset: usize,
    pub bytes: usize,
    pub nudges: Vec<String>,
}

/// What a step would be given.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Preview {
    pub text: String,
    pub manifest: Option<Manifest>,
}

/// What kind of work a run is, and where. It is kept in the run's history.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TaskScope {
    pub kind: Option<String>,
    pub stacks: Vec<String>,
    pub paths: Vec<String>,
}
